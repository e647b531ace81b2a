"""The commands. Each imports its work when it runs, so that `--help` is quick."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

import relaxdet
from relaxdet.cli.console import say, show
from relaxdet.cli.options import DATA, MODEL, NEW_MODEL, SETTINGS, Inputs, Out, a_number, sharing

if TYPE_CHECKING:
    from relaxdet.pipeline.commands import Request
    from relaxdet.pipeline.streaming import Tally

app = Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _version(asked: bool) -> None:
    if asked:
        show([f"relaxdet {relaxdet.__version__}"])
        raise Exit


@app.callback()
def _relaxdet(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Train and run object detectors on an ordinary CPU."""


def _add_training(name: str, stage: str | None, help: str) -> None:
    @app.command(name, help=help)
    @sharing(*NEW_MODEL, *DATA, *SETTINGS)
    def train(request: "Request") -> None:
        from relaxdet.pipeline import commands

        show(commands.train(request, [stage] if stage else None).lines())


_add_training("train", None, "Train all four stages, or resume where they stopped.")
_add_training("train-proposals", "proposals", "Stage 1: learn which boxes are worth a look.")
_add_training("train-detector", "detector", "Stage 2: learn to score boxes.")
_add_training("train-sdm", "sdm", "Stage 3: learn to move boxes onto objects.")
_add_training("train-reloc", "reloc", "Stage 4: learn to tighten each edge.")


@app.command()
@sharing(*MODEL, *DATA, *SETTINGS)
def detect(
    request: "Request",
    inputs: Inputs = None,
    out: Out = None,
    format: Annotated[
        str | None,
        Option(metavar="F", help="json, npz or csv; or yolo or voc labels, into the folder --out."),
    ] = None,
    min_score: Annotated[
        float | None,
        Option(min=0, max=1, callback=a_number, metavar="P", help="Keep scores of at least P; 0 keeps all."),
    ] = None,
    recall: Annotated[
        float | None,
        Option(min=0, max=1, callback=a_number, metavar="R", help="Cut where held-out recall reached R."),
    ] = None,
    counts: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write each image's count of each class.")
    ] = None,
    draw: Annotated[Path | None, Option(metavar="DIR", help="Write copies with the boxes drawn.")] = None,
) -> None:
    """Find objects in images and videos."""
    from relaxdet.pipeline import commands
    from relaxdet.pipeline.outputs import Outputs

    outputs = Outputs(out, format, counts, draw, inputs or ())
    _finish(commands.detect(_beside(request, out), inputs or (), outputs, min_score, recall))


@app.command("eval")
@sharing(*MODEL, *DATA, *SETTINGS)
def evaluate(
    request: "Request",
    detections: Annotated[
        Path | None, Option(metavar="FILE", help="Score this results file in place of a model.")
    ] = None,
    stages: Annotated[bool, Option("--stages", help="Score each of the model's stages too.")] = False,
    metric: Annotated[str, Option(metavar="M", help="voc07, voc, coco or miss-rate.")] = "voc",
    iou: Annotated[
        float | None, Option(metavar="T", help="The overlap of a match. Default: 0.5; 0.5 to 0.95 for coco.")
    ] = None,
    min_score: Annotated[
        float | None,
        Option(callback=a_number, metavar="P", help="The cut for precision, recall and counts; not for AP."),
    ] = None,
    json: Annotated[Path | None, Option(metavar="FILE", help="Write the figures as JSON.")] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write a page of curves and the worst errors.")
    ] = None,
) -> None:
    """Score a model or a results file on labelled data."""
    from relaxdet.pipeline import commands

    evaluation = commands.evaluate(
        request,
        source=detections,
        metric=metric,
        iou=iou,
        stages=stages,
        min_score=min_score,
        json=json,
        report=report,
    )
    show(evaluation.lines())
    raise Exit(1 if evaluation.unreadable else 0)


@app.command()
@sharing(*MODEL, *DATA, *SETTINGS)
def propose(
    request: "Request",
    inputs: Inputs = None,
    top: Annotated[int, Option(min=1, max=100_000, metavar="N", help="The most boxes an image.")] = 2000,
    out: Out = None,
) -> None:
    """List likely object boxes, best first. No model is needed."""
    from relaxdet.pipeline import commands
    from relaxdet.pipeline.outputs import Outputs

    _finish(commands.propose(_beside(request, out), inputs or (), Outputs(out, inputs=inputs or ()), top))


@app.command()
@sharing(*MODEL, *DATA, *SETTINGS)
def refine(
    request: "Request",
    boxes: Annotated[
        Path, Option("--detections", metavar="FILE", help="The boxes to tighten: results or labels.")
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The tightened boxes as .json, .npz or .csv.")],
    inputs: Inputs = None,
) -> None:
    """Tighten boxes from any source with a trained model."""
    from relaxdet.pipeline import commands
    from relaxdet.pipeline.outputs import Outputs

    _finish(commands.refine(request, inputs or (), Outputs(out, inputs=[boxes, *(inputs or ())]), boxes))


@app.command()
@sharing(*DATA)
def check(
    request: "Request",
    draw: Annotated[Path | None, Option(metavar="DIR", help="Draw the labels as they were read.")] = None,
) -> None:
    """Show labelled data's counts, flaws and near-duplicates."""
    from relaxdet.pipeline import commands

    result = commands.check(request, draw)
    show(result.lines())
    raise Exit(1 if result.unreadable else 0)


@app.command()
def info(model: Annotated[str, Argument(metavar="DIR|NAME", help="A model's folder or name.")]) -> None:
    """Show a model's classes, stages and held-out scores."""
    show(relaxdet.load(model).describe())


def _beside(request: "Request", out: Path | None) -> "Request":
    """A progress bar would garble results that go to the same terminal."""
    return replace(request, progress=out is not None or not sys.stdout.isatty())


def _finish(tally: "Tally") -> None:
    say(str(tally))
    raise Exit(1 if tally.failures else 0)
