import sys

import pytest

from relaxdet.errors import RelaxdetError
from scripts.bench.processes import run
from scripts.bench.sets import NotFound, Part, find


def test_peak_memory_is_the_commands_own():
    ballast = b"x" * 200 * 2**20
    hold = "import time; data = b'x' * {} * 2**20; time.sleep(0.3); print(len(data))"
    small, large = (run(sys.executable, "-c", hold.format(size)) for size in (1, 101))
    assert small.peak_mb < len(ballast) / 2**20
    assert large.peak_mb - small.peak_mb == pytest.approx(100, abs=10)
    assert small.output == f"{2**20}\n"


def test_a_failed_command_is_never_a_measurement():
    with pytest.raises(RelaxdetError, match="out of film"):
        run(sys.executable, "-c", "raise SystemExit(' '.join(['out', 'of', 'film']))")


def test_a_set_is_found_in_or_at_a_given_folder(tmp_path):
    (tmp_path / "BCCD").mkdir()
    expected = Part(tmp_path / "BCCD", "trainval"), Part(tmp_path / "BCCD", "test")
    assert find("BCCD", [tmp_path / "elsewhere", tmp_path]) == find("BCCD", [tmp_path / "BCCD"]) == expected
    with pytest.raises(NotFound, match="raccoon"):
        find("raccoon", [tmp_path])
