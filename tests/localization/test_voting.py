import tracemalloc

import numpy as np
import pytest

from relaxdet.boxes import as_boxes
from relaxdet.detections import Detections
from relaxdet.localization.context import GENERAL, context_clues
from relaxdet.localization.voting import SHARPNESS, suppress_and_vote


@pytest.mark.parametrize("voting", [False, True])
def test_only_close_boxes_of_the_same_class_vote(voting):
    boxes = as_boxes([[0, 0, 100, 80], [0, 0, 100, 100], [0, 0, 100, 45], [0, 0, 100, 90]])
    found = Detections(boxes, np.array([2.0, 3, 1, 0]), np.array([0, 0, 0, 1]))
    kept, support = suppress_and_vote(found, 0.4, voting)
    weight = np.exp(-SHARPNESS) * 0.8**2
    bottom = (100 + 80 * weight) / (1 + weight) if voting else 100
    assert np.allclose(kept.xyxy, [[0, 0, 100, bottom], [0, 0, 100, 90]])
    assert kept.scores.tolist() == [3, 0] and np.allclose(support, [1 + weight, 1])


def test_no_detections():
    kept, support = suppress_and_vote(Detections.empty(), 0.4, True)
    assert kept.xyxy.shape == (0, 4) and context_clues(kept, kept.scores, support, 3).shape == (
        0,
        GENERAL + 6,
    )


def test_clues_tell_of_parts_rivals_and_company():
    boxes = as_boxes([[0, 0, 100, 100], [0, 0, 50, 50], [0, 0, 100, 100], [200, 0, 300, 100]])
    chances = np.array([0.9, 0.4, 0.3, 0.6])
    clues = context_clues(Detections(boxes, chances, np.array([0, 0, 1, 0])), chances, np.full(4, np.e), 2)
    assert np.allclose(clues[0], [1, 0, 0, 0.4, 0.3, 0.6, 0, 0, 0, 0, 0.6, 0.3, 0.1, 0.3], atol=1e-5)
    assert clues[1, 1] == pytest.approx(0.9) and clues[2, 4] == pytest.approx(0.9)
    assert np.allclose(clues[1:3, 7:10], [[0.25, 0.25**2, 0], [0, 0, 1]], atol=1e-5)


def test_memory_stays_small_with_the_detections_of_many_tiles():
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 6000, (4000, 2))
    found = Detections(as_boxes(np.hstack([corners, corners + 20])), rng.random(4000), np.zeros(4000, int))
    context_clues(suppress_and_vote(found[:1], 0.4, True)[0], np.ones(1), np.ones(1), 1)  # Compiles.
    tracemalloc.start()
    try:
        kept, support = suppress_and_vote(found, 0.4, True)
        context_clues(kept, kept.scores, support, 1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 60e6
