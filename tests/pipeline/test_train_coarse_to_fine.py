import pickle
from dataclasses import replace

import numpy as np
import pytest

from relaxdet.boxes import iou, suppress
from relaxdet.data.scenes import make_scenes
from relaxdet.errors import RelaxdetError
from relaxdet.evaluation.metrics import score
from relaxdet.features.scene import Scene
from relaxdet.pipeline.config import chosen, resolve
from relaxdet.pipeline.model import load_model
from relaxdet.pipeline.parallel import Workers
from relaxdet.pipeline.training import train_stages

CLASSES = ("ball", "tree")
SMALL = {
    "detector.kind": "coarse-to-fine",
    "resolution.max_scale": 1,
    "augmentation.views": 1,
    "holdout.members": 2,
    "coarse_to_fine.components": [60, 30, 0],
    "coarse_to_fine.mining_rounds": 1,
    "coarse_to_fine.scale_step": 1.15,
    "sdm.max_steps": 1,
}


def train(folder, dataset, changes=None, threads=1, stages=("detector",)):
    with Workers(threads) as workers:
        train_stages(dataset, folder, resolve(chosen(None, SMALL | (changes or {}), {})), workers, stages)
    return load_model(folder)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train(
        tmp_path_factory.mktemp("model"), make_scenes(60, 0, classes=CLASSES), stages=("detector", "sdm")
    )


@pytest.fixture(scope="module")
def unseen():
    return make_scenes(24, 1, classes=CLASSES)


def average_precision(detector, dataset):
    raw = [detector.find(Scene(sample.image)) for sample in dataset.samples]
    return score(
        dataset, [found[suppress(found.xyxy, found.scores, 0.4, found.class_ids)] for found in raw]
    ).map


def test_finds_both_classes_and_descent_tightens_them(model, unseen):
    stages = [model.detect_stages(sample.image) for sample in unseen.samples]
    scan, descent = ([found[stage] for found in stages] for stage in ("detector", "sdm"))
    assert min(score(unseen, scan).ap.values()) > 0.9
    assert score(unseen, descent, iou=0.8).map > score(unseen, scan, iou=0.8).map


def test_windows_take_the_shape_of_their_class(model):
    ball, tree = (template.window for template in model.chain.detector.templates)
    assert ball.object_width / ball.object_height == pytest.approx(1, abs=0.1)
    assert tree.object_width / tree.object_height == pytest.approx(0.6, abs=0.1)


def test_the_coarse_level_saves_windows_and_loses_little(model, unseen):
    detector = model.chain.detector
    dense = replace(detector, templates=tuple(replace(t, levels=t.levels[:1]) for t in detector.templates))
    scene = Scene(unseen.samples[0].image)
    assert detector.scan(scene, 0)[0].windows_scored * 4 < dense.scan(scene, 0)[0].windows_scored
    assert average_precision(detector, unseen) > average_precision(dense, unseen) - 0.02


@pytest.mark.parametrize("member", [None, 1])
def test_score_agrees_with_find(model, unseen, member):
    detector, scene = pickle.loads(pickle.dumps(model.chain.detector)), Scene(unseen.samples[0].image)
    found = detector.find(scene, member)
    found = found[((found.xyxy > 0) & (found.xyxy < [scene.width, scene.height] * 2)).all(axis=1)]
    assert len(found) > 20
    np.testing.assert_allclose(
        detector.score(scene, found.xyxy, found.class_ids, member), found.scores, atol=0.02
    )


def test_nested_boxes_go_and_the_best_stays(model, unseen):
    scene = Scene(unseen.samples[0].image)
    every, kept = (replace(model.chain.detector, nested=share).find(scene) for share in (1, 0.8))
    assert len(kept) < len(every)
    assert kept.scores[0] == every.scores[0]
    assert (iou(kept.xyxy, every.xyxy).max(axis=1) > 0.999).all()


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (500, 3)])
def test_images_smaller_than_the_window_hold_nothing(model, shape):
    assert len(model.detect(np.zeros((*shape, 3), np.uint8))) == 0


def test_three_levels_train_alike_on_any_number_of_threads(tmp_path):
    dataset, changes = make_scenes(12, 2, classes=["ball"]), {"coarse_to_fine.levels": 3}
    first, second = (
        train(tmp_path / str(threads), dataset, changes, threads).chain.detector.templates[0].levels
        for threads in (1, 3)
    )
    assert len(first) == 3
    for one, other in zip(first, second, strict=True):
        assert one.weights.any()
        np.testing.assert_array_equal(one.weights, other.weights)


def test_a_class_without_labels_is_never_reported(tmp_path):
    dataset = make_scenes(12, 2, classes=["ball"]).select(CLASSES, add_missing=True)
    assert set(train(tmp_path, dataset).detect(dataset.samples[0].image).labels) == {"ball"}


def test_no_background_is_a_clear_error(tmp_path):
    dataset = make_scenes(6, 2, classes=["ball"])
    dataset = replace(dataset, samples=tuple(sample for sample in dataset.samples if len(sample.boxes)))
    with pytest.raises(RelaxdetError, match="no background to tell 'ball'"):
        train(tmp_path, dataset, {"coarse_to_fine.negatives": "empty"})
