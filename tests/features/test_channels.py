"""Each kind of cell against a slow version in plain numpy."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relaxdet.features.cells import CELL, CELL_MAX, integrate
from relaxdet.features.channels import learn_channels, sample_patches
from relaxdet.features.clustering import cluster_centres
from relaxdet.features.codebook import GAIN, THRESHOLD, Codebook
from relaxdet.features.covariance import covariance_cells
from relaxdet.features.gradients import gradient_cells
from relaxdet.features.lbp import MARGIN, UNIFORM_BINS, lbp_cells
from relaxdet.features.palette import learn_palette, palette_cells
from relaxdet.features.scene import Scene
from relaxdet.features.settings import FeatureSettings


@st.composite
def images(draw):
    """Noise, faint noise or black and white, from one cell to more than one vector of cells across."""
    shape = CELL * draw(st.integers(1, 4)), CELL * draw(st.sampled_from([1, 2, 7, 32, 33])), 3
    levels = draw(st.sampled_from([range(256), range(248, 256), (0, 255), (255,)]))
    return np.random.default_rng(draw(st.integers(0, 99))).choice(levels, shape).astype(np.uint8)


def by_cell(values):
    """(rows, columns, 16 pixels, channels)."""
    rows, columns = values.shape[0] // CELL, values.shape[1] // CELL
    return values.reshape(rows, CELL, columns, CELL, -1).swapaxes(1, 2).reshape(rows, columns, CELL**2, -1)


def neighbour(image, x, y):
    rows, columns = np.arange(image.shape[0]) + y, np.arange(image.shape[1]) + x
    return image.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip").astype(float)


def histograms(codes, bins):
    return by_cell(np.eye(bins)[codes]).sum(axis=2) * (CELL_MAX // CELL**2)


@given(images())
def test_gradient_cells(image):
    planes = image[..., [1, 0, 2]]  # Green wins ties.
    dx = neighbour(planes, 1, 0) - neighbour(planes, -1, 0)
    dy = neighbour(planes, 0, 1) - neighbour(planes, 0, -1)
    gradient = np.take_along_axis(dx + 1j * dy, (dx**2 + dy**2).argmax(axis=2)[..., None], 2)[..., 0]
    magnitude, angle = np.abs(gradient), np.angle(gradient, deg=True) / 20
    votes = 3 * magnitude / (cv2.blur(magnitude, (13, 13)) + 4)
    shares = np.maximum(1 - np.abs((angle[..., None] - np.arange(18) + 9) % 18 - 9), 0)
    signed = by_cell(votes[..., None] * shares).sum(axis=2)
    energy, cells = signed.sum(axis=2, keepdims=True), gradient_cells(image)
    expected = np.dstack([signed, signed[..., :9] + signed[..., 9:], energy])
    assert (np.abs(cells[..., :28] - expected) <= 0.0125 * energy + 1e-3).all()  # A quarter of a degree.
    assert np.allclose(cells[..., 28:29], by_cell(magnitude).mean(axis=2), atol=1e-2)
    mixes = np.array([[0.098, 0, -0.5], [0.196, -0.5, 0.25], [0.098, 0.5, 0.25]])
    assert np.allclose(cells[..., 29:], by_cell(image).mean(axis=2) @ mixes + [0, 50, 50], atol=0.51)


def test_the_58_uniform_patterns_have_a_bin_each():
    bits = [f"{pattern:08b}" for pattern in range(256)]
    uniform = np.array([sum(b[i] != b[i - 1] for i in range(8)) <= 2 for b in bits])
    assert sorted(UNIFORM_BINS[uniform]) == list(range(58)) and set(UNIFORM_BINS[~uniform]) == {58}


@given(images())
def test_lbp_cells(image):
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(int)
    ring = [(-1, -1), (0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0)]
    patterns = sum((neighbour(grey, x, y) >= grey + MARGIN) * 2**bit for bit, (x, y) in enumerate(ring))
    assert np.array_equal(lbp_cells(image), histograms(UNIFORM_BINS[patterns], 64))


@given(images())
def test_covariance_cells(image):
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(float)
    left, right, above, below = (neighbour(grey, *step) for step in [(-1, 0), (1, 0), (0, -1), (0, 1)])
    changes = np.abs([left - right, above - below, left + right - 2 * grey, above + below - 2 * grey])
    measures = by_cell(np.dstack([*np.indices(grey.shape)[::-1], grey, *changes]))
    centred = measures - measures.mean(axis=2, keepdims=True)
    covariance = np.einsum("rcpi,rcpj->rcij", centred, centred) / CELL**2
    deviations = np.sqrt(np.einsum("rcii->rci", covariance) + 1)
    correlation = covariance / deviations[..., None] / deviations[..., None, :]
    pairs = [50 + 50 * correlation[..., i, j] for i in range(7) for j in reversed(range(i))]
    expected = np.dstack([2 * deviations, *pairs, np.zeros_like(deviations[..., :4])])
    assert np.allclose(covariance_cells(image), expected, atol=0.1)


@given(images())
def test_palette_cells(image):
    palette = np.random.default_rng(0).integers(32, size=(32, 32, 32), dtype=np.uint8)
    codes = palette[tuple(np.moveaxis(image // 8, 2, 0))]
    assert np.array_equal(palette_cells(image, palette), histograms(codes, 32))


def test_a_palette_tells_its_training_colours_apart():
    colours = np.array([[250, 10, 10], [10, 250, 10], [10, 10, 250], [128, 128, 128]], np.uint8)
    palette = learn_palette(np.repeat(colours, 50, axis=0), seed=0)
    assert len(set(palette[tuple(colours.T // 8)])) == 4


@pytest.mark.parametrize("spherical", [False, True])
def test_clustering_finds_two_clusters(spherical):
    rng, truth = np.random.default_rng(0), np.eye(2, dtype=np.float32)
    points = np.repeat(truth, 200, axis=0) + rng.normal(0, 0.05, (400, 2)).astype(np.float32)
    centres = cluster_centres(points, 2, rng, spherical)
    assert np.allclose(centres[np.argsort(centres[:, 1])], truth, atol=0.02)


@pytest.mark.parametrize("columns", [1, 2, 3, 4, 5])
@pytest.mark.parametrize(("side", "stride", "dilation", "pooling"), [(4, 2, 1, 2), (3, 1, 2, 1)])
def test_codes(columns, side, stride, dilation, pooling):
    rng, reach = np.random.default_rng(0), (side - 1) * dilation + 1
    book = Codebook(rng.normal(size=(2, side, side, 3, 32)).astype("f4"), rng.normal(size=64).astype("f4"), 2)
    shape = [(cells * pooling - 1) * stride + reach for cells in (2, columns)]
    padded = rng.normal(size=(*shape, 3)).astype(np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (reach, reach), (0, 1))
    patches = windows[::stride, ::stride, :, ::dilation, ::dilation]
    responses = np.einsum("yxdij,ijdk->yxk", patches, np.concatenate(book.filters, axis=3)) + book.bias
    normalised = responses / np.sqrt((responses**2).mean(axis=2, keepdims=True) + book.floor)
    codes = (GAIN * np.maximum(normalised - THRESHOLD, 0)).reshape(2, pooling, columns, pooling, 64)
    assert np.allclose(book.encode(padded, stride, dilation, pooling), codes.mean(axis=(1, 3)), atol=1e-3)


@settings(max_examples=15)
@given(st.integers(1, 40), st.sampled_from([1, 3, 700]), st.sampled_from([-20, 99]))
def test_integrals_are_running_sums_modulo_16_bits(rows, columns, lowest):
    cells = np.random.default_rng(0).integers(4 * lowest, 520, (rows, columns, 64)).astype(np.float32) / 4
    integrals = np.full((2, rows + 1, columns + 1, 32), 7, np.uint16)
    integrate(cells, integrals)
    sums = np.floor(cells.clip(0, CELL_MAX) + 0.5).astype(int).cumsum(axis=0).cumsum(axis=1)
    assert np.array_equal(np.dstack(integrals), np.pad(sums, ((1, 0), (1, 0), (0, 0))) % 65536)


@pytest.mark.parametrize("brightest", [0, 255], ids=["blank", "noise"])
def test_learned_channels_are_finite_and_do_not_depend_on_the_order_of_use(brightest):
    rng = np.random.default_rng(0)
    image = rng.integers(brightest + 1, size=(32, 48, 3), dtype=np.uint8)
    channels = learn_channels([sample_patches(image, 200, rng)], FeatureSettings(part_codes=64), seed=0)
    cells = np.dstack([channels.cells(kind, image, gradient_cells(image)) for kind in channels.kinds])
    blocks = range(len(channels.block_kinds))
    assert cells.shape == (8, 12, 32 * len(blocks)) and np.isfinite(cells).all()
    at_once, in_turn = Scene(image, channels).integrals(0, frozenset(blocks)), Scene(image, channels)
    for block in reversed(blocks):
        assert np.array_equal(in_turn.integrals(0, frozenset([block]))[block], at_once[block])
