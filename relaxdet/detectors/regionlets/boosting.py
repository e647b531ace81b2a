"""RealBoost under the logistic loss, and the rejection floors that make the result a cascade."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from relaxdet.detectors.regionlets.cascade import BINS, NODES, STAGE, Cascade
from relaxdet.detectors.regionlets.splits import fit_learner
from relaxdet.jit import kernel
from relaxdet.lanes import LANES, copy

Member = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""One member's features, cuts and votes, and the running scores of the positives that it never saw."""

_RUN = 4
"""Regions are sampled in runs, which read whole cache lines."""
_PRIOR = 1e-2
"""Added to both sides of ½·ln(W⁺/W⁻), as a share of all the weight, to bound the votes."""
_TABLE_BLUR = 1.3
"""In bins. A table's bins are in order, so each borrows weight from its neighbours against overfitting."""


@dataclass(frozen=True)
class Boosting:
    learners: int
    members: int
    table: bool = False
    shrinkage: float = 0.3
    draws: int = 2048
    """Samples drawn by weight to choose each learner."""
    regions: int = 32
    """Regions tried for each learner, of 32 features each."""
    screen_learners: int = 0
    """This many first learners choose among the first `screen_regions` only."""
    screen_regions: int = 0
    hopeless: float = 0.0
    """Positives that score below this quantile of the negatives may be rejected freely."""
    loss: float = 0.01
    """The share of held-out positives that early rejection may cost."""


def boost(
    bank: np.ndarray,
    rows: np.ndarray,
    positive: np.ndarray,
    folds: np.ndarray,
    stands_for: np.ndarray,
    plan: Boosting,
    rng: np.random.Generator,
    spread: Callable[[Callable[[int], Member], range], Iterable[Member]] = map,
) -> Cascade:
    """One class's cascade from `rows` of a uint8 (samples, features) bank. Member m leaves out fold m.

    `stands_for` weighs each row for the boxes like it that were not sampled.
    """
    columns, generators = _transposed(bank, rows), rng.spawn(plan.members)

    def fit(member: int) -> Member:
        return _boost_member(
            bank, rows, columns, positive, folds == member, stands_for, plan, generators[member]
        )

    *learners, paths = zip(*spread(fit, range(plan.members)), strict=True)
    features, cuts, votes = (np.stack(arrays, axis=1)[None] for arrays in learners)
    return Cascade(features, cuts, votes, rejection_floors(np.hstack(paths), plan.loss)[None])


def _boost_member(
    bank: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    positive: np.ndarray,
    held_out: np.ndarray,
    stands_for: np.ndarray,
    plan: Boosting,
    rng: np.random.Generator,
) -> Member:
    features, cuts = np.zeros((plan.learners, NODES), np.uint16), np.zeros((plan.learners, NODES), np.uint8)
    votes = np.zeros((plan.learners, BINS), np.float32)
    # A class that lies in one fold cannot be both learned and held out.
    fitted = ~held_out if (positive & ~held_out).any() else np.ones_like(held_out)
    watched = np.flatnonzero(positive & ~fitted)
    path, scores = np.zeros((plan.learners // STAGE, len(watched)), np.float32), np.zeros(len(watched))
    if not positive.any():
        return features, cuts, votes, path
    signs = np.where(positive, 1, -1).astype(np.float32)
    side_size = np.where(positive, (fitted & positive).sum(), (fitted & ~positive).sum())
    importance = (fitted * stands_for / np.sqrt(np.maximum(side_size, 1))).astype(np.float32)
    odds, weights, bins = np.ones(len(rows), np.float32), importance / 2, np.empty(len(rows), np.uint8)
    blend = _table_blend() if plan.table else np.eye(BINS, dtype=np.float32)
    buffer = np.empty(plan.regions * plan.draws * LANES, np.uint8)
    for learner, regions in enumerate(_region_runs(bank.shape[1] // LANES, plan, rng)):
        if learner < plan.screen_learners:
            regions = np.arange(plan.screen_regions)
        chosen, signed = _draw(weights, signs, plan.draws, rng.random())
        drawn = _gather(bank, rows[chosen], regions, buffer)
        fit_learner(drawn, signed, regions, plan.table, features[learner], cuts[learner])
        _sort_into_bins(columns, features[learner], cuts[learner], bins)
        _vote(bins, signs, importance, blend, plan.shrinkage, votes[learner], odds, weights)
        scores += votes[learner][bins[watched]]
        path[learner // STAGE] = scores
    # A positive that ends below most of the hard negatives is lost anyway, and must not hold the floors down.
    rivals = -np.log(np.maximum(odds[held_out & ~positive], 1e-30))
    useful = scores >= (np.quantile(rivals, plan.hopeless) if len(rivals) else -np.inf)
    return features, cuts, votes, path[:, useful] if useful.sum() > len(useful) / 3 else path


def rejection_floors(paths: np.ndarray, loss: float) -> np.ndarray:
    """From the (stages, positives) running scores of held-out positives, floors that lose about `loss`."""
    if paths.shape[1] == 0:
        return np.full(len(paths), 1e-3, np.float32)
    # Few positives say little about the worst case, so they get a wider berth.
    berth = paths.std(axis=1) * (0.1 + 4 / np.sqrt(paths.shape[1])) + 0.05
    # Held-out near-copies score too well, so no floor rejects a box that the learners so far accept.
    return np.minimum(np.quantile(paths, loss, axis=1) - berth, 0).astype(np.float32)


def _table_blend() -> np.ndarray:
    nearness = np.exp(-0.5 * (np.subtract.outer(range(BINS), range(BINS)) / _TABLE_BLUR) ** 2)
    return (nearness / nearness.sum(axis=1, keepdims=True)).astype(np.float32)


def _transposed(bank: np.ndarray, rows: np.ndarray) -> np.ndarray:
    columns = np.empty((bank.shape[1], len(rows)), np.uint8)
    for start in range(0, len(rows), 256):
        columns[:, start : start + 256] = cv2.transpose(bank[rows[start : start + 256]])
    return columns


def _region_runs(count: int, plan: Boosting, rng: np.random.Generator) -> np.ndarray:
    """(learners, regions): the regions that each learner chooses from."""
    runs = -(-count // _RUN)
    starts = rng.permuted(np.tile(np.arange(runs) * _RUN, (plan.learners, 1)), axis=1)[
        :, : plan.regions // _RUN
    ]
    return (starts[:, :, None] + np.arange(_RUN)).reshape(plan.learners, -1) % count


@kernel
def _draw(weights: np.ndarray, signs: np.ndarray, draws: int, phase: float) -> tuple[np.ndarray, np.ndarray]:
    """Systematic sampling by weight: the samples drawn, and how often, with their signs."""
    total = 0.0
    for weight in weights:
        total += weight
    chosen, signed = np.empty(draws + 1, np.int64), np.empty(draws + 1, np.float32)
    rate, position, taken, count = draws / total, phase, 0, 0
    for index in range(len(weights)):
        position += weights[index] * rate
        reached = min(int(position), draws)
        chosen[count], signed[count] = index, (reached - taken) * signs[index]
        count += reached > taken
        taken = reached
    return chosen[:count], signed[:count]


@kernel
def _gather(bank: np.ndarray, rows: np.ndarray, regions: np.ndarray, buffer: np.ndarray) -> np.ndarray:
    drawn = buffer[: len(regions) * len(rows) * LANES].reshape(len(regions), len(rows), LANES)
    for run in range(0, len(regions), _RUN):
        for sample in range(len(rows)):
            for place in range(run, min(run + _RUN, len(regions))):
                source = rows[sample] * bank.shape[1] + regions[place] * LANES
                copy(drawn, (place * len(rows) + sample) * LANES, bank, source)
    return drawn


@kernel
def _sort_into_bins(columns: np.ndarray, features: np.ndarray, cuts: np.ndarray, bins: np.ndarray) -> None:
    bins[:] = 0
    for node in range(NODES):
        column, cut, here = columns[features[node]], cuts[node], np.uint8(node)
        left, right = np.uint8(2 * node + 1), np.uint8(2 * node + 2)
        for sample in range(len(bins)):
            child = right if column[sample] > cut else left
            bins[sample] = child if bins[sample] == here else bins[sample]
    for sample in range(len(bins)):
        bins[sample] -= np.uint8(NODES)


@kernel
def _vote(
    bins: np.ndarray,
    signs: np.ndarray,
    importance: np.ndarray,
    blend: np.ndarray,
    shrinkage: float,
    votes: np.ndarray,
    odds: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Fill `votes` with ½·ln(W⁺/W⁻), then update each sample's exp(margin) and its logistic weight."""
    sums = np.zeros((4, 2 * BINS), np.float32)
    for sample in range(len(bins)):
        sums[sample & 3, np.uint8(bins[sample] + BINS * (signs[sample] > 0))] += weights[sample]
    prior = 1e-30
    for side in range(2 * BINS):
        sums[0, side] += sums[1, side] + sums[2, side] + sums[3, side]
        prior += _PRIOR * sums[0, side]
    factors = np.empty(2 * BINS, np.float32)
    for index in range(BINS):
        against = in_favour = prior
        for other in range(BINS):
            against += blend[index, other] * sums[0, other]
            in_favour += blend[index, other] * sums[0, BINS + other]
        votes[index] = shrinkage * 0.5 * np.log(in_favour / against)
        factors[index], factors[BINS + index] = np.exp(-votes[index]), np.exp(votes[index])
    for sample in range(len(bins)):
        odds[sample] *= factors[np.uint8(bins[sample] + BINS * (signs[sample] > 0))]
    for sample in range(len(bins)):
        odds[sample] = min(odds[sample], np.float32(1e25))
        weights[sample] = importance[sample] / (np.float32(1) + odds[sample])
