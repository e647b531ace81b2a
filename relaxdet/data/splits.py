"""Which split a file belongs to, and which split a command takes."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import Path

from relaxdet.errors import UsageError

_SPELLINGS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
    "trainval": "trainval",
}
# Words that leave `train_images` a split, where `train_station` is not one.
_FILLERS = {
    *("set", "data", "dataset", "split", "obj", "voc", "coco", "yolo", "xml", "json"),
    *("image", "images", "img", "imgs", "label", "labels", "annotation", "annotations"),
}
_PREFERRED = {"train": ("trainval", "train"), "eval": ("test", "val")}


class NoSuchSplit(UsageError):
    def __init__(self, message: str, offered: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.offered = offered


def canonical(name: str) -> str:
    """One spelling for each of the usual splits. Other names stay as they are."""
    return _SPELLINGS.get(name.strip().lower(), name.strip())


def name_split(name: str, *, any_words: bool = False) -> str | None:
    """The split in a name such as `Train`, `val2017` or, with `any_words`, `instances_val2017`."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    found = {_SPELLINGS[word] for word in words if word in _SPELLINGS}
    if not any_words and not _FILLERS.issuperset(word for word in words if word not in _SPELLINGS):
        return None
    if found == {"train", "val"}:
        return "trainval"
    return found.pop() if len(found) == 1 else None


def folder_split(path: Path, root: Path, *, by_name: bool = False) -> str | None:
    """The split that the folders between `root` and a file name, or else, with `by_name`, its own name."""
    split = _innermost_split(path.parent, root)
    if by_name and split in (None, "trainval"):
        return name_split(path.stem, any_words=True) or split
    return split


@lru_cache(maxsize=4096)
def _innermost_split(folder: Path, root: Path) -> str | None:
    parts = [
        part
        for index, part in enumerate(folder.parts)
        if root.parts[: index + 1] != folder.parts[: index + 1]
    ]
    return next(filter(None, map(name_split, reversed(parts))), None)


def choose(offered: Collection[str | None], wanted: str | None, purpose: str) -> set[str | None]:
    """The splits to read. None among them stands for files that belong to no split."""
    named = sorted(name for name in offered if name)
    if wanted is not None:
        if canonical(wanted) in offered:
            return {canonical(wanted)}
        if canonical(wanted) == "trainval" and {"train", "val"} <= set(named):
            return {"train", "val"}
        if canonical(wanted) == "train" and named and None in offered:
            return {None}
        advice = f"its splits are {', '.join(named)}" if named else "it has none, so leave out --split"
        raise NoSuchSplit(f"the data has no split {wanted!r}; {advice}", named)
    preferred = next((name for name in _PREFERRED[purpose] if name in offered), None)
    if preferred is not None:
        return {preferred}
    if None in offered or not offered:
        return {None}
    if len(named) == 1:
        return {named[0]}
    usual = " or ".join(_PREFERRED[purpose])
    raise NoSuchSplit(f"the data has no split {usual}; choose one of {', '.join(named)} with --split", named)
