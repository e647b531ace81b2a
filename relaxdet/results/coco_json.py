"""COCO results: a JSON list with one entry for each box."""

import json
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np

from relaxdet.data.files import read_text
from relaxdet.results.base import Origin, ResultsWriter
from relaxdet.results.table import Id, Misread, Table, corners


class _Written(msgspec.Struct, omit_defaults=True, gc=False):
    image_id: msgspec.Raw
    category_id: msgspec.Raw
    bbox: list[float]
    score: float
    file_name: msgspec.Raw
    label: msgspec.Raw
    frame: int | None = None
    time: float | None = None


class JsonWriter(ResultsWriter):
    def _start(self) -> None:
        self._names = [
            (_ascii(id_), _ascii(name)) for id_, name in zip(self._category_ids, self._classes, strict=True)
        ]
        self._separator = b"\n"
        self._stream.write(b"[")

    def _write(self, origin: Origin, bbox: np.ndarray, scores: np.ndarray, class_ids: np.ndarray) -> None:
        image_id, file_name = _ascii(origin.image_id), _ascii(origin.file_name)
        names = [self._names[class_id] for class_id in class_ids.tolist()]
        lines = msgspec.json.Encoder().encode_lines(
            _Written(image_id, category_id, box, score, file_name, label, origin.frame, origin.time)
            for box, score, (category_id, label) in zip(bbox.tolist(), scores.tolist(), names, strict=True)
        )
        text, self._separator = self._separator + lines[:-1].replace(b"\n", b",\n"), b",\n"
        self._stream.write(text)

    def finish(self) -> None:
        self._stream.write(b"\n]\n")


def _ascii(value: int | str) -> msgspec.Raw:
    """pycocotools opens files in the locale's encoding, so other letters are escaped."""
    return msgspec.Raw(json.dumps(value))


class _Entry(msgspec.Struct, gc=False):
    bbox: tuple[float, float, float, float]
    score: float | None = None
    image_id: Id | None = None
    category_id: Id | None = None
    file_name: str | None = None
    label: str | int | None = None
    frame: int | None = None


class _Image(msgspec.Struct):
    id: Id
    file_name: str | None = None


class _Category(msgspec.Struct):
    id: Id
    name: str | None = None


class _Annotations(msgspec.Struct):
    annotations: list[_Entry]
    images: list[_Image] = []
    categories: list[_Category] = []


def read_json(path: Path) -> Table:
    """A results list, or a whole COCO annotation file."""
    text = read_text(path)
    try:
        content = msgspec.json.decode(text.strip() or "[]", type=list[_Entry] | _Annotations, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Misread(f"it is not a COCO results list ({error})") from error
    if isinstance(content, list):
        content = _Annotations(content)
    entries = content.annotations
    file_names: dict[Id | None, str | None] = {image.id: image.file_name for image in content.images}
    labels: dict[Id | None, str | None] = {category.id: category.name for category in content.categories}
    scores = [entry.score for entry in entries]
    bbox = np.fromiter(chain.from_iterable(entry.bbox for entry in entries), np.float64)
    return Table.from_entries(
        path,
        corners(bbox.reshape(-1, 4)),
        None if entries and scores.count(None) == len(scores) else np.array(scores, np.float64),
        ((e.file_name or file_names.get(e.image_id), e.image_id, e.frame) for e in entries),
        (
            (labels.get(e.category_id) if e.label in (None, "") else str(e.label), e.category_id)
            for e in entries
        ),
    )
