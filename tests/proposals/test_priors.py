import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relaxdet.boxes import as_boxes, iou, sizes
from relaxdet.proposals.priors import STRIDE, learn_priors, prior_boxes


@given(st.integers(10, 300), st.integers(10, 300), st.integers(1, 200), st.integers(1, 200))
def test_a_shape_is_laid_evenly_from_edge_to_edge(shape_width, shape_height, width, height):
    boxes = prior_boxes(np.float32([[shape_width, shape_height]]), width, height)
    shape = np.minimum([shape_width, shape_height], [width, height])
    lefts, tops = (
        np.linspace(0, room, int(np.ceil(room / (side * STRIDE))) + 1)
        for room, side in zip([width, height] - shape, shape, strict=True)
    )
    assert np.allclose(boxes[:, :2], [(left, top) for top in tops for left in lefts], atol=1e-3)
    assert np.allclose(sizes(boxes), shape, atol=1e-3)


@pytest.mark.parametrize("shapes", [[(16, 16)], [(20, 120), (120, 20), (300, 280)]])
def test_priors_cover_the_labelled_shapes_anywhere_within_the_budget(shapes):
    rng = np.random.default_rng(0)
    wanted = np.repeat(shapes, 30, axis=0) * rng.uniform(0.95, 1.05, (30 * len(shapes), 2))
    boxes = prior_boxes(learn_priors(wanted, 0.15, rng), 400, 300)
    corners = rng.random(wanted.shape) * ([400, 300] - wanted)
    assert iou(as_boxes(np.hstack([corners, corners + wanted])), boxes).max(axis=1).min() >= 0.5
    assert len(boxes) <= 0.15 * 400 * 300


def test_the_smallest_budget_still_gives_a_shape():
    assert learn_priors(np.array([[3.0, 3.0]]), 1e-6, np.random.default_rng(0)).shape == (1, 2)
