"""Opening a results file or a counts file to write, one image at a time."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from relaxdet.errors import UsageError
from relaxdet.results.base import ResultsWriter
from relaxdet.results.coco_json import JsonWriter
from relaxdet.results.counts import CountsWriter
from relaxdet.results.csv_table import CsvWriter
from relaxdet.results.files import replacing
from relaxdet.results.npz import NpzWriter

_WRITERS: dict[str, type[ResultsWriter]] = {"json": JsonWriter, "npz": NpzWriter, "csv": CsvWriter}
FORMATS = tuple(_WRITERS)


@contextmanager
def open_results(
    path: Path | None,
    format: str,
    classes: Sequence[str],
    category_ids: Sequence[int | str],
    video: bool = False,
) -> Iterator[ResultsWriter]:
    """A writer to `path`, or to standard output. Say `video` if any result will have a frame.

    Ctrl-C leaves a valid file of what was added. Any other exception leaves `path` as it was.
    """
    if format not in _WRITERS:
        raise UsageError(f"Unknown results format {format!r}. Choose one of {', '.join(FORMATS)}.")
    if path is None and format == "npz":
        raise UsageError("NPZ is a binary format. Name a file for it with --out.")
    interruption = None
    with nullcontext(sys.stdout.buffer) if path is None else replacing(path) as stream:
        writer = _WRITERS[format](stream, classes, category_ids, video)
        try:
            yield writer
        except KeyboardInterrupt as error:
            interruption = error
        writer.finish()  # Outside the `try`: a file interrupted here is not valid.
        stream.flush()
    if interruption:
        raise interruption


@contextmanager
def open_counts(path: Path, classes: Sequence[str], video: bool = False) -> Iterator[CountsWriter]:
    """A writer of each image's counts. It ends as `open_results` does."""
    interruption = None
    with replacing(path) as stream:
        try:
            yield CountsWriter(stream, classes, video)
        except KeyboardInterrupt as error:
            interruption = error
    if interruption:
        raise interruption
