import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relaxdet.detectors.coarse_to_fine.pyramid import Layout, Pyramid
from relaxdet.detectors.coarse_to_fine.scan import Filter, scan
from relaxdet.detectors.coarse_to_fine.window import Window

WINDOW = Window(8, 16, 32, 96)
LAYOUT = Layout(per_octave=3, padding=2, colour=False)


def noise_pyramid(height, width, layout=LAYOUT):
    return Pyramid(np.random.default_rng(0).integers(0, 256, (height, width, 3), dtype=np.uint8), layout)


def random_weights(level):
    columns, rows = WINDOW.at_level(level).cells
    return np.random.default_rng(level).normal(size=(rows - 1, columns - 1, 36))


def random_filters(levels):
    return [Filter(random_weights(level), 0.5) for level in range(levels)]


def test_filter_scores_are_dot_products():
    windows = np.random.default_rng(1).integers(0, 256, (20, 15, 7, 36), dtype=np.uint8)
    expected = (windows / 255 * random_weights(0)).sum(axis=(1, 2, 3)) + 0.5
    np.testing.assert_allclose(random_filters(1)[0].score(windows), expected, atol=0.05)
    assert random_filters(1)[0].score(windows[:0]).shape == (0,)


def test_the_largest_sum_does_not_overflow():
    shape = (31, 31, 48)
    score = Filter(np.ones(shape), 0).score(np.full((1, *shape), 255, np.uint8))
    assert score[0] == pytest.approx(np.prod(shape), rel=0.01)


def test_one_level_scores_every_window_once():
    pyramid, filters = noise_pyramid(150, 90), random_filters(1)
    (found,) = scan(pyramid, WINDOW, filters, delta=3, keep=0.1)
    # 12×19, 9×15 and 8×12 cells of image, and 2 of padding all round.
    assert found.windows_scored == len(np.unique(found.places, axis=0)) == 9 * 8 + 6 * 4 + 5 * 1
    np.testing.assert_array_equal(found.scores, filters[0].score(pyramid.windows_at(found.places, (8, 16))))


def test_windows_cut_anywhere_agree_with_the_grid():
    pyramid = noise_pyramid(300, 200, Layout(3, 2, colour=True))
    places = scan(pyramid, WINDOW, [Filter(np.ones((15, 7, 48)), 0)], 0, 1)[0].places[::7]
    cut = pyramid.windows(*pyramid.locate(places, (8, 16)), (8, 16))
    assert places[:, 0].max() > 3
    assert np.abs(cut.astype(int) - pyramid.windows_at(places, (8, 16))).mean() < 0.01


@pytest.mark.parametrize("delta", [1, 2])
def test_levels_follow_the_papers_recursion(delta):
    pyramid, filters = noise_pyramid(330, 260), random_filters(2)
    fine, coarse = scan(pyramid, WINDOW, filters, delta, keep=1)
    dense = scan(pyramid, WINDOW, filters[:1], 0, 1)[0]
    dense_centres, _ = pyramid.locate(dense.places, (8, 16))
    expected = []
    for place, centre in zip(coarse.places, pyramid.locate(coarse.places, (4, 8))[0], strict=True):
        index = place[0] - 3
        near = (np.abs(dense_centres - centre) < 8.1 * 2 ** (index / 3)).all(axis=1)
        expected.append(dense.scores[near & (dense.places[:, 0] == index)].max())
    assert sorted(fine.scores) == sorted(expected)

    every = scan(pyramid, WINDOW.at_level(1), filters[1:], 0, 1)[0]
    first_block = (every.places[:, 0] == 3) & (np.abs(every.places[:, 1:] - 1 - delta) <= delta).all(axis=1)
    assert coarse.scores[0] == every.scores[first_block].max()
    assert dense.windows_scored / fine.windows_scored == pytest.approx(4 * (2 * delta + 1) ** 2 / 9, rel=0.4)


def test_only_the_best_share_is_refined():
    pyramid, filters = noise_pyramid(600, 600), random_filters(2)
    fine, coarse = scan(pyramid, WINDOW, filters, 1, keep=0.25)
    assert len(fine.scores) == np.ceil(len(coarse.scores) / 4)
    parents = coarse.best(len(fine.scores)).places
    assert sorted(fine.places[:, 0]) == sorted(parents[:, 0] - 3)


def test_fine_features_are_computed_only_around_survivors():
    pyramid, filters = noise_pyramid(1400, 1400), random_filters(2)
    fine = scan(pyramid, WINDOW, filters, 0, keep=1e-6)[0]
    assert [pyramid.grid(index).complete for index in range(4)] == [False, False, False, True]
    dense = scan(noise_pyramid(1400, 1400), WINDOW, filters[:1], 0, 1)[0]
    expected = dict(zip(map(tuple, dense.places.tolist()), dense.scores, strict=True))
    assert fine.scores.tolist() == [expected[tuple(place)] for place in fine.places.tolist()]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 260), st.integers(1, 260), st.integers(1, 3), st.integers(0, 3), st.integers(0, 4))
def test_windows_stay_inside_images_of_any_size(height, width, levels, delta, padding):
    pyramid, filters = noise_pyramid(height, width, Layout(2, padding, False)), random_filters(levels)
    fresh = noise_pyramid(height, width, Layout(2, padding, False))
    for level, found in enumerate(scan(pyramid, WINDOW, filters, delta, 0.02)):
        assert (found.places[:, 1:] >= 0).all()
        windows = fresh.windows_at(found.places, WINDOW.at_level(level).cells)
        np.testing.assert_array_equal(found.scores, filters[level].score(windows))
