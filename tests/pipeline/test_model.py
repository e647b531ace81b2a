import pickle
from dataclasses import replace

import numpy as np
import pytest

from relaxdet.boxes import iou, sizes
from relaxdet.data.images import read_image
from relaxdet.data.loading import load_dataset
from relaxdet.detections import Detections
from relaxdet.errors import UsageError
from relaxdet.evaluation.metrics import score
from relaxdet.features.scene import Scene
from relaxdet.pipeline.config import resolve
from relaxdet.pipeline.model import load_model


@pytest.fixture(scope="module")
def model(tiny_model):
    return load_model(tiny_model)


@pytest.fixture(scope="module")
def unseen(scenes):
    return load_dataset(scenes, split="test", purpose="eval")


@pytest.fixture(scope="module")
def image(unseen):
    return read_image(unseen.samples[0].image)


def test_easy_scenes_are_solved_as_the_held_out_images_foretold(model, unseen):
    found = [model.detect_stages(read_image(sample.image)) for sample in unseen.samples]
    for stage, held_out in model.held_out.items():
        assert score(unseen, [stages[stage] for stages in found], "voc", 0.5).map > 0.95
        assert min(held_out.values()) > 0.9
    assert score(unseen, [model.decide(stages["reloc"]) for stages in found], "voc", 0.75).map > 0.9


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (6000, 40), (40, 6000), (6000, 1), (256, 192)], ids=str)
@pytest.mark.parametrize("shade", [0, 255, None], ids=["black", "white", "noise"])
def test_odd_images_give_valid_boxes_and_blank_ones_no_objects(model, size, shade):
    levels = range(256) if shade is None else [shade]
    image = np.random.default_rng(0).choice(np.uint8(levels), (size[1], size[0], 3))
    ranked = model.detect(image, min_score=0)
    for found in (ranked, model.propose(image, 20), model.refine(image, ranked)):
        assert (found.xyxy >= 0).all() and (found.xyxy[:, 2:] <= size).all() and (sizes(found.xyxy) > 0).all()
        assert (found.scores > 0).all() and (found.scores <= 1).all() and (np.diff(found.scores) <= 0).all()
    assert shade is None or len(model.decide(ranked)) == 0


def test_descent_rescores_and_relocalization_only_moves(model, image):
    scene = Scene(next(model.chain.setup.framing.tiles(image)).image, model.chain.setup.channels)
    coarse, descended, final = (model.chain.run(stage, scene, None) for stage in ("detector", "sdm", "reloc"))
    assert not np.array_equal(coarse.scores, descended.scores)
    assert np.array_equal(final.scores, descended.scores) and not np.array_equal(final.xyxy, descended.xyxy)


def test_which_points_of_a_descent_are_ranked(model, image):
    chain, descent = model.chain, model.chain.parts.descent
    scene = Scene(next(chain.setup.framing.tiles(image)).image, chain.setup.channels)
    parts = replace(chain.parts, descent=replace(descent, steps=descent.steps[:1] * 2))
    coarse = chain.run("detector", scene, None).best(1)
    ends, path, mean = (
        replace(chain, parts=parts, settings=resolve({"sdm": {"ranked": way}})).descend(scene, coarse, None)
        for way in ("ends", "path", "mean")
    )
    boxes = parts.descent.path(scene, coarse.xyxy, coarse.class_ids, None)[::-1]
    assert np.array_equal([stop.xyxy for stop in path], boxes)
    assert np.array_equal([stop.xyxy for stop in ends + mean], [boxes[0], boxes[2], boxes[0]])
    assert [stop.scores for stop in ends] == [path[0].scores, coarse.scores]
    assert mean[0].scores == pytest.approx(sum(stop.scores for stop in path) / 3)
    assert len(chain.searched(coarse, path)) == 3


def test_the_best_few_proposals_hold_the_objects(model, unseen, image):
    found = model.propose(image, 30)
    assert len(found) <= 30 and iou(unseen.samples[0].boxes, found.xyxy).max(axis=1).min() > 0.5


def test_the_cut_leaves_an_object_one_label_unless_recall_is_asked_for(model):
    ranked = Detections(np.float32([[0, 0, 9, 9]] * 2), np.array([1.0, 1.0]), np.arange(2), model.classes)
    assert len(model.decide(ranked)) == 1
    assert len(model.decide(ranked, recall=0.9)) == len(model.decide(ranked, min_score=0)) == 2
    for wrong in ({"min_score": 0.5, "recall": 0.5}, {"recall": 1.1}, {"min_score": np.nan}):
        with pytest.raises(UsageError):
            model.decide(ranked, **wrong)


def test_a_pickled_model_gives_the_same(model, image):
    first, second = (each.detect(image) for each in (model, pickle.loads(pickle.dumps(model))))
    assert (
        len(first) and np.array_equal(first.xyxy, second.xyxy) and np.array_equal(first.scores, second.scores)
    )
