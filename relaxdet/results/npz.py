"""Results as arrays with one row for each box, under the names that COCO results use."""

import json
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from relaxdet.results.base import Origin, ResultsWriter
from relaxdet.results.table import ClassName, ImageName, Misread, Table, corners, distinct

_ROW = np.dtype([("bbox", np.float64, 4), ("score", np.float64), ("class_id", np.int32)])
_ROWS_A_CHUNK = 1 << 14


class NpzWriter(ResultsWriter):
    """An array's header states its length and text width, so rows wait on disk until the end."""

    def _start(self) -> None:
        # Beside the output, because the system's temporary folder may be held in memory.
        output = Path(str(getattr(self._stream, "name", "")))
        folder = output.parent if output.is_file() else None
        self._rows = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._origins = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115

    def _write(self, origin: Origin, bbox: np.ndarray, scores: np.ndarray, class_ids: np.ndarray) -> None:
        rows = np.empty(len(scores), _ROW)
        rows["bbox"], rows["score"], rows["class_id"] = bbox, scores, class_ids
        self._rows.write(rows.tobytes())
        self._origins.write(json.dumps([len(rows), *origin]).encode() + b"\n")  # Last: it commits the rows.

    def finish(self) -> None:
        with self._rows, self._origins, zipfile.ZipFile(self._stream, "w", compresslevel=1) as self._archive:
            self._count, name_width, id_width, text_ids, video = 0, 1, 1, False, self._video
            for count, origin in self._read_origins():
                self._count += count
                name_width = max(name_width, len(origin.file_name))
                id_width = max(id_width, len(str(origin.image_id)))
                text_ids |= isinstance(origin.image_id, str) or abs(origin.image_id) >= 2**63
                video |= origin.frame is not None

            self._store("bbox", _ROW["bbox"], self._column("bbox"))
            self._store("score", _ROW["score"], self._column("score"))
            # The other columns repeat themselves, so they shrink to almost nothing at little cost.
            self._archive.compression = zipfile.ZIP_DEFLATED
            for name, values in ("category_id", self._category_ids), ("label", self._classes):
                table = np.array(values)
                self._store(name, table.dtype, (table[rows] for rows in self._column("class_id")))
            self._store_by_image("image_id", f"U{id_width}" if text_ids else "int64", lambda o: o.image_id)
            self._store_by_image("file_name", f"U{name_width}", lambda o: o.file_name)
            if video:
                self._store_by_image("frame", "int64", lambda o: -1 if o.frame is None else o.frame)
                self._store_by_image("time", "float64", lambda o: np.nan if o.time is None else o.time)

    def _read_origins(self) -> Iterator[tuple[int, Origin]]:
        self._origins.seek(0)
        for line in self._origins:
            count, *fields = json.loads(line)
            yield count, Origin(*fields)

    def _column(self, name: str) -> Iterator[np.ndarray]:
        self._rows.seek(0)
        for start in range(0, self._count, _ROWS_A_CHUNK):
            size = min(_ROWS_A_CHUNK, self._count - start) * _ROW.itemsize
            yield np.frombuffer(self._rows.read(size), _ROW)[name]

    def _store_by_image(self, name: str, dtype: str, value: Callable[[Origin], object]) -> None:
        chunks = (np.array([value(origin)], dtype).repeat(count) for count, origin in self._read_origins())
        self._store(name, np.dtype(dtype), chunks)

    def _store(self, name: str, dtype: np.dtype, chunks: Iterable[np.ndarray]) -> None:
        header = {"descr": dtype.base.str, "fortran_order": False, "shape": (self._count, *dtype.shape)}
        with self._archive.open(f"{name}.npy", "w", force_zip64=True) as member:
            np.lib.format.write_array_header_1_0(member, header)
            for chunk in chunks:
                member.write(np.ascontiguousarray(chunk).tobytes())


def read_npz(path: Path) -> Table:
    wanted = ("bbox", "score", *ImageName._fields, *ClassName._fields)
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
            arrays = {name: archive[name] for name in wanted if name in archive}
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise Misread(f"it is not an .npz file of plain arrays ({error})") from error
    if "bbox" not in arrays:
        raise Misread("it has no array named bbox")
    count = arrays["bbox"].size // 4
    for name, array in arrays.items():
        shape = (count, 4) if name == "bbox" else (count,)
        if array.shape != shape and (array.size or count):
            raise Misread(f"its array {name} has the shape {array.shape}, not {shape}")
        if array.dtype.kind not in ("iuf" if name in ("bbox", "score", "frame") else "iufUS"):
            raise Misread(f"its array {name} holds the wrong type, {array.dtype}")
    images, image_rows = _distinct_rows([arrays.get(name) for name in ImageName._fields], count)
    classes, class_rows = _distinct_rows([arrays.get(name) for name in ClassName._fields], count)
    return Table(
        path,
        corners(arrays["bbox"].reshape(-1, 4).astype(np.float64)),
        arrays["score"].astype(np.float64) if "score" in arrays else None,
        [ImageName(_text(name), id_, None if frame == -1 else frame) for name, id_, frame in images],
        image_rows,
        [ClassName(_text(label), id_) for label, id_ in classes],
        class_rows,
    )


def _distinct_rows(columns: list[np.ndarray | None], count: int) -> tuple[list[tuple], np.ndarray]:
    """`distinct` over columns, some absent. Only the first row of a run of equal ones is looked at."""
    begins_run = np.arange(count) == 0
    for column in columns:
        if column is not None:
            begins_run[1:] |= column[1:] != column[:-1]
    firsts = np.flatnonzero(begins_run)
    values = ([None] * len(firsts) if column is None else _values(column[firsts]) for column in columns)
    keys, runs = distinct(zip(*values, strict=True))
    return keys, runs[np.cumsum(begins_run) - 1]


def _values(column: np.ndarray) -> list:
    return (np.char.decode(column, "utf-8") if column.dtype.kind == "S" else column).tolist()


def _text(value: object) -> str | None:
    return None if value is None else str(value)
