"""Ids and names as results files give them."""

import re
from collections.abc import Iterable

from relaxdet.results.table import Id

UNKNOWN = -1


def id_places(ids: Iterable[Id | None]) -> dict[str, int]:
    return {id_text(id_): index for index, id_ in enumerate(ids) if id_ is not None}


def id_text(id_: Id | None) -> str:
    """7, 7.0, "7" and "7.0" are one id."""
    return re.sub(r"^(\d+)\.0+$", r"\1", str(id_).strip())


def shown(name: str | None, id_: Id | None, kind: str) -> str:
    return f"{kind} {id_}" if name is None else name


def listed(names: Iterable[str], most: int = 8) -> str:
    every = list(names)
    return ", ".join(every[:most]) + (f" and {len(every) - most} more" if len(every) > most else "")
