"""Folds, symmetries and augmented views."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relaxdet.boxes import iou
from relaxdet.pipeline.augmentation import Symmetries, augment, find_symmetries, object_poses
from relaxdet.pipeline.config import resolve
from relaxdet.pipeline.job import Cache
from relaxdet.pipeline.parallel import Workers
from relaxdet.pipeline.settings import AugmentationSettings
from relaxdet.pipeline.survey import assign_folds, survey
from tests.pipeline.drawn_sets import OUTLINES, drawn, with_samples


def surveyed(dataset):
    settings = resolve({}, {"features": {"channels": ["hog"]}})
    with Workers(1) as workers:
        return survey(dataset, range(len(dataset.samples)), settings, workers, Cache(), pytest.fail)


@given(st.integers(0, 999), st.booleans(), st.sampled_from([0, 6]))
def test_boxes_follow_their_objects_into_a_view(seed, mirrored, tilt):
    sample, rng = drawn(1, [("disc", 40)], seed=seed).samples[0], np.random.default_rng(seed)
    settings, fractions = AugmentationSettings(tilt=tilt, light=0), sample.boxes / np.tile(sample.size, 2)
    image, boxes = augment(
        sample.image, fractions, (150, 90), mirrored, Symmetries(True, True), settings, rng
    )
    rows, columns = np.nonzero(image.min(axis=2) > 150)
    assert iou(boxes, [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])[0, 0] > 0.82


@pytest.mark.parametrize(
    ("names", "turned", "expected"),
    [
        (["roof", "disc"], False, Symmetries(flips=True, rotations=False)),
        (["left", "right"], False, Symmetries(flips=False, rotations=False)),
        (["left"], False, Symmetries(flips=False, rotations=False)),
        (["roof", "roof"], True, Symmetries(flips=True, rotations=True)),
    ],
    ids=str,
)
def test_only_harmless_changes_are_used(names, turned, expected):
    assert surveyed(drawn(30, [(name, 32) for name in names], turned=turned)).symmetries == expected


@pytest.mark.parametrize("count", [15, 30])
def test_parts_at_any_angle_get_rotations_whatever_the_draw(count):
    for seed in range(12):
        samples, images = drawn(count, [("bolt", 32)] * 2, seed=seed, turned=True).samples, np.arange(count)
        poses = np.concatenate([object_poses(sample.image, sample.boxes) for sample in samples])
        assert find_symmetries(poses, np.zeros(2 * count, int), images.repeat(2)).rotations


def test_three_of_each_mirror_image_are_enough_to_rule_out_flips():
    assert not surveyed(drawn(3, [("left", 32), ("right", 32)])).symmetries.flips


def test_mirror_images_at_any_angle_get_no_flips(monkeypatch):
    letter = np.array([(-0.6, -1), (0, -1), (0, 0.4), (0.6, 0.4), (0.6, 1), (-0.6, 1)])
    monkeypatch.setitem(OUTLINES, "left", letter)
    monkeypatch.setitem(OUTLINES, "right", letter * [-1, 1])
    dataset = drawn(60, [("left", 32), ("right", 32)], turned=True)
    assert surveyed(dataset).symmetries == Symmetries(flips=False, rotations=True)


def test_near_duplicates_share_a_fold():
    dataset, rng = drawn(8, [("disc", 32)]), np.random.default_rng(0)
    copies = [
        replace(sample, image=(sample.image * 0.9 + rng.uniform(0, 6, sample.image.shape)).astype(np.uint8))
        for sample in dataset.samples * 3
    ]
    folds = surveyed(with_samples(dataset, copies)).folds.reshape(3, 8)
    assert (folds == folds[0]).all() and set(folds[0]) == {0, 1, 2, 3}


@given(
    st.lists(st.tuples(st.integers(0, 6), st.integers(0, 3), st.integers(0, 1)), max_size=30),
    st.integers(2, 5),
)
def test_every_fold_has_objects_and_groups_stay_whole(images, wanted):
    table = np.array([(0, 1, 0), (1, 0, 1), *images])
    groups, counts = table[:, 0], table[:, 1:]
    folds = assign_folds(groups, counts, wanted, np.random.default_rng(0))
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    assert 1 <= folds.max() < wanted
    assert all(counts[folds == fold].any() for fold in range(folds.max() + 1))


def test_one_video_is_cut_into_runs():
    folds = assign_folds(np.zeros(8, int), np.ones((8, 1), int), 4, np.random.default_rng(0))
    assert np.array_equal(folds[::2], folds[1::2]) and set(folds) == {0, 1, 2, 3}


def test_a_rare_class_is_spread_over_the_folds():
    counts = np.column_stack([np.full(40, 5), np.arange(40) < 4])
    folds = assign_folds(np.arange(40), counts, 4, np.random.default_rng(0))
    assert set(folds[:4]) == {0, 1, 2, 3} and np.bincount(folds).tolist() == [10] * 4
