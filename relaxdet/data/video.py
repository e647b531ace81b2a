"""Reading and writing video, a frame at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

import cv2
import numpy as np

from relaxdet.data.headers import MAX_PIXELS
from relaxdet.errors import RelaxdetError

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".mts"})
_CODECS = {".mp4": "mp4v", ".m4v": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}
WRITABLE_SUFFIXES = frozenset(_CODECS)
_USUAL_FPS = 25.0
# These containers count their frames. Others are estimated from a duration that sound can stretch.
_COUNTED_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi")

# A damaged file is reported once, by name, not by FFmpeg for each packet.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")


class Frame(NamedTuple):
    number: int
    """From 0."""
    time: float
    """Seconds from the start."""
    image: np.ndarray


class VideoInfo(NamedTuple):
    fps: float
    frame_count: int
    """As the file states it; 0 if it does not."""


def video_info(path: Path) -> VideoInfo:
    with _opened(path, 1) as capture:
        return _info(capture)


def read_frames(path: Path, threads: int = 1) -> Iterator[Frame]:
    """Upright BGR frames. A file that was cut short raises RelaxdetError after its last good frame."""
    with _opened(path, threads) as capture:
        fps, stated = _info(capture)
        count, time = 0, -1 / fps
        while (result := capture.read())[0]:
            stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            time = stamp if stamp > time else time + 1 / fps
            yield Frame(count, round(time, 6), result[1])
            count += 1
    if count == 0:
        raise RelaxdetError(
            f"{path}: no frame could be decoded; the video is damaged or its codec unsupported"
        )
    slack = 2 if Path(path).suffix.lower() in _COUNTED_SUFFIXES else fps
    if max(count, (time + 1 / fps) * fps) < stated - slack:
        raise RelaxdetError(f"{path}: the video is damaged or cut short after {count} of {stated} frames")


class VideoWriter:
    """Writes BGR frames to a file with one of WRITABLE_SUFFIXES. Use it in a `with` block."""

    def __init__(self, path: Path, fps: float) -> None:
        self.path, self.fps = Path(path), fps
        self._writer: cv2.VideoWriter | None = None

    def write(self, image: np.ndarray) -> None:
        # Encoders need even sides and would drop the last row or column.
        image = cv2.copyMakeBorder(image, 0, image.shape[0] % 2, 0, image.shape[1] % 2, cv2.BORDER_REPLICATE)
        if self._writer is None:
            self._size = image.shape[1], image.shape[0]
            self._writer = self._open()
        self._writer.write(image if image.shape[1::-1] == self._size else cv2.resize(image, self._size))

    def close(self) -> None:
        if self._writer is not None:
            self._writer.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _open(self) -> cv2.VideoWriter:
        codec = _CODECS.get(self.path.suffix.lower())
        if codec is None:
            raise RelaxdetError(f"{self.path}: video is written as {', '.join(_CODECS)}")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # MPEG-4 holds the rate as a fraction of 16-bit numbers.
        fps = round(self.fps, 2 if self.fps < 600 else 0)
        fourcc = cv2.VideoWriter.fourcc(*codec)
        writer = cv2.VideoWriter(str(self.path.absolute()), cv2.CAP_FFMPEG, fourcc, fps, self._size)
        if not writer.isOpened():
            raise RelaxdetError(f"{self.path}: the video cannot be written")
        return writer


@contextmanager
def _opened(path: Path, threads: int) -> Iterator[cv2.VideoCapture]:
    if not Path(path).is_file():
        raise RelaxdetError(f"{path}: no such video")
    # An absolute path cannot be taken for a URL.
    capture = cv2.VideoCapture(str(Path(path).absolute()), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, threads])
    try:
        if not capture.isOpened():
            raise RelaxdetError(f"{path}: not a video of a supported kind, or damaged")
        if capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT) > MAX_PIXELS:
            raise RelaxdetError(f"{path}: its frames are over the limit of {MAX_PIXELS // 10**6} megapixels")
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        yield capture
    finally:
        capture.release()


def _info(capture: cv2.VideoCapture) -> VideoInfo:
    fps, count = capture.get(cv2.CAP_PROP_FPS), capture.get(cv2.CAP_PROP_FRAME_COUNT)
    return VideoInfo(fps if 0 < fps < 10_000 else _USUAL_FPS, int(count) if 0 < count < 2**31 else 0)
