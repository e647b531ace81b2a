"""Holding back Ctrl-C until the work is at a place where it can stop whole."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def stopping_between_items() -> Iterator[Callable[[], None]]:
    """Gives a function that raises KeyboardInterrupt once a stop is asked for. Asking twice stops at once."""
    asked = False

    def stop_if_asked() -> None:
        if asked:
            raise KeyboardInterrupt

    def ask(number: int, frame: object) -> None:
        nonlocal asked
        stop_if_asked()
        asked = True

    in_main = threading.current_thread() is threading.main_thread()
    handled = [number for number in STOP_SIGNALS if in_main and callable(signal.getsignal(number))]
    previous = {number: signal.signal(number, ask) for number in handled}
    try:
        yield stop_if_asked
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
