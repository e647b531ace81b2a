"""From raw scores to probabilities and thresholds, fitted on held-out detections."""

from dataclasses import dataclass

import numpy as np

RECALLS = np.linspace(0, 1, 101)
_FEW_OBJECTS = 15


@dataclass(frozen=True, eq=False)
class Calibration:
    lines: np.ndarray
    """(classes, 2): the positive slope and the intercept that turn a raw score into log-odds."""
    best_f1: np.ndarray
    """(classes,) probabilities."""
    by_recall: np.ndarray
    """(classes, 101): the probability that reached each of `RECALLS`, or 0 if none did."""

    def probabilities(self, scores: np.ndarray, class_ids: np.ndarray) -> np.ndarray:
        return _probabilities(self.lines, scores, class_ids)

    def log_odds(self, scores: np.ndarray, class_ids: np.ndarray) -> np.ndarray:
        return _log_odds(self.lines, scores, class_ids)

    def thresholds(self, recall: float | None = None) -> np.ndarray:
        return self.best_f1 if recall is None else self.by_recall[:, int(np.ceil(round(recall * 100, 6)))]


def _log_odds(lines: np.ndarray, scores: np.ndarray, class_ids: np.ndarray) -> np.ndarray:
    return lines[class_ids, 0] * scores + lines[class_ids, 1]


def _probabilities(lines: np.ndarray, scores: np.ndarray, class_ids: np.ndarray) -> np.ndarray:
    log_odds = _log_odds(lines, scores, class_ids)
    # The tails are squeezed, or floats would round high scores into ties at 1.
    excess = np.maximum(np.abs(log_odds) - 12, 0)
    return 1 / (1 + np.exp(np.sign(log_odds) * (excess - np.log1p(excess)) - log_odds))


def calibrate(
    scores: np.ndarray, class_ids: np.ndarray, true: np.ndarray, objects: np.ndarray
) -> Calibration:
    """Platt scaling. Each class leans on the fit to all classes, so a rare one shares it."""
    order = np.argsort(-scores, kind="stable")
    scores, class_ids, true = scores[order], class_ids[order], true[order]
    by_class = [np.flatnonzero(class_ids == class_id) for class_id in range(len(objects))]
    # The long tail of hopeless detections would bend the line away from the scores that users see.
    heads = [rows[: 3 * count + 20] for rows, count in zip(by_class, objects, strict=True)]
    pooled, design = np.concatenate(heads), np.column_stack([scores, np.ones(len(scores))])
    shared = fit_logistic(design[pooled], true[pooled], np.array([1.0, 0.0]), np.array([0.5, 0.05]))
    firmness = np.array([10 / shared[0] ** 2, 2.0])
    lines = np.array([fit_logistic(design[rows], true[rows], shared, firmness) for rows in heads])
    chances = _probabilities(lines, scores, class_ids)
    ranking = np.argsort(-chances, kind="stable")
    everyone = _thresholds(chances[ranking], true[ranking], objects.sum())
    cuts = [
        _thresholds(chances[rows], true[rows], count) if count >= _FEW_OBJECTS else everyone
        for rows, count in zip(by_class, objects, strict=True)
    ]
    return Calibration(lines, np.array([cut[0] for cut in cuts]), np.array([cut[1] for cut in cuts]))


def fit_logistic(design: np.ndarray, true: np.ndarray, prior: np.ndarray, firmness: np.ndarray) -> np.ndarray:
    """Logistic regression with a Gaussian prior. The first column is a score: its weight stays positive."""
    from scipy.optimize import minimize
    from scipy.special import expit

    scales = 1 / np.sqrt((design**2).sum(axis=0) / 8 + firmness)  # Evens out the curvature for the solver.

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, away = design @ (scaled * scales), scaled * scales - prior
        value = (np.logaddexp(0, log_odds) - true * log_odds).sum() + firmness @ away**2 / 2
        return value, ((expit(log_odds) - true) @ design + firmness * away) * scales

    bounds = [(0.02 / scales[0], None)] + [(None, None)] * (len(prior) - 1)
    return minimize(loss, prior / scales, jac=True, method="L-BFGS-B", bounds=bounds).x * scales


def _thresholds(chances: np.ndarray, true: np.ndarray, objects: int) -> tuple[float, np.ndarray]:
    """From a ranked list: the best-F1 threshold, and the threshold of each recall."""
    if not true.any():
        return 0.5, np.zeros(len(RECALLS))
    hits, padded = np.cumsum(true), np.append(chances, 0)
    best = int(np.argmax(hits / (np.arange(1, len(hits) + 1) + objects)))
    reached = padded[np.searchsorted(hits, RECALLS * objects - 1e-9)]
    # Halfway to the next detection: new objects will score lower than the worst one seen.
    return float(padded[best] + padded[best + 1]) / 2, reached
