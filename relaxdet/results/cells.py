"""Users' text in CSV cells, which a spreadsheet must not run as a formula."""

import csv
import io
import re
from collections.abc import Iterable

from relaxdet.results.files import printable

# Leading apostrophes are part of the pattern so that escaping can be undone.
_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")


def escape(text: str) -> str:
    return printable("'" + text if _FORMULA.match(text) else text)


def unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()
