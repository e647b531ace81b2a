from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relaxdet.boxes import areas, as_boxes, clip
from relaxdet.pipeline.framing import TILE, Framing, choose_framing
from relaxdet.pipeline.settings import ResolutionSettings
from tests.pipeline.drawn_sets import drawn


def framing_for(*photos):
    """Each photo is its size and the side of its one object."""
    sample = drawn(1, [("disc", 20)]).samples[0]
    samples = [replace(sample, size=size, boxes=as_boxes([0, 0, side, side])) for size, side in photos]
    return choose_framing(samples, ResolutionSettings())


@settings(max_examples=12)
@given(
    st.sampled_from([(1600, 1600), (2305, 1281), (6000, 500), (300, 200)]), st.sampled_from([60, 256, 3000])
)
def test_every_object_has_a_tile_that_owns_it_and_sees_it_nearly_whole(size, longest):
    rng = np.random.default_rng(0)
    sides = np.minimum(np.exp(rng.uniform(np.log(8), np.log(longest), (2000, 2))), size)
    corners = rng.random(sides.shape) * (size - sides)
    boxes, owned = as_boxes(np.hstack([corners, corners + sides])), np.zeros(2000, bool)
    for tile in Framing(1, 1e9, longest).tiles(np.zeros((size[1], size[0]), np.uint8)):
        placed = tile.from_photo(boxes)
        whole = areas(clip(placed, *tile.image.shape[::-1])) >= 0.9 * areas(placed)
        assert tile.image.size <= 1.5 * TILE**2 and whole[tile.owns(placed)].all()
        assert np.allclose(tile.to_photo(placed), boxes, atol=0.01)
        owned |= tile.owns(placed)
    assert owned.all()


def test_a_tile_shows_the_pixels_that_its_boxes_name():
    image = np.zeros((1400, 2400), np.uint8)
    image[1000:1020, 1200:1240] = 255
    for tile in Framing(1, 1e9, 50).tiles(image):
        left, top, right, bottom = tile.from_photo(as_boxes([1200, 1000, 1240, 1020]))[0].astype(int)
        assert tile.image[top:bottom, left:right].sum() == tile.image.sum() == image.sum()


@pytest.mark.parametrize("others", [[], [((4000, 3000), 2500)] * 3], ids=["small", "small and large"])
def test_small_objects_in_large_photos_keep_their_pixels(others):
    framing = framing_for(*[((4000, 3000), 24)] * 5, *others)
    assert 24 * framing.factor(4000, 3000) >= 23.9
    assert len(list(framing.zooms(framing.working_size(4000, 3000)))) == 1 + bool(others)


def test_large_objects_are_read_small():
    assert np.prod(framing_for(((4000, 3000), 2000)).working_size(4000, 3000)) < 0.15e6


def test_objects_of_steady_size_keep_one_scale():
    framing = framing_for(((400, 300), 30), ((3000, 2000), 30), ((1000, 800), 30))
    assert framing.factor(400, 300) == pytest.approx(framing.factor(3000, 2000))
