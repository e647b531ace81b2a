from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.svm import LinearSVC

from relaxdet.linear import fit_svm, fit_svr_on_codes


def coded_problem(seed=0):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, 8, (900, 12), dtype=np.uint8)
    return codes, predict(rng.normal(size=(12, 8, 4)), np.array([3, -2, 0, 1]), codes)


def predict(weights, bias, codes):
    return weights[np.arange(codes.shape[1]), codes].sum(axis=1) + bias


@pytest.mark.parametrize("first_is_positive", [True, False])
def test_svm_agrees_with_scikit_learn(first_is_positive):
    rng = np.random.default_rng(1)
    features = rng.normal(size=(300, 6)).astype(np.float32)
    positive = features @ np.arange(6) + rng.normal(size=300) > 2
    positive[0] = first_is_positive
    weights, bias = fit_svm(features, positive, 0.5, positive_weight=3, tolerance=1e-6)
    expected = LinearSVC(C=0.5, intercept_scaling=10, class_weight={True: 3}, tol=1e-8).fit(
        features, positive
    )
    np.testing.assert_allclose(weights, expected.coef_[0], atol=1e-3)
    assert bias == pytest.approx(expected.intercept_[0], abs=1e-3)


def test_svr_predicts_unseen_codes_and_prints_nothing(capfd):
    codes, targets = coded_problem()
    weights, bias = fit_svr_on_codes(codes[:700], targets[:700], cost=100, epsilon=0, tolerance=1e-6)
    assert (weights.shape, weights.dtype, bias.shape) == ((12, 8, 4), np.float32, (4,))
    np.testing.assert_allclose(predict(weights, bias, codes[700:]), targets[700:], atol=0.02)
    assert capfd.readouterr() == ("", "")


def test_svr_ignores_errors_under_epsilon():
    codes, targets = coded_problem()
    weights, _ = fit_svr_on_codes(codes, targets, cost=1, epsilon=np.abs(targets).max() + 1)
    assert not weights.any()


def test_fits_on_threads_repeat_exactly_and_quietly(capfd):
    codes, targets = coded_problem()
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(lambda _: fit_svr_on_codes(codes, targets, 1, 0.01)[0], range(16)))
    assert all(np.array_equal(fit, fits[0]) for fit in fits)
    assert capfd.readouterr() == ("", "")


def test_bad_problems_are_refused():
    codes, targets = coded_problem()
    with pytest.raises(ValueError, match="under 8"):
        fit_svr_on_codes(codes + 1, targets, 1, 0)
    with pytest.raises(ValueError, match="targets"):
        fit_svr_on_codes(codes, targets[1:], 1, 0)
    with pytest.raises(ValueError, match="both"):
        fit_svm(targets, np.ones(len(targets), bool), 1)
