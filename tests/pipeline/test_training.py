"""What training learns from small sets that each pose one difficulty."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest

from relaxdet.boxes import iou, sizes
from relaxdet.data.arrays import dataset_from_arrays
from relaxdet.errors import RelaxdetError
from relaxdet.pipeline import framing
from relaxdet.pipeline.training import STAGES
from tests.pipeline.drawn_sets import drawn, precisions, train, with_samples

DISC = [("disc", 32)]


def test_mirror_images_get_no_flips_and_are_told_apart(tmp_path):
    hooks = [("left", 32), ("right", 32)]
    model = train(drawn(12, hooks), tmp_path)
    assert not model.chain.setup.symmetries.flips
    assert min(precisions(model, drawn(10, hooks, seed=1)).values()) > 0.95


def test_parts_at_any_angle_get_rotations_and_are_found(tmp_path):
    bolts = [("bolt", 32)] * 2
    model = train(drawn(16, bolts, turned=True), tmp_path)
    assert model.chain.setup.symmetries.rotations
    assert precisions(model, drawn(10, bolts, seed=1, turned=True))["bolt"] > 0.9


def test_asking_for_rotations_gives_priors_of_the_turned_shapes(tmp_path):
    model = train(drawn(12, [("bolt", 48)]), tmp_path, STAGES[:1], augmentation={"rotations": True})
    aspects = np.divide(*model.chain.parts.proposer.priors.T)
    assert aspects.max() > 1.3 and aspects.min() < 1 / 1.3


@pytest.mark.parametrize("large", [[], [("roof", 150)]], ids=["small", "small and large"])
def test_tiles_find_each_object_once(tmp_path, monkeypatch, large):
    monkeypatch.setattr(framing, "TILE", 256)
    monkeypatch.setattr(framing, "TILE_OVERLAP", 96)
    objects, size = large + [("disc", 24)] * 6, (416, 320)
    model = train(drawn(6, objects, size=size), tmp_path, resolution={"max_scale": 1, "megapixels": 1})
    unseen = drawn(3, objects, seed=1, size=size)
    assert len(list(model.chain.setup.framing.tiles(unseen.samples[0].image))) == 4 + len(large)
    assert min(precisions(model, unseen).values()) > 0.9
    for sample in unseen.samples:
        assert (iou(sample.boxes, model.detect(sample.image).xyxy) > 0.5).sum(axis=1).max() == 1


@pytest.mark.parametrize("count", [1, 2, 4])
def test_a_few_images_are_enough(tmp_path, count):
    model = train(drawn(count, DISC), tmp_path, holdout={"folds": 4, "members": 4}, augmentation={"views": 8})
    unseen = drawn(8, DISC, seed=1)
    assert precisions(model, unseen)["disc"] > 0.8
    assert 6 <= sum(len(model.detect(sample.image)) for sample in unseen.samples) <= 10


def test_copies_of_one_image_do_not_make_the_cascade_reject_new_objects(tmp_path):
    one = drawn(1, DISC)
    model = train(with_samples(one, one.samples * 6), tmp_path)
    assert precisions(model, drawn(8, DISC, seed=1))["disc"] > 0.8


def test_classes_with_one_box_or_none(tmp_path):
    common, rare = drawn(8, DISC), drawn(1, [*DISC, ("roof", 32)], seed=2)
    dataset = with_samples(rare, common.samples + rare.samples).select(
        ["disc", "roof", "x"], add_missing=True
    )
    model = train(dataset, tmp_path)
    assert set(model.held_out["reloc"]) == {"disc"}  # The one roof cannot be both learned and held out.
    assert precisions(model, drawn(6, DISC, seed=1))["disc"] > 0.95
    found = model.detect(rare.samples[0].image, min_score=0)
    roof = found[found.class_ids == 1]
    assert "x" not in found.labels and iou(roof.xyxy[:1], rare.samples[0].boxes[1:]).max(initial=0) > 0.5


def test_hundreds_of_boxes_in_an_image(tmp_path):
    discs, size = [("disc", 14)] * 200, (400, 320)
    model = train(drawn(2, discs, size=size), tmp_path, resolution={"max_scale": 1.25})
    unseen = drawn(1, discs, seed=1, size=size)
    assert precisions(model, unseen)["disc"] > 0.9
    assert 180 <= len(model.detect(unseen.samples[0].image)) <= 220


@pytest.mark.parametrize("flag", ["difficult", "crowd"])
def test_ignored_objects_are_not_learned_as_background(tmp_path, flag):
    dataset = drawn(8, [("disc", 24)] * 3)
    samples = [replace(sample, **{flag: np.array([False, True, True])}) for sample in dataset.samples]
    model = train(with_samples(dataset, samples), tmp_path, STAGES[:2])
    assert model.held_out["detector"]["disc"] > 0.9
    assert (iou(samples[0].boxes, model.detect(samples[0].image, min_score=0.5).xyxy).max(axis=1) > 0.5).all()


def test_only_ignored_objects_are_refused(tmp_path):
    dataset = drawn(2, DISC)
    samples = [replace(sample, difficult=np.array([True])) for sample in dataset.samples]
    with pytest.raises(RelaxdetError, match="no labelled objects"):
        train(with_samples(dataset, samples), tmp_path)


def test_objects_that_fill_the_frame(tmp_path):
    tight = {"objects": [("roof", 64)], "size": (75, 75)}
    model = train(drawn(8, **tight), tmp_path)
    assert precisions(model, drawn(6, seed=1, **tight))["roof"] > 0.95


def test_an_unreadable_image_is_named_and_skipped(tmp_path):
    samples, paths, said = drawn(5, DISC).samples, [tmp_path / f"{name}.png" for name in "abcde"], []
    for path, sample in zip(paths, samples, strict=True):
        cv2.imwrite(str(path), sample.image)
    dataset = dataset_from_arrays(paths, [sample.boxes for sample in samples])
    paths[1].write_bytes(paths[1].read_bytes()[:60])
    model = train(dataset, tmp_path / "model", STAGES[:2], say=said.append)
    assert len(said) == 1 and "b.png" in said[0]
    assert [model.trained_on(sample) for sample in dataset.samples] == [True, False, True, True, True]
    assert model.held_out["detector"]["object"] > 0.9
    for path in paths:
        path.unlink()
    with pytest.raises(RelaxdetError, match="could be read"):
        train(dataset, tmp_path / "other")


def test_the_papers_tables_on_segmentation_alone(tmp_path):
    paper = {
        "detector": {"learner": "table", "context": False},
        "proposals": {"priors": False, "ranking": False},
    }
    model = train(drawn(8, DISC), tmp_path, **paper)
    features = model.chain.detector.cascade.features
    assert (features == features[..., :1]).all()
    assert precisions(model, drawn(8, DISC, seed=1))["disc"] > 0.95
    assert sizes(model.propose(drawn(1, DISC).samples[0].image, 5).xyxy).shape == (5, 2)


def test_a_verifier_favours_objects_and_is_repeatable(tmp_path):
    objects = [("disc", 32), ("roof", 32)]
    model, again = (
        train(drawn(12, objects), tmp_path / str(threads), threads=threads, reloc={"verifier": True})
        for threads in (1, 2)
    )
    assert model.fingerprint == again.fingerprint
    unseen = drawn(4, objects, seed=1)
    assert min(precisions(model, unseen).values()) > 0.9
    for sample in unseen.samples:
        ((tile, scene),) = model._scenes(sample.image)
        bonus = partial(model.chain.parts.verifier.bonus, scene, tile.from_photo(sample.boxes), member=None)
        assert (bonus(sample.class_ids) > bonus(sample.class_ids[::-1])).all()


def test_an_easy_set_pays_for_no_verifier(tmp_path, monkeypatch):
    monkeypatch.setattr("relaxdet.pipeline.training._FEWEST_TO_VERIFY", 1)
    monkeypatch.delattr("relaxdet.pipeline.training.train_verifier")
    assert train(drawn(12, [("disc", 32)]), tmp_path).chain.parts.verifier is None
