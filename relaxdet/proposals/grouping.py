"""Greedy grouping of neighbouring regions by Eqs. 1 to 4 of the location-relaxation paper.

Regions are nodes 0 to n - 1, and each merge adds the next node. A node keeps a linked list of links to its
neighbours and bids for the most similar one; a tournament tree finds the best bid. A link whose target has
merged is dead, because the newer node holds that pair. Bids are mended only when they win.
"""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from relaxdet.jit import inlined, kernel
from relaxdet.proposals.regions import BINS, COLOR_BINS, UNIT, Regions
from relaxdet.proposals.segmentation import find_root
from relaxdet.proposals.settings import Similarity

_END = 0
"""Link 0 is never used, so it ends a list."""
_NO_BID = -1
_FINE = 64
"""Similarities are kept this much finer than histograms, so that small regions still differ in size."""


def group(regions: Regions, mix: Sequence[Similarity]) -> tuple[np.ndarray, np.ndarray]:
    """Merge the most similar neighbours until one region is left.

    Returns the int32 (2n - 1, 4) boxes of the regions and then of each merge, and the uint32 (n - 1, 2)
    nodes that each merge joined. The similarity is the sum of those named in `mix`.
    """
    weights = tuple(mix.count(name) for name in get_args(Similarity))
    return _group(*regions, weights)


@inlined
def _similarity(
    sizes: np.ndarray,
    boxes: np.ndarray,
    histograms: np.ndarray,
    first: np.uint32,
    second: np.uint32,
    weights: tuple[int, ...],
    per_pixel: float,
) -> np.int64:
    color = texture = np.uint16(0)
    if weights[0]:
        for index in range(COLOR_BINS):  # Eq. 1
            color = np.uint16(color + min(histograms[first, index], histograms[second, index]))
    for index in range(COLOR_BINS, BINS):  # Eq. 3
        texture = np.uint16(texture + min(histograms[first, index], histograms[second, index]))
    joint = np.int64(sizes[first]) + np.int64(sizes[second])
    width = max(boxes[first, 2], boxes[second, 2]) - min(boxes[first, 0], boxes[second, 0])
    height = max(boxes[first, 3], boxes[second, 3]) - min(boxes[first, 1], boxes[second, 1])
    size = UNIT * _FINE - np.int64(joint * per_pixel)  # Eq. 2
    fill = UNIT * _FINE - np.int64((width * height - joint) * per_pixel)  # Eq. 4
    appearance = weights[0] * np.int64(color) + weights[1] * np.int64(texture)
    return appearance * _FINE + weights[2] * size + weights[3] * fill


@inlined
def _place_bid(tournament: np.ndarray, node: np.uint32, bid: int | np.int64) -> None:
    slot = np.uint32(len(tournament) // 2 + node)
    while slot > 0:
        tournament[slot] = bid
        bid = max(bid, tournament[np.uint32(slot ^ 1)])
        slot = np.uint32(slot >> 1)


@kernel
def _group(
    region_sizes: np.ndarray,
    region_boxes: np.ndarray,
    region_histograms: np.ndarray,
    pairs: np.ndarray,
    weights: tuple[int, ...],
) -> tuple[np.ndarray, np.ndarray]:
    count = len(region_sizes)
    nodes = 2 * count - 1
    sizes = np.empty(nodes, np.uint32)
    boxes = np.empty((nodes, 4), np.int32)
    histograms = np.empty((nodes, BINS), np.uint16)
    parent = np.empty(nodes, np.uint32)
    pixels = 0
    for region in range(count):
        sizes[region] = region_sizes[region]
        pixels += region_sizes[region]
        for edge in range(4):
            boxes[region, edge] = region_boxes[region, edge]
        for index in range(BINS):
            histograms[region, index] = region_histograms[region, index]
    for index in range(nodes):
        parent[index] = index
    per_pixel = UNIT * _FINE / pixels

    first_link = np.zeros(nodes, np.uint32)
    next_link = np.empty(2 * len(pairs) + 1, np.uint32)
    target = np.empty(len(next_link), np.uint32)
    similarity = np.empty(len(next_link), np.int64)
    for pair in range(len(pairs)):
        for side in range(2):
            link, node = np.uint32(2 * pair + side + 1), pairs[pair, side]
            target[link], next_link[link], first_link[node] = pairs[pair, 1 - side], first_link[node], link

    # A bid is the similarity in the high half and the bidder in the low half.
    tournament = np.empty(2 * nodes, np.int64)
    for index in range(len(tournament)):
        tournament[index] = _NO_BID
    partner = np.empty(nodes, np.uint32)
    seen_by = np.zeros(nodes, np.uint32)
    merges = np.empty((count - 1, 2), np.uint32)
    made = count
    scored = 0
    while made < nodes:
        # Bid for a node that is new, or else for the winner if its partner is gone.
        is_new = scored < made
        node = np.uint32(scored if is_new else tournament[1] & 0xFFFFFFFF)
        if is_new or parent[partner[node]] != partner[node]:
            scored += is_new
            best = _NO_BID
            link = first_link[node]
            while link != _END:
                other = target[link]
                if other < node and parent[other] == other:
                    if is_new:
                        similarity[link] = _similarity(
                            sizes, boxes, histograms, node, other, weights, per_pixel
                        )
                    best = max(best, similarity[link] << 32 | np.int64(other))
                link = next_link[link]
            partner[node] = best & 0xFFFFFFFF
            _place_bid(tournament, node, _NO_BID if best == _NO_BID else best >> 32 << 32 | np.int64(node))
            continue

        other, merged = partner[node], np.uint32(made)
        merges[made - count, 0], merges[made - count, 1] = other, node
        made += 1
        sizes[merged] = sizes[node] + sizes[other]
        for edge in range(2):
            boxes[merged, edge] = min(boxes[node, edge], boxes[other, edge])
            boxes[merged, edge + 2] = max(boxes[node, edge + 2], boxes[other, edge + 2])
        share = np.uint32(np.int64(sizes[node]) * UNIT // np.int64(sizes[merged]))
        rest = np.uint32(UNIT - share)
        for index in range(BINS):
            blend = np.uint32(histograms[node, index] * share + histograms[other, index] * rest + UNIT // 2)
            histograms[merged, index] = blend // UNIT

        parent[node] = parent[other] = seen_by[merged] = merged
        for child in (node, other):
            _place_bid(tournament, child, _NO_BID)
            link = first_link[child]
            while link != _END:
                following, neighbour = next_link[link], find_root(parent, target[link])
                if seen_by[neighbour] != merged:
                    seen_by[neighbour] = merged
                    target[link], next_link[link], first_link[merged] = neighbour, first_link[merged], link
                link = following
    return boxes, merges
