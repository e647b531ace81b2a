"""Output files that appear whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from relaxdet.errors import RelaxdetError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends without an exception."""
    if path.exists() and not path.is_file():  # A pipe or a device is written to, never replaced.
        with _create(path, path) as stream:
            yield stream
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name[-60:]}.part")
    stream = _create(draft, path)
    try:
        with stream:
            yield stream
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _create(path: Path, shown_as: Path) -> BinaryIO:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.open("wb")
    except OSError as error:
        raise RelaxdetError(f"Cannot write {shown_as}: {error.strerror}.") from error


def printable(text: str) -> str:
    """Text that UTF-8 can hold. A file name may have bytes that it cannot."""
    return text.encode(errors="backslashreplace").decode()
