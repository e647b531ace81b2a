"""Each mistake gets one message that names its cause, and the right exit status."""

import shlex
import shutil
import sys
from pathlib import Path

import pytest

WRONG_USAGE = [
    ("train --data {data}", "--model"),
    ("train --model new", "--data"),
    ("train --data {data} --model new --set detector.lerners=3", "detector.learners"),
    ("train --data {data} --model new --config nothing.yaml", "nothing.yaml"),
    ("train --data {data} --model new --classes bal", "'ball'"),
    ("train --data {data} --model new --threads 0", "threads"),
    ("train --data {data} --model photos/1.jpg", "is a file"),
    ("train --data '' --model new", "empty"),
    ("detect photos", "--model"),
    ("detect --model {model}", "--data"),
    ("detect --model {model} photos --data {data}", "not both"),
    ("detect --model {model} photos --min-score 0 --recall 0.9", "not both"),
    ("detect --model {model} photos --min-score 50", "--min-score"),
    ("detect --model {model} photos --recall nan", "--recall"),
    ("detect --model {model} photos --classes cat", "'cat'"),
    ("detect --model {model} photos --out found.txt", ".json"),
    ("detect --model {model} photos --out found.json --format csv", "--format"),
    ("detect --model {model} photos --format yolo", "--out"),
    ("detect --model {model} photos --format npz", "--out"),
    ("detect --model {model} photos --format xls", "yolo"),
    ("detect --model {model} photos --counts photos", "folder"),
    ("detect --model {model} photos --out photos/1.jpg/found.json", "1.jpg is a file"),
    ("detect --model {model} photos --draw photos/1.jpg", "1.jpg is a file"),
    ("detect --model {model} photos --format voc --out photos/1.jpg", "1.jpg is a file"),
    ("eval --data {data} --model {model} --json photos/1.jpg/eval.json", "1.jpg is a file"),
    ("detect --model {model} photos --set detector.learners=7", "detector.learners"),
    ("eval --data {data}", "--detections"),
    ("eval --data {data} --model {model} --detections empty.json", "not both"),
    ("eval --data {data} --detections empty.json --stages", "--model"),
    ("eval --data {data} --detections empty.json --json empty.json", "input"),
    ("eval --data {data} --model {model} --metric map", "voc07"),
    ("eval --data {data} --model {model} --iou 50", "50"),
    ("eval --data {data} --model {model} --report photos/1.jpg", "was kept"),
    ("refine --model {model} photos --detections empty.json --out empty.json", "input"),
    ("refine --model {model} photos --out new.json", "--detections"),
    ("propose photos --top 0", "--top"),
    ("check", "--data"),
    ("dettect", "detect"),
]
FAILURES = [
    ("train --data nowhere --model new", "nowhere"),
    ("train --data photos --model new", "photos"),
    ("train-reloc --data {data} --model new", "train-proposals"),
    ("detect --model nowhere photos", "nowhere"),
    ("detect --model photos photos", "relaxdet train"),
    ("detect --model {model} nowhere --out empty.json", "nowhere"),
    ("detect --model {model} {model}", "No images"),
    ("eval --data {data} --detections nowhere.json", "nowhere.json"),
    ("refine --model {model} photos --detections cats.json --out new.json", "cat"),
    ("info nowhere", "nowhere"),
]


@pytest.mark.parametrize(
    ("command", "cause", "status"), [(*case, 2) for case in WRONG_USAGE] + [(*case, 1) for case in FAILURES]
)
def test_a_mistake_is_named_and_changes_nothing(cli, scenes, tiny_model, photos, command, cause, status):
    Path("empty.json").write_text("[]")
    Path("cats.json").write_text('[{"file_name": "1.jpg", "label": "cat", "bbox": [1, 1, 50, 50]}]')
    before = sorted(Path().rglob("*"))
    ran = cli(*(word.format(data=scenes, model=tiny_model) for word in shlex.split(command)), status=status)
    assert cause in ran.err.partition("Error: ")[2]
    assert (ran.out, sorted(Path().rglob("*")), Path("empty.json").read_text()) == ("", before, "[]")


def test_a_scheduler_without_dask_names_the_extra(detect, photos, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "relaxdet.pipeline.cluster", raising=False)
    assert "[cluster]" in detect(photos, "--scheduler", "never-contacted", status=1).err


def test_an_install_without_a_training_library_names_it(cli, scenes, monkeypatch):
    monkeypatch.setitem(sys.modules, "psutil", None)
    monkeypatch.delitem(sys.modules, "relaxdet.pipeline.training", raising=False)
    assert "needs psutil" in cli("train", "--data", scenes, "--model", "new", status=1).err


def test_a_model_that_cannot_detect_yet_fails_once_and_leaves_nothing(cli, photos, tiny_model):
    Path("early").mkdir()
    shutil.copy(tiny_model / "proposals.npz", "early")
    ran = cli("detect", "--model", "early", photos, "--out", "found.json", status=1)
    assert ran.err.count("train-detector") == 1
    assert sorted(path.name for path in Path().iterdir()) == ["early", "photos"]
