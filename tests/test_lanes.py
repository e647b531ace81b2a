import numba
import numpy as np

from relaxdet import lanes
from relaxdet.lanes import LANES, load, splat, store


def test_every_operation_equals_numpy_at_unaligned_offsets():
    @numba.njit
    def run(floats, small, integral, results, truncated):
        first, second = load(floats, 1), load(small, 3)
        store(results, 0, (first + second) * first - second / splat(4))
        store(results, LANES, lanes.maximum(first, second))
        store(results, 2 * LANES, lanes.root(lanes.minimum(first, second)))
        store(results, 3 * LANES, lanes.rectangle_sum(integral, 0, 2 * LANES, 0, LANES))
        lanes.copy(results, 4 * LANES, floats, 2)
        store(truncated, 1, first)
        return lanes.total(second)

    rng = np.random.default_rng(0)
    floats, small = rng.uniform(0, 255, 40).astype(np.float32), rng.integers(256, size=40, dtype=np.uint8)
    corners = rng.integers(65536, size=(4, LANES), dtype=np.uint16)
    results, truncated = np.zeros((5, LANES), np.float32), np.zeros(LANES + 2, np.uint8)
    first, second = floats[1:33], small[3:35]
    assert run(floats, small, corners, results, truncated) == second.sum()
    expected = [
        (first + second) * first - second / 4,
        np.maximum(first, second),
        np.sqrt(np.minimum(first, second)),
        np.array([1, -1, -1, 1]) @ corners % 65536,
        floats[2:34],
    ]
    assert np.allclose(results, expected, rtol=1e-5)
    assert truncated.tolist() == [0, *first.astype(int), 0]
