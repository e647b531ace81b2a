"""PCA-HOG (Eq. 1) and the linear SVM of one level. Only training imports this."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import randomized_svd

from relaxdet.detectors.coarse_to_fine.detector import Level
from relaxdet.detectors.coarse_to_fine.samples import Samples
from relaxdet.features.hog import UNIT
from relaxdet.linear import fit_svm

_PCA_SAMPLES = 4000  # Of each sign.
_CHUNK = 4096
_POSITIVE_WEIGHT = 2500  # Of all positives together, so that C suits any number of labels and views.


@dataclass(frozen=True, eq=False)
class Projection:
    """Y = Uᵀ(H − H̄). Without `components`, HOG is only centred."""

    mean: np.ndarray
    components: np.ndarray | None
    """U, (HOG values, p)."""

    def apply(self, windows: np.ndarray) -> np.ndarray:
        """(n, p) PCA-HOG of uint8 windows."""
        parts = []
        for start in range(0, len(windows), _CHUNK):
            centred = _values(windows[start : start + _CHUNK]) - self.mean
            parts.append(centred if self.components is None else centred @ self.components)
        return np.concatenate(parts)

    def fold(self, weights: np.ndarray, bias: float) -> tuple[np.ndarray, float]:
        """The filter on plain HOG that scores as this one does on PCA-HOG: w·Uᵀ(H − H̄) = (Uw)·(H − H̄)."""
        folded = weights if self.components is None else self.components @ weights
        return folded, bias - float(folded @ self.mean)


def fit_projection(positives: np.ndarray, negatives: np.ndarray, count: int) -> Projection:
    """The first `count` principal components of the windows of both signs; 0 keeps plain HOG."""
    values = np.concatenate([_values(_spread(windows)) for windows in (positives, negatives)])
    mean = values.mean(axis=0)
    if not 0 < count < len(mean):
        return Projection(mean, None)
    values -= mean
    _, _, components = randomized_svd(values, min(count, len(values)), n_iter=2, random_state=0)
    return Projection(mean, components.T)


def fit_level(
    positives: Samples, negatives: Samples, components: int, cost: float, left_out: Sequence[int | None]
) -> Level:
    """An SVM for each fold to leave out (None for none), on one shared PCA."""
    shape = positives.windows.shape[1:]
    # A member that sees no object of its class calls everything a negative.
    weights, biases = np.zeros((len(left_out), *shape), np.float32), np.full(len(left_out), -1.0)
    if not len(positives):
        return Level(weights, biases)
    projection = fit_projection(positives.windows, negatives.windows, components)
    features = np.concatenate([projection.apply(samples.windows) for samples in (positives, negatives)])
    folds = np.concatenate([positives.folds, negatives.folds])
    for member, fold in enumerate(left_out):
        rows = np.flatnonzero(folds != fold)
        positive = rows < len(positives)
        if positive.any() and not positive.all():
            svm = fit_svm(features[rows], positive, cost, _POSITIVE_WEIGHT / len(positives))
            folded, biases[member] = projection.fold(*svm)
            weights[member] = folded.reshape(shape)
    return Level(weights, biases)


def _spread(windows: np.ndarray) -> np.ndarray:
    return windows[np.linspace(0, len(windows) - 1, min(len(windows), _PCA_SAMPLES)).astype(int)]


def _values(windows: np.ndarray) -> np.ndarray:
    return windows.reshape(len(windows), -1) * np.float32(1 / UNIT)
