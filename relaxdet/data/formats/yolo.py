"""YOLO text: one file an image, a row an object, in fractions of the image; class names lie elsewhere."""

import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from relaxdet.data.files import absolute, read_lines, read_text, read_yaml, reading, visible
from relaxdet.data.formats.entries import MODEL_LABELLED_NOTE, Corners, Entry, Labels, Mark, around, number
from relaxdet.errors import RelaxdetError

NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")
_FOLDERS_SEARCHED_UPWARD = 4
_LARGEST_FRACTION = 2.0

Names = dict[int, str]


def reader(config: Path | None = None) -> Callable[[Path], Labels]:
    """Reads label files with the names in `config`, or else in the nearest file that names classes."""

    @cache
    def context(folder: Path) -> tuple[Names, bool]:
        upward = [folder, *folder.parents][:_FOLDERS_SEARCHED_UPWARD]
        folders = [one for one in upward if os.access(one, os.R_OK)]
        names = _names_in(config) if config else next(filter(None, map(_names_beside, folders)), {})
        return names, any((one / MODEL_LABELLED_NOTE).exists() for one in folders)

    return lambda path: _read(path, *context(path.parent))


def is_config(path: Path) -> bool:
    """Whether this is a `data.yaml`, under any name."""
    if path.suffix.lower() not in (".yaml", ".yml") or not path.is_file():
        return False
    with reading(path, "YAML"):
        return re.search(rb"(?i)(?<![\w-])names\W{0,3}:", path.read_bytes().replace(b"\0", b"")) is not None


def config_among(paths: list[Path]) -> Path | None:
    """The topmost `data.yaml`. None if several exports lie side by side, each with its own."""
    configs = sorted(filter(is_config, paths), key=lambda path: (len(path.parts), path.stem != "data", path))
    folders = {path.parent for path in configs if len(path.parts) == len(configs[0].parts)}
    return configs[0] if len(folders) == 1 else None


def split_places(config: Path) -> dict[str, list[Path]]:
    """The image folders or image lists of each split that a `data.yaml` names and that exist."""
    settings = _settings(config)
    places = {}
    for split in ("train", "val", "valid", "validation", "test"):
        written = settings.get(split) or []
        written = written if isinstance(written, list) else [written]
        found = [_place(config, str(settings.get("path") or "."), str(place)) for place in written]
        if found and all(found):
            places[split] = [place for place in found if place]
    return places


def label_folder(images: Path) -> Path:
    """The folder with the last `images` of the path turned into `labels`."""
    parts = list(images.parts)
    for index in reversed(range(len(parts))):
        if parts[index].lower() == "images":
            parts[index] = "Labels" if parts[index] == "Images" else "labels"
            break
    return Path(*parts)


def _place(config: Path, base: str, written: str) -> Path | None:
    written, base = written.replace("\\", "/"), base.replace("\\", "/")
    parts = [part for part in written.split("/") if part not in ("", ".", "..")]
    # Exports keep the paths of the machine that made them, and Roboflow's begin with a needless `..`.
    options = [config.parent.joinpath(*parts)] if base == "." and parts else []
    options += [config.parent / base / written]
    options += [config.parent.joinpath(*parts[start:]) for start in range(len(parts))]
    # A tail such as `images` that has lost its split's name would take in every split.
    options = [
        path for path in options if path.parent != config.parent or len(parts) < 2 or path.name != "images"
    ]
    return next((absolute(path) for path in options if path.exists()), None)


def _settings(config: Path) -> dict[str, Any]:
    settings = read_yaml(config)
    if not isinstance(settings, dict):
        raise RelaxdetError(f"{config}: not a YOLO data file, which has the keys train, val and names")
    return {key.lower(): value for key, value in settings.items()}


def _names_beside(folder: Path) -> Names:
    paths = {
        item.name.lower(): Path(item.path)
        for item in visible(folder)
        if item.name.lower().endswith((".yaml", ".yml", ".names", *NAME_FILES))
    }
    options = [config_among(list(paths.values())), *map(paths.get, NAME_FILES)]
    options += [path for name, path in sorted(paths.items()) if name.endswith(".names")]
    return next((_names_in(path) for path in options if path), {})


def _names_in(path: Path) -> Names:
    if not is_config(path):
        # Blank lines name nothing, but one between names still takes an index.
        lines = read_text(path).strip().split("\n")
        return {index: line.strip() for index, line in enumerate(lines) if line.strip()}
    names = _settings(path).get("names")
    if isinstance(names, list):
        return {index: str(name).strip() for index, name in enumerate(names)}
    if isinstance(names, dict) and all(key.isdecimal() for key in names):
        return dict(sorted((int(key), str(name).strip()) for key, name in names.items()))
    raise RelaxdetError(f"{path}: `names` must be a list of class names, or map each index to a name")


def _read(path: Path, names: Names, by_model: bool) -> Labels:
    entry = Entry(path, "", in_fractions=True, by_model=by_model)
    for line_number, line in read_lines(path):
        with entry.skipping_bad(f"line {line_number}"):
            fields = re.split(r"[,;]?\s+|;", line)
            label, *values = fields if len(fields) > 1 else line.split(",")
            entry.marks.append(Mark(_label(label, names), _corners([number(value) for value in values])))
    remarks = [] if names else ["no data.yaml, classes.txt or obj.names was found, so classes go by number"]
    return Labels([entry], dict.fromkeys(names.values()), remarks)


def _label(written: str, names: Names) -> str:
    if written in names.values() and not re.fullmatch(r"[\d.]+", written):
        return written
    index = number(written)
    if index != int(index) or index < 0 or (names and index not in names):
        raise ValueError(f"class {written} is not among the {len(names)} class names")
    return names.get(int(index), str(int(index)))


def _corners(values: list[float]) -> Corners:
    if len(values) < 4:
        raise ValueError("a row needs a class and four numbers")
    if len(values) >= 6 and len(values) % 2 == 0 and not _has_keypoints(values):
        corners = around(values)
    elif len(values) <= 5 or _has_keypoints(values):  # A fifth number is a score.
        x, y, width, height = values[:4]
        corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    else:
        corners = around(values[:-1])
    if max(map(abs, corners)) > _LARGEST_FRACTION:
        raise ValueError("its numbers look like pixels, but YOLO's are fractions of the image")
    return corners


def _has_keypoints(values: list[float]) -> bool:
    """A pose row is a box and then x, y and a visibility of 0, 1 or 2 for each point."""
    visibilities = set(values[6::3])
    return len(values) % 3 == 1 and 2 in visibilities and visibilities <= {0, 1, 2}
