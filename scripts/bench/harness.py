"""What the rows share: inputs, trained models, the peers, and the ways to time relaxdet."""

import json
import shutil
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from dlib_peer import Dlib, train_dlib
from processes import Cost, cli, run
from sets import NotFound, Part, find

from relaxdet.data.dataset import Sample
from relaxdet.data.images import read_image, write_image
from relaxdet.data.scenes import make_scenes, write_scenes
from relaxdet.pipeline.threads import one_native_thread

TOP = 2000


class Line(NamedTuple):
    """A line of the printed table."""

    work: str
    measured: str
    compared_with: str = ""
    ratio: str = ""
    target: str = ""


def spread(samples: Sequence[Sample], count: int) -> Sequence[Sample]:
    """Up to `count` samples from all over the set."""
    return samples[:: max(len(samples) // count, 1)][:count]


def python_seconds(work: Callable[[Path], object], images: Sequence[Path]) -> float:
    """Seconds an image on one thread, over as many passes as fill a second."""
    with one_native_thread():
        work(images[0])
        start, done = time.perf_counter(), 0
        while time.perf_counter() - start < 1:
            for image in images:
                work(image)
            done += len(images)
        return (time.perf_counter() - start) / done


@dataclass
class Harness:
    options: Namespace
    scratch: Path
    _trained: dict[tuple, tuple[Path, Cost]] = field(default_factory=dict)

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def parts(self, name: str) -> tuple[Part, Part]:
        return find(name, self.options.data)

    def peer(self, task: str, **job: object) -> dict:
        if self.options.peers is None:
            raise NotFound("--peers is not given")
        question, answer = self.scratch / "job.json", self.scratch / "result.json"
        question.write_text(json.dumps(job, default=str))
        run(self.options.peers, Path(__file__).with_name("peers.py"), task, question, answer)
        return json.loads(answer.read_text())

    def dlib(self, name: str) -> Dlib:
        kept = self.options.keep_dlib or self.scratch / "dlib"
        return train_dlib(self.peer, self.parts(name)[0].load(), kept / name)

    @cached_property
    def selective_search(self) -> tuple[Sequence[Sample], list[tuple[str, list[Path], dict]]]:
        """A sample of VOC's test images and, for each size, its name, the images and the peer's answer."""
        samples = spread(self.parts("VOC2007")[1].load().samples, self.options.images)
        return samples, [
            (size, images, self.peer("selective_search", images=images, top=TOP))
            for size, images in self.by_size(samples)
        ]

    @cached_property
    def photo(self) -> Path:
        """VOC's first test image or, without VOC, a synthetic scene of its size."""
        with suppress(NotFound):
            return self.parts("VOC2007")[1].load().samples[0].image
        path = self.scratch / "scene.jpg"
        write_image(path, read_image(make_scenes(1, size=(500, 375)).samples[0].image))
        return path

    @cached_property
    def scenes_model(self) -> Path:
        """A small model that needs no data. Training it also compiles the kernels."""
        scenes, model = write_scenes(self.new_folder(), {"train": 24}), self.new_folder()
        cli("train", "--data", scenes, "--model", model, *self.options.settings)
        return model

    def train(self, part: Part, *settings: object, threads: int = 1) -> tuple[Path, Cost]:
        """A model and what training it cost, once for each way to ask."""
        key = (part, settings, threads)
        if key not in self._trained:
            _ = self.scenes_model
            model = self.new_folder()
            arguments = [*part.arguments, "--model", model, *settings, *self.options.settings]
            self._trained[key] = model, cli("train", *arguments, "--threads", threads)
        return self._trained[key]

    def raccoon_model(self, fast: bool) -> Path:
        given = self.options.fast_model if fast else self.options.raccoon_model
        return given or self.train(self.parts("raccoon")[0], *(["--config", "fast"] if fast else []))[0]

    def copies(self, images: Sequence[Path], count: int) -> Path:
        """A folder of `count` images, taken from `images` in turn."""
        folder = self.new_folder()
        for index, image in enumerate(islice(cycle(images), count)):
            shutil.copyfile(image, folder / f"{index:06}{image.suffix}")
        return folder

    def by_size(self, samples: Sequence[Sample]) -> Iterator[tuple[str, list[Path]]]:
        """The images as they are, and a few of them enlarged."""
        yield "own size", [sample.image for sample in samples]
        folder, side = self.new_folder(), self.options.large_side
        for index, sample in enumerate(samples[: self.options.large_images]):
            scale = side / max(sample.size)
            write_image(
                folder / f"{index}.jpg", cv2.resize(read_image(sample.image), None, fx=scale, fy=scale)
            )
        yield f"{side} px", sorted(folder.iterdir())

    def video(self, images: Sequence[Path], frames: int, width: int = 640) -> Path:
        """A 4:3 clip at 30 frames a second that pans over each image in turn."""
        path, height = self.new_folder() / "clip.mp4", width * 3 // 4
        writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 30, (width, height))
        stills = [cv2.resize(read_image(image), (width + 60, height)) for image in images]
        for frame in range(frames):
            shot, step = divmod(frame, 30)
            writer.write(np.ascontiguousarray(stills[shot % len(stills)][:, 2 * step : 2 * step + width]))
        writer.release()
        return path

    def command(self, arguments: Sequence[object], source: Path, threads: int = 1) -> Cost:
        """`detect` or `propose`, written to a new `.npz`."""
        out = self.new_folder() / "results.npz"
        cost = cli(*arguments, source, "--out", out, "--threads", threads)
        shutil.rmtree(out.parent)
        return cost

    def start_up(self, arguments: Sequence[object], image: Path) -> float:
        """The whole process's seconds for one image. The best of two, as the first may compile."""
        return min(self.command(arguments, image).seconds for _ in range(2))

    def cli_seconds(self, arguments: Sequence[object], images: Sequence[Path], estimate: float) -> float:
        """Seconds an image on one thread, less start-up. `estimate` sizes the job to outweigh start-up."""
        count = len(images) * int(np.ceil(self.options.seconds / estimate / len(images)))
        return self.less_start_up(arguments, self.copies(images, count + 1), images[0]) / count

    def less_start_up(
        self, arguments: Sequence[object], source: Path, image: Path, threads: int = 1
    ) -> float:
        """A job's seconds less those of one image. A slow start would flatter us, so the fastest counts."""
        before = self.start_up(arguments, image)
        whole = self.command(arguments, source, threads).seconds
        return whole - min(before, self.command(arguments, image).seconds)
