"""Predictions of the k-nearest and radius estimators."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import neighbors

import rkcnn_nb as rk
from rkcnn_nb import KNNClassifier, KNNRegressor

WEIGHTS = {
    "uniform": "uniform",
    "distance": "distance",
    "inverse_square": lambda d: 1 / d**2,
    "exponential": lambda d: np.exp(-d),
}


def make_column(*values):
    return np.array(values)[:, None]


def compute_slot_shares(Q, X, k):
    table = cdist(Q, X)
    kth = np.sort(table)[:, [k - 1]]
    nearer, tied = table < kth, table == kth
    return nearer + tied * (k - nearer.sum(axis=1, keepdims=True)) / tied.sum(
        axis=1, keepdims=True
    )


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("k", [1, 7, None])
def test_knn_predictions_match_scikit_learn(weights, k, rng):
    X = rng.normal(size=(300, 4))
    Q = rng.normal(size=(40, 4))
    y = rng.integers(0, 3, 300)
    Y = rng.normal(size=(300, 2))
    reference = dict(n_neighbors=k or 300, weights=WEIGHTS[weights])
    for candidate in weights, WEIGHTS[weights]:
        expected = (
            neighbors.KNeighborsClassifier(**reference).fit(X, y).predict_proba(Q)
        )
        assert np.allclose(
            KNNClassifier(k, weights=candidate).fit(X, y).predict_proba(Q), expected
        )
        expected = neighbors.KNeighborsRegressor(**reference).fit(X, Y).predict(Q)
        assert np.allclose(
            KNNRegressor(k, weights=candidate).fit(X, Y).predict(Q), expected
        )


@pytest.mark.parametrize(
    "index", [None, "brute", rk.KDTreeIndex(split="median"), rk.BallTreeIndex()]
)
def test_radius_and_lof_match_scikit_learn_on_every_index(index, rng):
    X, Q, y = rng.random((300, 3)), rng.random((40, 3)), rng.integers(0, 3, 300) * 1.0
    parameters = dict(radius=0.6, weights="distance", metric="manhattan")
    expected = (
        neighbors.RadiusNeighborsClassifier(**parameters).fit(X, y).predict_proba(Q)
    )
    assert np.allclose(
        rk.RadiusClassifier(index=index, **parameters).fit(X, y).predict_proba(Q),
        expected,
    )
    expected = neighbors.RadiusNeighborsRegressor(**parameters).fit(X, y).predict(Q)
    assert np.allclose(
        rk.RadiusRegressor(index=index, **parameters).fit(X, y).predict(Q), expected
    )
    candidate = rk.LocalOutlierFactor(index=index, contamination=0.1).fit(X)
    reference = neighbors.LocalOutlierFactor(novelty=True, contamination=0.1).fit(X)
    assert np.allclose(
        candidate.negative_outlier_factor_, reference.negative_outlier_factor_
    )
    assert np.allclose(candidate.decision_function(Q), reference.decision_function(Q))
    assert np.allclose(candidate.score_samples(X), candidate.negative_outlier_factor_)


@pytest.mark.kernels
@pytest.mark.parametrize(
    "shape, levels", [((2000, 2), 4), ((800, 14), 2)], ids=["duplicates", "ties"]
)
@pytest.mark.parametrize("k", [1, 6, 300])
def test_predict_shares_neighbor_slots_among_tied_rows(shape, levels, k, rng):
    X, Q = rng.integers(0, levels, shape), rng.integers(0, levels + 1, (50, shape[1]))
    y, weights = rng.integers(0, 3, len(X)), rng.random(len(X)) + 0.1
    votes = compute_slot_shares(Q, X, k) * weights
    votes /= votes.sum(axis=1, keepdims=True)
    model = KNNClassifier(k).fit(X, y, weights)
    assert np.allclose(model.predict_proba(Q), votes @ np.eye(3)[y])
    assert np.allclose(KNNRegressor(k).fit(X, y, weights).predict(Q), votes @ y)
    explanation = model.explain(Q)
    assert len(explanation) == np.count_nonzero(votes) and np.array_equal(
        explanation["label"], y[explanation["row"]]
    )
    assert np.allclose(
        explanation["weight"], votes[explanation["query"], explanation["row"]]
    )
    order, plain = rng.permutation(len(X)), KNNClassifier(k).fit(X, y)
    assert np.array_equal(
        KNNClassifier(k).fit(X[order], 2 - y[order]).predict(Q), 2 - plain.predict(Q)
    )
    assert np.array_equal(plain.predict(Q), plain.predict_proba(Q).argmax(axis=1))


def test_predict_with_tied_rows_ignores_row_order():
    for labels in "aaabbbb", "bbbbaaa":
        model = KNNClassifier(3).fit(np.zeros((7, 1)), list(labels))
        assert model.predict([[0]]) == "b"


def test_predict_with_tied_vote_returns_nearer_class():
    for labels in "ab", "ba":
        model = KNNClassifier(2).fit(make_column(0.1, 50), list(labels))
        assert model.predict([[0]]) == labels[0]


def test_distance_weights_handle_exact_matches_and_underflow():
    model = KNNRegressor(3, weights="distance").fit(make_column(0, 4, 9), [7, 1, 2])
    assert model.predict([[0]]) == 7
    model = KNNRegressor(2, weights="exponential").fit(make_column(1000, 1001), [1, 3])
    assert model.predict([[0]]).round(4) == 1.5379


def test_sample_and_class_weights_scale_votes():
    model = KNNClassifier(3).fit(make_column(0, 1, 2), list("abb"), [5, 1, 1])
    assert model.predict([[0]]) == "a"
    model = KNNClassifier(class_weight="balanced")
    model.fit(make_column(0, 0.1, *range(10, 18)), ["rare"] * 2 + ["common"] * 8)
    assert model.predict([[0]]) == "rare"


def test_radius_predict_without_neighbors_uses_fallback():
    X, y, Q = make_column(0, 1, 9), [4, 4, 7], make_column(0, 20)
    for fallback, expected in {
        np.nan: np.nan,
        -1: -1,
        "nearest": 7,
        "prior": 5,
    }.items():
        np.testing.assert_array_equal(
            rk.RadiusRegressor(fallback=fallback).fit(X, y).predict(Q), [4, expected]
        )
    for fallback, expected in {"nearest": 7, "prior": 4, "abstain": None}.items():
        model = rk.RadiusClassifier(fallback=fallback).fit(X, y)
        assert model.predict(Q).tolist() == [4, expected]
        assert np.allclose(model.predict_proba(Q).sum(axis=1), 1)
    assert model.explain([[20]]).empty


def test_predict_applies_reject_below_and_skips_zero_weights():
    X, y = make_column(0, 1, 2, 10, 11, 12), list("aabbbb")
    model = KNNClassifier(3, reject_below=0.9, reject_label="unsure").fit(X, y)
    assert model.predict(make_column(1, 11)).tolist() == ["unsure", "b"]
    assert model.score(make_column(1, 11), ["a", "b"]) == 0.5
    assert KNNClassifier(1).fit(X, y, [0, 0, 1, 1, 1, 1]).predict([[0]]) == "b"


def test_predict_with_all_rows_uses_bounded_memory(rng, peak_bytes):
    X, y = rng.normal(size=(3000, 3)), rng.normal(size=3000)
    model = KNNRegressor(None, weights="exponential", n_jobs=2).fit(X, y)
    assert peak_bytes(lambda: model.predict(X)) < 3000 * 3000 * 8 / 3
