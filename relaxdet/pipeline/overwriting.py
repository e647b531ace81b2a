"""The rule that an output file may replace an earlier result and nothing else."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from relaxdet.errors import RelaxdetError, UsageError

# How each kind of output begins. Labels in JSON or CSV, and the arrays of a model, begin otherwise.
_RESULT = re.compile(
    rb"""\s*\Z
    | \[\s*(\]\s*\Z | \{[^{}]*"score"\s*:)
    | \{\s*"metric"\s*:
    | (\xef\xbb\xbf)?(file_name,label,score, | path,status,)
    | PK\x03\x04.{26}bbox\.npy
    | (?i:<!doctype\ html>).*relaxdet""",
    re.VERBOSE | re.DOTALL,
)
_HEAD_BYTES = 4096


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before any work, to write one file twice or over anything but an earlier result."""
    read = [path for path in inputs if path and path.exists()]
    written: set[Path] = set()
    for path in filter(None, outputs):
        if path.is_dir():
            raise UsageError(f"{path} is a folder. Name a file for the output.")
        if is_stream(path):
            continue
        if path.resolve() in written:
            raise UsageError(f"{path} is named for two outputs. Give each its own file.")
        written.add(path.resolve())
        check_folder(path.parent)
        if not path.exists():
            continue
        if any(path.samefile(other) for other in read):
            raise UsageError(f"{path} is an input of this command, so it was kept. Name another output.")
        with path.open("rb") as file:
            if not _RESULT.match(file.read(_HEAD_BYTES)):
                raise UsageError(
                    f"{path} exists and is not an earlier result, so it was kept. "
                    "Name another file, or delete it first."
                )


def check_folder(folder: Path) -> None:
    """Refuse, before any work, a folder that can be neither made nor written to."""
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise UsageError(f"{nearest} is a file, where a folder is needed.")
    if not os.access(nearest, os.W_OK):
        raise RelaxdetError(f"Cannot write in {nearest}: permission denied. Name another place.")


def is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/null."""
    return path.exists() and not (path.is_file() or path.is_dir())
