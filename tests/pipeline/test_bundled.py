"""A change to feature code must not spoil a released model unseen."""

from pathlib import Path

import cv2
import numpy as np
import pytest
import skimage.data

import relaxdet


def walkers():
    """Two dark figures, 260 and 170 pixels tall, on a mottled ground."""
    noise = np.random.default_rng(0).normal(0, 40, (400, 520, 3))
    image = (175 + cv2.GaussianBlur(noise, (0, 0), 1.5)).astype(np.uint8)
    for x, top, height in ((150, 70, 260), (380, 130, 170)):

        def limb(start, end, width, colour, x=x, top=top, height=height):
            ends = [(round(x + dx * height), round(top + dy * height)) for dx, dy in (start, end)]
            cv2.line(image, *ends, colour, round(width * height))

        limb((0, 0.06), (0, 0.08), 0.11, (70, 90, 130))
        limb((0, 0.25), (0, 0.47), 0.2, (60, 45, 40))
        for side in (-1, 1):
            limb((0.1 * side, 0.21), (0.15 * side, 0.5), 0.06, (60, 45, 40))
            limb((0.05 * side, 0.52), (0.09 * side, 0.96), 0.085, (45, 35, 30))
    return image


def test_the_pedestrian_model_finds_what_it_always_has():
    found = relaxdet.load("pedestrian").detect(walkers())
    assert found.labels == ["person", "person"]
    found = found[np.argsort(found.xyxy[:, 0])]
    np.testing.assert_allclose(found.xyxy, [[103, 61, 200, 343], [350, 122, 413, 309]], atol=3)
    np.testing.assert_allclose(found.scores, [0.86, 0.89], atol=0.03)


@pytest.fixture(scope="module")
def voc2007():
    return relaxdet.load("voc2007")


@pytest.mark.parametrize(
    ("photo", "label", "box", "score"),
    [
        ("astronaut.png", "person", [108, 28, 345, 480], 0.908),
        ("chelsea.png", "cat", [12, 8, 435, 297], 0.526),
        ("motorcycle_left.png", "motorbike", [126, 118, 636, 421], 0.986),
    ],
)
def test_the_voc2007_model_finds_what_it_always_has(voc2007, photo, label, box, score):
    found = voc2007.detect(Path(skimage.data.data_dir, photo))
    assert found.labels == [label]
    np.testing.assert_allclose(found.xyxy, [box], atol=8)
    np.testing.assert_allclose(found.scores, [score], atol=0.04)


@pytest.mark.parametrize("size", [(1, 1), (3000, 2), (9, 700), (500, 375)], ids=str)
@pytest.mark.parametrize("shade", [0, 255])
def test_the_voc2007_model_finds_nothing_in_a_blank_image(voc2007, size, shade):
    assert len(voc2007.detect(np.full((size[1], size[0], 3), shade, np.uint8))) == 0
