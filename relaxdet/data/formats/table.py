"""CSV with a header and a row a box, on 0-based pixel edges."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from relaxdet.data.files import read_text
from relaxdet.data.formats.entries import (
    DEFAULT_CLASS,
    Corners,
    Entry,
    Labels,
    Mark,
    flag,
    from_size,
    number,
    stated_size,
)
from relaxdet.errors import RelaxdetError

# Best first, in lower case and without punctuation.
_SPELLINGS = {
    "image": "filename imagepath filepath imagename imagefile imagefilename imgpath imgname "
    "image img file path imageid frame",
    "label": "classname labelname categoryname class label category species "
    "classid categoryid labels name type",
    "left": "xmin x1 left xtl minx bboxxmin bboxx bboxleft x0 x",
    "top": "ymin y1 top ytl miny bboxymin bboxy bboxtop y0 y",
    "right": "xmax x2 right xbr maxx bboxxmax",
    "bottom": "ymax y2 bottom ybr maxy bboxymax",
    "centre_x": "xcenter xcentre centerx centrex cx xc",
    "centre_y": "ycenter ycentre centery centrey cy yc",
    "box_width": "bboxwidth boxwidth bboxw w",
    "box_height": "bboxheight boxheight bboxh h",
    "width": "width",
    "height": "height",
    "image_width": "imagewidth imgwidth",
    "image_height": "imageheight imgheight",
    "bbox": "bbox",
    "difficult": "difficult ignore",
    "crowd": "iscrowd crowd isgroupof",
    "split": "split subset set",
    "score": "score confidence",
}
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 30
_LARGEST_FRACTION = 1.5
_BLANKS = ("", "na", "n/a", "nan", "null", "none", "-")
_COORDINATES = ("left", "top", "right", "bottom", "centre_x", "centre_y", "box_width", "box_height", "bbox")

Row = dict[str, str]


class Header(NamedTuple):
    separator: str
    line_index: int
    columns: dict[str, int]


def find_header(text: str) -> Header | None:
    for index, line in enumerate(islice(io.StringIO(text, newline=None), _TITLE_ROWS)):
        for separator in _SEPARATORS:
            columns = _columns(next(csv.reader([line[:10_000]], delimiter=separator), []))
            if "image" in columns and columns.keys() & {"left", "centre_x", "bbox"}:
                return Header(separator, index, columns)
    return None


def read(path: Path) -> Labels:
    text = read_text(path)
    if (header := find_header(text)) is None:
        raise RelaxdetError(f"{path}: it has no header such as filename,class,xmin,ymin,xmax,ymax")
    entries: dict[str, Entry] = {}
    labels = Labels()
    for line, row in _rows(path, text, header):
        name = row["image"]
        has_box = any(row.get(column, "").lower() not in _BLANKS for column in _COORDINATES)
        if not name and has_box:
            labels.remarks.append(f"{path}: line {line} skipped: it names no image")
        is_note = " " in name and not has_box and not Path(name).suffix
        if not name or is_note:
            continue
        entry = entries.setdefault(name, Entry(path, name, split=row.get("split"), by_model="score" in row))
        entry.stated_size = entry.stated_size or stated_size(row.get("image_width"), row.get("image_height"))
        if has_box or row.get("label", "").lower() not in (*_BLANKS, "background", "negative", "empty"):
            with entry.skipping_bad(f"line {line}"):
                entry.marks.append(_mark(row))
    labels.entries = list(entries.values())
    boxes = np.array([mark.corners for entry in labels.entries for mark in entry.marks])
    if boxes.size and boxes.max() <= _LARGEST_FRACTION:
        as_centres = boxes - np.tile(boxes[:, 2:] - boxes[:, :2], 2) / 2
        # Fractions headed x, y, w, h often come from YOLO, where x and y are the centre.
        centred = "right" not in header.columns and not _inside(boxes) and _inside(as_centres)
        for entry in labels.entries:
            entry.in_fractions = True
            entry.marks = [_centred(mark) for mark in entry.marks] if centred else entry.marks
    return labels


def _inside(fractions: np.ndarray) -> bool:
    return bool(fractions.min() > -0.01 and fractions.max() < 1.01)


def _mark(row: Row) -> Mark:
    if "overflow" in row:
        raise ValueError("it has more cells than the header; quote cells that hold the separator")
    mark = Mark(
        row.get("label", DEFAULT_CLASS), _corners(row), flag(row.get("difficult")), flag(row.get("crowd"))
    )
    return mark if "left" in row or "bbox" in row else _centred(mark)


def _centred(mark: Mark) -> Mark:
    """The box whose centre was taken for its first corner."""
    x, y, right, bottom = mark.corners
    return mark._replace(corners=from_size(x - (right - x) / 2, y - (bottom - y) / 2, right - x, bottom - y))


def _plain(cell: str) -> str:
    """A heading without case, punctuation or a unit in brackets."""
    return re.sub(r"\(.*\)|\[.*\]|[^a-z0-9]", "", cell.lower())


def _columns(cells: list[str]) -> dict[str, int]:
    names = [_plain(cell) for cell in cells]
    if {"x0", "x1"} <= set(names) and "x2" not in names:
        names = [{"x1": "xmax", "y1": "ymax"}.get(name, name) for name in names]
    columns = {}
    for field, spellings in _SPELLINGS.items():
        if found := next((spelling for spelling in spellings.split() if spelling in names), None):
            columns[field] = names.index(found)
    # Plain width and height are the box's unless other columns give its size.
    owner = "image" if columns.keys() & {"right", "box_width", "bbox"} else "box"
    for side in {"width", "height"} & columns.keys():
        columns.setdefault(f"{owner}_{side}", columns.pop(side))
    return columns


def _rows(path: Path, text: str, header: Header) -> Iterator[tuple[int, Row]]:
    separator, skipped, columns = header
    stream = io.StringIO(text)
    for _ in range(skipped):
        stream.readline()
    rows = csv.reader(stream, delimiter=separator, skipinitialspace=True)
    try:
        headings = next(rows)
        for cells in rows:
            if cells == headings:  # Files that were joined repeat it.
                continue
            row = {name: _unguarded(cells[at]) if at < len(cells) else "" for name, at in columns.items()}
            if any(cell.strip() for cell in cells[len(headings) :]):
                row["overflow"] = ""
            yield skipped + rows.line_num, row
    except csv.Error as error:
        raise RelaxdetError(f"{path}: line {skipped + rows.line_num} is not valid CSV ({error})") from None


def _unguarded(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running a cell as a formula."""
    cell = cell.strip()
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell


def _corners(row: Row) -> Corners:
    if "left" in row and "right" in row:
        return tuple(number(row[edge]) for edge in ("left", "top", "right", "bottom"))
    if "left" in row:
        return from_size(row["left"], row["top"], row["box_width"], row["box_height"])
    if "bbox" not in row:
        return from_size(row["centre_x"], row["centre_y"], row["box_width"], row["box_height"])
    values = re.split(r"[,;\s]+", row["bbox"].strip("[]() "))
    if len(values) != 4:
        raise ValueError(f"its bbox {row['bbox']!r} is not [x, y, width, height]")
    return from_size(*values)
