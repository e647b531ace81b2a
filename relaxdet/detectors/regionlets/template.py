"""A linear template over all the features, which complements the trees: each of those reads only a few.

It is an L2-loss SVM fitted by dual coordinate descent straight on the bank's bytes. liblinear would copy them
at 16 bytes a feature.
"""

import numpy as np

from relaxdet.jit import kernel
from relaxdet.lanes import LANES, load, splat, store, total
from relaxdet.ridge import LinearMaps

_EPOCHS = 6
_VARIANCE_FLOOR = 40


def fit_template(
    bank: np.ndarray,
    rows: np.ndarray,
    positive: np.ndarray,
    folds: np.ndarray,
    members: int,
    cost: float,
    rng: np.random.Generator,
) -> LinearMaps:
    """One class's template from `rows` of a uint8 bank. Member m leaves out fold m."""
    sample = bank[rows[:: len(rows) // 1000 + 1]]
    mean = sample.mean(axis=0, dtype=np.float32)
    gains = 1 / (sample.var(axis=0, dtype=np.float32) + _VARIANCE_FLOOR) / bank.shape[1]
    signs = np.where(positive, 1, -1).astype(np.float32)
    balance = np.sqrt((~positive).sum() / max(positive.sum(), 1))
    softness = (0.5 / cost / np.where(positive, np.sqrt(balance), 1 / np.sqrt(balance))).astype(np.float32)
    orders = np.array([rng.permutation(len(rows)) for _ in range(_EPOCHS)])
    weights, bias = np.zeros((members, bank.shape[1]), np.float32), np.zeros(members, np.float32)
    _descend(bank, rows, signs, softness, folds, mean, gains, orders, weights, bias)
    return LinearMaps.of_members(weights[:, None], (bias - weights @ mean)[:, None])


@kernel
def _descend(
    bank: np.ndarray,
    rows: np.ndarray,
    signs: np.ndarray,
    softness: np.ndarray,
    folds: np.ndarray,
    mean: np.ndarray,
    gains: np.ndarray,
    orders: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
) -> None:
    members, width = weights.shape
    duals = np.zeros((len(rows), members), np.float32)
    settled = np.zeros(len(rows), np.bool_)
    centred = np.empty(width, np.float32)
    for epoch in range(len(orders)):
        for sample in orders[epoch]:
            if settled[sample]:
                continue
            length = splat(0)
            for column in range(0, width, LANES):
                values = load(bank, rows[sample] * width + column) - load(mean, column)
                store(centred, column, values)
                length = length + values * values * load(gains, column)
            curvature = total(length) + np.float32(1) + softness[sample]
            # A sample far beyond the margin of every member will not come back.
            settled[sample] = epoch > 0
            for member in range(members):
                if folds[sample] == member:
                    continue
                products = splat(0)
                for column in range(0, width, LANES):
                    products = products + load(centred, column) * load(weights, member * width + column)
                slack = np.float32(1) - signs[sample] * (total(products) + bias[member])
                dual = duals[sample, member]
                change = max((slack - softness[sample] * dual) / curvature, -dual)
                settled[sample] &= slack < -0.4 and change == 0
                if change != 0:
                    duals[sample, member] += change
                    bias[member] += change * signs[sample]
                    step = splat(change * signs[sample])
                    for column in range(0, width, LANES):
                        moved = step * load(centred, column) * load(gains, column)
                        store(
                            weights, member * width + column, load(weights, member * width + column) + moved
                        )
