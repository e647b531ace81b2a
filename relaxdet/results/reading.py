"""Reading a results file of any format."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from relaxdet.errors import RelaxdetError
from relaxdet.results.coco_json import read_json
from relaxdet.results.csv_table import read_csv
from relaxdet.results.npz import read_npz
from relaxdet.results.table import Misread, Table

_READERS = {".npz": read_npz, ".csv": read_csv, ".tsv": read_csv}
_LARGEST_COORDINATE = 1e9


def read_results(path: Path, require_scores: bool = True) -> Table:
    """The checked entries of an NPZ, CSV or (under any other suffix) JSON file."""
    try:
        table = _READERS.get(path.suffix.lower(), read_json)(path)
        _check(table, require_scores)
    except OSError as error:
        raise RelaxdetError(f"Cannot read the detections in {path}: {error.strerror}.") from error
    except Misread as error:
        raise RelaxdetError(f"Cannot read the detections in {path}: {error}.") from error
    return replace(table, xyxy=table.xyxy.astype(np.float32))


def _check(table: Table, require_scores: bool) -> None:
    no_image = np.array([name[:2] == (None, None) for name in table.images], bool)
    no_class = np.array([name == (None, None) for name in table.classes], bool)
    if table.scores is not None:
        no_score = ~np.isfinite(table.scores)
    else:
        no_score = np.full(len(table.xyxy), require_scores)
    faults = {
        "has neither image_id nor file_name": no_image[table.image_rows],
        "has neither category_id nor label": no_class[table.class_rows],
        "has no score, or one that is not a number": no_score,
        "has a coordinate that is not a number of pixels": ~(abs(table.xyxy) < _LARGEST_COORDINATE).all(1),
        "has a negative width or height": (table.xyxy[:, 2:] < table.xyxy[:, :2]).any(axis=1),
    }
    for fault, rows in faults.items():
        if rows.any():
            raise Misread(f"entry {rows.argmax() + 1} of {len(rows)} {fault}")
