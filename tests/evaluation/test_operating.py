from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relaxdet.evaluation.mistakes import NONE, diagnose
from relaxdet.evaluation.operating import operating_points
from tests.evaluation.cases import crowded_case, dataset_of, found, labelled

FIRST, SECOND, THIRD, FAR = [0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10], [80, 80, 90, 90]


def test_figures_of_a_known_case():
    dataset = dataset_of(labelled([FIRST, SECOND, THIRD], difficult=[2]), labelled([]), labelled([]))
    decided = [found([FIRST, THIRD]), found([FIRST, SECOND, FAR], class_ids=[0, 1, 1]), found([])]
    overall, by_class = operating_points(dataset, decided, 0.5)
    assert astuple(overall) == pytest.approx((2, 1, 3, 1 / 4, 1 / 2, (1 + 3) / 3, 3 / 2))
    assert astuple(by_class["dog"]) == pytest.approx((0, 0, 2, 0, None, 2 / 3, 1))
    assert by_class["bird"].precision is None


def test_each_kind_of_mistake():
    sample = labelled([FIRST, SECOND, THIRD, [0, 40, 30, 70]])
    boxes = [FIRST, FIRST, SECOND, [46, 0, 56, 10], FAR, FAR]
    detections = found(boxes, [0.9, 0.8, 0.7, 0.6, 0.4, 0.5], [0, 0, 1, 0, 2, 2])
    diagnosis = diagnose(dataset_of(sample), [detections], 0.5)
    assert {kind: some[["detection", "label"]].tolist() for kind, some in diagnosis.mistakes.items()} == {
        "duplicate": [(1, 0)],
        "wrong class": [(2, 1)],
        "localization": [(3, 2)],
        "background": [(5, NONE), (4, NONE)],
        "missed": [(NONE, 3), (NONE, 1), (NONE, 2)],
    }
    assert diagnosis.confusion == {(0, 0): 1, (0, 1): 1, (0, NONE): 2, (NONE, 0): 2, (NONE, 2): 2}


@given(st.integers(0, 2**32 - 1), st.sampled_from(["difficult", "crowd"]), st.sampled_from([0.05, 0.5]))
def test_mistakes_and_confusions_add_up_to_the_operating_point(seed, ignore, iou):
    dataset, decided = crowded_case(seed, ignore)
    (overall, by_class), diagnosis = operating_points(dataset, decided, iou), diagnose(dataset, decided, iou)
    missed = len(diagnosis.mistakes.pop("missed"))
    assert missed == overall.objects - overall.true_positives
    assert sum(map(len, diagnosis.mistakes.values())) == overall.false_positives
    sides = [0, 1, 2, NONE]
    matrix = np.array([[diagnosis.confusion[row, column] for column in sides] for row in sides])
    for index, point in enumerate(by_class.values()):
        assert matrix[index, index] == point.true_positives
        assert matrix[index].sum() == point.objects
        assert matrix[:, index].sum() == point.true_positives + point.false_positives
