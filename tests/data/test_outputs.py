"""Label writers, video, drawing, the check and the synthetic scenes."""

import shutil

import numpy as np
import pytest

from relaxdet.data.check import check_data
from relaxdet.data.drawing import class_colour, draw
from relaxdet.data.export import LabelWriter
from relaxdet.data.loading import load_dataset
from relaxdet.data.scenes import make_scenes, write_scenes
from relaxdet.data.video import VideoWriter, read_frames, video_info
from relaxdet.detections import Detections
from relaxdet.errors import RelaxdetError

CLASSES = ("zebra", "<猫> & co", "unseen")
FOUND = Detections(
    np.array([[10, 20, 60, 80], [100, 0, 200, 100]], np.float32),
    np.array([0.9, 0.5]),
    np.array([1, 0]),
    CLASSES,
)
READ_BACK = [(CLASSES[1], (10, 20, 60, 80)), ("zebra", (100, 0, 200, 100))]


@pytest.mark.parametrize("kind", ["yolo", "voc"])
def test_written_labels_load_again(kit, tmp_path, kind):
    writer = LabelWriter(tmp_path, kind, CLASSES)
    results = {"x/a.jpg": FOUND, "y/a.jpg": FOUND[:0], "y/a.png": FOUND[:1]}
    for name, detections in results.items():
        kit.photo(tmp_path / name)
        writer.write(name, (200, 100), detections)
    dataset = load_dataset(tmp_path)
    assert kit.contents(dataset) == {"x/a.jpg": READ_BACK, "y/a.jpg": [], "y/a.png": READ_BACK[:1]}
    if kind == "yolo":
        assert dataset.classes == CLASSES
    assert "model-labelled" in (tmp_path / {"yolo": "model-labelled.md", "voc": "x/a.xml"}[kind]).read_text()


def test_existing_labels_are_never_changed(kit, tmp_path):
    path = LabelWriter(tmp_path, "yolo", CLASSES).write("../../a.jpg", (200, 100), FOUND)
    assert (
        path == LabelWriter(tmp_path, "yolo", CLASSES).write("a.jpg", (200, 100), FOUND) == tmp_path / "a.txt"
    )
    path.write_text("corrected")
    with pytest.raises(RelaxdetError, match="was kept"):
        LabelWriter(tmp_path, "yolo", CLASSES).write("a.jpg", (200, 100), FOUND)
    assert path.read_text() == "corrected"
    with pytest.raises(RelaxdetError, match="other classes"):
        LabelWriter(tmp_path, "yolo", CLASSES[::-1])


def test_model_labels_give_way_to_the_owners(kit, tmp_path):
    kit.write("VOC XML", tmp_path / "labels", photos=tmp_path)
    LabelWriter(tmp_path, "voc", CLASSES).write("a.jpg", (200, 100), FOUND)
    assert kit.contents(load_dataset(tmp_path)) == kit.truth


def write_video(path, count):
    noise = np.random.default_rng(0).integers(0, 9, (count, 47, 63, 1), np.uint8)
    with VideoWriter(path, 10) as writer:
        for index in range(count):
            writer.write(np.repeat(noise[index] + 5 * index, 3, axis=2))
    return path


@pytest.mark.parametrize("suffix", [".mp4", ".avi", ".mkv"])
def test_video_round_trip(tmp_path, suffix):
    path = write_video(tmp_path / f"клип{suffix}", 12)
    numbers, times, images = zip(*read_frames(path), strict=True)
    assert (numbers, video_info(path)) == (tuple(range(12)), (10, 12))
    assert times == pytest.approx(np.arange(12) / 10)
    assert np.mean(images, axis=(1, 2, 3)) == pytest.approx(5 * np.arange(12) + 4, abs=4)


def test_a_video_cut_short_gives_its_frames_and_then_an_error(tmp_path):
    path = write_video(tmp_path / "cut.avi", 40)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    frames = []
    with pytest.raises(RelaxdetError, match=r"cut\.avi.*of 40 frames"):
        frames.extend(read_frames(path))
    assert 5 < len(frames) < 40
    path.write_text("no video")
    with pytest.raises(RelaxdetError, match="not a video"):
        next(read_frames(path))


def test_drawing_marks_the_edges_on_a_copy():
    image = np.zeros((100, 200, 3), np.uint8)
    picture = draw(image, FOUND)
    assert tuple(picture[50, 10]) == tuple(picture[79, 30]) == class_colour(1)
    assert not picture[50, 30].any() and not image.any()
    assert draw(image[:3, :2], FOUND).shape == (3, 2, 3)


def test_scenes_are_seeded_and_load_as_made(kit, tmp_path):
    made = make_scenes(8, seed=3)
    assert np.array_equal(made.samples[2].image, make_scenes(3, seed=3).samples[2].image)
    assert not np.array_equal(made.samples[0].image, make_scenes(1, seed=4).samples[0].image)
    loaded = load_dataset(write_scenes(tmp_path, {"train": 8, "test": 2}, seed=3))
    assert list(kit.contents(loaded).values()) == list(kit.contents(made).values())


def test_check_finds_flaws_and_copies_across_splits(tmp_path):
    photos = write_scenes(tmp_path, {"train": 8, "test": 4}) / "JPEGImages"
    shutil.copy(photos / "scene-0001.jpg", photos / "scene-0009.jpg")
    (photos / "scene-0002.jpg").write_bytes((photos / "scene-0002.jpg").read_bytes()[:2000])
    pictures = {}
    result = check_data(tmp_path, draw=pictures.__setitem__)
    assert result.shared == ({"train": ["scene-0001.jpg"], "test": ["scene-0009.jpg"]},)
    assert (result.unreadable, len(pictures)) == (1, 11)
    assert pictures["test/scene-0008.jpg"].shape == (192, 256, 3)
    assert f"  {photos / 'scene-0002.jpg'}" in result.lines()
