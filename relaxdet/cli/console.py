"""Results go to standard output, and all else to standard error."""

import sys
from collections.abc import Iterable
from functools import cache


def show(lines: Iterable[str]) -> None:
    sys.stdout.writelines(f"{line}\n" for line in lines)
    sys.stdout.flush()


def say(line: str) -> None:
    from tqdm import tqdm

    tqdm.write(line, sys.stderr)  # Above the progress bar, if there is one.


@cache
def announce_compiling() -> None:
    """Say so, once, if numba finds a kernel missing from its cache."""
    from numba.core import event

    class Notice(event.Listener):
        said = False

        def on_start(self, started: event.Event) -> None:
            if not self.said:
                self.said = True
                say("Compiling for this processor, as on any first run. Later runs start at once.")

        def on_end(self, ended: event.Event) -> None:
            pass

    event.register("numba:compile", Notice())
