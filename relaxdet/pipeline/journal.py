"""The results of a run so far, from which the same command resumes after an interruption."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

import relaxdet
from relaxdet.data.dataset import counted
from relaxdet.detections import Detections
from relaxdet.errors import RelaxdetError
from relaxdet.pipeline.inputs import Say

SAVE_SECONDS = 1.0
"""The most work that a killed process loses."""

_ROW = np.dtype([("xyxy", "<f4", 4), ("score", "<f8"), ("class_id", "<i8")])
# The lock is held to the end, so two runs cannot write one output.
_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA synchronous = NORMAL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, run TEXT, about TEXT, rows BLOB);
"""


@contextmanager
def keeping_journal(path: Path, identity: object, say: Say) -> Iterator["Journal"]:
    """`identity` holds all that decides a result but the image. A run that ends well leaves no file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    run = hashlib.sha256(json.dumps([relaxdet.__version__, identity], sort_keys=True).encode()).hexdigest()
    with _explained(path), closing(sqlite3.connect(path, timeout=0)) as store:
        store.executescript(_SCHEMA)
        if store.execute("DELETE FROM results WHERE run != ?", [run]).rowcount:
            say("An unfinished run had another model or other settings, so this one starts afresh.")
        if done := _done(store):
            say(f"Resuming after {done}.")
        try:
            yield Journal(store, run)
        except BaseException:
            store.commit()
            if done := _done(store):
                say(f"Stopped after {done}. The same command resumes from there.")
            else:
                store.close()
                path.unlink()
            raise
    path.unlink()


class Journal:
    def __init__(self, store: sqlite3.Connection, run: str) -> None:
        self._store, self._run = store, run
        self._saved_at = time.monotonic()

    def get(self, key: str) -> tuple[Detections, tuple[int, int]] | None:
        """An image's detections and its size."""
        found = self._store.execute("SELECT about, rows FROM results WHERE key = ?", [key]).fetchone()
        if found is None:
            return None
        (classes, (width, height)), rows = json.loads(found[0]), np.frombuffer(found[1], _ROW)
        return Detections(rows["xyxy"], rows["score"], rows["class_id"], tuple(classes)), (width, height)

    def put(self, key: str, detections: Detections, size: tuple[int, int]) -> None:
        rows = np.empty(len(detections), _ROW)
        rows["xyxy"] = detections.xyxy
        rows["score"] = detections.scores
        rows["class_id"] = detections.class_ids
        record = key, self._run, json.dumps([detections.classes, size]), rows.tobytes()
        self._store.execute("INSERT OR IGNORE INTO results VALUES (?, ?, ?, ?)", record)
        if time.monotonic() - self._saved_at > SAVE_SECONDS:
            self._store.commit()
            self._saved_at = time.monotonic()


def _done(store: sqlite3.Connection) -> str | None:
    (count,) = store.execute("SELECT count(*) FROM results").fetchone()
    return counted(count, "image", "images") if count else None


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise RelaxdetError(f"Another run is writing the same output: {path} is locked.") from None
        if error.sqlite_errorcode in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
            raise RelaxdetError(f"{path} is damaged. Delete it to start the run afresh.") from None
        raise RelaxdetError(f"Cannot write in {path.parent}: {error}.") from None
