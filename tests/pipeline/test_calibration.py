import numpy as np
import pytest

from relaxdet.boxes import as_boxes
from relaxdet.data.arrays import dataset_from_arrays
from relaxdet.detections import Detections
from relaxdet.pipeline.calibration import calibrate
from relaxdet.pipeline.decision import fit_decision
from relaxdet.pipeline.settings import SuppressionSettings


def outcomes(seed, count=8000):
    """Two classes whose raw scores mean different things."""
    rng = np.random.default_rng(seed)
    scores, class_ids = rng.normal(0, 2, count), rng.integers(2, size=count)
    chances = 1 / (1 + np.exp(-np.where(class_ids, 2 * scores - 1, scores + 0.5)))
    return scores, class_ids, rng.random(count) < chances, chances


@pytest.fixture(scope="module")
def calibration():
    scores, class_ids, true, _ = outcomes(0)
    return calibrate(scores, class_ids, true, np.bincount(class_ids[true]))


def test_probabilities_are_near_the_true_rate(calibration):
    scores, class_ids, _, chances = outcomes(1)
    assert np.abs(calibration.probabilities(scores, class_ids) - chances).max() < 0.04


@pytest.mark.parametrize("recall", [0.07, 0.5, 0.95])
def test_a_recall_threshold_reaches_that_recall(calibration, recall):
    scores, class_ids, true, _ = outcomes(0)
    kept = calibration.probabilities(scores, class_ids) >= calibration.thresholds(recall)[class_ids]
    for class_id in range(2):
        assert recall <= kept[true & (class_ids == class_id)].mean() < recall + 0.002


@pytest.mark.parametrize(
    "true",
    [[], [1], [0] * 40, [1] * 40, [0] * 20 + [1] * 20, [1] * 20 + [0] * 20],
    ids=lambda t: f"{sum(t)}/{len(t)}",
)
def test_probabilities_rise_strictly_whatever_was_held_out(true):
    scores, class_ids = np.linspace(-5, 5, len(true)), np.zeros(len(true), np.int64)
    fitted = calibrate(scores, class_ids, np.array(true, bool), np.array([max(sum(true), 1), 0]))
    for class_id in range(2):
        chances = fitted.probabilities(np.linspace(-300, 300, 2001), np.full(2001, class_id))
        assert (np.diff(chances) > 0).all() and chances[0] > 0 and chances[-1] < 1
    assert ((fitted.best_f1 > 0) & (fitted.best_f1 < 1)).all()


def decided(truth, boxes, scores, images=120):
    dataset = dataset_from_arrays([np.zeros((200, 200, 3), np.uint8)] * images, [truth] * images)
    rng, class_ids = np.random.default_rng(0), np.zeros(len(boxes), np.int64)
    found = [Detections(as_boxes(boxes), rng.normal(scores, 1), class_ids) for _ in range(images)]
    folds = np.arange(images) % 4
    return fit_decision(dataset.samples, found, folds, dataset.classes, SuppressionSettings())


def test_suppression_loosens_for_objects_that_overlap():
    pair = [[0, 0, 100, 100], [38, 0, 138, 100]]
    decision, held_out = decided(pair, pair, [3, 3], images=10)
    assert decision.overlap == 0.5 and held_out == {"object": pytest.approx(1)}


def test_rescoring_learns_that_a_part_of_a_detection_is_false():
    decision, held_out = decided([[0, 0, 100, 100]], [[0, 0, 100, 100], [10, 10, 40, 40]], [3, 2])
    assert decision.rescoring and held_out["object"] > 0.97
