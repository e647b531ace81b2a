import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from relaxdet.boxes import share_inside
from relaxdet.detectors.coarse_to_fine.settings import CoarseToFineSettings
from relaxdet.detectors.coarse_to_fine.window import Window, choose_window

side = st.floats(1, 2000)


@settings(deadline=None, derandomize=True)
@given(side, side, st.integers(1, 3))
def test_any_labels_give_a_window_that_halves_exactly(width, height, levels):
    window = choose_window(np.array([[width, height]]), CoarseToFineSettings(levels=levels))
    coarsest = window.at_level(levels - 1)
    assert min(coarsest.cells) >= 2
    assert (coarsest.columns << (levels - 1), coarsest.rows << (levels - 1)) == window.cells
    assert window.object_width / window.object_height == pytest.approx(np.clip(width / height, 1 / 8, 8))
    assert window.object_width <= 8 * window.columns
    assert window.object_height <= 8 * window.rows


def test_a_given_window_keeps_its_margin():
    window = choose_window(np.array([[100.0, 300]]), CoarseToFineSettings(window=(64, 128), margin=16))
    assert (*window.cells, window.object_width, window.object_height) == pytest.approx((8, 16, 32, 96))
    assert window.smallest_step == pytest.approx(0.8 * 300 / 96)


@pytest.mark.parametrize("level", [0, 1, 2])
def test_boxes_of_the_windows_aspect_come_back(level):
    window, boxes = Window(8, 16, 32, 96).at_level(level), np.array([[5.0, 7, 69, 199]])
    centres, steps = window.around(boxes)
    assert steps == pytest.approx([2 * 2**level])
    np.testing.assert_allclose(window.boxes(centres, steps), boxes, atol=1e-4)


def test_share_inside():
    boxes = np.array([[0.0, 0, 10, 10], [5, 0, 25, 10], [50, 50, 60, 60]])
    np.testing.assert_allclose(share_inside(boxes, boxes[:2]), [[1, 0.5], [0.25, 1], [0, 0]], atol=1e-6)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"window": (72, 128)}, "multiples of 16"),
        ({"window": (32, 128), "levels": 3}, "at least 64"),
        ({"window": (32, 64), "margin": 16}, "at least 40"),
        ({"components": (200,)}, "each of the 2 levels"),
    ],
)
def test_settings_that_cannot_work_are_refused(values, message):
    with pytest.raises(ValidationError, match=message):
        CoarseToFineSettings(**values)
