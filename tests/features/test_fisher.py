"""Fisher vectors against a slow, exact version."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relaxdet.boxes import as_boxes
from relaxdet.features.codebook import convolve
from relaxdet.features.fisher import SPREAD, ZERO, learn_encoder, sample_patches
from relaxdet.features.scene import Scene


def mottled(width, height):
    noise = np.random.default_rng(0).normal(128, 150, (height, width, 3))
    return Scene(cv2.GaussianBlur(noise, (0, 0), 1.5).clip(0, 255).astype(np.uint8))


@pytest.fixture(scope="module")
def encoder():
    rng = np.random.default_rng(0)
    return learn_encoder([sample_patches(mottled(200, 160), 300, rng)], rng)


def slow_window(encoder, vocabulary, scene, box, window):
    sums, finest = np.zeros((len(vocabulary.words), 2, 32)), scene.levels_of(box[None], vocabulary.span)[0]
    for weight, level in enumerate((finest, finest + 1), 1):
        descriptors = vocabulary.describe(np.sqrt(np.abs(scene.hog(level))) @ encoder.axes)[0]
        edges = (np.tile(box[:2], 2) + np.tile(box[2:] - box[:2], 2) * window) * scene.cells_per_pixel(level)
        left, top, right, bottom = np.floor(edges + 0.5).clip(0).astype(int)
        for descriptor in descriptors[top:bottom, left:right].reshape(-1, 32):
            word = np.linalg.norm(vocabulary.words - descriptor, axis=1).argmin()
            away = (descriptor - vocabulary.words[word]) * vocabulary.sharpness[word]
            sums[word] += weight * np.array([away, 0.7 * (away**2 - 1)])
    roots = np.sign(sums) * np.sqrt(np.abs(sums))
    return (ZERO + SPREAD * roots / np.sqrt((roots**2).mean() + 1e-3)).clip(0, 255).ravel()


corner, side = st.integers(-20, 60), st.integers(1, 50)


@given(st.sampled_from([(1, 1), (9, 70), (90, 61)]), corner, corner, side, side)
def test_any_box_on_or_past_the_border(encoder, size, x, y, width, height):
    scene, box = mottled(*size), as_boxes([x + 0.37, y + 0.37, x + width + 0.61, y + height + 0.61])
    expected = [slow_window(encoder, v, scene, box[0], w) for v in encoder.vocabularies for w in v.windows]
    assert np.abs(encoder.read(scene, box)[0] - np.concatenate(expected)).max() < 1.1


def test_a_large_box_is_read_at_a_coarser_level(encoder):
    scene, boxes = mottled(330, 320), as_boxes([[1.3, 2.1, 325.2, 317.7], [10.3, 10.3, 50.6, 40.6]])
    vocabulary = encoder.vocabularies[0]
    assert scene.levels_of(boxes, vocabulary.span).tolist() == [1, 0]
    for box, features in zip(boxes, encoder.read(scene, boxes), strict=True):
        expected = slow_window(encoder, vocabulary, scene, box, vocabulary.windows[0])
        assert np.abs(features[: len(expected)] - expected).max() < 1.1


def test_flat_images_give_a_usable_encoder():
    rng, flat = np.random.default_rng(0), Scene(np.zeros((40, 40, 3), np.uint8))
    learned = learn_encoder([sample_patches(flat, 5, rng)], rng)
    assert all(np.isfinite([v.words, v.sharpness]).all() for v in learned.vocabularies)


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 2))
def test_convolving_equals_summing_the_taps(rows, columns, dilation):
    rng = np.random.default_rng(0)
    padded = rng.normal(size=(rows + 2 * dilation, columns + 2 * dilation, 5)).astype(np.float32)
    filters = rng.normal(size=(2, 3, 3, 5, 32)).astype(np.float32)
    expected = sum(
        padded[y * dilation :, x * dilation :][:rows, :columns] @ np.hstack(filters[:, y, x])
        for y, x in np.ndindex(3, 3)
    )
    np.testing.assert_allclose(convolve(padded, filters, dilation), expected, atol=1e-4)
