"""Regionlet features against means taken cell by cell, with no integral image to wrap around."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from relaxdet.boxes import as_boxes
from relaxdet.features.cells import CELL_MAX
from relaxdet.features.channels import Channels
from relaxdet.features.gradients import gradient_cells
from relaxdet.features.pools import Descriptor, descent_pool, detector_descriptor, ranking_descriptor
from relaxdet.features.regionlets import CONTRAST, MARGIN, UNITS
from relaxdet.features.scene import Scene, resize

KINDS = Channels().block_kinds
DESCRIPTOR = detector_descriptor(KINDS, 60, True, 0.3, np.random.default_rng(0))


def slow_read(pool, scene, box):
    level = scene.levels_of(box[None], pool.span)[0]
    image, channels = scene.level_image(level), scene.channels
    cells = np.dstack([channels.cells(kind, image, gradient_cells(image)) for kind in channels.kinds])
    cells = np.floor(cells.clip(0, CELL_MAX) + np.float32(0.5)).astype(float)
    snapped = np.floor(box * scene.cells_per_pixel(level) + np.float32(0.5)).astype(int)
    start, length = np.tile(snapped[:2], 2), np.tile(np.maximum(snapped[2:] - snapped[:2], 1), 2)
    edges = start + (2 * pool.regionlets * length + UNITS) // (2 * UNITS)
    edges[:, 2:] = np.maximum(edges[:, 2:], edges[:, :2] + 1)
    rectangles, features = iter(np.maximum(edges, 0)), []
    for block, count, pooling in pool.regions:
        roots = []
        for left, top, right, bottom in (next(rectangles) for _ in range(count)):
            inside = cells[top:bottom, left:right, 32 * block : 32 * block + 32].reshape(-1, 32)
            roots.append(255 * np.sqrt(inside.sum(axis=0) / max(len(inside), 1) / CELL_MAX))
        features.append(roots[0] - roots[1] + 128 if pooling == CONTRAST else np.max(roots, axis=0))
    return np.concatenate(features).clip(0, 255)


def assert_exact(pool, scene, boxes):
    expected = [slow_read(pool, scene, box) for box in boxes]
    assert np.abs(pool.read(scene, boxes) + 0.5 - expected).max() < 0.51  # Bytes are truncated.


corner, side = st.floats(-0.6, 1.2), st.floats(0.001, 1.5)


@given(st.sampled_from([(1, 1), (3, 2), (9, 70), (230, 150)]), corner, corner, side, side, st.integers(1, 2))
@example((230, 150), 0, 0, 1, 1, 1)
def test_features_of_any_box_on_or_past_the_border(size, x, y, width, height, levels_per_octave):
    image = np.random.default_rng(0).integers(256, size=(size[1], size[0], 3), dtype=np.uint8)
    scene = Scene(image, Channels(levels_per_octave=levels_per_octave))
    boxes = as_boxes(np.array([[x, y, x + width, y + height], [0.2, 0.2, 0.4, 0.5]]) * np.tile(size, 2))
    for pool in DESCRIPTOR.pools:
        assert_exact(pool, scene, boxes)


def largest_boxes(scene, span, heights):
    """For each height, the longest box that is still read at full size, placed to snap outward."""
    widths = np.arange(1, scene.width - 2)
    for height in heights:
        boxes = as_boxes(np.column_stack([0 * widths, 0 * widths, widths, 0 * widths + height])) + 1.9
        yield boxes[scene.levels_of(boxes, span) == 0][-1]


@pytest.mark.parametrize(
    "pool",
    [
        *detector_descriptor(("hog",), 384, True, 0.3, np.random.default_rng(0)).pools,
        *ranking_descriptor(("hog",)).pools,
        descent_pool(("hog",), ()),
    ],
    ids=["detector", "detector, fine", "detector, finest", "screen", "ranking", "descent"],
)
def test_sums_do_not_overflow_on_a_saturated_image(pool):
    scene = Scene(np.full((208, 4000, 3), (0, 0, 255), np.uint8))
    boxes = as_boxes(
        [*largest_boxes(scene, pool.span, [1, 4.2, 8.2, 16.2, 40.2, 96, 192]), [0, 0, 4000, 208]]
    )
    # Pure red fills channel 30 in every cell, so every mean that lies in the image is the largest byte.
    red = pool.read(scene, boxes)[:, 30::32]
    contrast = pool.regions[:, 2] == CONTRAST
    assert set(red[:, ~contrast].flat) <= {0, 254, 255} and red.max() >= 254
    assert set(red[:, contrast].flat) <= {0, 127, 128, 255}


@pytest.mark.parametrize("context", [False, True])
@pytest.mark.parametrize("regions", [16, 384])
@pytest.mark.parametrize("detail", [0, 0.8])
def test_regionlets_stay_within_the_margin(regions, context, detail):
    descriptor = detector_descriptor(KINDS, regions, context, detail, np.random.default_rng(1))
    assert descriptor.width == 32 * (regions + context)
    for pool in descriptor.pools:
        assert pool.regions[:, 1].sum() == len(pool.regionlets)
        assert (
            pool.regionlets.min() >= -MARGIN * context and pool.regionlets.max() <= UNITS + MARGIN * context
        )
        assert (pool.regionlets[:, 2:] > pool.regionlets[:, :2]).all()


def test_a_descriptor_is_geometry_and_then_its_pools():
    scene = Scene(np.random.default_rng(0).integers(256, size=(100, 200, 3), dtype=np.uint8))
    boxes = as_boxes([[21, 11, 102, 27], [-50, 0, 250, 100]])
    features = DESCRIPTOR.read(scene, boxes)
    assert np.abs(features[0, :10] - np.array([132, 88, 110, 230, 26, 130, 78, 28, 68, 48])).max() <= 1
    assert features[1, 4:6].tolist() == [0, 255]
    assert np.array_equal(features[:, 32:], np.hstack([pool.read(scene, boxes) for pool in DESCRIPTOR.pools]))
    assert np.array_equal(DESCRIPTOR.head.read(scene, boxes), features[:, : DESCRIPTOR.head.width])
    assert Descriptor(DESCRIPTOR.pools).read(scene, boxes[:0]).shape == (0, 60 * 32)


def test_a_snapped_box_has_the_same_features():
    scene, pool = (
        Scene(np.random.default_rng(0).integers(256, size=(90, 90, 3), dtype="u1")),
        DESCRIPTOR.pools[0],
    )
    boxes = as_boxes([[3.3, 7.9, 50.2, 61], [20, 20, 20.5, 80]])
    snapped = pool.snap(scene, boxes)
    assert np.allclose(snapped * 22 / 90, [[1, 2, 12, 15], [5, 5, 6, 20]])
    assert np.array_equal(pool.read(scene, snapped), pool.read(scene, boxes))


def test_shrinking_does_not_alias():
    stripes = np.tile(np.array([0, 0, 255, 255], np.uint8)[None, :, None], (64, 64, 3))
    assert np.abs(resize(stripes, 20, 5) - 127.5).max() < 2
