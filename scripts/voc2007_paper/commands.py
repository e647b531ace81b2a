"""The recipe's runs of the command line."""

import json
import shlex
import shutil
import sys
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from relaxdet.cli.main import run
from relaxdet.data.dataset import Sample
from relaxdet.pipeline.training import STAGES


@dataclass(frozen=True)
class Trial:
    """What `propose`, `eval` and `detect` did on a few images."""

    images: int
    map_by_stage: dict[str, float]
    seconds: dict[str, tuple[float, float]]
    """Wall and CPU seconds an image, by command."""


def command(*arguments: object) -> tuple[float, float]:
    """Wall and CPU seconds. A command that fails has said why, so its status ends the recipe."""
    words = [str(word) for word in arguments]
    print(f"$ relaxdet {shlex.join(words)}", file=sys.stderr)
    wall, cpu = time.perf_counter(), time.process_time()
    with redirect_stdout(sys.stderr):
        if status := run(words):
            sys.exit(status)
    return time.perf_counter() - wall, time.process_time() - cpu


def train(model: Path, options: Sequence[object]) -> None:
    for stage in STAGES:
        command(f"train-{stage}", "--model", model, *options)


def try_commands(model: Path, samples: Sequence[Sample]) -> Trial:
    """`eval` goes first, so that no kernel is loaded while the others are timed."""
    with TemporaryDirectory() as scratch:
        data, scores = Path(scratch, "voc"), Path(scratch, "scores.json")
        _copy_voc(samples, data)
        options = "--model", model, "--data", data, "--threads", 1
        command("eval", *options, "--metric", "voc07", "--stages", "--json", scores)
        stages = json.loads(scores.read_bytes())["stages"]
        totals = {
            name: command(name, *options, *more, "--out", Path(scratch, f"{name}.npz"))
            for name, more in {"propose": ("--top", 100_000), "detect": ()}.items()
        }
    count = len(samples)
    seconds = {name: (wall / count, cpu / count) for name, (wall, cpu) in totals.items()}
    return Trial(count, {stage: figures["map"] for stage, figures in stages.items()}, seconds)


def _copy_voc(samples: Sequence[Sample], folder: Path) -> None:
    for photo in (Path(sample.image) for sample in samples):
        for source in (photo, photo.parent.parent / "Annotations" / f"{photo.stem}.xml"):
            (folder / source.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, folder / source.parent.name / source.name)
