import cv2
import numpy as np
import pytest

from relaxdet.data.duplicates import group_related, signature


def landscape(seed, size=(160, 120)):
    coarse = np.random.default_rng(seed).integers(30, 220, (size[1] // 12, size[0] // 12, 3), np.uint8)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def groups(images, names=None):
    return group_related([signature(image) for image in images], names or ["photo"] * len(images)).tolist()


OTHERS = [landscape(seed) for seed in range(100, 190)]


@pytest.mark.parametrize(
    "change",
    [
        np.fliplr,
        np.rot90,
        lambda image: cv2.warpAffine(image, cv2.getRotationMatrix2D((80, 60), 25, 1), (160, 120)),
        lambda image: (image * [0.6, 0.8, 1.0] + 15).clip(0, 255).astype(np.uint8),
        lambda image: cv2.resize(image, (90, 90)),
    ],
)
def test_a_changed_copy_joins_its_original_alone(change):
    assert groups([*OTHERS, change(OTHERS[7])]) == [*range(len(OTHERS)), 7]


def test_many_copies_are_not_taken_for_a_fixed_camera():
    rng = np.random.default_rng(0)
    copies = [
        (landscape(0) + rng.normal(0, 20, (120, 160, 3))).clip(0, 255).astype(np.uint8) for _ in range(25)
    ]
    assert groups(copies + OTHERS) == [0] * 25 + list(range(1, 91))


def test_names_join_copies_that_look_different():
    names = [
        "a_jpg.rf.01ab.jpg",
        "b_jpg.rf.02cd.jpg",
        "train/a_jpg.rf.03ef.jpg",
        "v_mp4-1.jpg",
        "v_mp4-9.jpg",
    ]
    assert groups(OTHERS[:5], names) == [0, 1, 0, 2, 2]


def test_panning_frames_stay_together_and_clips_apart():
    frames = [
        landscape(clip, (400, 120))[:, left : left + 160] for clip in range(4) for left in range(0, 150, 15)
    ]
    assert groups(frames, [f"{index:03}.jpg" for index in range(40)]) == np.repeat(range(4), 10).tolist()


def test_a_fixed_camera_is_not_one_group():
    rng = np.random.default_rng(0)
    shots = [landscape(0) for _ in range(60)]
    for shot in shots:
        for centre in rng.integers(0, (160, 120), (5, 2)).tolist():
            cv2.circle(shot, centre, 6, (0, 0, 0), -1)
    found = groups([*shots, np.fliplr(shots[3])], [f"IMG_{index}.jpg" for index in range(61)])
    assert found[-1] == found[3]
    assert len(set(found)) >= 55


def test_one_long_video_can_still_be_split():
    scene = landscape(0, (400, 120))
    found = groups(
        [scene[:, left : left + 160] for left in range(90)], [f"f{index}.png" for index in range(90)]
    )
    assert np.bincount(found).max() <= 30
    assert len(set(found)) <= 6


def test_tiny_sets_and_blank_images():
    assert groups([]) == []
    assert groups([np.zeros((3, 2, 3), np.uint8), OTHERS[0], OTHERS[0]]) == [0, 1, 1]
