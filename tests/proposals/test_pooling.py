import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from relaxdet.boxes import as_boxes, iou
from relaxdet.proposals.pooling import best_first, merge_repeats


@settings(derandomize=True)
@given(st.lists(st.floats(allow_nan=False, width=32) | st.sampled_from([0.0, -0.0, 1.0])))
def test_best_first_is_a_stable_descending_sort(values):
    priority = np.array(values, np.float32)
    np.testing.assert_array_equal(best_first(priority), np.argsort(-priority, kind="stable"))


@settings(deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(0, 200), st.sampled_from([0.5, 0.75, 0.875, 1.0]))
def test_merging_equals_comparing_every_pair(seed, count, overlap):
    rng = np.random.default_rng(seed)
    corners = rng.integers(0, 3, (count, 2))
    boxes = as_boxes(np.hstack([corners, corners + rng.integers(1, 9, (count, 2))]))
    tags = np.uint32(1) << rng.integers(0, 32, count, np.uint32)
    expected, free = {}, np.ones(count, bool)
    for index, alike in enumerate(iou(boxes, boxes).astype(float).round(6) >= overlap):
        if free[index]:
            expected[index] = np.bitwise_or.reduce(tags[alike & free])
            free &= ~alike
    assert list(zip(*merge_repeats(boxes, tags, overlap), strict=True)) == list(expected.items())
