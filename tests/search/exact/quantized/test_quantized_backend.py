"""On data that loosens the quantized bound, search stays exact and seldom falls back."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import rkcnn_nb as rk
from rkcnn_nb.search.exact import lazy
from rkcnn_nb.search.exact.quantized import backend

N_ROWS, N_FEATURES, N_QUERIES = 9000, 24, 40


@pytest.fixture(autouse=True)
def eager_build(monkeypatch):
    monkeypatch.setattr(lazy, "_BUILD_COST_IN_QUERIES", 0)


@pytest.fixture
def fallback_fractions(monkeypatch):
    """Record the fraction of all the pairs that each matrix-product fallback scans."""
    fractions = []
    scan_with_gemm = backend.scan_with_gemm

    def record_fallback(context, fallback, points, parameters):
        fractions.append(len(fallback.indices) * len(points) / (N_ROWS * N_QUERIES))
        scan_with_gemm(context, fallback, points, parameters)

    monkeypatch.setattr(backend, "scan_with_gemm", record_fallback)
    return fractions


def insert_sentinel(table, rng, sentinel=-99999, fraction=1 / 3, n_columns=1):
    table[:, :n_columns][rng.random((len(table), n_columns)) < fraction] = sentinel


def shift_queries(table, rng, offset=3):
    table[:N_QUERIES] += offset


def rescale_rows(table, rng, draw_factors):
    table *= draw_factors(rng)


def separate_clusters(table, rng, separation=1e6):
    table += (
        separation * rng.normal(size=(5, N_FEATURES))[rng.integers(5, size=len(table))]
    )


def draw_lognormal(rng):
    return rng.lognormal(0, 2, (N_ROWS + N_QUERIES, 1))


TIGHT_CASES = {
    "shifted": shift_queries,
    "shifted far": lambda *a: shift_queries(*a, offset=1e4),
    "sentinel": insert_sentinel,
    "sentinel in three columns": lambda *a: insert_sentinel(*a, n_columns=3),
    "huge sentinel": lambda *a: insert_sentinel(*a, sentinel=9.97e36),
    "rare sentinel": lambda *a: insert_sentinel(*a, fraction=0.02),
    "tight clusters": separate_clusters,
    "one huge column": lambda *a: rescale_rows(
        *a, lambda _: [1e7] + [1] * (N_FEATURES - 1)
    ),
}
LOOSE_CASES = {
    "sentinel and shifted": lambda *a: (
        insert_sentinel(*a),
        shift_queries(*a, offset=300),
    ),
    "clusters beyond any fold": lambda *a: separate_clusters(*a, separation=1e12),
    "queries beyond all detail": lambda *a: shift_queries(*a, offset=1e17),
    "log-normal norms": lambda *a: rescale_rows(*a, draw_lognormal),
    "heavy tails": lambda *a: rescale_rows(
        *a, lambda rng: rng.standard_cauchy((N_ROWS + N_QUERIES, N_FEATURES))
    ),
    "huge": lambda *a: rescale_rows(*a, lambda rng: 1e140 * draw_lognormal(rng)),
    "tiny rows": lambda table, _: np.multiply(table[60:], 1e-170, out=table[60:]),
}
CASES = TIGHT_CASES | LOOSE_CASES


def make_dataset(name, rng):
    table = rng.normal(size=(N_ROWS + N_QUERIES, N_FEATURES))
    CASES[name](table, rng)
    return table[:N_QUERIES], table[N_QUERIES:]


def compute_reference_distances(Q, X):
    return np.sqrt(sum((X[:, j] - Q[:, j, None]) ** 2 for j in range(N_FEATURES)))


def assert_nearest(result, table):
    distances, rows = result
    expected = table.argsort(axis=1, kind="stable")[:, : rows.shape[1]]
    np.testing.assert_array_equal(rows, expected)
    np.testing.assert_array_equal(distances, np.take_along_axis(table, expected, 1))


@pytest.mark.kernels
@pytest.mark.parametrize("name", CASES)
def test_euclidean_search_is_exact_on_every_path(name, rng):
    Q, X = make_dataset(name, rng)
    table = compute_reference_distances(Q, X)
    index = rk.BruteForceIndex().fit(X)
    for k in (1, 10, 70):
        assert_nearest(index.kneighbors(Q, k), table)
    allowed = rng.random(N_ROWS) < 0.3
    assert_nearest(index.kneighbors(Q, 10, allowed), np.where(allowed, table, np.inf))
    radius = np.sort(table[0])[20]
    for rows, distances in zip(index.radius_neighbors(Q, radius)[1], table):
        assert np.array_equal(np.sort(rows), np.flatnonzero(distances <= radius))


@pytest.mark.parametrize("name", TIGHT_CASES)
def test_kneighbors_with_a_tight_bound_seldom_falls_back(name, rng, fallback_fractions):
    Q, X = make_dataset(name, rng)
    rk.BruteForceIndex().fit(X).kneighbors(Q, 10)
    assert sum(fallback_fractions) < 0.05


def test_kneighbors_with_a_loose_bound_falls_back_to_gemm(rng, fallback_fractions):
    Q, X = make_dataset("sentinel and shifted", rng)
    rk.BruteForceIndex().fit(X).kneighbors(Q, 10)
    assert sum(fallback_fractions) == pytest.approx(1)


def test_kneighbors_with_a_filter_does_not_fall_back(rng, fallback_fractions):
    X = rng.normal(size=(N_ROWS, N_FEATURES))
    index = rk.BruteForceIndex().fit(X)
    index.kneighbors(X[:N_QUERIES], 10, allowed=rng.random(N_ROWS) < 0.1)
    assert not fallback_fractions


@pytest.mark.parametrize("name", ["shifted", "sentinel", "sentinel and shifted"])
def test_kneighbors_applies_feature_weights_on_every_path(name, rng):
    Q, X = make_dataset(name, rng)
    weights = np.append(rng.lognormal(size=N_FEATURES - 1), 0)
    result = rk.BruteForceIndex(metric=rk.Minkowski(2, weights)).fit(X).kneighbors(Q)
    assert np.array_equal(result[1], cdist(Q, X, w=weights).argsort(axis=1)[:, :5])


def compute_negated_products(Q, X):
    return -sum(X[:, j] * Q[:, j, None] for j in range(X.shape[1]))


@pytest.mark.kernels
@pytest.mark.parametrize("name", CASES)
def test_inner_product_search_is_exact_on_every_path(name, rng):
    Q, X = make_dataset(name, rng)
    Q[0] = 0
    Q[1] *= 1e-200
    table = compute_negated_products(Q, X)
    index = rk.AutoIndex(metric="inner_product").fit(X)
    for k in (1, 10, 70):
        assert_nearest(index.kneighbors(Q, k), table)
    allowed = rng.random(N_ROWS) < 0.3
    assert_nearest(index.kneighbors(Q, 10, allowed), np.where(allowed, table, np.inf))


@pytest.mark.parametrize("spread", [0, 1, 2])
def test_inner_product_search_seldom_falls_back(spread, rng, fallback_fractions):
    table = rng.normal(1, 1, size=(N_ROWS + N_QUERIES, N_FEATURES))
    table *= rng.lognormal(0, spread, (len(table), 1))
    Q, X = table[:N_QUERIES], table[N_QUERIES:].astype(np.float32)
    result = rk.BruteForceIndex(metric="inner_product").fit(X).kneighbors(Q, 10)
    assert_nearest(result, compute_negated_products(Q, X))
    assert sum(fallback_fractions) < 0.05


def test_kneighbors_falls_back_for_queries_outside_the_projection(
    rng, fallback_fractions
):
    X = rng.normal(size=(N_ROWS, 200)).cumsum(axis=1)
    Q = rng.normal(size=(N_QUERIES, 200)) * np.geomspace(1, 1e4, N_QUERIES)[:, None]
    index = rk.BruteForceIndex().fit(X)
    assert np.array_equal(index.kneighbors(Q)[1], cdist(Q, X).argsort(axis=1)[:, :5])
    assert index.store_.segments[0].built.backend.quantized.quantizer.projection
    assert fallback_fractions
