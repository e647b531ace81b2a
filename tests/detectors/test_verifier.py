"""The verifier's SVM against liblinear's."""

import numpy as np
from sklearn.svm import LinearSVC

from relaxdet.detectors.verifier import fit_margins
from relaxdet.features.fisher import SPREAD, ZERO

WIDTH = 256


def problem():
    rng = np.random.default_rng(0)
    verdicts = rng.choice(np.int8([-1, 0, 1]), 600, p=[0.6, 0.1, 0.3])
    values = rng.normal(size=(600, WIDTH)) + 0.2 * verdicts[:, None] * rng.normal(size=WIDTH)
    values *= SPREAD / np.sqrt((values**2).mean(axis=1, keepdims=True))
    return (values + ZERO).round().clip(0, 255).astype(np.uint8), verdicts, np.arange(600) % 2


def test_each_member_is_the_svm_of_the_other_folds():
    bank, verdicts, folds = problem()
    maps = fit_margins(bank, verdicts, folds, 2, 3.0, np.random.default_rng(0))
    unit = (bank - float(ZERO)) / (SPREAD * np.sqrt(WIDTH))
    for member in range(2):
        rows = (verdicts != 0) & (folds != member)
        margins = (
            LinearSVC(intercept_scaling=np.sqrt(0.2)).fit(unit[rows], verdicts[rows]).decision_function(unit)
        )
        ours = maps.predict(bank, np.zeros(600, int), member)[:, 0]
        assert np.abs(ours / 3 - 1 - margins).mean() < 0.05


def test_a_class_without_positives_gets_no_bonus():
    bank, verdicts, folds = problem()
    maps = fit_margins(bank, -np.abs(verdicts), folds, 2, 3.0, np.random.default_rng(0))
    assert not maps.predict(bank, np.zeros(600, int), None).any()
