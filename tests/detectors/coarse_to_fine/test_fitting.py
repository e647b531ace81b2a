import numpy as np
import pytest
from sklearn.decomposition import PCA

from relaxdet.detectors.coarse_to_fine.fitting import fit_level, fit_projection
from relaxdet.detectors.coarse_to_fine.samples import Samples


def windows(seed, count, offset=0):
    rng = np.random.default_rng(seed)
    patterns = np.random.default_rng(0).normal(size=(3, 108)) * [[15], [8], [4]]
    values = 100 + offset + rng.normal(size=(count, 3)) @ patterns + rng.normal(size=(count, 108))
    return values.clip(0, 255).astype(np.uint8).reshape(count, 3, 1, 36)


def test_projection_is_pca():
    both = windows(1, 200)
    expected = PCA(3).fit_transform(both.reshape(200, -1) / 255)
    projected = fit_projection(both[:80], both[80:], 3).apply(both)
    np.testing.assert_allclose(np.abs(projected), np.abs(expected), atol=1e-3)


@pytest.mark.parametrize(("components", "width"), [(5, 5), (0, 108), (500, 108), (100, 60)])
def test_the_folded_filter_scores_as_the_svm_on_pca_hog(components, width):
    projection, unseen = fit_projection(windows(1, 30), windows(2, 30), components), windows(3, 10)
    weights = np.random.default_rng(4).normal(size=width).astype(np.float32)
    folded, bias = projection.fold(weights, 0.7)
    expected = projection.apply(unseen) @ weights + 0.7
    np.testing.assert_allclose(unseen.reshape(10, -1) / 255 @ folded + bias, expected, atol=1e-4)


def test_a_member_learns_nothing_from_its_fold():
    positives = Samples(windows(1, 40, offset=40), np.zeros(40, int))
    negatives = Samples(windows(2, 200), np.arange(200) % 2)
    level, unseen = fit_level(positives, negatives, 10, 0.01, [0, 1]), windows(3, 20, offset=40)
    assert (level.filter(0).score(unseen) == -1).all()
    assert (level.filter(1).score(unseen) > 0).all()
    assert (level.filter(1).score(windows(4, 20)) < 0).all()
    np.testing.assert_allclose(
        level.filter().score(unseen), (level.filter(1).score(unseen) - 1) / 2, atol=1e-3
    )
