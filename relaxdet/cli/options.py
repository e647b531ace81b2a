"""The options that several commands share."""

import inspect
import math
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from relaxdet.cli.console import say
from relaxdet.cli.startup import load_pipeline
from relaxdet.errors import UsageError

Command = Callable[..., None]


def a_number(value: float | None) -> float | None:
    """NaN passes every range check."""
    if value is not None and math.isnan(value):
        raise BadParameter("it is not a number.")
    return value


Inputs = Annotated[
    list[Path] | None,
    Argument(metavar="INPUT", readable=False, help="Images, videos or folders. Or give --data."),
]
Out = Annotated[
    Path | None,
    Option(metavar="FILE", help="Results as .json, .npz or .csv. Default: JSON on standard output."),
]


def _flag(name: str, kind: Any, metavar: str, help: str, spelling: str = "") -> inspect.Parameter:
    annotation = Annotated[kind | None, Option(spelling or f"--{name}", metavar=metavar, help=help)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


NEW_MODEL = [_flag("model", str, "DIR", "The folder that holds the model's stages.")]
MODEL = [_flag("model", str, "DIR|NAME", "A model's folder, or a bundled one: voc2007 or pedestrian.")]
DATA = [
    _flag("data", str, "PATH", "A folder, annotation file or zip. The format is recognised."),
    _flag("split", str, "NAME", "Default: trainval or train for training, else test or val."),
    _flag("images", str, "DIR", "Where the photos are, if the labels do not say."),
    _flag("negatives", str, "DIR", "Photos that hold none of the objects."),
]
SETTINGS = [
    _flag("config", str, "FILE|PRESET", "Settings from a YAML file, or a preset such as fast."),
    _flag("assignments", list[str], "KEY=VALUE", "Change one setting. May be repeated.", "--set"),
    _flag("classes", str, "A,B", "Only these classes."),
    _flag("seed", int, "N", "The seed of every random choice. Default: 0."),
    _flag("threads", int, "N", "Default: every core that the process may use."),
    _flag("scheduler", str, "ADDRESS", "Run the per-image work on this Dask cluster."),
]
_RIVALS = [
    ("inputs", "data", "Give INPUT paths or --data, not both."),
    ("inputs", "split", "--split goes with --data, not with INPUT paths."),
    ("inputs", "images", "--images goes with --data, not with INPUT paths."),
    ("inputs", "negatives", "--negatives goes with --data, not with INPUT paths."),
    ("min_score", "recall", "Give --min-score or --recall, not both."),
    ("model", "detections", "Give --model or --detections, not both."),
]


def sharing(*shared: inspect.Parameter) -> Callable[[Command], Command]:
    """Gives a command the shared options, and hands it their values as its first argument, a `Request`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            flags = {parameter.name: arguments.pop(parameter.name) for parameter in shared}
            _refuse_rivals({**flags, **arguments})
            load_pipeline()
            from relaxdet.pipeline.commands import Request
            from relaxdet.pipeline.config import assigned, chosen

            layer = chosen(flags.pop("config", None), assigned(flags.pop("assignments", None) or ()), flags)
            command(Request(layer, say, progress=True), **arguments)

        _, *own = inspect.signature(command).parameters.values()
        parameters = [*(one.replace(kind=inspect.Parameter.KEYWORD_ONLY) for one in own), *shared]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _refuse_rivals(given: dict[str, Any]) -> None:
    """Only flags conflict. A flag simply wins over its rival in a config."""
    for first, second, message in _RIVALS:
        if all(given.get(name) not in (None, []) for name in (first, second)):
            raise UsageError(message)
