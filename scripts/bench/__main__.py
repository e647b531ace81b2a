"""Time relaxdet beside OpenCV and dlib in one run, and print a Markdown table.

A ratio beside a peer is the peer's time over ours. Times an image are for one thread, with decoding and
without start-up. Run it while nothing else does.
"""

import argparse
import os
import platform
import sys
import tempfile
from pathlib import Path

import kernels
import scale
import speed
from harness import Harness, Line
from sets import NotFound, add_data_option

from relaxdet.errors import RelaxdetError

ROWS = {
    row.__name__.replace("_", "-"): row
    for row in (
        speed.propose,
        speed.voc2007,
        speed.pedestrian,
        speed.raccoon,
        speed.video,
        speed.training,
        speed.threads,
        speed.start_up,
        speed.first_run,
        kernels.kernels,
        scale.tools,
        scale.scaling,
        scale.memory,
    )
}


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "scripts/bench",
        description=__doc__,
        epilog="rows:\n" + "\n".join(f"  {name:12}{row.__doc__}" for name, row in ROWS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="default: all")
    add_data_option(parser)
    for flag, kind, default, meaning in (
        ("--peers", Path, None, "the Python that has OpenCV 4 contrib and dlib"),
        ("--keep-dlib", Path, None, "a folder that keeps dlib's detectors and training times for later runs"),
        ("--voc-model", str, "voc2007", "the 20-class model"),
        ("--propose-model", str, None, "a model to rank proposals; by default none does"),
        ("--pedestrian-model", str, "pedestrian", "the Regionlets model of people"),
        ("--coarse-to-fine-model", str, None, "the coarse-to-fine model of people; left out by default"),
        ("--raccoon-model", Path, None, "a default model of raccoon, to save training one"),
        ("--fast-model", Path, None, "a `--config fast` model of raccoon, to save training one"),
        ("--images", count, 40, "VOC and INRIA images to sample"),
        ("--large-images", count, 2, "how many images are also timed enlarged"),
        ("--large-side", count, 1280, "their longer side"),
        ("--seconds", count, 2, "how long a timed CLI job lasts, less start-up"),
        ("--frames", count, 300, "length of the video and of the folder that threads share"),
        ("--scenes", count, 30, "training images of the scaling run, before it grows"),
        ("--many-images", count, 2000, "length of the long job whose memory is measured"),
        ("--minutes", float, 2, "length of the long video whose memory is measured"),
    ):
        parser.add_argument(
            flag, type=kind, default=default, help=meaning + (f" ({default})" if default else "")
        )
    parser.add_argument(
        "--set",
        dest="settings",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="passed to each training",
    )
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"no row is named {unknown[0]}; choose from {', '.join(ROWS)}")
    options.settings = [f"--set={setting}" for setting in options.settings]
    return options


def show(line: Line) -> None:
    print("|", " | ".join(line), "|", flush=True)


def main() -> int:
    options = parse_options()
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    show(Line("Work", "relaxdet", "Compared with", "Ratio", "Target"))
    show(Line(*["---"] * len(Line._fields)))
    status = 0
    with tempfile.TemporaryDirectory(prefix="relaxdet-bench-") as scratch:
        bench = Harness(options, Path(scratch))
        for name in options.rows or ROWS:
            try:
                for line in ROWS[name](bench):
                    show(line)
            except NotFound as reason:
                show(Line(name, f"skipped: {reason}"))
            except RelaxdetError as error:
                show(Line(name, "failed"))
                print(error, file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
