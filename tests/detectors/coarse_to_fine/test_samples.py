import numpy as np
import pytest

from relaxdet.detectors.coarse_to_fine.pyramid import Layout
from relaxdet.detectors.coarse_to_fine.samples import Sampler
from relaxdet.detectors.coarse_to_fine.settings import CoarseToFineSettings
from relaxdet.detectors.coarse_to_fine.window import Window
from relaxdet.features.scene import Scene
from relaxdet.labelled import Labelled


def view(boxes, class_ids, ignored):
    scene, flags = Scene(np.zeros((200, 300, 3), np.uint8)), np.array(ignored, bool)
    labels = np.array(boxes, np.float32).reshape(-1, 4), np.array(class_ids, int), flags, np.zeros_like(flags)
    return Labelled(scene, *labels, fold=2, member=None, rng=np.random.default_rng(0))


def sampler(**settings):
    return Sampler(0, Window(4, 4, 24, 24), Layout(4, 2, True), CoarseToFineSettings(**settings))


LABELLED = [[0, 0, 100, 100], [200, 0, 300, 100], [200, 100, 300, 200]], [0, 0, 1], [False, True, False]


@pytest.mark.parametrize(
    ("negatives", "expected"),
    [("anywhere", [0, 0, 1, 1, 1]), ("parts", [0, 0, 1, 1, 0]), ("empty", [0, 0, 0, 0, 0])],
)
def test_where_negatives_may_lie(negatives, expected):
    part, background = [10, 10, 40, 40], [120, 120, 160, 160]
    boxes = np.array([*LABELLED[0], part, background], np.float32)
    assert sampler(negatives=negatives).are_negatives(view(*LABELLED), boxes).tolist() == expected
    assert sampler(negatives=negatives).are_negatives(view([], [], []), boxes).all()


def test_positives_are_the_class_s_own_and_not_ignored():
    positives = sampler().positives(view(*LABELLED), copies=3)
    assert positives.windows.shape == (3, 3, 3, 48)
    assert positives.folds.tolist() == [2, 2, 2]
