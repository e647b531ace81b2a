"""Curves and their summaries, from scores and outcomes (1 true, 0 false, -1 ignored)."""

from dataclasses import dataclass

import numpy as np

from relaxdet.evaluation.matching import IGNORED, TRUE

_REFERENCE_FALSE_ALARMS = np.logspace(-2, 0, 9)


@dataclass(frozen=True, eq=False)
class Curve:
    """A ranked list, kept only where it finds an object: nothing else changes a summary."""

    false_before: np.ndarray
    """For each true detection, best first, the number of false ones that outrank it."""
    positives: int

    @classmethod
    def from_ranked(cls, outcomes: np.ndarray, positives: int) -> "Curve":
        ranks = np.flatnonzero(outcomes[outcomes != IGNORED] == TRUE)
        return cls(ranks - np.arange(len(ranks)), positives)

    @property
    def recall(self) -> np.ndarray:
        return np.arange(1, len(self.false_before) + 1) / max(self.positives, 1)

    @property
    def precision(self) -> np.ndarray:
        """Interpolated: the best precision at this recall or a higher one."""
        found = np.arange(1, len(self.false_before) + 1)
        return np.maximum.accumulate((found / (found + self.false_before))[::-1])[::-1]

    def average_precision(self, points: int | None = None) -> float:
        """The area under the curve, or its mean at `points` evenly spaced recalls from 0 to 1."""
        if points is None:
            return float(self.precision.sum() / max(self.positives, 1))
        reached = np.searchsorted(self.recall, np.linspace(0, 1, points))
        return float(np.append(self.precision, 0)[reached].mean())

    def miss_rates(self, false_alarms: np.ndarray) -> np.ndarray:
        """The share of objects missed when so many false detections are allowed."""
        return 1 - np.searchsorted(self.false_before, false_alarms, side="right") / max(self.positives, 1)

    def log_average_miss_rate(self, images: int) -> float:
        """The geometric mean at nine points from 0.01 to 1 false positive an image."""
        missed = self.miss_rates(_REFERENCE_FALSE_ALARMS * images + 1e-9)
        return float(np.exp(np.log(np.maximum(missed, 1e-10)).mean()))


def det_curve(positive_scores: np.ndarray, negative_scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A window classifier's detection error trade-off: false positives a window, rising, and miss rates.

    There is a point for each distinct positive score taken as the threshold. A negative that ties with the
    threshold counts as a false positive.
    """
    if not len(positive_scores) or not len(negative_scores):
        raise ValueError("A DET curve needs the scores of both positive and negative windows.")
    thresholds, missed = np.unique(np.sort(positive_scores), return_index=True)
    passed = len(negative_scores) - np.searchsorted(np.sort(negative_scores), thresholds)
    return passed[::-1] / len(negative_scores), missed[::-1] / len(positive_scores)


def miss_rate_at(positive_scores: np.ndarray, negative_scores: np.ndarray, rate: float = 1e-4) -> float:
    """The lowest miss rate with at most `rate` false positives a window."""
    false_rates, miss_rates = det_curve(positive_scores, negative_scores)
    return float(miss_rates[false_rates <= rate].min(initial=1))
