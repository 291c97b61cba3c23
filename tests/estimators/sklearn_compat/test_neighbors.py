"""`rkcnn_nb.neighbors`, against scikit-learn's classes and under its own tests."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import neighbors as theirs
from sklearn.cluster import DBSCAN
from sklearn.metrics import DistanceMetric
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from rkcnn_nb import neighbors as ours

# The tests that may fail, and how. The guide from_scikit_learn lists each difference.
DIFFERENCES = {
    # They read scikit-learn's private `_fit_method`.
    "test_auto_algorithm": "_fit_method",
    "test_neighbors_minkowski_semimetric_algo_warn": "DID NOT WARN",
    # Radius results are always sorted by distance.
    "test_k_and_radius_neighbors_train_is_not_query": "Arrays are not equal",
    "test_k_and_radius_neighbors_duplicates": "Arrays are not equal",
    # We answer where scikit-learn refuses.
    "test_predict_sparse_ball_kd_tree": "DID NOT RAISE",
    "test_precomputed_sparse_invalid": "DID NOT RAISE",
    "test_KNeighborsClassifier_raise_on_all_zero_weights": "DID NOT RAISE",
    # We refuse sooner, or in other words.
    "test_neighbors_validate_parameters": "Sparse input is not supported",
    "test_kneighbors_regressor_sparse": "DID NOT RAISE|Regex pattern did not match",
    # We refuse a VI that gives no distance, an estimator in place of the rows, and
    # sparse rows for a function.
    "test_kneighbors_brute_backend": "negative eigenvalue",
    "test_radius_neighbors_brute_backend": "negative eigenvalue",
    "test_unsupervised_inputs": "NearestNeighbors",
    "test_sparse_metric_callable": "Sparse input is not supported",
}
CLASSES = [name for name in ours.__all__ if name[0].isupper()]
PREDICTORS = [name for name in CLASSES if name.endswith(("Classifier", "Regressor"))]


def test_scikit_learn_suite_fails_only_on_documented_differences(tmp_path):
    paths = [str(Path(__file__).parent), *sys.path]
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--tb=line", "-p", "sklearn_swap"]
        + ["-p", "no:cacheprovider", "--junitxml", "report.xml"]
        + ["--pyargs", "sklearn.neighbors.tests.test_neighbors"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(paths), "PYTEST_ADDOPTS": ""},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 1, run.stdout + run.stderr  # they ran, and some failed
    cases = ElementTree.parse(tmp_path / "report.xml").iter("testcase")
    ran = [case for case in cases if case.find("skipped") is None]
    failed = [
        (case.get("name"), outcome.get("message"))
        for case in ran
        for outcome in case
        if outcome.tag in ("failure", "error")
    ]
    assert not [
        (name, message)
        for name, message in failed
        if not re.search(DIFFERENCES.get(name.partition("[")[0], "(?!)"), message)
    ]
    assert len(ran) >= 360
    assert len(failed) <= len(ran) / 10


def get_parameters(function):
    listed = inspect.signature(function).parameters.values()
    return [(parameter.name, parameter.kind, parameter.default) for parameter in listed]


def get_public_names(model):
    names = {name for name in dir(model) if hasattr(model, name) and name[0] != "_"}
    return {name for name in names if not name.endswith("_request")}


@pytest.mark.parametrize("name", ours.__all__)
def test_signatures_and_attributes_match_scikit_learn(name, rng):
    assert get_parameters(getattr(ours, name)) == get_parameters(getattr(theirs, name))
    if name not in CLASSES:
        return
    X = pd.DataFrame(rng.random((30, 2)), columns=["a", "b"])
    y = np.arange(30) % 2
    for options in [{}] + [{"novelty": True}] * (name == "LocalOutlierFactor"):
        model = getattr(ours, name)(p=3, **options).fit(X, y)
        reference = getattr(theirs, name)(p=3, **options).fit(X, y)
        unused = {key for key, value in vars(reference).items() if value is None}
        for key in get_public_names(reference) - unused:
            expected = getattr(reference, key)
            if callable(expected) and key != "set_output":
                assert [
                    parameter[0] for parameter in get_parameters(getattr(model, key))
                ] == [
                    parameter[0] for parameter in get_parameters(expected)
                ] or key in ("fit_transform", "fit_predict")
            elif key == "negative_outlier_factor_":
                assert np.allclose(getattr(model, key), expected)
            elif not callable(expected):
                np.testing.assert_equal(getattr(model, key), expected)
        assert not [
            key
            for key in get_public_names(model) - get_public_names(reference)
            if callable(getattr(model, key))
        ]


@pytest.mark.filterwarnings("ignore:One or more samples")
@pytest.mark.parametrize("name", CLASSES)
def test_classes_pass_check_estimator(name):
    results = check_estimator(getattr(ours, name)(), on_skip=None, on_fail=None)
    failed = [result for result in results if result["status"] == "failed"]
    assert not [(result["check_name"], result["exception"]) for result in failed]


@pytest.mark.kernels
@pytest.mark.parametrize(
    "metric",
    [
        *("canberra", "braycurtis", "dice", "rogerstanimoto", "russellrao"),
        *("sokalsneath", "yule", "seuclidean", "mahalanobis", "minkowski"),
    ],
)
def test_extra_metrics_match_scipy(metric, rng):
    X = rng.normal(size=(70, 9)) * rng.integers(0, 2, (70, 9))
    X[:, 0] = 1  # SciPy gives NaN for two empty rows
    root = rng.normal(size=(9, 9))
    params = {
        "seuclidean": {"V": rng.random(9) + 0.1},
        "mahalanobis": {"VI": root @ root.T},
        "minkowski": {"p": 3, "w": rng.random(9)},
    }.get(metric, {})
    values = X if params or metric in ("canberra", "braycurtis") else X != 0
    expected = cdist(values[:20], values, metric, **params)
    model = ours.NearestNeighbors(metric=metric, p=None, metric_params=params).fit(X)
    distances, rows = model.kneighbors(X[:20], 70)
    assert np.allclose(distances, np.take_along_axis(expected, rows, axis=1))
    assert np.allclose(distances, np.sort(expected))


def test_fit_with_invalid_parameters_raises():
    for options, message in [
        ({"metric": "cosine", "metric_params": {"w": [1, 2]}}, "does not take"),
        ({"metric": "seuclidean"}, "needs variances"),
        ({"metric": "mahalanobis"}, "needs V or VI"),
        ({"metric": "mahalanobis", "metric_params": {"VI": [[1]]}}, "of shape"),
        ({"metric": DistanceMetric.get_metric("minkowski", p=3)}, "by name"),
        ({"metric": "inner_product"}, "needs a distance"),
        ({"algorithm": "fast"}, "algorithm must be"),
        ({"n_neighbors": 0}, "n_neighbors must be"),
    ]:
        model = ours.NearestNeighbors(**options)
        with pytest.raises(ValueError, match=message):
            model.fit(np.eye(2))
        assert not hasattr(model, "n_samples_fit_")


def weight_relative_to_farthest(distances):
    weights = [1.1 - row / row.max() for row in distances]
    if distances.ndim == 2:
        return np.array(weights)
    return np.fromiter(weights, object)


@pytest.mark.parametrize("name", PREDICTORS)
@pytest.mark.parametrize("weights", [None, "distance", weight_relative_to_farthest])
@pytest.mark.parametrize("outputs", [(), (2,)])
def test_predictions_match_scikit_learn(name, weights, outputs, rng):
    X = rng.random((80, 3))
    Q = rng.random((20, 3))
    y = rng.integers(0, 2, (80, *outputs))
    y = y if name.endswith("Classifier") else y + rng.random(y.shape)
    model, reference = (
        getattr(module, name)(weights=weights).fit(X, y) for module in (ours, theirs)
    )
    method = "predict_proba" if name.endswith("Classifier") else "predict"
    for fitted in model, reference:  # takes effect without a new fit
        fitted.set_params(**{"n_neighbors": 7} if name[0] == "K" else {"radius": 0.6})
    for queries in Q, None:
        assert np.allclose(
            getattr(model, method)(queries), getattr(reference, method)(queries)
        )
        if name[0] == "K":
            assert np.allclose(model.predict(queries), reference.predict(queries))


@pytest.mark.parametrize("name", PREDICTORS)
@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.coo_array])
@pytest.mark.parametrize("n_values", [2, 3], ids=["multilabel", "multiclass"])
def test_fit_with_sparse_y_matches_scikit_learn(name, container, n_values, rng):
    X = rng.random((60, 2))
    Y = rng.integers(0, n_values, (60, 3))
    Y = Y if name.endswith("Classifier") else Y.astype(float)
    model = getattr(ours, name)(weights="distance").fit(X, container(Y))
    reference = getattr(theirs, name)(weights="distance").fit(X, Y)
    for queries in rng.random((20, 2)), None:
        predicted = model.predict(queries)
        expected = reference.predict(queries)
        assert type(predicted) is np.ndarray
        assert predicted.dtype == expected.dtype
        assert np.allclose(predicted, expected)
    assert model.score(X, container(Y)) == pytest.approx(1)


@pytest.mark.parametrize("queries", [[[0], [20]], None])
def test_predict_without_neighbors_returns_outlier_label(queries):
    X = [[0], [9], [1]]
    y = ["a", "b", "a"]
    model = ours.RadiusNeighborsClassifier(outlier_label="b").fit(X, y)
    assert model.predict(queries)[:2].tolist() == ["a", "b"]
    assert model.predict_proba(queries)[:2].tolist() == [[1, 0], [0, 1]]
    model.set_params(outlier_label="stranger").fit(X, np.array(y))
    with pytest.warns(UserWarning, match="not in training classes"):
        assert model.predict(queries)[:2].tolist() == ["a", "stranger"]
    with pytest.raises(ValueError, match=r"test samples \[1\]"):
        model.set_params(outlier_label=None).fit(X, y).predict(queries)


def test_radius_neighbors_accepts_one_radius_per_query(rng):
    X = rng.random((50, 2))
    radii = rng.random(50) / 2
    rows = ours.NearestNeighbors().fit(X).radius_neighbors(X, radii, False)
    assert [sorted(query_rows) for query_rows in rows] == [
        np.flatnonzero(inside).tolist() for inside in cdist(X, X) <= radii[:, None]
    ]


def test_local_outlier_factor_matches_scikit_learn(rng):
    X = rng.normal(size=(100, 3))
    Q = np.vstack([X[:5], rng.normal(size=(20, 3))])
    table = cdist(X, X) + 1e-9 * np.eye(100)  # a diagonal with rounding errors
    graph = ours.KNeighborsTransformer(n_neighbors=25).fit(X)
    reference = theirs.LocalOutlierFactor(novelty=True, contamination=0.1).fit(X)
    for metric, rows, queries in [
        ("minkowski", X, Q),
        ("precomputed", table, cdist(Q, X)),
        ("precomputed", graph.transform(X), graph.transform(Q)),
    ]:
        model = ours.LocalOutlierFactor(metric=metric, novelty=True, contamination=0.1)
        model.fit(rows)
        assert np.allclose(
            model.negative_outlier_factor_, reference.negative_outlier_factor_
        )
        assert np.allclose(
            model.decision_function(queries), reference.decision_function(Q)
        )
        assert np.array_equal(model.predict(queries), reference.predict(Q))
        assert np.array_equal(model.predict(), reference.predict())


def test_graphs_work_in_scikit_learn_pipelines(rng):
    X = rng.random((100, 2))
    steps = (
        ours.RadiusNeighborsTransformer(radius=0.1),
        DBSCAN(0.1, metric="precomputed"),
    )
    assert np.array_equal(
        make_pipeline(*steps).fit_predict(X), DBSCAN(0.1).fit_predict(X)
    )
    fitted = ours.NearestNeighbors().fit(X)
    for include_self in False, True, "auto":
        expected = theirs.kneighbors_graph(X, 3, include_self=include_self)
        graph = ours.kneighbors_graph(fitted, 3, include_self=include_self)
        assert type(graph) is type(expected)
        assert np.array_equal(graph.toarray(), expected.toarray())


def test_predict_on_precomputed_graph_uses_linear_memory(peak_bytes):
    size = 50_000  # its 2.5 billion pairs would take minutes
    rows = (np.arange(size)[:, None] + [0, 1, 2]) % size
    offsets = np.arange(size + 1) * 3
    graph = sparse.csr_array((np.tile([0.0, 1, 2], size), rows.ravel(), offsets))
    y = np.arange(size) % 7
    model = ours.KNeighborsRegressor(2, metric="precomputed").fit(graph, y)
    assert np.allclose(model.predict(graph), y[rows[:, :2]].mean(axis=1))
    assert np.array_equal(model.kneighbors()[1], rows[:, 1:])
    assert peak_bytes(lambda: model.predict(graph)) < 200 * graph.nnz
    with pytest.raises(ValueError, match="lists only 3"):
        model.set_params(n_neighbors=4).predict(graph)


def test_package_import_exposes_neighbors():
    code = "import rkcnn_nb as rk; rk.neighbors.NearestNeighbors()"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
