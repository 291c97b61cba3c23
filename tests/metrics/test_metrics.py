"""Distances, against SciPy."""

import numba
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.stats import rankdata
from sklearn.covariance import ledoit_wolf
from sklearn.metrics.pairwise import nan_euclidean_distances

import rkcnn_nb as rk
from rkcnn_nb import pairwise_distances
from rkcnn_nb.metrics.pairwise import is_same_metric

W = np.array([0.5, 2, 0, 1, 3, 1, 0.1])
ORACLES = [
    ("euclidean", dict(metric="euclidean")),
    ("sqeuclidean", dict(metric="sqeuclidean")),
    ("manhattan", dict(metric="cityblock")),
    ("chebyshev", dict(metric="chebyshev")),
    ("cosine", dict(metric="cosine")),
    ("correlation", dict(metric="correlation")),
    ("hamming", dict(metric="hamming")),
    ("jaccard", dict(metric="jaccard")),
    *[(rk.Minkowski(p), dict(metric="minkowski", p=p)) for p in (0.5, 1.5, 3, 40)],
    *[
        (rk.Minkowski(p, W), dict(metric="minkowski", p=p, w=W))
        for p in (1, 2, 3, np.inf)
    ],
    (rk.Cosine(W), dict(metric="cosine", w=W)),
    (rk.Correlation(W), dict(metric="correlation", w=W)),
    (rk.Hamming(W), dict(metric="hamming", w=W)),
    (rk.Jaccard(W), dict(metric="jaccard", w=W)),
]


@pytest.mark.kernels
@pytest.mark.parametrize("metric, scipy_options", ORACLES, ids=str)
def test_pairwise_distances_matches_scipy(metric, scipy_options, rng):
    X, Y = rng.integers(-2, 4, (21, 7)), rng.integers(-2, 4, (37, 7))
    expected = cdist(
        *((X != 0, Y != 0) if scipy_options["metric"] == "jaccard" else (X, Y)),
        **scipy_options,
    )
    np.testing.assert_allclose(
        pairwise_distances(X, Y, metric), expected, rtol=1e-11, atol=1e-14
    )


def test_spearman_matches_correlation_of_ranks(rng):
    X = rng.integers(0, 5, (20, 9))
    ranks = rankdata(X, axis=1)
    assert np.allclose(
        pairwise_distances(X, metric="spearman"), cdist(ranks, ranks, "correlation")
    )


@pytest.mark.parametrize("shape", [(60, 4), (8, 30)])
def test_mahalanobis_shrinks_the_correlations(shape, rng):
    X = rng.normal(size=shape) @ rng.normal(size=(shape[1], shape[1])) + 1e6
    Q, spread = X[:5] + rng.normal(size=(5, shape[1])), X.std(axis=0, ddof=1)
    shrinkage = ledoit_wolf((X - X.mean(axis=0)) / spread)[1]
    covariance = (1 - shrinkage) * np.cov(X.T) + shrinkage * np.diag(spread**2)
    expected = cdist(Q, X, "mahalanobis", VI=np.linalg.inv(covariance))
    assert np.allclose(pairwise_distances(Q, X, "mahalanobis"), expected)


def test_mahalanobis_rejects_singular_covariance(rng):
    with pytest.raises(ValueError, match="singular"):
        pairwise_distances(rng.normal(size=(4, 9)), metric=rk.Mahalanobis(0))


@pytest.mark.parametrize(
    "metric", [m for m, _ in ORACLES] + ["spearman", "mahalanobis", "gower"], ids=str
)
def test_distance_between_identical_rows_is_exactly_zero(metric, rng):
    X = np.vstack([rng.normal(1e5, 3, (30, 7)), np.zeros(7), np.full(7, 0.1)])
    assert all(pairwise_distances(X[[i]], X, metric)[0, i] == 0 for i in range(len(X)))


@pytest.mark.kernels
def test_nan_metrics_rescale_shared_columns(rng):
    X = np.where(rng.random((40, 6)) < 0.4, np.nan, rng.normal(size=(40, 6)))
    expected = np.nan_to_num(nan_euclidean_distances(X), nan=np.inf)
    assert np.allclose(
        pairwise_distances(X, metric="nan_euclidean"), expected, atol=1e-7
    )
    assert pairwise_distances([[1, 2, np.nan]], [[3, 2, 1]], "nan_manhattan") == 3
    with pytest.raises(ValueError, match="NaN"):
        pairwise_distances(X, metric="cosine")


@pytest.mark.kernels
def test_gower_matches_reference_loop(rng):
    table = pd.DataFrame(
        {
            "tempo": np.where(rng.random(25) < 0.2, np.nan, rng.normal(120, 20, 25)),
            "genre": rng.choice(np.array(["jazz", "rock", None]), 25),
            "key": rng.integers(-12, 24, 25),
            "day": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.integers(0, 99, 25), "D"),
        }
    )

    def compute_reference(a, b):
        difference = abs(a.key - b.key) % 12
        scores = [
            abs(a.tempo - b.tempo) / (table.tempo.max() - table.tempo.min()),
            np.nan if pd.isna(a.genre) or pd.isna(b.genre) else a.genre != b.genre,
            min(difference, 12 - difference) / 6,
            abs(a.day - b.day) / (table.day.max() - table.day.min()),
        ]
        return np.ma.average(np.ma.masked_invalid(scores), weights=[1, 3, 1, 1])

    expected = [
        [compute_reference(a, b) for b in table.itertuples()]
        for a in table.itertuples()
    ]
    metric = rk.Gower(circular={"key": 12}, weights={"genre": 3})
    assert np.allclose(pairwise_distances(table, metric=metric), expected)


def test_gower_unseen_categories_match_only_themselves():
    index = rk.BruteForceIndex(metric="gower").fit(pd.DataFrame({"genre": ["jazz"]}))
    index.add(pd.DataFrame({"genre": ["folk", "punk"]}))
    distances, rows = index.kneighbors(pd.DataFrame({"genre": ["punk"]}), 3)
    assert rows.tolist() == [[2, 0, 1]] and distances.tolist() == [[0, 1, 1]]


def test_pairwise_distances_avoids_overflow_and_underflow():
    assert pairwise_distances(np.array([[3], [5]], np.uint8))[0, 1] == 2
    assert np.isclose(pairwise_distances([[0, 0], [3e-200, 4e-200]])[0, 1] * 1e200, 5)
    assert np.isclose(
        pairwise_distances([[0, 0], [1e9, 1]], metric=rk.Minkowski(500))[0, 1], 1e9
    )
    assert np.isclose(
        pairwise_distances([[1e-200, 0], [0, 1e-200]], metric="cosine")[0, 1], 1
    )
    with pytest.raises(ValueError, match="beyond the limit"):
        pairwise_distances([[1e200]])


def test_callable_metric_matches_scipy(rng):
    def compute_l1(a, b):
        return np.abs(a - b).sum()

    X = rng.normal(size=(9, 3))
    for function in (compute_l1, numba.njit(compute_l1)):
        assert np.allclose(
            pairwise_distances(X, metric=function), cdist(X, X, "cityblock")
        )
    with pytest.raises(ValueError, match="returned nan"):
        pairwise_distances(X, metric=lambda a, b: np.nan)


@pytest.mark.kernels
@pytest.mark.parametrize(
    "metric", ["euclidean", "cosine", "jaccard", "nan_manhattan", "gower"]
)
@pytest.mark.parametrize("row_count", [1, 16, 17, 333])
def test_symmetric_matrix_equals_full_computation(metric, row_count, rng):
    X = rng.normal(size=(row_count, 70)).round(1)
    expected = pairwise_distances(X, X.copy(), metric, n_jobs=1)
    assert np.array_equal(pairwise_distances(X, metric=metric, n_jobs=3), expected)


def test_callable_metric_may_be_asymmetric():
    X = np.arange(40)[:, None]
    distances = pairwise_distances(X, metric=lambda a, b: max(b[0] - a[0], 0))
    assert np.array_equal(distances, np.maximum(X.T - X, 0))


@pytest.mark.kernels
@pytest.mark.parametrize(
    "metric",
    ["euclidean", "sqeuclidean", "manhattan", "cosine", "jaccard", "inner_product"]
    + [rk.Minkowski(1, W), rk.Jaccard(W)],
    ids=str,
)
def test_sparse_distances_match_dense(metric, rng):
    X = rng.normal(size=(40, 7)) * (rng.random((40, 7)) < 0.4)
    X[:2] = 0
    X[2:5] = X[5] * [[1], [1 + 1e-9], [-1]]
    S = sparse.csr_array(X)
    expected = pairwise_distances(X, metric=metric)
    for actual in pairwise_distances(S, None, metric), pairwise_distances(X, S, metric):
        np.testing.assert_allclose(actual, expected, rtol=1e-11, atol=1e-20)


@pytest.mark.kernels
def test_inner_product_is_negated_dot_product(rng):
    X = rng.integers(-9, 9, (37, 5))
    assert np.array_equal(pairwise_distances(X, metric="inner_product"), -X @ X.T)


def compute_great_circle(a, b):
    """Vincenty's formula for a sphere, which is accurate at every distance."""
    difference = a[1] - b[1]
    north = np.cos(a[0]) * np.sin(b[0]) - np.sin(a[0]) * np.cos(b[0]) * np.cos(
        difference
    )
    along = np.sin(a[0]) * np.sin(b[0]) + np.cos(a[0]) * np.cos(b[0]) * np.cos(
        difference
    )
    return np.arctan2(np.hypot(np.cos(b[0]) * np.sin(difference), north), along)


@pytest.mark.kernels
def test_haversine_matches_vincenty_formula(rng):
    X = rng.uniform(-1, 1, (30, 2)) * [np.pi / 2, np.pi]
    X[:4] = np.radians([[10, 179.9], [10, -179.9], [90, 0], [-90, 50]])
    nearby = X * (1 - 1e-9)
    actual = pairwise_distances(X, np.vstack([X, nearby]), "haversine")
    expected = cdist(X, np.vstack([X, nearby]), compute_great_circle)
    expected[expected > np.pi - 1e-7] = np.pi
    np.testing.assert_allclose(actual, expected, rtol=1e-12, atol=1e-15)
    opposite = X * [-1, 1] + [0, np.pi]
    assert (pairwise_distances(X, opposite, "haversine").diagonal() == np.pi).all()


@pytest.mark.parametrize(
    "index_class", [rk.KDTreeIndex, rk.BallTreeIndex, rk.BruteForceIndex]
)
@pytest.mark.parametrize("metric", ["haversine", "sqeuclidean"])
def test_index_distances_match_pairwise_distances(index_class, metric, rng):
    X = rng.uniform(-1, 1, (700, 2)) * [np.pi / 2, np.pi]
    Q = np.column_stack([np.linspace(-1.5, 1.5, 20), np.resize([np.pi, -3.1], 20)])
    table = pairwise_distances(Q, X, metric)
    index = index_class(6, metric=metric).fit(X)
    distances, rows = index.kneighbors(Q)
    assert np.array_equal(rows, table.argsort(kind="stable")[:, :6])
    assert np.array_equal(distances, np.sort(table)[:, :6])
    for radius in table[0, 0], 0.3, np.pi:
        sizes = [len(actual) for actual in index.radius_neighbors(Q, radius)[1]]
        assert sizes == (table <= radius).sum(axis=1).tolist()


@pytest.mark.parametrize(
    "rows, message",
    [([[48.9, 2.4]], "radians"), ([[0, 30]], "radians"), ([[0] * 3], "3 col")],
)
def test_haversine_rejects_invalid_coordinates(rows, message):
    with pytest.raises(ValueError, match=message):
        pairwise_distances(rows, metric="haversine")


def test_precomputed_accepts_dense_and_sparse_matrices(rng):
    D = rng.random((6, 6))
    graph = sparse.csr_array(([0.0, 2.0], ([0, 1], [3, 0])), (2, 6))
    expected = np.full((2, 6), np.inf)
    expected[[0, 1], [3, 0]] = 0, 2
    for fitted in D, sparse.csr_array(D):
        assert np.array_equal(pairwise_distances(fitted, metric="precomputed"), D)
        assert np.array_equal(
            pairwise_distances(graph, fitted, "precomputed"), expected
        )
        assert not pairwise_distances(0 * D, fitted, "precomputed").any()
    reversed_rows = pd.DataFrame(D)[::-1]
    for invalid, message in (
        (D[:5], "square"),
        (-D, "Negative"),
        (reversed_rows, "orders"),
    ):
        with pytest.raises(ValueError, match=message):
            pairwise_distances(invalid, metric="precomputed")


def test_is_same_metric_compares_parameters():
    groups = [
        ["l1", "cityblock", "manhattan", rk.Minkowski(1.0)],
        ["l2", "euclidean", rk.Minkowski()],
        ["sqeuclidean"],
        ["nan_euclidean", rk.Minkowski(missing=True)],
        ["cosine", rk.Cosine()],
        ["correlation"],
        [rk.Cosine([1, 2]), rk.Cosine(np.array([1.0, 2.0]))],
        [rk.Cosine({"a": 2}), rk.Cosine(pd.Series({"a": 2}))],
        [compute_great_circle],
    ]
    numbered = [(i, metric) for i, group in enumerate(groups) for metric in group]
    for i, a in numbered:
        for j, b in numbered:
            assert is_same_metric(a, b) == (i == j), (a, b)
