"""Every command, as a user types it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import relaxdet
from relaxdet.boxes import iou, paired_iou, perturb
from relaxdet.data.export import voc_xml
from relaxdet.data.loading import load_dataset
from relaxdet.results.table import corners


def test_the_four_stages_in_turn_give_the_model_that_train_gives(cli, scenes, tiny_config, tiny_model):
    common = "--data", scenes, "--model", "model"
    assert "recall" in cli("train-proposals", *common, "--config", tiny_config).out
    photo = scenes / "JPEGImages/scene-0001.jpg"
    assert "train-detector" in cli("detect", "--model", "model", photo, status=1).err
    assert "train-detector" in cli("train-sdm", *common, status=1).err
    for stage in "detector", "sdm", "reloc":
        cli(f"train-{stage}", *common, "--threads", 2)  # The settings are inherited.
    assert relaxdet.load("model").fingerprint == relaxdet.load(tiny_model).fingerprint


def test_a_config_is_a_whole_command(cli, scenes, tiny_config, tiny_model):
    shutil.copytree(tiny_model, "model")
    Path("all.yaml").write_text(f"data: {scenes}\nmodel: model\n{tiny_config.read_text()}")
    assert cli("train", "--config", "all.yaml").err.count("up to date") == 4
    assert "split test" in cli("eval", "--config", "all.yaml").err
    photo = scenes / "JPEGImages/scene-0001.jpg"
    found = json.loads(cli("detect", "--config", "all.yaml", photo).out)
    assert {entry["file_name"] for entry in found} == {photo.name}


@pytest.mark.parametrize("results", ["all.json", "all.npz", "all.csv"])
def test_eval_gives_a_models_own_results_the_models_score(cli, detect, scenes, tiny_model, results):
    detect("--data", scenes, "--min-score", 0, "--out", results)
    cli("eval", "--data", scenes, "--model", tiny_model, "--iou", 0.8, "--json", "model.json")
    cli("eval", "--data", scenes, "--detections", results, "--iou", 0.8, "--json", "file.json")
    by_model, by_file = (json.loads(Path(name).read_text()) for name in ("model.json", "file.json"))
    assert by_model["map"] > 0.3
    assert by_file["ap"] == pytest.approx(by_model["ap"])


def test_eval_writes_stages_json_and_a_report_and_may_do_so_again(cli, scenes, tiny_model):
    for metric in "voc", "voc07":
        options = "--stages", "--metric", metric, "--json", "eval.json", "--report", "report.html"
        assert "mAP" in cli("eval", "--data", scenes, "--model", tiny_model, *options).out
    figures = json.loads(Path("eval.json").read_text())
    assert (figures["metric"], list(figures["ap"])) == ("voc07", ["ball", "tree"])
    assert list(figures["stages"]) == ["detector", "sdm", "reloc"]
    assert figures["map"] > 0.85
    assert "ball" in Path("report.html").read_text(encoding="utf-8")


def test_an_unreadable_image_of_the_data_gives_results_and_status_1(cli, detect, scenes, tiny_model):
    shutil.copytree(scenes, "data")
    Path("data/JPEGImages/scene-0033.jpg").write_text("not a picture")
    ran = cli("eval", "--data", "data", "--model", tiny_model, status=1)
    assert "scene-0033.jpg" in ran.err and "mAP" in ran.out
    assert json.loads(detect("--data", "data", "--counts", "counts.csv", status=1).out)
    assert Path("counts.csv").read_text(encoding="utf-8-sig").count("scene-0033.jpg,unreadable") == 1
    assert "scene-0033.jpg" in cli("check", "--data", "data", status=1).out


@pytest.mark.parametrize("trained", [True, False])
def test_proposals_cover_the_objects(cli, scenes, tiny_model, trained):
    model = ("--model", tiny_model) if trained else ()
    cli("propose", *model, "--data", scenes, "--top", 300, "--out", "proposals.npz")
    covered = []
    with np.load("proposals.npz") as arrays:
        for sample in load_dataset(scenes, split="test").samples:
            rows = arrays["file_name"] == sample.name
            assert rows.sum() <= 300
            assert (np.diff(arrays["score"][rows]) < 0).all()
            covered += list(iou(sample.boxes, corners(arrays["bbox"][rows])).max(axis=1, initial=0) >= 0.5)
    assert np.mean(covered) > 0.85


@pytest.mark.parametrize("given", ["loose.json", "loose"])
def test_refine_tightens_known_classes_and_passes_on_the_others(cli, scenes, tiny_model, given):
    dataset, rng = load_dataset(scenes, split="test"), np.random.default_rng(0)
    Path("loose").mkdir()
    entries, truth = [], []
    for sample in dataset.samples:
        boxes = np.vstack([perturb(sample.boxes, 0.08, rng).round(), [[10, 20, 40, 60]]])
        labels = [*(dataset.classes[class_id] for class_id in sample.class_ids), "kite"]
        shutil.copy(sample.image, "loose")
        Path("loose", sample.name).with_suffix(".xml").write_bytes(
            voc_xml(sample.name, sample.size, boxes, labels)
        )
        entries += [
            {"file_name": sample.name, "label": label, "bbox": [x1, y1, x2 - x1, y2 - y1]}
            for label, (x1, y1, x2, y2) in zip(labels, boxes.tolist(), strict=True)
        ]
        truth.append(sample.boxes)
    Path("loose.json").write_text(json.dumps(entries))
    ran = cli("refine", "--model", tiny_model, "--detections", given, "loose", "--out", "tight.json")
    tight = json.loads(Path("tight.json").read_text())

    def overlap(results):
        boxes = corners(np.array([entry["bbox"] for entry in results if entry["label"] != "kite"]))
        return paired_iou(boxes, np.vstack(truth)).mean()

    assert "kite" in ran.err
    assert [entry["label"] for entry in tight] == [entry["label"] for entry in entries]
    assert {tuple(entry["bbox"]) for entry in tight if entry["label"] == "kite"} == {(10, 20, 30, 40)}
    assert overlap(tight) > overlap(entries) + 0.03


def test_check_counts_and_draws_and_may_do_so_again(cli, scenes):
    for _ in range(2):
        assert "split train: 32 images" in cli("check", "--data", scenes, "--draw", "labels").out
    assert len(list(Path("labels").glob("*/*.jpg"))) == 42


def test_info_and_version(cli, tiny_model):
    assert "ball, tree" in cli("info", tiny_model).out
    assert cli("--version").out == f"relaxdet {relaxdet.__version__}\n"


LISTS_MODULES = """
import atexit, sys
from relaxdet.cli.main import main
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
main()
"""


def modules_loaded_by(*arguments):
    ran = subprocess.run([sys.executable, "-c", LISTS_MODULES, *arguments], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return set(ran.stderr.split())


def test_help_loads_no_numerical_library():
    loaded = modules_loaded_by("detect", "--help")
    assert "typer" in loaded
    assert not loaded & {"numpy", "numba", "cv2"}


def test_detect_loads_no_training_library(scenes, tiny_model):
    loaded = modules_loaded_by("detect", "--model", tiny_model, scenes / "JPEGImages/scene-0001.jpg")
    assert "numba" in loaded
    assert not loaded & {"liblinear", "sklearn", "scipy.linalg", "matplotlib", "jinja2", "distributed"}


def test_only_the_first_run_says_that_it_is_compiling(tmp_path):
    script = (
        "from relaxdet.cli.startup import load_pipeline; load_pipeline();"
        "from relaxdet.boxes import iou; iou([0, 0, 1, 1], [0, 0, 1, 1])"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, check=True)
        for _ in range(2)
    )
    assert (first.stderr.count(b"Compiling"), first.stdout, second.stderr) == (1, b"", b"")
