import numpy as np
import pytest

from relaxdet.ridge import LinearMaps, RidgeProblem


@pytest.mark.parametrize("member", [None, 0, 2])
def test_predictions_equal_matrix_products(member):
    rng = np.random.default_rng(0)
    maps = LinearMaps(rng.normal(size=(2, 3, 4, 64)).astype("f4"), rng.normal(size=(2, 3, 4)).astype("f4"))
    features, class_ids = rng.integers(256, size=(4, 64), dtype=np.uint8), np.array([1, 0, 0, 1])
    each = np.einsum("smof,sf->smo", maps.weights[class_ids], features) + maps.bias[class_ids]
    expected = each.mean(axis=1) if member is None else each[:, member]
    assert np.allclose(maps.predict(features, class_ids, member), expected, atol=0.01)


@pytest.mark.parametrize("samples", [40, 400], ids=["dual", "primal"])
def test_each_member_is_the_ridge_solution_without_its_fold(samples, monkeypatch):
    monkeypatch.setattr("relaxdet.ridge._PANEL", 16)
    rng, penalty = np.random.default_rng(0), 3e5
    features, targets = rng.integers(256, size=(samples, 64), dtype=np.uint8), rng.normal(size=(samples, 4))
    folds = rng.integers(4, size=samples)
    maps = RidgeProblem(features, targets, folds, members=2).solve(penalty)
    design = np.column_stack([features - features.mean(axis=0), np.full(samples, 255)])
    for member in range(2):
        seen = design[folds != member]
        exact = np.linalg.solve(seen.T @ seen + penalty * np.eye(65), seen.T @ targets[folds != member])
        assert np.allclose(maps.predict(features, 0 * folds, member), design @ exact, atol=2e-3)


@pytest.mark.parametrize("samples", [5, 100])
def test_a_member_without_samples_predicts_no_move(samples):
    features = np.random.default_rng(0).integers(256, size=(samples, 32), dtype=np.uint8)
    maps = RidgeProblem(features, np.ones((samples, 4)), np.zeros(samples, np.int64), 1).solve(1.0)
    assert not maps.weights.any() and not maps.bias.any()
