"""CondensedNN, EditedNN and BalancedKNNClassifier."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import rkcnn_nb as rk


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("levels", [4, 15, 10**6])
def test_condensed_nn_preserves_training_predictions(metric, levels, rng):
    X = rng.integers(0, levels, (800, 3))
    y = (X[:, 0] * 3 // levels + (rng.random(800) < 0.02)) % 3
    full, small = (
        rk.KNNClassifier(1, metric=metric).fit(*data)
        for data in [(X, y), rk.CondensedNN(metric=metric).fit_resample(X, y)]
    )
    assert np.array_equal(small.predict(X), full.predict(X))


def test_balanced_knn_gives_the_rare_class_half_the_probability(rng):
    X = rng.normal(size=(1000, 2))
    y = np.arange(1000) % 25 == 0
    proba = rk.BalancedKNNClassifier(random_state=0).fit(X, y).predict_proba(X + 0.1)
    assert abs(proba[:, 1].mean() - 0.5) < 0.08


def test_edited_nn_keeps_rows_that_win_their_leave_one_out_vote(rng):
    X = rng.normal(size=(200, 3))
    y = X[:, 0] + rng.normal(size=200) > 0
    neighbors = cdist(X, X).argsort()[:, 1:4]
    expected = np.flatnonzero((y[neighbors] == y[:, None]).sum(axis=1) >= 2)
    editor = rk.EditedNN()
    editor.fit_resample(X, y)
    assert np.array_equal(editor.sample_indices_, expected)
