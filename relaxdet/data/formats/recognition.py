"""Telling the formats apart by how a file begins."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from relaxdet.data.formats import (
    coco,
    cvat,
    imglab,
    label_studio,
    labelme,
    opencv_dat,
    pascal_text,
    table,
    voc,
    yolo,
)
from relaxdet.data.formats.entries import Labels
from relaxdet.errors import RelaxdetError

Reader = Callable[[Path], Labels]
_HEAD_BYTES = 32_768


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    looks_right: Callable[[str], object]
    """Given the start of a file."""
    read: Reader | None
    """None for YOLO, whose reader depends on the class names."""
    per_image: bool = False

    def reader(self, config: Path | None) -> Reader:
        read = self.read or yolo.reader(config)

        def read_checked(path: Path) -> Labels:
            try:
                return read(path)
            except KeyError as error:
                raise RelaxdetError(f"{path}: not valid {self.name}: {error} is missing") from None
            except (TypeError, ValueError, AttributeError, OverflowError) as error:
                raise RelaxdetError(f"{path}: not laid out as {self.name} ({error})") from None

        return read_checked


def _has(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern, re.I | re.M).search


_NUMBER = r"[-+]?[\d.][\d.,e+-]*+"
YOLO = Format("YOLO", (".txt",), _has(r"^[ \t]*\d[\d.]*+(?:[ \t,;]++[-+]?[\d.][\d.e+-]*+){4}"), None, True)


def _looks_like_coco(head: str) -> object:
    """A long file may begin with more categories than the head holds."""
    keys = "images|annotations" + ("|categories|licenses" if len(head) > _HEAD_BYTES // 4 else "")
    return re.match(rf'\s*\{{[\s\S]*"({keys})"\s*:\s*\[', head, re.I)


COCO = Format("COCO JSON", (".json",), _looks_like_coco, coco.read)
# A file is of the first format that it looks like.
FORMATS = (
    Format("VOC XML", (".xml",), _has(r"<(\w+:)?annotation[\s>/]"), voc.read, True),
    Format("CVAT XML", (".xml",), _has(r"<(\w+:)?annotations[\s>]"), cvat.read),
    Format("imglab XML", (".xml",), _has(r"<(\w+:)?dataset[\s>]"), imglab.read),
    Format("LabelMe JSON", (".json",), _has(r'"(shapes|imagePath|imageData)"\s*:'), labelme.read, True),
    Format(
        "Label Studio JSON",
        (".json",),
        _has(r'"(result|completions|rectanglelabels|original_width|annotation_id|total_annotations)"\s*:'),
        label_studio.read,
    ),
    COCO,
    Format(
        "PASCAL 1.00",
        (".txt",),
        _has(r"^#.*PASCAL Annotation Version|^Image filename"),
        pascal_text.read,
        True,
    ),
    Format("CSV", (".csv", ".tsv", ".txt"), table.find_header, table.read),
    Format(
        "OpenCV info.dat",
        (".dat", ".txt", ".lst", ".info"),
        _has(rf'\.[a-z]{{3,4}}"?[ \t]+\d+(?:[ \t]+{_NUMBER}){{4}}'),
        opencv_dat.read,
    ),
    YOLO,
)
_SUFFIXES = {suffix for format in FORMATS for suffix in format.suffixes}


def recognise(path: Path) -> Format | None:
    if (suffix := path.suffix.lower()) not in _SUFFIXES:
        return None
    try:
        with open(path, "rb") as file:
            # The marks of every format are ASCII. Its reader deals with the encoding.
            head = file.read(_HEAD_BYTES).replace(b"\0", b"").decode("ascii", "ignore").replace("\r", "\n")
    except OSError:
        return None
    return next(
        (format for format in FORMATS if suffix in format.suffixes and format.looks_right(head)), None
    )
