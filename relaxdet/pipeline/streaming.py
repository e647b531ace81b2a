"""Runs one function over images and video frames, and writes each result as it comes."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from relaxdet.data.dataset import ImageRef, counted
from relaxdet.data.drawing import draw
from relaxdet.data.images import read_image
from relaxdet.data.video import read_frames, video_info
from relaxdet.detections import Detections
from relaxdet.errors import RelaxdetError
from relaxdet.pipeline.inputs import Inputs, Say, Source, skipped_images
from relaxdet.pipeline.interrupts import stopping_between_items
from relaxdet.pipeline.journal import Journal, keeping_journal
from relaxdet.pipeline.outputs import Found, Legend, Outputs, Place, Writers
from relaxdet.pipeline.parallel import Workers


@dataclass(frozen=True)
class Search:
    """What is done to each image."""

    title: str
    find: Callable[..., Detections]
    """Takes BGR pixels, and the image's boxes if there are `given` ones. It can be pickled."""
    legend: Legend
    identity: object
    """JSON values that differ whenever `find` may give other results."""
    given: Callable[[int, int | None], Detections] | None = None
    """The boxes of a frame of the source with this index."""


@dataclass
class Tally:
    images: int = 0
    boxes: int = 0
    failures: int = 0

    def __str__(self) -> str:
        failed = f"; {self.failures:,} failed" if self.failures else ""
        return f"{counted(self.boxes, 'box', 'boxes')} in {counted(self.images, 'image', 'images')}{failed}."


class _Task(NamedTuple):
    place: Place
    key: str = ""
    """Its entry in the journal."""
    image: ImageRef | None = None
    given: tuple[Detections, ...] = ()
    draw_as: str | None = None
    """The suffix of its drawing."""
    outcome: Found | str | None = None
    """What was found, or why nothing could be."""


def stream(search: Search, inputs: Inputs, outputs: Outputs, workers: Workers, say: Say) -> Tally:
    """A file that fails is reported and costs no other file's result."""
    sources = inputs.sources
    if outputs.drawings:
        outputs.drawings.check(sources)
    video = any(source.is_video for source in sources)
    tally = Tally()
    with ExitStack() as stack:
        stop_if_asked = stack.enter_context(stopping_between_items())
        journal = None
        if outputs.journal and (video or len(sources) > 1):
            journal = stack.enter_context(keeping_journal(outputs.journal, search.identity, say))
        writers = stack.enter_context(outputs.open(search.legend, video))
        for flaw in skipped_images(inputs.dataset):
            writers.add_unreadable(flaw.file)
            tally.failures += 1
        tasks = _tasks(search, sources, outputs, journal)
        for task in workers.map(partial(_work, search.find), tasks, search.title, _count_images(sources)):
            if journal and isinstance(task.outcome, Found):
                journal.put(task.key, task.outcome.detections, task.outcome.size)
            if failure := _write(task, writers, tally):
                say(failure)
                tally.failures += 1
            stop_if_asked()
    return tally


def _write(task: _Task, writers: Writers, tally: Tally) -> str | None:
    """Returns what went wrong with this image, if anything did."""
    if not isinstance(task.outcome, Found):
        writers.add_unreadable(task.place.source.path, task.place.frame, task.place.time)
        return task.outcome
    tally.images += 1
    tally.boxes += len(task.outcome.detections)
    try:
        writers.add(task.place, task.outcome)
    except RelaxdetError as error:
        return str(error)
    return None


def _count_images(sources: Sequence[Source]) -> int:
    total = len(sources)
    for source in (source for source in sources if source.is_video):
        with suppress(RelaxdetError):  # It is reported when its turn comes.
            total += max(video_info(Path(source.path)).frame_count - 1, 0)
    return total


def _tasks(
    search: Search, sources: Sequence[Source], outputs: Outputs, journal: Journal | None
) -> Iterator[_Task]:
    numbers = count(1)
    for index, source in enumerate(sources):
        path = Path(source.path)
        draw_as = outputs.drawings.path_for(source).suffix if outputs.drawings else None
        try:
            status = path.stat()
            for frame, time, image in read_frames(path) if source.is_video else [(None, None, path)]:
                place = Place(
                    source, next(numbers) if source.image_id is None else source.image_id, frame, time
                )
                key = json.dumps([os.path.abspath(path), status.st_size, status.st_mtime_ns, frame])
                earlier = journal.get(key) if journal else None
                given = (search.given(index, frame),) if search.given else ()
                needed = None if earlier and not draw_as else image
                yield _Task(place, key, needed, given, draw_as, Found(*earlier) if earlier else None)
        except OSError as error:
            yield _Task(Place(source, next(numbers)), outcome=f"{path}: {error.strerror}")
        except RelaxdetError as error:
            yield _Task(Place(source, next(numbers)), outcome=str(error))


def _work(find: Callable[..., Detections], task: _Task) -> _Task:
    if task.image is None:
        return task
    return task._replace(image=None, given=(), outcome=_outcome(find, task.image, task))


def _outcome(find: Callable[..., Detections], ref: ImageRef, task: _Task) -> Found | str:
    try:
        image = read_image(ref)
    except RelaxdetError as error:
        return str(error)
    # A RelaxdetError from here on is about the model, so it ends the run.
    try:
        detections = task.outcome.detections if isinstance(task.outcome, Found) else find(image, *task.given)
        return Found(detections, (image.shape[1], image.shape[0]), _drawn(image, detections, task))
    except (cv2.error, MemoryError) as error:
        return f"{task.place.source.path}: cannot be processed ({str(error).strip() or 'out of memory'})"


def _drawn(image: np.ndarray, detections: Detections, task: _Task) -> bytes | np.ndarray | None:
    """Pictures are encoded here, in parallel. Frames go to their video's one encoder."""
    if task.draw_as is None:
        return None
    drawn = draw(image, detections)
    return drawn if task.place.frame is not None else cv2.imencode(task.draw_as, drawn)[1].tobytes()
