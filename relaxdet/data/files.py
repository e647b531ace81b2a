"""Finding files and reading them as text, XML or JSON, with errors that name the file."""

import json
import os
import unicodedata
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

from relaxdet.data.headers import IMAGE_SUFFIXES
from relaxdet.errors import RelaxdetError

_HIDDEN = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found")


def walk(*folders: Path) -> list[Path]:
    """Every visible file below the folders. A folder that links lead to as well is listed once."""
    found: list[Path] = []
    seen: set[str] = set()
    pending = deque(folders)
    while pending:
        folder = pending.popleft()
        if (real := os.path.realpath(folder)) in seen:
            continue
        seen.add(real)
        for item in visible(folder):
            if not item.is_dir():
                found.append(folder / item.name)
            elif item.is_symlink():
                pending.append(folder / item.name)
            else:
                pending.appendleft(folder / item.name)
    return sorted(found, key=str)


def visible(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as items:
            return [item for item in items if not item.name.startswith(_HIDDEN)]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise RelaxdetError(f"{folder}: cannot be listed ({error.strerror})") from None


def images_among(paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES]


def absolute(path: str | os.PathLike[str]) -> Path:
    """Without `..`, and with links left as they are, since their names carry meaning."""
    return Path(os.path.abspath(os.path.expanduser(path)))


def folded(name: str) -> str:
    """The form in which names from Windows, macOS and Linux compare equal."""
    return unicodedata.normalize("NFKC", name).lower()


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise RelaxdetError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise RelaxdetError(f"{path}: cannot be read ({error.strerror})") from None
    except (ValueError, LookupError, SyntaxError, RecursionError, yaml.YAMLError) as error:
        raise RelaxdetError(f"{path}: not valid {kind} ({' '.join(str(error).split())})") from None


def read_text(path: Path) -> str:
    with reading(path, "text"):
        text = path.read_text(encoding="utf-8-sig")
        if "\0" in text:
            raise UnicodeError
        return text


def read_lines(path: Path) -> list[tuple[int, str]]:
    """Numbered, stripped lines, less the blank ones and `#` comments."""
    lines = enumerate((line.strip() for line in read_text(path).split("\n")), 1)
    return [(number, line) for number, line in lines if line and not line.startswith("#")]


def read_xml(path: Path) -> ElementTree.Element:
    """The root, with every tag in lower case and without its namespace."""
    with reading(path, "XML"):
        root = ElementTree.fromstring(path.read_bytes().lstrip())
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    return root


def read_json(path: Path) -> Any:
    with reading(path, "JSON"):
        return json.loads(path.read_bytes())


def read_yaml(path: Path) -> Any:
    """Every value as text, so that a class named `no` or `010` keeps its name."""
    with reading(path, "YAML"):
        return yaml.load(path.read_bytes(), yaml.BaseLoader)
