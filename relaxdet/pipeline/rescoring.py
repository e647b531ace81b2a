"""A second opinion on each detection from its neighbours, fitted on held-out detections."""

from dataclasses import dataclass

import numpy as np

from relaxdet.detections import Detections
from relaxdet.localization.context import GENERAL, context_clues
from relaxdet.pipeline.calibration import Calibration, fit_logistic

_LEADING = 2
"""The detection's own log-odds and a constant come before its clues."""


@dataclass(frozen=True, eq=False)
class Rescoring:
    calibration: Calibration
    """Of the detector's raw scores, which puts the classes on one scale."""
    weights: np.ndarray
    """(classes, columns of `evidence`)."""

    def scores(self, kept: Detections, support: np.ndarray) -> np.ndarray:
        return (evidence(self.calibration, kept, support) * self.weights[kept.class_ids]).sum(axis=1)


def evidence(calibration: Calibration, kept: Detections, support: np.ndarray) -> np.ndarray:
    chances = calibration.probabilities(kept.scores, kept.class_ids)
    clues = context_clues(kept, chances, support, len(calibration.lines))
    return np.column_stack([calibration.log_odds(kept.scores, kept.class_ids), np.ones(len(kept)), clues])


def fit_weights(table: np.ndarray, class_ids: np.ndarray, true: np.ndarray, classes: int) -> np.ndarray:
    """What holds for all classes is fitted first; each class departs from it only on good evidence."""
    general = _LEADING + GENERAL
    plausible = table[:, 0] > -5.5
    prior = np.eye(table.shape[1])[0]
    prior[:general] = fit_logistic(
        table[plausible, :general], true[plausible], prior[:general], np.ones(general)
    )
    firmness = np.array([30, 1] + [8] * GENERAL + [2] * (table.shape[1] - general))
    by_class = [plausible & (class_ids == class_id) for class_id in range(classes)]
    return np.array([fit_logistic(table[rows], true[rows], prior, firmness) for rows in by_class])
