"""Dataclasses as a JSON tree plus named arrays, which is what a plain `.npz` can hold."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np


def pack(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """The JSON form of `value`. Each array goes into `arrays` and leaves its name behind."""
    if isinstance(value, np.ndarray):
        arrays[name] = value
        return name
    if is_dataclass(value):
        return {f.name: pack(getattr(value, f.name), f"{name}.{f.name}", arrays) for f in fields(value)}
    if isinstance(value, tuple):
        return [pack(item, f"{name}.{index}", arrays) for index, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def unpack(kind: Any, tree: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """The inverse of `pack`, led by type annotations. A field that the tree lacks takes its default."""
    if tree is None:
        return None
    if isinstance(kind, UnionType):
        kind = next(option for option in get_args(kind) if option is not NoneType)
    if kind is np.ndarray:
        return arrays[tree]
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{name: unpack(hints[name], branch, arrays) for name, branch in tree.items()})
    if get_origin(kind) is tuple:
        return tuple(unpack(get_args(kind)[0], item, arrays) for item in tree)
    return tree
