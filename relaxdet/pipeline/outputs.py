"""Where the results of `detect`, `propose` and `refine` go."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from relaxdet.data.export import LABEL_FORMATS, LabelWriter
from relaxdet.detections import Detections
from relaxdet.errors import UsageError
from relaxdet.pipeline.drawings import Drawings
from relaxdet.pipeline.inputs import Source
from relaxdet.pipeline.overwriting import check_folder, check_outputs, is_stream
from relaxdet.results.base import ResultsWriter
from relaxdet.results.counts import CountsWriter
from relaxdet.results.writers import FORMATS, open_counts, open_results


class Place(NamedTuple):
    """An image, or one frame of a video."""

    source: Source
    image_id: int | str
    frame: int | None = None
    time: float | None = None


class Found(NamedTuple):
    detections: Detections
    size: tuple[int, int]
    drawn: bytes | np.ndarray | None = None
    """An encoded picture, or the pixels of a frame."""


class Legend(NamedTuple):
    """The classes of the results."""

    classes: Sequence[str]
    category_ids: Sequence[int | str]
    trained: Sequence[str] = ()
    """All the model's classes in training order, which label files keep."""


class Outputs:
    """The places that a user named, checked before any work."""

    def __init__(
        self,
        out: Path | None = None,
        format: str | None = None,
        counts: Path | None = None,
        draw: Path | None = None,
        inputs: Sequence[Path | None] = (),
    ) -> None:
        self.out, self.counts = out, counts
        self.format = _choose_format(out, format)
        self.drawings = None if draw is None else Drawings(draw)
        if out and self.format in LABEL_FORMATS:
            check_folder(out)
        check_outputs([None if self.format in LABEL_FORMATS else out, counts], inputs)

    @property
    def journal(self) -> Path | None:
        """Where an unfinished run waits: beside the first output that is on disk."""
        if self.out and self.format in LABEL_FORMATS:
            return self.out / ".resume"
        for path in self.out, self.counts:
            if path and not is_stream(path):
                return path.with_name(f".{path.name[-60:]}.resume")
        return self.drawings.folder / ".resume" if self.drawings else None

    @contextmanager
    def open(self, legend: Legend, video: bool) -> Iterator["Writers"]:
        writers = Writers(drawings=self.drawings)
        with ExitStack() as stack:
            if self.counts:
                writers.counts = stack.enter_context(open_counts(self.counts, legend.classes, video))
            if self.out and self.format in LABEL_FORMATS:
                writers.labels = LabelWriter(self.out, self.format, legend.trained)
            else:
                results = open_results(self.out, self.format, legend.classes, legend.category_ids, video)
                writers.results = stack.enter_context(results)
            if self.drawings:
                stack.callback(self.drawings.end_video)
            yield writers


@dataclass
class Writers:
    results: ResultsWriter | None = None
    labels: LabelWriter | None = None
    counts: CountsWriter | None = None
    drawings: Drawings | None = None

    def add(self, place: Place, found: Found) -> None:
        """Raises RelaxdetError if this image's own label file or video cannot be written."""
        source = place.source
        if self.results:
            self.results.add(source.name, place.image_id, found.detections, place.frame, place.time)
        if self.counts:
            self.counts.add(source.path, found.detections, place.frame, place.time)
        if self.drawings and isinstance(found.drawn, bytes):
            self.drawings.add_picture(source, found.drawn)
        if self.drawings and isinstance(found.drawn, np.ndarray):
            self.drawings.add_frame(source, found.drawn)
        if self.labels:
            self.labels.write(source.name, found.size, found.detections, place.frame)

    def add_unreadable(self, path: str, frame: int | None = None, time: float | None = None) -> None:
        if self.counts:
            self.counts.add(path, None, frame, time)


def _choose_format(out: Path | None, format: str | None) -> str:
    suffix = out.suffix.lower()[1:] if out else ""
    if format is None:
        if out is None or is_stream(out):
            return "json"
        if suffix not in FORMATS:
            raise UsageError(f"--out {out} names no format. End it in .json, .npz or .csv.")
        return suffix
    format = format.lower()
    if format not in (*FORMATS, *LABEL_FORMATS):
        raise UsageError(f"Unknown format {format!r}. Choose one of {', '.join((*FORMATS, *LABEL_FORMATS))}.")
    if suffix in FORMATS and suffix != format:
        raise UsageError(f"--out {out} does not go with --format {format}. Change one of them.")
    if format in LABEL_FORMATS and out is None:
        raise UsageError(f"--format {format} writes a file for each image. Name a folder with --out.")
    return format
