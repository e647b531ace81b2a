"""Results go to standard output, and all else to standard error."""

import sys
from collections.abc import Iterable


def show(lines: Iterable[str]) -> None:
    sys.stdout.writelines(f"{line}\n" for line in lines)
    sys.stdout.flush()


def say(line: str) -> None:
    from tqdm import tqdm

    tqdm.write(line, sys.stderr)  # Above the progress bar, if there is one.
