import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

from relaxdet.features.hog import HogGrid, compress_gamma, hog


def texture(seed, height, width):
    noise = np.random.default_rng(seed).integers(0, 256, (height, width, 3), dtype=np.uint8)
    return cv2.GaussianBlur(noise, (0, 0), 0.8)


def describe(image, cells, origin=(0, 0), step=1.0, colour=False):
    return hog(compress_gamma(image), np.array([origin]), np.array([step]), cells, colour)[0].astype(int)


def slow_hog(image, cells, origin, step):
    """Block by block, as the paper describes it."""
    x, y = (
        start + (np.arange(-1, 8 * n + 1) + 0.5) * step - 0.5 for start, n in zip(origin, cells, strict=True)
    )
    roots = np.sqrt(image * 255.0).round().transpose(2, 0, 1)
    grid = np.meshgrid(y, x, indexing="ij")
    planes = np.array([map_coordinates(plane, grid, order=1, mode="nearest") for plane in roots])
    gradient = planes[:, 1:-1, 2:] - planes[:, 1:-1, :-2] + 1j * (planes[:, 2:, 1:-1] - planes[:, :-2, 1:-1])
    gradient = np.take_along_axis(gradient, np.abs(gradient).argmax(axis=0)[None], axis=0)[0]
    distance = np.abs(np.angle(gradient)[..., None] % np.pi * 9 / np.pi - np.arange(9))
    votes = np.abs(gradient)[..., None] * np.maximum(1 - np.minimum(distance, 9 - distance), 0)
    centres = np.arange(16) + 0.5
    weights = np.maximum(1 - np.abs(centres - [[4], [12]]) / 8, 0) * np.exp(
        -((centres - 8) ** 2) / (2 * 8**2)
    )
    blocks = np.empty((cells[1] - 1, cells[0] - 1, 36))
    for row, column in np.ndindex(blocks.shape[:2]):
        patch = votes[8 * row : 8 * row + 16, 8 * column : 8 * column + 16]
        block = np.einsum("yxo,ry,cx->cor", patch, weights, weights).ravel()
        block = np.minimum(block / (np.linalg.norm(block) + 16), 0.2)
        blocks[row, column] = 255 * block / (np.linalg.norm(block) + 0.1)
    return blocks


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    size=st.tuples(st.integers(1, 90), st.integers(1, 300)),
    cells=st.tuples(st.integers(2, 33), st.integers(2, 5)),
    origin=st.tuples(st.floats(-30, 30), st.floats(-30, 30)),
    step=st.floats(0.5, 2),
)
def test_matches_the_slow_version(size, cells, origin, step):
    image = texture(0, *size)
    errors = np.abs(describe(image, cells, origin, step) - slow_hog(image, cells, origin, step))
    # Rounding can break a tie between two colours' gradients either way.
    assert np.quantile(errors, 0.9) < 0.7
    assert errors.mean() < 0.4


def test_the_papers_windows_have_3780_756_and_108_values():
    image = texture(1, 128, 64)
    assert [describe(image, cells).size for cells in [(8, 16), (4, 8), (2, 4)]] == [3780, 756, 108]


@pytest.mark.parametrize("orientation", range(9))
def test_stripes_vote_for_their_orientation(orientation):
    y, x = np.mgrid[:48, :48]
    angle = np.radians(20 * orientation)
    stripes = (128 + 100 * np.sin((x * np.cos(angle) + y * np.sin(angle)) / 3)).astype(np.uint8)
    block = describe(np.dstack([stripes] * 3), (2, 2), (16, 16)).reshape(2, 9, 2)
    assert (block.argmax(axis=1) == orientation).all()


def test_a_flat_image_has_no_gradients():
    assert not describe(np.full((40, 40, 3), 90, np.uint8), (7, 7), (-8, -8), 1.3).any()


def test_colour_follows_the_gradients():
    image = np.zeros((16, 16, 3), np.uint8)
    image[:8] = 255
    block = describe(image, (2, 2), colour=True)[0, 0]
    np.testing.assert_array_equal(block[:36], describe(image, (2, 2))[0, 0])
    assert block[36:].tolist() == pytest.approx([89, 178.5, 0, 0, 128, 0, 0, 0, 128, 0, 0, 0], abs=0.5)
    image = np.zeros((16, 16, 3), np.uint8)
    image[:, 8:, 2] = 255
    luma, redness, blueness = describe(image, (2, 2), colour=True)[0, 0, 36:].reshape(3, 4)
    assert redness[0] > 128 > blueness[0]
    assert (luma[1:] > 0).tolist() == [False, True, False]


def test_blocks_do_not_depend_on_where_tiles_fall():
    image = texture(2, 40, 400)
    whole, part = describe(image, (45, 4), colour=True), describe(image, (30, 4), (40, 0), colour=True)
    np.testing.assert_array_equal(whole[:, 5:34], part)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
def test_a_grid_filled_in_parts_equals_one_filled_at_once(seed):
    image, rng = texture(seed, 120, 400), np.random.default_rng(seed)
    grid = HogGrid(compress_gamma(image), (-5, 3), 1.2, (40, 12), colour=True)
    expected = describe(image, (40, 12), (-5, 3), 1.2, colour=True)
    for _ in range(2):
        wanted = rng.random(grid.shape) < 0.02
        np.testing.assert_array_equal(grid.blocks(wanted)[wanted], expected[wanted])
    assert not grid.complete
    np.testing.assert_array_equal(grid.blocks(), expected)
    assert grid.complete


def test_bad_input_is_refused():
    image, origin, step = texture(3, 20, 20), np.zeros((1, 2)), np.ones(1)
    with pytest.raises(ValueError, match="compress_gamma"):
        hog(image, origin, step, (2, 2))
    with pytest.raises(ValueError, match="finite"):
        hog(compress_gamma(image), origin, step * np.nan, (2, 2))
