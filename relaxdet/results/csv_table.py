"""Results as a CSV table with one row for each box."""

import csv
import io
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from relaxdet.data.files import read_text
from relaxdet.results.base import Origin, ResultsWriter
from relaxdet.results.cells import csv_bytes, escape, unescape
from relaxdet.results.table import Misread, Table, corners

_EDGES = ("xmin", "ymin", "xmax", "ymax")
_COLUMNS = ("file_name", "label", "score", *_EDGES, "image_id", "category_id")
_SPELLINGS = {name.replace("_", ""): name for name in (*_COLUMNS, "frame")} | {
    "class": "label",
    "confidence": "score",
}
_MOST_TITLE_LINES = 20


class CsvWriter(ResultsWriter):
    def _start(self) -> None:
        self._labels = [escape(name) for name in self._classes]
        self._id_cells = [_id_cell(id_) for id_ in self._category_ids]
        self._stream.write(csv_bytes([(*_COLUMNS, "frame", "time") if self._video else _COLUMNS]))

    def _write(self, origin: Origin, bbox: np.ndarray, scores: np.ndarray, class_ids: np.ndarray) -> None:
        xyxy = corners(bbox).round(3)
        name, image_id = escape(origin.file_name), _id_cell(origin.image_id)
        moment = (origin.frame, origin.time) if self._video else ()
        rows = (
            (name, self._labels[class_id], score, *box, image_id, self._id_cells[class_id], *moment)
            for box, score, class_id in zip(xyxy.tolist(), scores.tolist(), class_ids.tolist(), strict=True)
        )
        self._stream.write(csv_bytes(rows))


def _id_cell(id_: int | str) -> int | str:
    return escape(id_) if isinstance(id_, str) else id_


def read_csv(path: Path) -> Table:
    """Our own table, also after a spreadsheet has saved it."""
    text = read_text(path)
    if not text.strip():
        return Table.from_entries(path, np.empty((0, 4)), np.empty(0), [], [])
    try:
        delimiter, header, rows = _find_header(text)
        flat = _flattened(rows, len(header))
    except csv.Error as error:
        raise Misread(f"it is not a CSV table ({error})") from error
    cells = {name: flat[place :: len(header)] for place, name in enumerate(header) if name}
    numeric = {name: cells[name] for name in (*_EDGES, "score") if name in cells}
    numbers = _numbers(numeric, delimiter)

    def texts(name: str) -> list[str | None]:
        column = cells.get(name, [""] * len(cells["xmin"]))
        meanings = {cell: unescape(cell.strip()) or None for cell in set(column)}
        return [meanings[cell] for cell in column]

    frames = [None if cell is None else int(_number(cell, "frame")) for cell in texts("frame")]
    return Table.from_entries(
        path,
        np.column_stack([numbers[edge] for edge in _EDGES]),
        numbers.get("score"),
        zip(texts("file_name"), texts("image_id"), frames, strict=True),
        zip(texts("label"), texts("category_id"), strict=True),
    )


def _find_header(text: str) -> tuple[str, list[str | None], Iterator[list[str]]]:
    """The delimiter, each column's meaning, and the rows below."""
    for delimiter in ",;\t|":
        rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for _, row in zip(range(_MOST_TITLE_LINES), rows, strict=False):
            header = [_SPELLINGS.get(re.sub(r"[\W_]", "", cell.lower())) for cell in row]
            if all(edge in header for edge in _EDGES):
                repeated = [name for name in header if name and header.count(name) > 1]
                if repeated:
                    raise Misread(f"two of its columns mean {repeated[0]}")
                return delimiter, header, rows
    raise Misread(f"it has no header row with {', '.join(_COLUMNS[:7])}")


def _flattened(rows: Iterator[list[str]], width: int) -> list[str]:
    """The cells of the rows that are not blank. A million lists would keep the garbage collector busy."""
    flat: list[str] = []
    for row in rows:
        if len(row) != width:
            if "".join(row[width:]).strip():
                raise Misread(
                    f"entry {len(flat) // width + 1} has {len(row)} cells under a header of {width}"
                )
            row = (row + [""] * width)[:width]
        if "".join(row).strip():
            flat += row
    return flat


def _numbers(columns: dict[str, list[str]], delimiter: str) -> dict[str, np.ndarray]:
    """A comma is the decimal mark only where it cannot be a delimiter or a mark of thousands."""
    marks = {mark for cells in columns.values() for mark in ".," if mark in "".join(cells)}
    decimal_comma = delimiter != "," and "," in marks
    if decimal_comma and "." in marks:
        raise Misread("its numbers hold both points and commas; save them without marks of thousands")
    return {
        name: np.array([_number(cell.replace(",", ".") if decimal_comma else cell, name) for cell in cells])
        for name, cells in columns.items()
    }


def _number(cell: str, column: str) -> float:
    try:
        value = float(cell)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise Misread(f"{cell!r} in the column {column} is not a plain number such as 1234.5")
    return value
