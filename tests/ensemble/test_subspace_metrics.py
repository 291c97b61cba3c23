"""The ensembles' `metric`, against SciPy's distances on each member's columns."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.stats import rankdata
from sklearn.metrics.pairwise import nan_euclidean_distances

import rkcnn_nb as rk

N_FEATURES = 60
WEIGHTS = np.geomspace(0.1, 10, N_FEATURES)
MODELS = [rk.RkCNNClassifier, rk.RkNNClassifier, rk.ESkNNClassifier]


def compute_max_ratio(a, b):
    return np.max(abs(a - b) / (1 + abs(a) + abs(b)))


def wrap_cdist(name, **parameters):
    return lambda Q, X, subset: cdist(Q, X, name, **parameters)


# Each metric, and its distances from Q to X, which hold only the columns `subset`.
METRICS = {
    **{
        name: (name, wrap_cdist(name))
        for name in ["cityblock", "chebyshev", "sqeuclidean", "cosine", "correlation"]
    },
    "minkowski": (rk.Minkowski(3), wrap_cdist("minkowski", p=3)),
    "function": (compute_max_ratio, wrap_cdist(compute_max_ratio)),
    "weighted": (
        rk.Minkowski(weights=WEIGHTS),
        lambda Q, X, subset: cdist(Q, X, w=WEIGHTS[subset]),
    ),
    "mahalanobis": (
        rk.Mahalanobis(shrinkage=0),
        lambda Q, X, _: cdist(Q, X, "mahalanobis", VI=np.linalg.inv(np.cov(X.T))),
    ),
    "gower": (
        "gower",
        lambda Q, X, _: cdist(Q, X, "cityblock", w=1 / np.ptp(X, axis=0)) / X.shape[1],
    ),
    "spearman": (
        "spearman",
        lambda Q, X, _: cdist(rankdata(Q, axis=1), rankdata(X, axis=1), "correlation"),
    ),
    "hamming": ("hamming", wrap_cdist("hamming")),
    "jaccard": ("jaccard", lambda Q, X, _: cdist(Q != 0, X != 0, "jaccard")),
    "nan_euclidean": ("nan_euclidean", lambda Q, X, _: nan_euclidean_distances(Q, X)),
}


def make_data(rng, name="euclidean"):
    """Return training rows sorted by class, their labels, and queries."""
    y = np.repeat([0, 1, 2], [5, 17, 23])
    values = rng.normal(size=(len(y) + 35, N_FEATURES))
    values[: len(y)] += 0.3 * y[:, None]
    if name in ("hamming", "jaccard"):
        values = values.round()
    if name == "nan_euclidean":
        values[rng.random(values.shape) < 0.1] = np.nan
    return values[: len(y)], y, values[len(y) :]


def predict_kcnn(distances, y, k):
    distances = distances.round(12)
    kth = np.column_stack([np.sort(distances[:, y == c])[:, k - 1] for c in range(3)])
    has_zero = (kth == 0).any(axis=1, keepdims=True)
    odds = np.where(has_zero, kth == 0, 1 / np.where(has_zero, 1, kth))
    return odds / odds.sum(axis=1, keepdims=True)


def predict_knn(distances, y, k):
    """Return kNN's probabilities, with tied rows dividing the remaining slots."""
    distances = distances.round(10)
    kth = np.sort(distances)[:, [k - 1]]
    inside = distances < kth
    tied = distances == kth
    tied_weights = (k - inside.sum(axis=1)) / tied.sum(axis=1)
    return (inside + tied * tied_weights[:, None]) @ np.eye(3)[y] / k


@pytest.mark.kernels
@pytest.mark.parametrize("name", METRICS)
def test_rkcnn_predict_proba_matches_numpy(name, rng):
    metric, compute_distances = METRICS[name]
    X, y, Q = make_data(rng, name)
    model = rk.RkCNNClassifier(
        2, max_features=(5, 7), n_estimators=2, random_state=0, metric=metric
    ).fit(X, y)
    outputs = [
        predict_kcnn(compute_distances(Q[:, s], X[:, s], s), y, 2)
        for s in model.subsets_
    ]
    expected = np.average(outputs, axis=0, weights=model.weights_)
    np.testing.assert_allclose(model.predict_proba(Q), expected, atol=1e-9)
    np.testing.assert_allclose(model.predict_proba(Q[:1]), expected[:1], atol=1e-9)


@pytest.mark.kernels
@pytest.mark.parametrize("name", METRICS)
def test_rknn_predict_proba_matches_numpy(name, rng):
    metric, compute_distances = METRICS[name]
    X, y, Q = make_data(rng, name)
    model = rk.RkNNClassifier(n_estimators=5, random_state=0, metric=metric).fit(X, y)
    outputs = [
        predict_knn(compute_distances(Q[:, s], X[:, s], s), y, 1)
        for s in model.subsets_
    ]
    np.testing.assert_allclose(model.predict_proba(Q), np.mean(outputs, 0), atol=1e-9)


@pytest.mark.kernels
@pytest.mark.parametrize("name", METRICS)
def test_esknn_predict_proba_matches_numpy(name, rng):
    metric, compute_distances = METRICS[name]
    X, y, Q = make_data(rng, name)
    model = rk.ESkNNClassifier(
        max_features=7, n_candidates=6, keep=1, random_state=0, metric=metric
    ).fit(X, y)
    outputs = []
    for s, counts in zip(model.subsets_, model._counts):
        distances = compute_distances(Q[:, s], X[:, s], s).repeat(counts, axis=1)
        outputs.append(predict_knn(distances, y.repeat(counts), 3))
    np.testing.assert_allclose(model.predict_proba(Q), np.mean(outputs, 0), atol=1e-9)


@pytest.mark.parametrize(
    "model, attribute",
    [
        (rk.ESkNNClassifier(n_candidates=30), "scores_"),
        (rk.RkNNClassifier(n_estimators=2), "support_"),
        (rk.RkNNClassifier(n_estimators=30, eliminate=True), "elimination_"),
    ],
)
def test_fit_tests_members_with_the_metric(model, attribute, rng):
    X, y, _ = make_data(rng)
    model.set_params(random_state=0, metric="manhattan").fit(X * WEIGHTS, y)
    expected = getattr(model, attribute)
    model.set_params(metric=rk.Minkowski(1, weights=WEIGHTS)).fit(X, y)
    np.testing.assert_allclose(getattr(model, attribute), expected)


@pytest.mark.parametrize("metric", ["manhattan", rk.Cosine(weights=WEIGHTS)])
def test_rkcnn_gives_sparse_and_dense_rows_one_result(metric, rng):
    X, y, Q = make_data(rng, "jaccard")
    model = rk.RkCNNClassifier(n_estimators=3, random_state=0, metric=metric)
    expected = model.fit(X, y).predict_proba(Q)
    actual = model.fit(sparse.csr_array(X), y).predict_proba(sparse.csr_array(Q))
    np.testing.assert_allclose(actual, expected)


def test_predict_proba_is_exact_across_query_chunks_threads_and_pickling(rng):
    X = rng.normal(size=(900, 6))
    y = np.arange(900) % 3
    Q = rng.normal(size=(200, 6))
    distances = cdist(Q, X, "cosine")
    for model_class, predict in zip(MODELS, [predict_kcnn, predict_knn]):
        model = model_class(max_features=6, n_estimators=8, metric="cosine", n_jobs=2)
        restored = pickle.loads(pickle.dumps(model.fit(X, y)))
        expected = predict(distances, y, 1)
        np.testing.assert_allclose(restored.predict_proba(Q), expected, atol=1e-7)


def test_fit_resolves_weights_by_column_label(rng):
    X, y, _ = make_data(rng)
    frame = pd.DataFrame(X).add_prefix("gene")
    scaled = frame.assign(gene7=100 * frame["gene7"])
    model = rk.RkNNClassifier(n_estimators=30, random_state=0, metric="manhattan")
    expected = model.fit(scaled[::2], y[::2]).predict_proba(scaled[1::2])
    model.set_params(metric=rk.Minkowski(1, weights={"gene7": 100}))
    actual = model.fit(frame[::2], y[::2]).predict_proba(frame[1::2])
    np.testing.assert_allclose(actual, expected)


def test_rkcnn_scores_missing_values_as_feature_means(rng):
    X, y, _ = make_data(rng, "nan_euclidean")
    model = rk.RkCNNClassifier(n_estimators=4, metric="nan_euclidean").fit(X, y)
    imputed = np.where(np.isnan(X), np.nanmean(X, axis=0), X)
    expected = [rk.separation_score(imputed[:, s], y) for s in model.subsets_]
    np.testing.assert_allclose(model.scores_, expected)


@pytest.mark.parametrize("model_class", MODELS)
def test_predict_proba_is_valid_for_an_empty_query(model_class, rng):
    X, y, _ = make_data(rng, "nan_euclidean")
    model = model_class(metric="nan_euclidean", random_state=0).fit(X, y)
    proba = model.predict_proba(np.full((1, N_FEATURES), np.nan))
    assert proba.sum() == pytest.approx(1)
    assert proba.argmax() == 2  # the largest class


@pytest.mark.parametrize("model_class", MODELS)
@pytest.mark.parametrize(
    "metric, message",
    [
        ("haversine", "latitude and longitude"),
        ("inner_product", "not a distance"),
        ("precomputed", "no features to select"),
        (rk.Gower(categorical=[0]), "numeric columns only"),
        ("correlation", "at least 2 features"),
        (rk.Minkowski(weights=[1, 0, 1, 1]), "0 for column 1"),
        (rk.Minkowski(-1), "p must be"),
        ("nonsense", "metric must be"),
    ],
)
def test_fit_rejects_a_metric_undefined_on_subsets(model_class, metric, message):
    with pytest.raises(ValueError, match=message):
        model_class(max_features=1, metric=metric).fit(np.eye(4), [0, 0, 1, 1])
