"""Which class an entry of a results file means."""

import difflib
import unicodedata
from collections.abc import Sequence

import numpy as np

from relaxdet.errors import RelaxdetError
from relaxdet.results.files import printable
from relaxdet.results.names import UNKNOWN, id_places, id_text, listed, shown
from relaxdet.results.table import ClassName, Table


def find_classes(table: Table, classes: Sequence[str], category_ids: Sequence[int | str]) -> np.ndarray:
    """An index into `classes`, or UNKNOWN, for each of `table.classes`."""
    by_id = id_places(category_ids)
    by_name = {_class_key(name): index for index, name in enumerate(classes)}

    def find(name: ClassName) -> int:
        if name.label is None:
            return by_id.get(id_text(name.category_id), UNKNOWN)
        return by_name.get(_class_key(name.label), UNKNOWN)

    places = np.array([find(name) for name in table.classes], np.int64)
    unknown = [name for name, place in zip(table.classes, places, strict=True) if place == UNKNOWN]
    if not unknown:
        return places
    unused = {name.casefold(): name for index, name in enumerate(classes) if index not in places}
    for label, _ in unknown:
        for near in difflib.get_close_matches((label or "").casefold(), unused, 1, cutoff=0.85):
            raise RelaxdetError(
                f"{table.path} has the class {label!r} where {unused[near]!r} is expected. "
                "Classes match by name, so rename one of them."
            )
    ids = [id_text(id_) for label, id_ in table.classes if label is None]
    shifted = any(label is None for label, _ in unknown) and any(
        all(id_.isdecimal() and str(int(id_) + step) in by_id for id_ in ids) for step in (-1, 1)
    )
    if shifted or len(unknown) == len(places):
        known = listed(f"{name} ({id_})" for name, id_ in zip(classes, category_ids, strict=True))
        raise RelaxdetError(
            f"{table.path} names {listed(shown(*name, 'category_id') for name in unknown)}, but the "
            f"classes and their ids are {known}. Give each entry one of these as its label or category_id."
        )
    return places


def _class_key(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(printable(text).split()))
