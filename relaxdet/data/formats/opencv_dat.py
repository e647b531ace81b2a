"""OpenCV's cascade lists: `info.dat` rows of `image count x y w h ...`, and empty images in `bg.txt`."""

import re
from pathlib import Path

from relaxdet.data.files import read_lines, visible
from relaxdet.data.formats.entries import DEFAULT_CLASS, Entry, Labels, Mark, from_size

_BACKGROUND_LISTS = ("bg.txt", "bg.dat", "neg.txt", "negatives.txt")
_ROW = re.compile(r'"?(.+?\.[a-z]\w+)"?(?:\s+(\d+)((?:\s.*)?))?', re.I)


def read(path: Path) -> Labels:
    labels = Labels()
    for line_number, line in read_lines(path):
        row = _ROW.fullmatch(line)
        if row is None or row[2] is None:
            labels.remarks.append(f"{path}: line {line_number} skipped: it is not `image count x y w h ...`")
            continue
        entry, values = Entry(path, row[1]), row[3].split()
        if len(values) != 4 * int(row[2]):
            entry.unusable.append(f"line {line_number} states {row[2]} boxes but has {len(values)} numbers")
        for start in range(0, len(values), 4) if len(values) % 4 == 0 else ():
            with entry.skipping_bad(f"line {line_number}"):
                entry.marks.append(Mark(DEFAULT_CLASS, from_size(*values[start : start + 4])))
        labels.entries.append(entry)
    for name in sorted(item.name for item in visible(path.parent) if item.name.lower() in _BACKGROUND_LISTS):
        listing = path.parent / name
        labels.entries += [Entry(listing, line.strip('"')) for _, line in read_lines(listing)]
    return labels
