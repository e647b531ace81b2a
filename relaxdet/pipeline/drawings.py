"""The folder that `--draw` fills. It replaces its own earlier drawings and no other file."""

import json
import os
import threading
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from relaxdet.data.export import inside
from relaxdet.data.video import WRITABLE_SUFFIXES, VideoWriter, video_info
from relaxdet.errors import UsageError
from relaxdet.pipeline.inputs import Source
from relaxdet.pipeline.overwriting import check_folder

_PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")


class Drawings:
    """A hidden list in the folder holds each drawing's name, size and time, so an edited one is kept too."""

    def __init__(self, folder: Path) -> None:
        check_folder(folder)
        self.folder = folder
        self._list = folder / ".relaxdet-drawings"
        self._ours = set(self._list.read_text().splitlines()) if self._list.exists() else set()
        self._video: tuple[Source, VideoWriter] | None = None

    def is_ours(self, path: Path) -> bool:
        return bool(self._ours) and path.is_file() and _stamp(path.name, path) in self._ours

    def path_for(self, source: Source) -> Path:
        kept, usual = (WRITABLE_SUFFIXES, ".mp4") if source.is_video else (_PICTURE_SUFFIXES, ".jpg")
        suffix = "" if os.path.splitext(source.name)[1].lower() in kept else usual
        return inside(self.folder, source.name + suffix)

    def check(self, sources: Iterable[Source]) -> None:
        for source in sources:
            path = self.path_for(source)
            if path.exists() and (not self.is_ours(path) or path.resolve() == Path(source.path).resolve()):
                raise UsageError(f"--draw would replace {path}, which was kept. Name another folder.")

    def add_picture(self, source: Source, encoded: bytes) -> None:
        path = self.path_for(source)
        draft = _draft(path)
        draft.write_bytes(encoded)
        self._place(draft, path)

    def add_pixels(self, name: str, image: np.ndarray) -> None:
        """Check, encode and add one picture. Several threads may do so at once."""
        source = Source(path="", name=name)
        self.check([source])
        self.add_picture(source, cv2.imencode(self.path_for(source).suffix, image)[1].tobytes())

    def add_frame(self, source: Source, image: np.ndarray) -> None:
        if self._video is None or self._video[0] != source:
            self.end_video()
            self._video = (
                source,
                VideoWriter(_draft(self.path_for(source)), video_info(Path(source.path)).fps),
            )
        self._video[1].write(image)

    def end_video(self) -> None:
        if self._video is not None:
            (source, writer), self._video = self._video, None
            writer.close()
            if writer.path.exists():
                self._place(writer.path, self.path_for(source))

    def _place(self, draft: Path, path: Path) -> None:
        """Listed before it is renamed, so that a killed run leaves no drawing that looks like a user's."""
        with self._list.open("a") as listed:
            print(_stamp(path.name, draft), file=listed)
        draft.replace(path)


def _draft(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".relaxdet-draft-{threading.get_native_id()}{path.suffix}")


def _stamp(name: str, file: Path) -> str:
    status = file.stat()
    return json.dumps([name, status.st_size, status.st_mtime_ns])
