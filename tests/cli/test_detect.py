"""What `detect` finds as input and writes as output."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO

import relaxdet
from relaxdet.data.images import read_image
from relaxdet.data.loading import load_dataset
from relaxdet.data.video import read_frames
from relaxdet.results.table import corners


def rows(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_results_equal_the_apis_whatever_the_threads(detect, photos, tiny_model):
    text = detect(photos, "--threads", 1).out
    assert detect(photos, "--threads", 3).out == text
    expected = relaxdet.load(tiny_model).detect(photos / "1.jpg")
    entries = [entry for entry in json.loads(text) if entry["file_name"] == "1.jpg"]
    assert [entry["label"] for entry in entries] == expected.labels != []
    assert [entry["score"] for entry in entries] == expected.scores.tolist()
    np.testing.assert_allclose(corners(np.array([one["bbox"] for one in entries])), expected.xyxy, atol=2e-3)


def test_bad_files_are_named_and_cost_no_other_result(detect, photos):
    clean = [(entry["file_name"], entry["bbox"]) for entry in json.loads(detect("photos").out)]
    (photos / "0-cut.jpg").write_bytes((photos / "0.jpg").read_bytes()[:2000])
    (photos / "3-drawing.svg").write_text("<svg/>")
    (photos / "4-empty.mp4").touch()
    (photos / "notes.txt").write_text("no picture, so no input")
    (photos / "._0.jpg").write_text("what macOS leaves behind")
    ran = detect("photos", "gone.jpg", "--counts", "counts.csv", status=1)
    assert [(entry["file_name"], entry["bbox"]) for entry in json.loads(ran.out)] == clean
    counts = {Path(row["path"]).name: (row["status"], row["ball"]) for row in rows("counts.csv")}
    bad = ["0-cut.jpg", "3-drawing.svg", "4-empty.mp4", "gone.jpg"]
    assert [name for name, row in counts.items() if row == ("unreadable", "")] == bad
    assert all(name in ran.err for name in bad)
    assert (len(counts), counts["7.jpg"]) == (12, ("ok", "0"))


def test_names_are_relative_to_their_folder_and_stay_apart(detect, photos):
    for folder in "trip/day 1/née", "trip/day 2/née":
        Path(folder).mkdir(parents=True)
        shutil.copy(photos / "1.jpg", Path(folder, "A.JPG"))

    def names(*inputs):
        return {entry["file_name"]: entry["image_id"] for entry in json.loads(detect(*inputs).out)}

    assert names("trip/day 1", "trip/day 1/née/A.JPG") == {"née/A.JPG": 1}
    assert names("trip") == names("trip/day 1", "trip/day 2") == {"day 1/née/A.JPG": 1, "day 2/née/A.JPG": 2}


def test_coco_data_keeps_its_own_ids(detect, photos):
    truth = {
        "images": [{"id": 70, "file_name": "1.jpg", "width": 256, "height": 192}],
        "categories": [{"id": 5, "name": "tree"}, {"id": 9, "name": "ball"}],
        "annotations": [{"id": 1, "image_id": 70, "category_id": 5, "bbox": [1, 2, 30, 40]}],
    }
    (photos / "labels.json").write_text(json.dumps(truth))
    detect("--data", photos / "labels.json", "--min-score", 0, "--out", "found.json")
    loaded = COCO(photos / "labels.json").loadRes("found.json").anns.values()
    ids = {(entry["image_id"], entry["label"], entry["category_id"]) for entry in loaded}
    assert (70, "tree", 5) in ids <= {(70, "tree", 5), (70, "ball", 9)}


def test_classes_choose_results_and_count_columns_and_keep_their_ids(detect, photos):
    trees = [entry for entry in json.loads(detect(photos).out) if entry["label"] == "tree"]
    assert json.loads(detect(photos, "--classes", "tree", "--counts", "counts.csv").out) == trees
    assert list(rows("counts.csv")[0]) == ["path", "status", "tree"]
    assert sum(int(row["tree"]) for row in rows("counts.csv")) == len(trees) > 0


def test_a_video_gives_frames_counts_and_a_drawn_video(detect, clip):
    entries = json.loads(detect(clip, "--counts", "counts.csv", "--draw", "drawn").out)
    assert entries and all(entry["time"] == pytest.approx(entry["frame"] / 10) for entry in entries)
    counts = [int(row["ball"]) + int(row["tree"]) for row in rows("counts.csv")]
    assert counts == np.bincount([entry["frame"] for entry in entries], minlength=8).tolist()
    before, after = ([frame.image for frame in read_frames(path)] for path in (clip, Path("drawn/clip.avi")))
    changed = [np.abs(one.astype(int) - other).max() > 100 for one, other in zip(before, after, strict=True)]
    assert changed == [count > 0 for count in counts]


@pytest.mark.parametrize("format", ["yolo", "voc"])
def test_labels_load_again_and_a_corrected_one_is_kept(detect, photos, format):
    found = len(json.loads(detect(photos).out))
    for _ in range(2):
        detect(photos, "--format", format, "--out", photos)
    dataset = load_dataset(photos)
    assert (len(dataset.samples), sum(len(sample.boxes) for sample in dataset.samples)) == (8, found)
    corrected, lost = (photos / f"{stem}.{'txt' if format == 'yolo' else 'xml'}" for stem in (1, 2))
    corrected.write_text("corrected")
    lost.unlink()
    assert corrected.name in detect(photos, "--format", format, "--out", photos, status=1).err
    assert corrected.read_text() == "corrected" and lost.exists()


def test_drawings_replace_earlier_drawings_and_are_no_input(detect, photos):
    first = detect(photos, "--draw", photos / "drawn").out
    assert np.abs(read_image(photos / "drawn/1.jpg").astype(int) - read_image(photos / "1.jpg")).max() > 100
    assert detect(photos, "--draw", photos / "drawn").out == first
    assert not (photos / "drawn/drawn").exists()
    (photos / "drawn/3.jpg").write_text("edited since")
    assert "3.jpg" in detect(photos, "--draw", photos / "drawn", status=2).err
    assert (photos / "drawn/3.jpg").read_text() == "edited since"


@pytest.mark.parametrize(
    "output",
    [
        "--draw photos",
        "--draw album",
        "--draw link",
        "--out coco.json",
        "--out studio.json",
        "--out labels.csv",
        "--counts labels.csv",
        "--counts photos/1.jpg",
        "--out photos/1.jpg --format json",
        "--out arrays.npz",
        "--out same.csv --counts same.csv",
    ],
)
def test_no_output_replaces_a_users_file(detect, photos, tiny_model, output):
    shutil.copytree(photos, "album")
    Path("link").symlink_to(photos)
    Path("coco.json").write_text('{"images": [], "annotations": [{"score": 1}]}')
    Path("studio.json").write_text('[{"id": 1, "annotations": [{"score": 1}]}]')
    Path("labels.csv").write_text("filename,class,xmin,ymin,xmax,ymax\n")
    shutil.copy(tiny_model / "sdm.npz", "arrays.npz")
    before = contents(".")
    detect("photos", *output.split(), status=2)
    assert contents(".") == before


@pytest.mark.parametrize("output", ["--out r.json", "--out r.npz", "--out r.csv", "--counts r.csv"])
@pytest.mark.parametrize("first", ["1.jpg", "7.jpg"])
def test_an_earlier_result_is_replaced_and_nothing_else_is_left(detect, photos, output, first):
    option, name = output.split()
    detect(photos / first, option, f"new/{name}")
    before = contents("new")
    detect(photos, option, f"new/{name}")
    assert list(contents("new")) == list(before) == [Path("new", name)]
    assert contents("new") != before
