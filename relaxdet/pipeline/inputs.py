"""Finding the images and videos that a command is to run on."""

import mimetypes
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from relaxdet.data.dataset import SKIPPED_IMAGE, Dataset, Flaw
from relaxdet.data.files import walk
from relaxdet.data.images import IMAGE_SUFFIXES
from relaxdet.data.loading import load_dataset
from relaxdet.data.video import VIDEO_SUFFIXES
from relaxdet.errors import RelaxdetError, UsageError
from relaxdet.pipeline.settings import Settings

Say = Callable[[str], None]
"""Takes a line for standard error."""


class Source(NamedTuple):
    """An image or a video. Its path is text because a `Path` takes several times the memory."""

    path: str
    name: str
    """The `file_name` of its results; unique in a run."""
    image_id: int | str | None = None

    @property
    def is_video(self) -> bool:
        return _kind(os.path.splitext(self.path)[1].lower()) == "video"


@dataclass(frozen=True)
class Inputs:
    sources: list[Source]
    dataset: Dataset | None = None


def data_path(settings: Settings) -> Path:
    if settings.data is None:
        raise UsageError("No data was given. Name it with --data PATH, or with `data` in a config.")
    return settings.data


def read_data(settings: Settings, purpose: str, say: Say) -> Dataset:
    """The labelled data that the settings name, with every class."""
    dataset = load_dataset(
        data_path(settings),
        split=settings.split,
        purpose=purpose,
        images=settings.images,
        negatives=settings.negatives,
    )
    for line in dataset.notes():
        say(line)
    return dataset


def skipped_images(dataset: Dataset | None) -> list[Flaw]:
    return [flaw for flaw in dataset.flaws if flaw.kind == SKIPPED_IMAGE] if dataset else []


def find_inputs(paths: Sequence[Path], settings: Settings, say: Say, skip: Callable[[Path], bool]) -> Inputs:
    """The files among and below `paths` or, without any, the images of the settings' data."""
    if not paths:
        if settings.data is None:
            raise UsageError("Nothing to run on. Name images, videos or folders, or give --data PATH.")
        dataset = read_data(settings, "eval", say)
        return Inputs([Source(str(one.image), one.name, one.image_id) for one in dataset.samples], dataset)
    if not any(path.exists() for path in paths):
        raise RelaxdetError(f"{paths[0]}: no such file or folder.")
    found: dict[str, Source] = {}
    for path in paths:
        sources = list(_search(path, skip))
        if not sources and len(paths) > 1:
            say(f"{path} holds no images or videos.")
        for source in sources:
            found.setdefault(os.path.abspath(source.path), source)
    if not found:
        raise RelaxdetError(f"No images or videos were found in {', '.join(map(str, paths))}.")
    if len({source.name for source in found.values()}) == len(found):
        return Inputs(list(found.values()))
    # Two inputs hold the same name, so all are named from the folder that they share.
    shared = len(os.path.commonpath(list(found)).rstrip(os.sep)) + 1
    return Inputs([one._replace(name=full[shared:].replace(os.sep, "/")) for full, one in found.items()])


def _search(path: Path, skip: Callable[[Path], bool]) -> Iterator[Source]:
    if not path.is_dir():
        yield Source(str(path), path.name)
        return
    for file in walk(path):
        if _kind(file.suffix.lower()) and not skip(file):
            yield Source(str(file), file.relative_to(path).as_posix())


@cache
def _kind(suffix: str) -> str | None:
    """Kinds of image and video that we cannot decode count too, so that they are reported, not missed."""
    if suffix in IMAGE_SUFFIXES:
        return "image"
    if suffix in VIDEO_SUFFIXES:
        return "video"
    kind = (mimetypes.guess_type(f"file{suffix}")[0] or "").partition("/")[0]
    return kind if kind in ("image", "video") else None
