import numpy as np
import pytest

from relaxdet.boxes import as_boxes
from relaxdet.detectors.regionlets.cascade import Cascade
from relaxdet.detectors.regionlets.detector import RegionletsDetector
from relaxdet.features.pools import Descriptor, grid, make_pool
from relaxdet.features.scene import Scene
from relaxdet.localization.relocalization import Relocator, encode, fit_votes


def test_equation_9_without_tolerance_is_ridge_regression_on_the_8n_code():
    rng, cost = np.random.default_rng(0), 0.05
    codes = rng.integers(8, size=(600, 5), dtype=np.uint8)
    design = np.column_stack([np.eye(8)[codes].reshape(600, 40), np.ones(600)])
    offsets = design @ rng.normal(0, 0.05, (41, 4))
    exact = np.linalg.solve(design.T @ design + np.eye(41) / (2 * cost), design.T @ offsets)
    votes, bias = fit_votes(codes, offsets, cost, 0)
    assert np.allclose(votes[range(5), codes].sum(axis=1) + bias, design @ exact, atol=5e-3)


@pytest.mark.parametrize("count", [0, 50])
def test_errors_within_the_tolerance_earn_no_votes(count):
    votes, bias = fit_votes(np.ones((count, 5), np.uint8), np.full((count, 4), 0.05), 1, 0.1)
    assert votes.shape == (5, 8, 4) and not votes.any() and not bias.any()


@pytest.mark.parametrize("member", [None, 1])
def test_boxes_move_by_the_votes_of_their_bins(member):
    rng, shape = np.random.default_rng(0), (2, 8, 3)
    trees = rng.integers(128, size=(*shape, 7), dtype="u2"), rng.integers(20, 70, (*shape, 7), dtype="u1")
    cascade = Cascade(*trees, np.zeros((*shape, 8), np.float32), np.zeros((2, 2), np.float32))
    detector = RegionletsDetector(Descriptor((make_pool(24, grid(0, 2)),)), cascade)
    scene = Scene(rng.integers(256, size=(120, 120, 3), dtype=np.uint8))
    boxes, class_ids = as_boxes([[20, 24, 60, 84], [40, 40, 100, 72]]), np.array([1, 0])
    votes, bias = (rng.normal(0, 0.03, size).astype(np.float32) for size in [(2, 3, 6, 8, 4), (2, 3, 4)])
    code = np.eye(8)[encode(detector, scene, boxes, class_ids, 6)]
    each = np.einsum("smlb,smlbe->sme", code, votes[class_ids]) + bias[class_ids]
    offsets = each.mean(axis=1) if member is None else each[:, member]
    expected = boxes + offsets * [[40, 60] * 2, [60, 32] * 2] * [[0.5], [1]]
    moved = Relocator(votes, bias, np.float32([1, 0.5])).relocate(detector, scene, boxes, class_ids, member)
    assert np.allclose(moved, expected, atol=1e-3)
