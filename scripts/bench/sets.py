"""The public data sets that we measure on, and where their parts lie."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from relaxdet.data.dataset import Dataset
from relaxdet.data.loading import load_dataset


class NotFound(Exception):
    """A measurement is skipped for want of its input."""


@dataclass(frozen=True)
class Part:
    """A split of a data set, or the file or folder that is one."""

    path: Path
    split: str | None = None

    @property
    def arguments(self) -> list[object]:
        return ["--data", self.path, *(["--split", self.split] if self.split else [])]

    def load(self) -> Dataset:
        return load_dataset(self.path, split=self.split, purpose="eval")


_TRAIN_AND_TEST = {
    "raccoon": (Part(Path("train")), Part(Path("test"))),
    "BCCD": (Part(Path(), "trainval"), Part(Path(), "test")),
    "chess": (Part(Path(), "train"), Part(Path(), "test")),
    "aquarium": (Part(Path(), "train"), Part(Path(), "val")),
    "dlib-faces": (Part(Path("training.xml")), Part(Path("testing.xml"))),
    "INRIAPerson": (Part(Path(), "train"), Part(Path(), "test")),
    "VOC2007": (Part(Path(), "trainval"), Part(Path(), "test")),
}
NAMES = tuple(_TRAIN_AND_TEST)


def add_data_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help=f"a folder that is or holds some of {', '.join(NAMES)}; may be repeated",
    )


def find(name: str, roots: list[Path]) -> tuple[Part, Part]:
    """The training and the test part of a set."""
    for root in roots:
        root = root.expanduser().absolute()
        folder = root if root.name == name else root / name
        if folder.is_dir():
            train, test = (Part(folder / part.path, part.split) for part in _TRAIN_AND_TEST[name])
            return train, test
    raise NotFound(f"no --data folder holds {name}")
