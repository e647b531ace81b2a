import numpy as np
import pytest

from relaxdet.boxes import as_boxes, paired_iou, perturb, sizes
from relaxdet.features.pools import descent_pool
from relaxdet.features.scene import Scene
from relaxdet.localization.descent import Descent, Moves, fit_step, held_out_errors, observe
from relaxdet.ridge import LinearMaps

POOL = descent_pool(("hog",), ())
ONE = np.zeros(1, np.int64)


def constant_step(*offsets):
    return LinearMaps.of_members(np.zeros((1, 4, POOL.width)), np.array([offsets]))


def blank():
    return Scene(np.zeros((200, 200, 3), np.uint8))


def test_equation_5_recovers_a_linear_law_for_each_class():
    rng = np.random.default_rng(0)
    features, class_ids = rng.integers(256, size=(6000, 32), dtype=np.uint8), np.arange(6000) % 2
    laws, biases = rng.normal(0, 5e-4, (2, 32, 4)), rng.normal(0, 0.1, (2, 4))
    offsets = np.einsum("sf,sfo->so", features, laws[class_ids]) + biases[class_ids]
    moves = Moves(features, offsets, offsets, class_ids, rng.integers(2, size=6000))
    step = fit_step(moves, np.array([3000, 3000]), 2, map)
    assert np.allclose(step.weights.mean(axis=1), laws.swapaxes(1, 2), atol=1.5e-4)
    before, after = held_out_errors(step, moves)
    assert after < 0.08 * before


def test_equation_6_adds_each_step_to_the_last_box():
    steps = constant_step(0.5, -0.25, 0, 0), constant_step(0, 0, np.log(1.5), 0)
    path = Descent(POOL, steps).path(blank(), as_boxes([40, 40, 80, 72]), ONE, None)
    assert np.allclose(np.vstack(path), [[40, 40, 80, 72], [60, 32, 100, 64], [50, 24, 110, 72]], atol=1e-3)


@pytest.mark.parametrize(("aspect", "expected"), [(True, 2), (False, 1)])
def test_aspect_search_can_be_turned_off(aspect, expected):
    descent = Descent(POOL, (constant_step(0, 0, 0.2, np.log(2)),))
    width, height = sizes(descent.descend(blank(), as_boxes([80, 80, 120, 120]), ONE, 0, aspect))[0]
    assert width / height == pytest.approx(expected, rel=1e-4)
    assert np.sqrt(width * height) == pytest.approx(40 * np.exp(0.2), rel=1e-4)


def test_a_wild_step_stays_in_the_image():
    descent = Descent(POOL, (constant_step(1e6, 1e6, 1e6, 0),) * 9)
    box = descent.descend(blank(), as_boxes([150, 150, 190, 190]), ONE, None)
    assert (box >= 0).all() and (box <= 200).all() and (sizes(box) >= 1).all()


def test_equation_7_trains_each_step_on_what_the_last_one_left():
    rng, image = np.random.default_rng(0), np.zeros((160, 160, 3), np.uint8)
    image[50:110, 60:104] = 255
    scene, targets, class_ids = Scene(image), as_boxes([[60, 50, 104, 110]] * 400), np.zeros(400, np.int64)
    descent = Descent(POOL)
    for _ in range(2):
        starts = descent.descend(scene, perturb(targets, 0.15, rng), class_ids, None)
        step = fit_step(observe(POOL, scene, starts, targets, class_ids, 1), np.array([400]), 1, map)
        descent = Descent(POOL, (*descent.steps, step))
    path = descent.path(scene, perturb(targets, 0.15, rng), class_ids, None)
    start, first, second = (paired_iou(boxes, targets).mean() for boxes in path)
    assert start < 0.65 < first < second and second > 0.92
