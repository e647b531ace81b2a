import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relaxdet import boxes as geometry
from relaxdet.boxes import as_boxes
from relaxdet.detections import Detections
from relaxdet.features.scene import Scene
from relaxdet.labelled import Labelled

corner, side = st.integers(-10, 30), st.integers(1, 30)
box = st.builds(lambda x, y, w, h: (x, y, x + w, y + h), corner, corner, side, side)
box_lists = st.lists(box, max_size=40).map(as_boxes)


def pixels(box):
    left, top, right, bottom = map(int, box)
    return {(x, y) for x in range(left, right) for y in range(top, bottom)}


@given(box, box)
def test_overlaps_equal_counts_of_pixels(first, second):
    own, other = pixels(first), pixels(second)
    first, second = as_boxes(first), as_boxes(second)
    expected = pytest.approx(len(own & other) / len(own | other), abs=1e-6)
    assert geometry.iou(first, second)[0, 0] == expected
    assert geometry.paired_iou(first, second)[0] == expected
    assert geometry.share_inside(first, second)[0, 0] == pytest.approx(len(own & other) / len(own), abs=1e-5)


def test_boxes_without_area_overlap_nothing():
    assert geometry.iou([[5, 5, 5, 5]], [[5, 5, 5, 5], [0, 0, 9, 9]]).tolist() == [[0, 0]]


@given(box_lists, st.integers(1, 40), st.integers(1, 40))
def test_clipping_leaves_a_pixel_inside_and_spares_boxes_that_fit(boxes, width, height):
    clipped = geometry.clip(boxes, width, height)
    assert (clipped >= 0).all() and (clipped[:, 2:] <= (width, height)).all()
    assert (geometry.sizes(clipped) >= 1).all()
    fits = (boxes >= 0).all(axis=1) & (boxes[:, 2:] <= (width, height)).all(axis=1)
    assert np.array_equal(clipped[fits], boxes[fits])


@given(box, box)
def test_moves_undo_offsets(start, target):
    start, target = as_boxes(start), as_boxes(target)
    assert np.allclose(geometry.move_state(start, geometry.state_offsets(start, target)), target, atol=1e-3)
    assert np.allclose(geometry.move_edges(start, geometry.edge_offsets(start, target)), target, atol=1e-3)


def test_state_offsets_are_shift_scale_and_aspect():
    offsets = geometry.state_offsets(as_boxes([0, 0, 10, 20]), as_boxes([-10, 5, 30, 25]))
    assert np.allclose(offsets, [[0.5, 0.25, np.log(2), np.log(4)]])


def test_equation_8_scales_edge_moves_by_width_and_height():
    moved = geometry.move_edges(as_boxes([10, 20, 110, 70]), np.array([[0.1, -0.2, 0.05, 0.4]]))
    assert np.allclose(moved, [[20, 10, 115, 90]])


@given(box_lists, st.sampled_from([0.25, 0.5, 0.75]), st.none() | st.integers(0, 9), st.integers(1, 3))
def test_suppression_equals_the_greedy_loop(boxes, overlap, limit, classes):
    rng = np.random.default_rng(len(boxes))
    scores, class_ids = rng.integers(5, size=len(boxes)).astype(float), rng.integers(classes, size=len(boxes))
    table, kept = geometry.iou(boxes, boxes), []
    for row in sorted(range(len(boxes)), key=lambda row: -scores[row]):
        if all(table[row, other] <= overlap + 1e-6 or class_ids[row] != class_ids[other] for other in kept):
            kept.append(row)
    found = geometry.suppress(boxes, scores, overlap, class_ids if classes > 1 else None, limit)
    assert found.tolist() == kept[:limit]


@given(st.lists(st.sampled_from([-np.inf, -1.0, 0.0, 2.0, 3.5])), st.integers(0, 12))
def test_strongest_rows_equal_a_stable_sort(scores, count):
    ranked = sorted((row for row, score in enumerate(scores) if score > -np.inf), key=lambda r: -scores[r])
    assert geometry.strongest_rows(np.array(scores), count).tolist() == sorted(ranked[:count])


def test_detections_keep_their_rows_together():
    boxes = as_boxes(np.arange(12))
    found = Detections(boxes, np.array([0.2, 0.9, 0.2]), np.array([0, 1, 1]), ("cat", "dog"))
    best = Detections.join([Detections.empty(found.classes), found]).best(2)
    assert best.labels == ["dog", "cat"] and best.scores.tolist() == [0.9, 0.2]
    assert np.array_equal(best.xyxy, boxes[[1, 0]])


@pytest.fixture
def labelled():
    """A plain and a difficult object of class 0, and a crowd of class 1."""
    boxes = as_boxes([[0, 0, 20, 20], [40, 0, 60, 20], [0, 40, 100, 100]])
    flags = np.array([False, True, True]), np.array([False, False, True])
    scene = Scene(np.zeros((100, 100, 3), np.uint8))
    return Labelled(scene, boxes, np.array([0, 0, 1]), *flags, 0, None, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("box", "verdicts"),
    [
        pytest.param([0, 0, 20, 18], [1, -1], id="on an object"),
        pytest.param([0, 0, 20, 10], [0, -1], id="half an object"),
        pytest.param([0, 0, 20, 5], [-1, -1], id="a sliver"),
        pytest.param([40, 0, 60, 20], [0, -1], id="difficult"),
        pytest.param([10, 50, 20, 60], [-1, 0], id="inside a crowd"),
        pytest.param([0, 40, 100, 100], [-1, 0], id="the whole crowd"),
    ],
)
def test_verdicts(labelled, box, verdicts):
    assert labelled.verdicts(as_boxes(box), 2, 0.65, 0.4).tolist() == [verdicts]


def test_the_nearest_target_is_of_the_same_class_and_not_ignored(labelled):
    boxes = as_boxes([[0, 0, 20, 10], [0, 0, 20, 10], [40, 0, 60, 20]])
    targets, overlaps = labelled.nearest(boxes, np.array([0, 1, 0]))
    assert targets[0].tolist() == [0, 0, 20, 20] and overlaps.tolist() == [0.5, 0, 0]
