"""Ctrl-C and killed processes."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import relaxdet
from relaxdet.pipeline.journal import keeping_journal
from relaxdet.pipeline.model import Model

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="These tests send POSIX signals.")


@pytest.fixture
def interrupted(detect, monkeypatch):
    """Runs `detect` with Ctrl-C at the third image. Returns a list that grows with each later image."""
    original, calls = Model.detect, []

    def run(*arguments):
        def counted(*given, **options):
            calls.append(None)
            if len(calls) == 3 and pressing:
                signal.raise_signal(signal.SIGINT)
            return original(*given, **options)

        monkeypatch.setattr(Model, "detect", counted)
        calls.clear()
        pressing = True
        assert "resumes" in detect(*arguments, "--threads", 1, status=130).err
        pressing = False
        calls.clear()
        return calls

    return run


@pytest.mark.parametrize("source", ["photos", "clip.avi"])
def test_ctrl_c_keeps_the_results_and_the_same_command_resumes(detect, interrupted, clip, source):
    def outputs(folder):
        return source, "--out", f"{folder}/r.json", "--counts", f"{folder}/r.csv", "--draw", folder

    def visible(folder):
        return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*")}

    detect(*outputs("whole"))
    calls = interrupted(*outputs("parts"))
    whole, part = (json.loads(Path(folder, "r.json").read_text()) for folder in ("whole", "parts"))
    assert part == [entry for entry in whole if entry["image_id"] <= 3] != []
    assert "Resuming after 3 images" in detect(*outputs("parts")).err
    assert len(calls) == 5
    assert visible("parts") == visible("whole")
    assert not list(Path("parts").glob(".*.resume*"))


@pytest.mark.parametrize("change", ["--min-score 0.1", "--classes tree", "--set proposals.top=50"])
def test_other_settings_start_afresh(detect, interrupted, photos, change):
    calls = interrupted(photos, "--out", "r.json")
    assert "afresh" in detect(photos, "--out", "r.json", *change.split()).err
    assert len(calls) == 8


def test_another_model_starts_afresh(cli, interrupted, photos, tiny_model):
    calls = interrupted(photos, "--out", "r.json")
    shutil.copytree(tiny_model, "other", ignore=shutil.ignore_patterns("reloc.npz"))
    assert "afresh" in cli("detect", "--model", "other", photos, "--out", "r.json").err
    assert len(calls) == 8


def test_a_changed_image_is_done_again(detect, interrupted, photos):
    calls = interrupted(photos, "--out", "r.json")
    shutil.copy(photos / "5.jpg", photos / "0.jpg")
    detect(photos, "--out", "r.json")
    assert len(calls) == 6
    assert Path("r.json").read_text() == detect(photos).out


def test_two_runs_cannot_write_one_output(detect, photos):
    with keeping_journal(Path(".r.json.resume"), "the first run", print):
        assert "Another run" in detect(photos, "--out", "r.json", status=1).err


DIES_AT_THE_FIFTH_IMAGE = """
import itertools, signal
from relaxdet.cli.main import main
from relaxdet.pipeline import journal, model

journal.SAVE_SECONDS = 0
numbers, detect = itertools.count(1), model.Model.detect
model.Model.detect = lambda *given, **options: (
    signal.raise_signal(signal.SIGKILL) if next(numbers) == 5 else detect(*given, **options)
)
main()
"""


def test_a_killed_run_resumes(detect, photos, tiny_model):
    arguments = ["detect", "--model", tiny_model, photos, "--out", "r.json", "--threads", "1"]
    died = subprocess.run([sys.executable, "-c", DIES_AT_THE_FIFTH_IMAGE, *arguments])
    assert died.returncode == -signal.SIGKILL
    assert "Resuming after 4 images" in detect(photos, "--out", "r.json").err
    assert Path("r.json").read_text() == detect(photos).out


def test_ctrl_c_in_training_leaves_whole_stages_to_resume_from(cli, scenes, tiny_config, tiny_model):
    arguments = ["train", "--data", scenes, "--model", "model", "--config", tiny_config]
    with subprocess.Popen(
        [sys.executable, "-m", "relaxdet", *arguments],
        stderr=subprocess.PIPE,
        text=True,
        # A shell starts its background jobs with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as training:
        while training.poll() is None and not Path("model/proposals.npz").exists():
            time.sleep(0.01)
        training.send_signal(signal.SIGINT)
        messages = training.communicate()[1]
    assert training.returncode == 130
    assert "Interrupted" in messages and "Traceback" not in messages
    assert "proposals stage is up to date" in cli(*arguments).err
    assert relaxdet.load("model").fingerprint == relaxdet.load(tiny_model).fingerprint
