"""The search for one weak learner on a weighted draw of the samples.

Trying every cut of every feature is too slow, so the search has two steps. A vector pass finds, in each
region, the channel that correlates best with the labels; only the best of those get an exact histogram.

`drawn` is uint8 (regions, samples, 32); `signed` is each sample's weight, negative for a negative.
"""

import numpy as np

from relaxdet.detectors.regionlets.cascade import BINS, NODES
from relaxdet.jit import inlined, kernel
from relaxdet.lanes import LANES, load, root, splat, store

_LEVELS = 32
_FINALISTS = 10
_SMOOTHING = 1.0
"""In draws: keeps a split from setting apart a sample or two."""


@kernel
def _shortlist(
    drawn: np.ndarray, signed: np.ndarray, samples: np.ndarray, finalists: np.ndarray, ranges: np.ndarray
) -> None:
    """Fill `finalists` with (region, lane) and `ranges` with the (start, step) of their histograms."""
    regions = len(drawn)
    weight, balance = np.float32(0), np.float32(0)
    for sample in samples:
        weight += abs(signed[sample])
        balance += signed[sample]
    measures = np.empty((regions, 3, LANES), np.float32)
    merits, lanes = np.zeros(regions, np.float32), np.zeros(regions, np.int64)
    for region in range(regions):
        sums = squares = products = splat(0)
        for sample in samples:
            values = load(drawn, (region * drawn.shape[1] + sample) * LANES)
            weighted = values * splat(abs(signed[sample]))
            sums = sums + weighted
            squares = squares + weighted * values
            products = products + values * splat(signed[sample])
        mean = sums / splat(weight)
        variance = squares / splat(weight) - mean * mean + splat(4)
        covariance = products - mean * splat(balance)
        store(measures, region * 3 * LANES, covariance * covariance / variance)
        store(measures, (region * 3 + 1) * LANES, mean)
        store(measures, (region * 3 + 2) * LANES, root(variance))
        for lane in range(LANES):
            if measures[region, 0, lane] > merits[region]:
                merits[region], lanes[region] = measures[region, 0, lane], lane
    for place in range(len(finalists)):
        best = 0
        for region in range(regions):
            if merits[region] > merits[best]:
                best = region
        merits[best] = -1
        mean_value, deviation = measures[best, 1, lanes[best]], measures[best, 2, lanes[best]]
        finalists[place, 0], finalists[place, 1] = best, lanes[best]
        ranges[place, 0] = max(int(mean_value - 2.5 * deviation), 0)
        ranges[place, 1] = int(5 * deviation / _LEVELS) + 1


@inlined
def _purity(balance: np.float32, weight: np.float32) -> np.float32:
    return balance * balance / (weight + np.float32(_SMOOTHING))


@kernel
def _best_cuts(
    drawn: np.ndarray, signed: np.ndarray, samples: np.ndarray, cuts: np.ndarray
) -> tuple[int, int]:
    """The (region, lane) that separates best, with its one best cut or its seven even ones in `cuts`."""
    count = min(_FINALISTS * (1 if len(cuts) == 1 else 2), len(drawn))
    finalists, ranges = np.empty((count, 2), np.int64), np.empty((count, 2), np.int64)
    _shortlist(drawn, signed, samples, finalists, ranges)
    balances, weights = np.empty(_LEVELS, np.float32), np.empty(_LEVELS, np.float32)
    levels, best_levels = np.zeros(len(cuts), np.int64), np.zeros(len(cuts), np.int64)
    best, best_purity = 0, np.float32(-1)
    for place in range(count):
        column = drawn[finalists[place, 0], :, finalists[place, 1]]
        start, inverse_step = ranges[place, 0], 65535 // ranges[place, 1] + 1
        balances[:], weights[:] = 0, 0
        for sample in samples:
            level = np.uint32(min(max(column[sample] - start, 0) * inverse_step >> 16, _LEVELS - 1))
            balances[level] += signed[sample]
            weights[level] += abs(signed[sample])
        for index in range(1, _LEVELS):
            balances[index] += balances[index - 1]
            weights[index] += weights[index - 1]
        purity = np.float32(0)
        if len(cuts) == 1:
            for index in range(_LEVELS - 1):
                above = _purity(balances[-1] - balances[index], weights[-1] - weights[index])
                if _purity(balances[index], weights[index]) + above > purity:
                    purity, levels[0] = _purity(balances[index], weights[index]) + above, index
        else:
            index, balance, weight = 0, np.float32(0), np.float32(0)
            for edge in range(NODES):
                share = weight + (weights[-1] - weight) / (BINS - edge)
                while index < _LEVELS - 2 and weights[index] < share:
                    index += 1
                purity += _purity(balances[index] - balance, weights[index] - weight)
                levels[edge], balance, weight = index, balances[index], weights[index]
            purity += _purity(balances[-1] - balance, weights[-1] - weight)
        if purity > best_purity:
            best, best_purity = place, purity
            levels, best_levels = best_levels, levels
    for edge in range(len(cuts)):
        cuts[edge] = min(ranges[best, 0] + (best_levels[edge] + 1) * ranges[best, 1] - 1, 255)
    return finalists[best, 0], finalists[best, 1]


@kernel
def fit_learner(
    drawn: np.ndarray,
    signed: np.ndarray,
    regions: np.ndarray,
    table: bool,
    features: np.ndarray,
    cuts: np.ndarray,
) -> None:
    """Fill the seven `features` and `cuts` of a tree or table. `regions` says what `drawn` was read from."""
    samples = np.arange(len(signed)).astype(np.uint32)
    if table:
        edges = np.empty(NODES, np.uint8)
        region, lane = _best_cuts(drawn, signed, samples, edges)
        for node, edge in enumerate((3, 1, 5, 0, 2, 4, 6)):
            features[node], cuts[node] = regions[region] * LANES + lane, edges[edge]
        return
    bounds = np.zeros((NODES + BINS, 2), np.int64)
    bounds[0, 1] = len(samples)
    spare = np.empty_like(samples)
    for node in range(NODES):
        start, end = bounds[node, 0], bounds[node, 1]
        features[node], cuts[node], middle = 0, 255, start
        if end - start > 1:
            region, lane = _best_cuts(drawn, signed, samples[start:end], cuts[node : node + 1])
            features[node] = regions[region] * LANES + lane
            moved = 0
            for index in range(start, end):
                sample = samples[index]
                goes_right = drawn[region, sample, lane] > cuts[node]
                samples[middle], spare[moved] = sample, sample
                middle += not goes_right
                moved += goes_right
            for index in range(moved):
                samples[middle + index] = spare[index]
        bounds[2 * node + 1, 0], bounds[2 * node + 1, 1] = start, middle
        bounds[2 * node + 2, 0], bounds[2 * node + 2, 1] = middle, end
