"""The entry point: it prepares the process and turns failures into messages and exit statuses."""

import io
import logging
import os
import signal
import sys
from collections.abc import Sequence

from relaxdet.cli.app import app
from relaxdet.errors import RelaxdetError, UsageError
from relaxdet.pipeline.threads import POOL_VARIABLES

FAILED, WRONG_USAGE, INTERRUPTED = 1, 2, 130


def main() -> None:
    # Set before numpy and OpenCV load, so that they start no threads and leave the messages to us.
    os.environ.update(dict.fromkeys(POOL_VARIABLES, "1"))
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    logging.disable(logging.ERROR)  # Dask logs tracebacks for events that it survives or that we report.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(run(sys.argv[1:]))


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status."""
    try:
        app(arguments, prog_name="relaxdet")
    except SystemExit as ending:
        if ending.code == INTERRUPTED:
            print("Interrupted.", file=sys.stderr)
        return int(ending.code or 0)
    except UsageError as error:
        return _fail(str(error), WRONG_USAGE)
    except RelaxdetError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(
            f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
        )
    except ModuleNotFoundError as error:
        return _fail(f"This command needs {error.name}. Install relaxdet again with all its dependencies.")
    except MemoryError:
        return _fail("Out of memory. Try fewer --threads or, in training, a lower --set memory_gb=N.")
    except SystemError as error:
        # This is how Ctrl-C comes out of a call to a compiled kernel.
        if not _caused_by_interrupt(error):
            raise
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    return 0


def _fail(message: str, status: int = FAILED) -> int:
    print(f"Error: {message}", file=sys.stderr)
    return status


def _caused_by_interrupt(error: BaseException | None) -> bool:
    return error is not None and (
        isinstance(error, KeyboardInterrupt) or _caused_by_interrupt(error.__cause__ or error.__context__)
    )
