"""PASCAL Annotation Version 1.00: the text files of INRIA and Penn-Fudan, one an image."""

import re
from pathlib import Path

from relaxdet.data.files import reading
from relaxdet.data.formats.entries import Entry, Labels, Mark, from_pixel_indices, stated_size
from relaxdet.errors import RelaxdetError

_FILENAME = re.compile(r'image\s+filename\s*:\s*"([^"]*)"', re.I)
_SIZE = re.compile(r"image\s+size[^:]*:\s*(\d+)\s*x\s*(\d+)", re.I)
_COUNT = re.compile(r"objects\s+with\s+ground\s+truth\s*:\s*(\d+)", re.I)
_ORIGIN = re.compile(r"top\s+left\s+pixel\s+co-?ordinates\s*:\s*\(\s*([01])", re.I)
_BOX_LINE = re.compile(r"^\s*bounding\s+box\s+for\s+object(.*)", re.I | re.M)
_BOX = re.compile(r'"([^"]*)"[^:]*:\s*\(([^,]+),([^)]+)\)\s*-\s*\(([^,]+),([^)]+)\)')


def read(path: Path) -> Labels:
    with reading(path, "text"):
        text = path.read_text(encoding="latin-1")
    name, size, count, origin = (pattern.search(text) for pattern in (_FILENAME, _SIZE, _COUNT, _ORIGIN))
    lines = _BOX_LINE.findall(text)
    if not (lines or count):
        raise RelaxdetError(f"{path}: not a PASCAL 1.00 annotation in Latin-1 or UTF-8")
    entry = Entry(path, name[1] if name else "", stated_size=stated_size(*size.groups()) if size else None)
    for index, line in enumerate(lines, 1):
        with entry.skipping_bad(f"object {index}"):
            if (box := _BOX.search(line)) is None:
                raise KeyError("corners")
            corners = from_pixel_indices(box.groups()[1:], int(origin[1]) if origin else 1)
            entry.marks.append(Mark(_class_name(box[1]), corners))
    stated = int(count[1]) if count else 0
    entry.unusable += [f"{stated} objects are stated but {len(lines)} given"] if stated > len(lines) else []
    return Labels([entry])


def _class_name(label: str) -> str:
    """The format writes "PAS", the class, then capitalised qualifiers: PASpersonWalking is a person."""
    match = re.fullmatch(r"PAS([a-z]+)(?:[A-Z]\w*)?", label)
    return match[1] if match else label
