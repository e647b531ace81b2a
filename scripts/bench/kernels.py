"""How far the hottest loops are from what this machine's arithmetic and memory allow."""

import re
import timeit
from collections.abc import Callable, Iterator

import numba
import numpy as np
from harness import Harness, Line

import relaxdet
from relaxdet.data.images import read_image
from relaxdet.detectors.regionlets import cascade
from relaxdet.features import cells, codebook, regionlets
from relaxdet.features.scene import Scene
from relaxdet.lanes import LANES
from relaxdet.pipeline.threads import one_native_thread

_REGISTERS = (("zmm", "512-bit"), ("ymm", "256-bit"), ("xmm", "128-bit"))
_PACKED_SUM = r"\bv?(?:p(?:add|sub)[bwd]|(?:add|mul|fmadd\d+)ps)\s.*%"


def rate(work: Callable[[], object], amount: float) -> float:
    """Billions of `amount` a second, at best."""
    work()
    return amount / min(timeit.repeat(work, number=1, repeat=15)) / 1e9


def vector_width(kernel: numba.core.dispatcher.Dispatcher) -> str:
    """Of the arithmetic in its x86 machine code. Cached code cannot be read, so it is compiled again."""
    fresh = numba.jit(**kernel.targetoptions)(kernel.py_func)
    fresh.compile(kernel.signatures[0])
    code = fresh.inspect_asm(fresh.signatures[0])
    return next((bits for name, bits in _REGISTERS if re.search(_PACKED_SUM + name, code)), "scalar")


def kernels(bench: Harness) -> Iterator[Line]:
    """The hottest loops against a matrix product, a copy or a table look-up of their size."""

    def line(work: str, kernel: numba.core.dispatcher.Dispatcher, unit: str, ours: float, *bound) -> Line:
        measured, limit = f"{ours:.1f} {unit}, {vector_width(kernel)}", f"{bound[0]} {bound[1]:.1f} {unit}"
        return Line(work, measured, limit, f"{ours / bound[1]:.0%}")

    def copying(size: int) -> float:
        source, target = np.ones((2, size // 2), np.uint8)
        return rate(lambda: np.copyto(target, source), size)

    chain, rng = relaxdet.load(bench.options.voc_model).chain, np.random.default_rng(0)
    scene = Scene(read_image(bench.photo), chain.setup.channels)
    with one_native_thread():
        square, patches = rng.random((512, 512), np.float32), rng.random((98, 129, 16), np.float32)
        filters = rng.random((4, 3, 3, 16, LANES), np.float32)
        ours = rate(lambda: codebook.convolve(patches, filters, 2), 2 * 94 * 125 * filters.size)
        bound = rate(lambda: square @ square, 2 * 512**3)
        yield line("codebook filters", codebook._respond, "GFLOP/s", ours, "BLAS", bound)

        channels, sums = rng.random((94, 125, 128), np.float32), np.empty((4, 95, 126, LANES), np.uint16)
        moved = channels.nbytes + sums.nbytes
        ours = rate(lambda: cells.integrate(channels, sums), moved)
        yield line("integral images", cells.integrate, "GB/s", ours, "a copy", copying(moved))

        boxes, descriptor = chain.proposals(scene, None)[:160], chain.detector.descriptor
        corners = 4 * len(boxes) * sum(len(pool.regionlets) for pool in descriptor.pools)
        ours = rate(lambda: descriptor.read(scene, boxes), corners * 2 * LANES)
        yield line("regionlets", regionlets._read, "GB/s", ours, "a copy", copying(scene.largest_footprint()))

        features, trees = descriptor.read(scene, boxes), chain.detector.cascade
        whole = cascade.Cascade(trees.features, trees.cuts, trees.votes, trees.floors - np.inf)
        looks = 10 * len(boxes) * trees.learners * trees.members  # Three for each node, and the vote.
        ours = rate(lambda: whole.scores(features, None, np.zeros(len(boxes))), looks)
        places = rng.integers(descriptor.width, size=1 << 15)
        bound = rate(lambda: features[0].take(places, mode="wrap"), 2 * len(places))
        yield line("trees", cascade._score, "G loads/s", ours, "numpy's take", bound)
