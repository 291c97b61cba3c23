"""`KNNRegressor(weights="kriging")`, against the textbook equations in plain NumPy."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, make_friedman1
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import check_estimator

import rkcnn_nb as rk
from rkcnn_nb import KNNRegressor

NUGGET = 0.2


def make_model(k=6, **parameters):
    return KNNRegressor(k, weights="kriging", **parameters)


def solve_reference_weights(to_queries, between, k, sample_weight=None):
    """Return a (queries, rows) table of weights, with one equation for every row."""
    weights = np.zeros(to_queries.shape)
    for query_weights, distances in zip(weights, to_queries):
        kth = np.sort(distances)[k - 1]
        is_nearer = distances < kth
        is_tied = distances == kth
        precisions = is_nearer + is_tied * (k - is_nearer.sum()) / is_tied.sum()
        if sample_weight is not None:
            precisions = precisions * sample_weight
        rows = np.flatnonzero(precisions)
        precisions = precisions[rows] * k / precisions.sum()
        nugget = NUGGET * np.average(distances[rows], weights=precisions) or 1
        matrix = between[np.ix_(rows, rows)] - np.diag(nugget / precisions)
        matrix = np.pad(matrix, (0, 1), constant_values=1)
        matrix[-1, -1] = 0
        query_weights[rows] = np.linalg.solve(matrix, [*distances[rows], 1])[:-1]
    return weights


@pytest.mark.parametrize("k", [1, 2, 7, 60, None])
@pytest.mark.parametrize("output_shape", [(), (3,)])
def test_predict_matches_reference(k, output_shape, rng):
    X = rng.normal(size=(60, 3))
    Q = np.vstack([rng.normal(size=(150, 3)), X[:5]])
    y = rng.normal(size=(60, *output_shape))
    weights = solve_reference_weights(cdist(Q, X), cdist(X, X), k or 60)
    model = make_model(k).fit(X, y)
    assert np.allclose(model.predict(Q), weights @ y)
    assert np.allclose(model.predict(Q[:1]), weights[:1] @ y)


@pytest.mark.parametrize(
    "shape, levels", [((600, 2), 4), ((200, 9), 2)], ids=["duplicates", "ties"]
)
@pytest.mark.parametrize("k", [1, 6, 70])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_predict_and_explain_with_ties_match_reference(
    shape, levels, k, is_weighted, rng
):
    X = rng.integers(0, levels, shape)
    Q = rng.integers(0, levels + 1, (25, shape[1]))
    y = rng.normal(size=len(X))
    sample_weight = rng.uniform(10, 90, len(X)) if is_weighted else None
    expected = solve_reference_weights(cdist(Q, X), cdist(X, X), k, sample_weight)
    model = make_model(k).fit(X, y, sample_weight)
    assert np.allclose(model.predict(Q), expected @ y)
    explanation = model.explain(Q)
    weights = np.zeros(expected.shape)
    weights[explanation["query"], explanation["row"]] = explanation["weight"]
    assert np.allclose(weights, expected)
    order = rng.permutation(len(X))
    model.fit(X[order], y[order], sample_weight[order] if is_weighted else None)
    assert np.allclose(model.predict(Q), expected @ y)


@pytest.mark.parametrize(
    "metric",
    [
        *("sqeuclidean", "manhattan", "cosine", "correlation", "spearman"),
        *("hamming", "jaccard", "mahalanobis", "gower", "haversine"),
        rk.Minkowski(1.5),
        lambda a, b: np.abs(a - b).sum(),
    ],
)
def test_predict_with_metric_matches_reference(metric, rng):
    rows = rng.random((60, 2 if metric == "haversine" else 8))
    rows = rows.round() if metric in ("hamming", "jaccard") else rows
    X, Q = rows[:50], rows[50:]
    y = rng.normal(size=50)
    distances = rk.pairwise_distances(rows, X, metric=metric)
    expected = solve_reference_weights(distances[50:], distances[:50], 6) @ y
    assert np.allclose(make_model(metric=metric).fit(X, y).predict(Q), expected)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "jaccard"])
def test_predict_with_sparse_rows_equals_dense(metric, rng):
    rows = sparse.random_array((90, 20), density=0.4, format="csr", rng=rng)
    rows = (rows > 0) * 1.0 if metric == "jaccard" else rows
    y = rng.normal(size=70)
    model = make_model(metric=metric)
    expected = model.fit(rows[:70].toarray(), y).predict(rows[70:].toarray())
    assert np.allclose(model.fit(rows[:70], y).predict(rows[70:]), expected)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_predict_with_precomputed_distances_equals_euclidean(container, rng):
    X = rng.random((40, 2))
    Q = rng.random((9, 2))
    y = rng.normal(size=40)
    # The offset keeps the diagonal stored in a sparse matrix.
    model = make_model(metric="precomputed").fit(container(cdist(X, X) + 1e-300), y)
    expected = make_model().fit(X, y).predict(Q)
    assert np.allclose(model.predict(container(cdist(Q, X))), expected)


@pytest.mark.parametrize("factor", [1e-100, 1e-9, 1e9, 1e100])
def test_predict_is_invariant_to_scale(factor, rng):
    X = rng.normal(size=(50, 3))
    Q = rng.normal(size=(20, 3))
    y = rng.normal(size=50)
    expected = make_model().fit(X, y).predict(Q)
    assert np.allclose(make_model().fit(X * factor, y).predict(Q * factor), expected)


@pytest.mark.parametrize("spacing", [0, 1e-15, 1e-6])
def test_near_duplicates_count_about_once(spacing):
    X = np.append(-1, 1 + spacing * np.arange(9))[:, None]
    model = make_model(10).fit(X, [0] + [1] * 9)
    assert model.predict([[0]]) == pytest.approx(0.5, abs=0.025)


@pytest.mark.parametrize("index", [None, "kd_tree", "ball_tree"])
def test_partial_fit_with_zero_weights_equals_fit_without_those_rows(index, rng):
    X = rng.normal(size=(90, 2))
    y = rng.normal(size=90)
    is_kept = np.arange(90) % 4 > 0
    model = make_model(index=index)
    for batch in slice(70), slice(70, 85), slice(85, None):
        model.partial_fit(X[batch], y[batch], is_kept[batch] * 1.0).predict(X)
    expected = make_model().fit(X[is_kept], y[is_kept]).predict(X)
    assert np.allclose(model.predict(X), expected)
    assert np.allclose(pickle.loads(pickle.dumps(model)).predict(X), expected)


def test_set_params_enables_kriging_without_refitting(rng):
    X = rng.normal(size=(30, 2))
    y = rng.normal(size=30)
    model = KNNRegressor(6).fit(X, y).set_params(weights="kriging")
    assert np.array_equal(model.predict(X), make_model().fit(X, y).predict(X))


@pytest.mark.parametrize("row_count, levels", [(40, 1000), (260, 3)])
def test_select_k_equals_refitting(row_count, levels, rng):
    X = rng.integers(0, levels, (row_count, 2))
    y = rng.normal(size=row_count)
    for k, score in rk.select_k(X, y, [2, 35], make_model()).scores.items():
        predicted = cross_val_predict(make_model(k), X, y, cv=LeaveOneOut())
        assert score == pytest.approx(-np.mean((predicted - y) ** 2))


def test_kriging_beats_uniform_and_distance_weights():
    tumors = scale(load_breast_cancer().data)
    for X, y in (tumors[:, 2:], tumors[:, 1]), make_friedman1(300, random_state=0):
        uniform, distance, kriging = (
            rk.select_k(X, y, [5, 20], KNNRegressor(weights=weights)).scores
            for weights in ("uniform", "distance", "kriging")
        )
        assert (kriging > np.maximum(uniform, distance)).all()


@pytest.mark.parametrize(
    "metric", ["chebyshev", "nan_euclidean", rk.Minkowski(3), rk.Minkowski(0.5)]
)
def test_fit_with_invalid_variogram_raises(metric):
    with pytest.raises(ValueError, match="1 <= p <= 2 and missing=False; got p="):
        make_model(2, metric=metric).fit(np.eye(3), [0, 1, 2])


def test_predict_with_invalid_distances_raises():
    X = np.arange(4.0)[:, None]
    model = make_model(4, metric=lambda a, b: (a[0] - b[0]) ** 4).fit(X, X[:, 0])
    with pytest.raises(ValueError, match="not a valid variogram"):
        model.predict([[1.5]])
    graph = rk.neighbors.KNeighborsTransformer(n_neighbors=2).fit_transform(X)
    with pytest.raises(ValueError, match="needs finite distances"):
        make_model(3, metric="precomputed").fit(graph, X[:, 0]).predict(graph)


@pytest.mark.parametrize(
    "estimator_class",
    [
        rk.KNNClassifier,
        rk.RadiusClassifier,
        rk.RadiusRegressor,
        rk.KNNImputer,
        rk.neighbors.KNeighborsRegressor,
    ],
)
def test_fit_of_other_estimators_rejects_kriging(estimator_class):
    with pytest.raises(ValueError, match="only supported by rkcnn_nb.KNNRegressor"):
        estimator_class(weights="kriging").fit(np.eye(6), [0, 1] * 3)


def test_kriging_passes_scikit_learn_checks():
    results = pd.DataFrame(check_estimator(make_model(5), on_skip=None, on_fail=None))
    failed = results["check_name"][results["status"] == "failed"]
    # A sample weight is not a number of copies, as for every other weighting.
    assert not [name for name in failed if "sample_weight_equivalence" not in name]
