"""The metrics, indexes and input types that the estimators accept."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import rkcnn_nb as rk
from rkcnn_nb import KNNClassifier, KNNRegressor

INCREMENTAL_ESTIMATORS = [
    KNNClassifier,
    KNNRegressor,
    rk.RadiusClassifier,
    rk.RadiusRegressor,
]


ESTIMATORS = [
    *INCREMENTAL_ESTIMATORS,
    rk.KCNNClassifier,
    rk.KNNDensity,
    rk.KNNOutlierDetector,
    rk.LocalOutlierFactor,
]


@pytest.mark.parametrize("estimator_class", ESTIMATORS)
def test_fit_with_conflicting_index_metric_raises(estimator_class, rng):
    X = rng.normal(size=(30, 2))
    y = np.arange(30) % 2
    manhattan = rk.KDTreeIndex(metric="manhattan")
    for metric in "l1", "cityblock", rk.Minkowski(1):
        for index in manhattan, rk.KDTreeIndex():
            assert estimator_class(metric=metric, index=index).fit(X, y).metric_.p == 1
    for metric in "euclidean", "cosine", rk.Minkowski(1, [1, 2]):
        with pytest.raises(ValueError, match="its index has metric='manhattan'"):
            estimator_class(metric=metric, index=manhattan).fit(X, y)


@pytest.mark.parametrize(
    "estimator_class", [cls for cls in ESTIMATORS if cls is not rk.KCNNClassifier]
)
@pytest.mark.parametrize("levels", [3, 1000], ids=["duplicates", "distinct"])
def test_index_returns_training_row_indices(estimator_class, levels, rng):
    X = pd.DataFrame(rng.integers(0, levels, (400, 2)), columns=["a", "b"])
    model = estimator_class(2, metric="manhattan").fit(X, rng.integers(0, 3, 400))
    table = cdist(X[:9], X, "cityblock")
    order = np.argsort(table, kind="stable")
    if hasattr(model, "radius"):
        for actual, ranked, row in zip(
            model.index_.radius_neighbors(X[:9])[1], order, table
        ):
            assert np.array_equal(actual, ranked[row[ranked] <= 2])
    else:
        assert np.array_equal(model.index_.kneighbors(X[:9])[1], order[:, :2])
    with pytest.raises(ValueError, match="same order"):
        model.index_.kneighbors(X[["b", "a"]])


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
@pytest.mark.parametrize("estimator_class", INCREMENTAL_ESTIMATORS)
@pytest.mark.parametrize("metric", ["euclidean", "mahalanobis", "gower"])
def test_polars_and_pyarrow_inputs_equal_pandas(library, estimator_class, metric, rng):
    module = pytest.importorskip(library)
    convert = module.DataFrame if library == "polars" else module.table
    columns = {name: rng.integers(0, 9, 30) for name in "ab"}
    if metric == "gower":
        columns["c"] = rng.choice(["pop", "jazz"], 30).tolist()
    targets = {name: rng.integers(0, 3, 30) for name in "yw"}
    results = []
    for table in pd.DataFrame, convert:
        X = table(columns)
        Y = table(targets)
        model = estimator_class(3, metric=metric).fit(X, Y["y"], sample_weight=Y["w"])
        model.partial_fit(X, Y["w"], sample_weight=Y["y"])
        both = estimator_class(3, metric=metric).fit(X, Y)
        results.append(
            [
                model.predict(X),
                model.score(X, Y["y"]),
                model.explain(X).drop(columns="id"),
                model.index_.kneighbors(X, 2)[1],
                both.predict(X),
                both.score(X, Y),
            ]
        )
    for expected, actual in zip(*results):
        assert np.array_equal(expected, actual)


@pytest.mark.parametrize("metric", ["euclidean", "mahalanobis", "gower"])
def test_predict_is_invariant_to_datetime_unit(metric):
    days = np.array(["2020-01-01", "2021-01-01", "2022-01-01"], "datetime64[ns]")
    coarse = days.astype("datetime64[s]")
    model = KNNRegressor(1, metric=metric).fit(days[:2, None], [1, 2])
    model.partial_fit(coarse[2:, None], [3])
    for queries in days, coarse:
        assert model.predict(queries[:, None]).tolist() == [1, 2, 3]
        assert model.index_.kneighbors(queries[:, None])[1].tolist() == [[0], [1], [2]]


@pytest.mark.parametrize("estimator_class", INCREMENTAL_ESTIMATORS)
def test_misaligned_series_raise(estimator_class):
    X = pd.DataFrame({"a": [0, 1, 2]}, index=list("pqr"))
    y = pd.Series([0, 1, 1], X.index)
    model = estimator_class(1).fit(X, y)
    for method in model.fit, model.partial_fit, model.score:
        for labels, weights in (y[::-1], None), (y, y[::-1]):
            with pytest.raises(ValueError, match="match by index"):
                method(X, labels, sample_weight=weights)


@pytest.mark.parametrize("estimator_class", ESTIMATORS)
def test_fit_with_inner_product_raises(estimator_class):
    with pytest.raises(ValueError, match="needs a distance"):
        estimator_class(metric="inner_product").fit(np.eye(6), [0, 1] * 3)


@pytest.mark.parametrize(
    "estimator_class", INCREMENTAL_ESTIMATORS + [rk.KCNNClassifier]
)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_predict_with_precomputed_distances_equals_euclidean(
    estimator_class, container, rng
):
    X = rng.random((40, 2))
    Q = rng.random((9, 2))
    y = rng.integers(0, 3, 40)
    model = estimator_class(2, metric="precomputed").fit(container(cdist(X, X)), y)
    assert np.allclose(
        model.predict(container(cdist(Q, X))), estimator_class(2).fit(X, y).predict(Q)
    )
    if estimator_class in INCREMENTAL_ESTIMATORS:
        with pytest.raises(ValueError, match="cannot be added"):
            model.partial_fit(container(cdist(X, X)), y)


@pytest.mark.parametrize("metric", ["euclidean", "mahalanobis"])
@pytest.mark.parametrize("first_batch_size", [5, 10])
def test_index_filter_with_ambiguous_integer_raises(metric, first_batch_size, rng):
    X = pd.DataFrame(rng.random((10, 2)), index=[0, 1, 2, 3, 4, 9, 8, 7, 6, 5])
    model = KNNRegressor(1, metric=metric)
    for _, batch in X.groupby(np.arange(10) // first_batch_size):
        model.partial_fit(batch, batch[0])
    with pytest.raises(ValueError, match="ambiguous"):
        model.index_.kneighbors(X, allowed=[5])
