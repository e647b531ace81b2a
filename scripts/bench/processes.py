"""Running commands and measuring what they cost."""

import os
import resource
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from relaxdet.errors import RelaxdetError

RELAXDET = Path(sys.executable).with_name("relaxdet")


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    output: str


def run(*command: object, environment: dict[str, str] | None = None) -> Cost:
    """Run a command to its end. A failure is an error that quotes it."""
    words = [str(word) for word in command]
    start, cpu_before = time.perf_counter(), _children_cpu_seconds()
    peak, streams = 0, None
    with psutil.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=os.environ | (environment or {})
    ) as process:
        # Memory is sampled, because the kernel's own peak includes this parent's.
        while streams is None:
            with suppress(subprocess.TimeoutExpired):
                streams = process.communicate(timeout=0.05)
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
    seconds = time.perf_counter() - start
    if process.returncode:
        raise RelaxdetError(f"{shlex.join(words)} failed:\n{streams[1][-2000:]}")
    return Cost(seconds, _children_cpu_seconds() - cpu_before, peak / 2**20, streams[0])


def cli(*arguments: object, environment: dict[str, str] | None = None) -> Cost:
    return run(RELAXDET, *arguments, environment=environment)


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
