"""RkCNN's `subset_score` and `subset_sampler`."""

from itertools import combinations, repeat

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from rkcnn_nb import RkCNNClassifier, separation_score


@pytest.fixture
def data(rng):
    y = rng.choice(["a", "b"], 40)
    return rng.normal(size=(40, 7)) + (y == "a")[:, None] * np.linspace(0, 1, 7), y


def score_mean_difference(X, y):
    return np.linalg.norm(X[y == "a"].mean(axis=0) - X[y == "b"].mean(axis=0))


def list_pairs_and_singles(X, y, n_candidates, rng):
    columns = range(X.shape[1])
    return [*combinations(columns, 2), *combinations(columns, 1)]


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_predict_proba_with_both_functions_matches_numpy(convert, data, rng):
    X, y = data
    Q = rng.normal(size=(9, 7))
    model = RkCNNClassifier(
        n_estimators=20,
        subset_score=score_mean_difference,
        subset_sampler=list_pairs_and_singles,
    ).fit(convert(X), y)

    candidates = [list(s) for s in list_pairs_and_singles(X, y, None, None)]
    candidates.sort(key=lambda s: -score_mean_difference(X[:, s], y))
    subsets = candidates[:20]
    scores = np.array([score_mean_difference(X[:, s], y) for s in subsets])
    outputs = []
    importances = np.zeros(7)
    for s, score in zip(subsets, scores):
        distances = cdist(Q[:, s], X[:, s])
        odds = 1 / np.column_stack([distances[:, y == c].min(axis=1) for c in "ab"])
        outputs.append(odds / odds.sum(axis=1, keepdims=True))
        importances[s] += score / scores.sum() / len(s)
    assert [s.tolist() for s in model.subsets_] == subsets
    np.testing.assert_allclose(model.scores_, scores)
    np.testing.assert_allclose(model.feature_importances_, importances)
    expected = np.average(outputs, axis=0, weights=scores)
    np.testing.assert_allclose(model.predict_proba(convert(Q)), expected)


def test_fit_with_separation_score_matches_the_default(data):
    model = RkCNNClassifier(max_features=(1, 4), n_estimators=9, random_state=0)
    expected = model.fit(*data).predict_proba(data[0] + 0.1)
    model.set_params(subset_score=separation_score).fit(*data)
    np.testing.assert_allclose(model.predict_proba(data[0] + 0.1), expected)


def test_fit_scores_sampled_subsets_with_the_default_score(data):
    X, y = data
    model = RkCNNClassifier(n_estimators=28, subset_sampler=list_pairs_and_singles)
    subsets = list_pairs_and_singles(X, y, None, None)
    expected = sorted((separation_score(X[:, s], y) for s in subsets), reverse=True)
    np.testing.assert_allclose(model.fit(X, y).scores_, expected)


def test_fit_passes_the_callers_values_and_predict_calls_neither_function(data):
    X, y = data
    X = X * 1e-200  # which the model rescales internally
    calls = []

    def sample(rows, labels, n_candidates, rng):
        calls.append((rows, labels, n_candidates))
        return [[5, 2]]

    def score(rows, labels):
        calls.append((rows, labels))
        return np.array(1.0)

    model = RkCNNClassifier(n_estimators=1, subset_score=score, subset_sampler=sample)
    model.fit(X, y).predict(X)
    np.testing.assert_equal(calls, [(X, y, 10), (X[:, [2, 5]], y)])


def test_fit_seeds_the_sampler_from_random_state(data):
    def sample(X, y, n_candidates, rng):
        return (rng.choice(7, 3, replace=False) for _ in range(n_candidates))

    model = RkCNNClassifier(n_estimators=5, n_candidates=5, subset_sampler=sample)
    first, same, other = (
        model.set_params(random_state=seed).fit(*data).subsets_ for seed in (0, 0, 1)
    )
    assert np.array_equal(first, same)
    assert not np.array_equal(first, other)


def test_fit_protects_the_training_data_from_both_functions(data):
    X, y = data
    original = X.copy()

    def overwrite(rows, *_):
        rows[:] = 0
        return 1.0

    RkCNNClassifier(n_estimators=2, subset_score=overwrite).fit(X, y)
    with pytest.raises(ValueError, match="read-only"):
        RkCNNClassifier(subset_sampler=overwrite).fit(X, y)
    assert np.array_equal(X, original)


@pytest.mark.parametrize("value", [np.nan, -0.1, None, "1", np.ones(2), 1j])
def test_fit_rejects_an_invalid_score(value, data):
    with pytest.raises(ValueError, match="result of subset_score"):
        RkCNNClassifier(subset_score=lambda X, y: value).fit(*data)


@pytest.mark.parametrize(
    "subsets, message",
    [
        (None, "an iterable"),
        ([0, 1], "1-D arrays"),
        ([[0], []], "non-empty"),
        ([[0.0], [1.0]], "integer"),
        (np.eye(7, dtype=bool), "integer"),
        ([[0], [7]], "from 0 to 6"),
        ([[0], [-1]], "from 0 to 6"),
        ([[0], [1, 1]], "repeated"),
        ([[0]], "n_estimators=2 .* got 1"),
        (repeat([0]), "n_candidates=20 .* got more"),
    ],
)
def test_fit_rejects_invalid_subsets(subsets, message, data):
    model = RkCNNClassifier(n_estimators=2, subset_sampler=lambda *_: subsets)
    with pytest.raises(ValueError, match=f"subset_sampler must return .*{message}"):
        model.fit(*data)


@pytest.mark.parametrize("name", ["subset_score", "subset_sampler"])
def test_fit_rejects_a_non_callable(name, data):
    with pytest.raises(ValueError, match=f"{name} must be callable"):
        RkCNNClassifier(**{name: "fisher"}).fit(*data)
