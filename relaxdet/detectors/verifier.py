"""A second opinion on the cascade's few survivors: a linear SVM for each class on Fisher vectors."""

from dataclasses import dataclass

import numpy as np

from relaxdet.features.fisher import SPREAD, ZERO, FisherEncoder
from relaxdet.features.scene import Scene
from relaxdet.jit import kernel
from relaxdet.lanes import LANES, load, splat, store, total
from relaxdet.ridge import LinearMaps

_EPOCHS = 6
_BIAS_ENERGY = 0.2
_BATCH = 48


@dataclass(frozen=True, eq=False)
class Verifier:
    encoder: FisherEncoder
    maps: LinearMaps
    """From a box's features to what is added to its raw score."""

    def bonus(self, scene: Scene, boxes: np.ndarray, class_ids: np.ndarray, member: int | None) -> np.ndarray:
        bonus = np.empty(len(boxes))
        for start in range(0, len(boxes), _BATCH):
            rows = slice(start, start + _BATCH)
            features = self.encoder.read(scene, boxes[rows])
            bonus[rows] = self.maps.predict(features, class_ids[rows], member)[:, 0]
        return bonus


def fit_margins(
    bank: np.ndarray,
    verdicts: np.ndarray,
    folds: np.ndarray,
    members: int,
    gain: float,
    rng: np.random.Generator,
) -> LinearMaps:
    """One class's maps to `gain` × (the SVM's margin + 1), which is about 0 for a plainly false box.

    `verdicts` is 1, -1 or 0 for each row of the bank. Member m leaves out fold m.
    """
    weights, bias = np.zeros((members, 1, bank.shape[1]), np.float32), np.zeros((members, 1))
    signs = verdicts.astype(np.float32)
    for member in range(members):
        rows = np.flatnonzero((verdicts != 0) & (folds != member))
        if len(set(verdicts[rows])) == 2:
            visits = np.concatenate([rng.permutation(rows) for _ in range(_EPOCHS)])
            bias[member] = _descend(bank, signs, visits, weights[member, 0]) + 1
    return LinearMaps.of_members(gain * weights, gain * (bias - ZERO * weights.sum(axis=2, dtype=np.float64)))


@kernel
def _descend(bank: np.ndarray, signs: np.ndarray, visits: np.ndarray, weights: np.ndarray) -> float:
    """Dual coordinate descent on the squared hinge with C = 1, for rows scaled to unit length.

    Fills `weights` and returns the bias. liblinear would need sixteen times the bank's memory.
    """
    width = bank.shape[1]
    duals, rests, bias = np.zeros(len(bank)), np.zeros(len(bank), np.int8), 0.0
    for row in visits:
        if rests[row]:
            rests[row] -= 1
            continue
        products = splat(0)
        for at in range(0, width, LANES):
            products = products + (load(bank, row * width + at) - splat(ZERO)) * load(weights, at)
        margin = signs[row] * (total(products) + bias)
        change = max((1 - margin - duals[row] / 2) / (1.5 + _BIAS_ENERGY), -duals[row])
        if change:
            duals[row] += change
            bias += change * signs[row] * _BIAS_ENERGY
            step = splat(change * signs[row] / (SPREAD**2 * width))
            for at in range(0, width, LANES):
                store(weights, at, load(weights, at) + (load(bank, row * width + at) - splat(ZERO)) * step)
        elif margin > 1.15:
            rests[row] = 2  # It is far from mattering.
    return bias
