import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relaxdet.proposals.grouping import group
from relaxdet.proposals.regions import (
    BINS_PER_CHANNEL,
    COLOR_BINS,
    TEXTURE_BINS,
    UNIT,
    describe,
    texture_codes,
)
from relaxdet.proposals.segmentation import pixel_graph, segment

NAMES = ["color", "texture", "size", "fill"]


def random_scene(seed, height, width):
    rng = np.random.default_rng(seed)
    colors = rng.integers(0, 64, (height, width, 3), np.uint8)
    labels, count = segment(pixel_graph(colors.transpose(2, 0, 1).astype(np.float32, order="C")), 20, 3)
    return labels, count, colors, rng.integers(0, TEXTURE_BINS, (height, width), np.uint8)


def box_of(mask):
    ys, xs = np.nonzero(mask)
    return [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]


def histograms_of(mask, colors, texture):
    color = np.concatenate([np.histogram(plane, BINS_PER_CHANNEL, (0, 256))[0] for plane in colors[mask].T])
    return color / color.sum(), np.bincount(texture[mask], minlength=TEXTURE_BINS) / mask.sum()


def touching(labels):
    beside = np.stack([labels[:, :-1].ravel(), labels[:, 1:].ravel()], axis=1)
    above = np.stack([labels[:-1].ravel(), labels[1:].ravel()], axis=1)
    return {(min(pair), max(pair)) for pair in np.vstack([beside, above]).tolist() if pair[0] != pair[1]}


def slow_similarity(first, second, colors, texture, mix):
    """Eqs. 1 to 4, from the pixels of two masks."""
    color, gradient = map(np.minimum, *(histograms_of(mask, colors, texture) for mask in (first, second)))
    left, top, right, bottom = box_of(first | second)
    joint = first.sum() + second.sum()
    terms = {
        "color": color.sum(),
        "texture": gradient.sum(),
        "size": 1 - joint / first.size,
        "fill": 1 - ((right - left) * (bottom - top) - joint) / first.size,
    }
    return sum(terms[name] for name in mix)


scenes = st.builds(random_scene, st.integers(0, 1000), st.integers(1, 10), st.integers(1, 10))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(scenes)
def test_regions_describe_their_pixels(scene):
    labels, count, colors, texture = scene
    regions = describe(*scene)
    assert sorted(map(tuple, regions.pairs.tolist())) == sorted(touching(labels))
    for label in range(count):
        mask = labels == label
        assert regions.sizes[label] == mask.sum()
        assert regions.boxes[label].tolist() == box_of(mask)
        expected = np.concatenate(histograms_of(mask, colors, texture)) * UNIT
        np.testing.assert_allclose(regions.histograms[label], expected, atol=0.501)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(scenes, st.lists(st.sampled_from(NAMES), min_size=1, unique=True))
def test_every_merge_joins_the_most_similar_neighbours(scene, mix):
    labels, count, colors, texture = scene
    boxes, merges = group(describe(*scene), mix)
    assert len(merges) == count - 1
    labels = labels.copy()
    for node, pair in enumerate(merges.tolist(), count):
        scores = {
            (first, second): slow_similarity(labels == first, labels == second, colors, texture, mix)
            for first, second in touching(labels)
        }
        assert scores[tuple(pair)] >= max(scores.values()) - 2e-3  # Histograms are rounded to integers.
        labels[np.isin(labels, pair)] = node
        assert boxes[node].tolist() == box_of(labels == node)


@pytest.mark.parametrize(
    ("name", "first_merge"), [("color", [0, 1]), ("texture", [1, 2]), ("size", [2, 3]), ("fill", [0, 3])]
)
def test_each_equation_prefers_its_own_pair(name, first_merge):
    # 0 and 1 share a colour, 1 and 2 a texture; 2 and 3 are smallest; only 0 and 3 make a rectangle.
    labels = np.uint32(
        [
            [0, 0, 0, 1, 1, 1],
            [0, 0, 0, 1, 1, 1],
            [3, 3, 3, 2, 1, 1],
            [4, 4, 4, 2, 2, 4],
            [4, 4, 4, 4, 4, 4],
        ]
    )
    colors = np.uint8([0, 0, 80, 160, 240])[labels][..., None].repeat(3, axis=2)
    texture = np.uint8([0, 1, 1, 2, 3])[labels]
    _, merges = group(describe(labels, 5, colors, texture), [name])
    assert merges[0].tolist() == first_merge


def test_texture_tells_direction_and_strength_apart():
    ramp = np.tile(np.arange(8, dtype=np.uint8), (8, 1))
    images = [ramp * 0, ramp * 2, ramp * 30, (ramp * 30).T, (ramp * 30)[:, ::-1]]
    assert [texture_codes(image.copy())[4, 4] for image in images] == [0, 8, 24, 25, 28]


def test_histograms_are_laid_out_colour_first():
    regions = describe(np.zeros((1, 1), np.uint32), 1, np.uint8([[[0, 8, 255]]]), np.uint8([[5]]))
    assert np.flatnonzero(regions.histograms[0]).tolist() == [0, 33, 95, COLOR_BINS + 5]
