"""Every exact index equals a direct float64 computation."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.stats import rankdata
from sklearn.metrics.pairwise import haversine_distances

import rkcnn_nb as rk
from rkcnn_nb.search.exact import lazy

BRUTE, KD, BALL, AUTO = (
    rk.BruteForceIndex,
    rk.KDTreeIndex,
    rk.BallTreeIndex,
    rk.AutoIndex,
)
INDEXES = {
    "brute": BRUTE,
    "kd": KD,
    "median": partial(KD, split="median", leaf_size=3),
    "ball": BALL,
    "auto": AUTO,
}
parametrize_indexes = pytest.mark.parametrize(
    "index_class", INDEXES.values(), ids=INDEXES
)


@pytest.fixture
def eager_build(monkeypatch):
    """Make a lazy backend build its replacement at the first query."""
    monkeypatch.setattr(lazy, "_BUILD_COST_IN_QUERIES", 0)


def generate_edge_cases(rng):
    """Yield tables of odd sizes, whose first rows are the queries."""
    normal = rng.normal(size=(1237, 7))
    yield normal
    yield normal[:41, :1]
    yield rng.integers(0, 3, (900, 4))  # many duplicates
    yield rng.integers(0, 2, (700, 19))  # many ties
    yield rng.integers(-128, 128, (601, 3)).astype(np.int8)
    yield normal + 1.7e9
    yield (normal + 1e4).astype(np.float32)
    yield normal * 1e-6 + 1e4 * rng.normal(size=(3, 7))[rng.integers(0, 3, 1237)]
    yield rng.standard_cauchy((800, 5)) ** 3
    yield np.sort(normal, axis=0)[::-1, ::2]
    yield np.broadcast_to(normal[:1], (600, 7))  # read-only, and all alike
    yield np.asfortranarray(rng.normal(size=(530, 65)) * 1e-9)


def compute_reference_distances(Q, X, term=np.square, finalize=np.sqrt):
    differences = np.asarray(Q, float)[:, None] - np.asarray(X, float)
    return finalize(term(differences).cumsum(axis=2)[..., -1])


def assert_exact(index, Q, table, k):
    order = table.argsort(axis=1, kind="stable")
    ranked = np.take_along_axis(table, order, axis=1)
    distances, rows = index.kneighbors(Q, k)
    np.testing.assert_array_equal(rows, order[:, :k])
    np.testing.assert_array_equal(distances, ranked[:, :k])
    radius = distances[0, -1]
    distances, rows = index.radius_neighbors(Q, radius)
    for i, mask in enumerate(ranked <= radius):
        np.testing.assert_array_equal(rows[i], order[i, mask])
        np.testing.assert_array_equal(distances[i], ranked[i, mask])


@pytest.mark.kernels
@parametrize_indexes
def test_euclidean_search_equals_the_reference_bit_for_bit(
    index_class, rng, eager_build
):
    for table in generate_edge_cases(rng):
        Q, X = table[:13], table[7:]
        index = index_class().fit(X)
        for k in (1, 10, 23, min(200, len(X))):
            assert_exact(index, Q, compute_reference_distances(Q, X), k)


def generate_float64_edge_cases(rng):
    return (np.asarray(table, float) for table in generate_edge_cases(rng))


def compute_mahalanobis(Q, X):
    covariance = np.atleast_2d(np.cov(X.T))
    variances = np.where(np.ptp(X, axis=0), np.diag(covariance), 1)
    return cdist(
        Q, X, "mahalanobis", VI=np.linalg.inv((covariance + np.diag(variances)) / 2)
    )


METRICS = {
    "manhattan": ("manhattan", partial(cdist, metric="cityblock")),
    "chebyshev": ("chebyshev", partial(cdist, metric="chebyshev")),
    "p=3": (rk.Minkowski(3), partial(cdist, metric="minkowski", p=3)),
    "p=0.5": (rk.Minkowski(0.5), partial(cdist, metric="minkowski", p=0.5)),
    "weighted": (
        rk.Minkowski(2, {0: 7.0}),
        lambda Q, X: cdist(Q, X, w=[7] + [1] * (X.shape[1] - 1)),
    ),
    "sqeuclidean": ("sqeuclidean", partial(cdist, metric="sqeuclidean")),
    "hamming": ("hamming", partial(cdist, metric="hamming")),
    "jaccard": ("jaccard", lambda Q, X: cdist(Q != 0, X != 0, "jaccard")),
    "cosine": ("cosine", partial(cdist, metric="cosine")),
    "correlation": ("correlation", partial(cdist, metric="correlation")),
    "spearman": (
        "spearman",
        lambda Q, X: cdist(rankdata(Q, axis=1), rankdata(X, axis=1), "correlation"),
    ),
    "mahalanobis": (rk.Mahalanobis(0.5), compute_mahalanobis),
}


@pytest.mark.kernels
@pytest.mark.parametrize("name", METRICS)
def test_search_equals_pairwise_distances_for_every_metric(name, rng, eager_build):
    metric, oracle = METRICS[name]
    unsupported = {"p=0.5": BALL, "jaccard": KD}.get(name)
    for table in generate_float64_edge_cases(rng):
        Q, X = table[:13], table[7:]
        actual, expected = rk.pairwise_distances(Q, X, metric), oracle(Q, X)
        is_defined = np.isfinite(expected)
        atol = (
            1e-12 if name in ("cosine", "correlation", "spearman", "mahalanobis") else 0
        )
        np.testing.assert_allclose(
            actual[is_defined],
            expected[is_defined],
            rtol=1e-5 if atol else 1e-11,
            atol=atol,
        )
        for index_class in {BRUTE, KD, BALL, AUTO} - {unsupported}:
            assert_exact(index_class(metric=metric).fit(X), Q, actual, 10)
    if unsupported:
        with pytest.raises(ValueError, match="cannot serve"):
            unsupported(metric=metric).fit(X)


@pytest.mark.parametrize(
    "metric", ["nan_euclidean", "gower", lambda a, b: np.nansum(abs(a - b))]
)
def test_metrics_without_bounds_use_brute_force_and_trees_reject_them(metric, rng):
    X = np.where(rng.random((90, 3)) < 0.3, np.nan, rng.integers(0, 4, (90, 3)))
    assert_exact(
        AUTO(metric=metric).fit(X), X[:9], rk.pairwise_distances(X[:9], X, metric), 80
    )
    for index_class in (KD, BALL):
        with pytest.raises(ValueError, match="cannot serve"):
            index_class(metric=metric).fit(X)


@pytest.mark.kernels
def test_projected_search_is_exact(rng, eager_build):
    X = rng.normal(size=(8300, 200)).cumsum(axis=1) + 1e7
    Q = np.vstack(
        [X[:4], X[4:8] + rng.normal(size=(4, 200)), rng.normal(size=(2, 200))]
    )
    index = BRUTE().fit(X)
    assert_exact(index, Q, compute_reference_distances(Q, X), 10)
    assert (
        index.store_.segments[0].built.backend.quantized.quantizer.projection
        is not None
    )


@pytest.mark.kernels
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("n_distinct", [700, 10**6])
def test_lazy_build_does_not_change_results(metric, n_distinct, rng):
    flat = np.random.default_rng(1).normal(size=(n_distinct, 2))[
        rng.integers(n_distinct, size=9000)
    ]
    X = flat @ rng.normal(size=(2, 17))
    Q, index = X[:3] + 0.1, AUTO(metric=metric).fit(X)
    table, backend_types = rk.pairwise_distances(Q, X, metric), set()
    X[:] = 0
    for _ in range(7):
        assert_exact(index := pickle.loads(pickle.dumps(index)), Q, table, 30)
        backend_types.add(type(index.store_.segments[0].built.backend))
    assert len(backend_types) == 2


def test_kneighbors_is_thread_safe_during_a_lazy_build(rng):
    X = rng.normal(size=(6000, 2)) @ rng.normal(size=(2, 20))
    index = AUTO(1).fit(X)
    with ThreadPoolExecutor(4) as pool:
        result = list(pool.map(lambda row: index.kneighbors([row])[1].item(), X[:200]))
    assert result == list(range(200))


@parametrize_indexes
def test_kneighbors_is_independent_of_threads_and_batches(index_class, rng):
    X, Q = rng.integers(0, 40, (25_000, 3)), rng.normal(20, 9, (2500, 3))
    serial, parallel = (index_class(n_jobs=n_jobs).fit(X) for n_jobs in (1, 5))
    expected = np.array(serial.kneighbors(Q))
    assert np.array_equal(parallel.kneighbors(Q), expected)
    assert np.array_equal(parallel.kneighbors(Q[7:8]), expected[:, 7:8])
    with ThreadPoolExecutor(4) as pool:
        assert all(
            np.array_equal(actual, expected)
            for actual in pool.map(parallel.kneighbors, [Q] * 4)
        )


@parametrize_indexes
def test_kneighbors_handles_offsets_duplicates_filters_and_large_k(index_class):
    times = np.column_stack([1.7e9 + np.array([0, 3, 10, 9]), np.zeros((4, 15))])
    assert np.array_equal(
        index_class().fit(times[:3]).kneighbors(times[3:], 3),
        [[[1, 6, 9]], [[2, 1, 0]]],
    )
    _, rows = index_class().fit([[2], [2], [2], [8]]).kneighbors(None, 1)
    assert rows.ravel().tolist() == [1, 0, 0, 0]
    line = index_class().fit(np.arange(100)[:, None])
    _, rows = line.kneighbors([[0]], 2, allowed=np.arange(100) >= 90)
    assert rows.tolist() == [[90, 91]]
    assert index_class().fit([[0], [5], [9]]).remove([0]).kneighbors([[9]], 1)[1] == 2
    with pytest.raises(ValueError, match="3.*2 rows"):
        index_class().fit([[0], [1]]).kneighbors([[0]], 3)


def test_transform_with_infinite_radius_returns_every_pair(rng):
    X = rng.normal(size=(2000, 2))
    graph = KD(radius=np.inf, n_jobs=1).fit(X).transform(X[:1200])
    assert np.array_equal(graph.toarray(), compute_reference_distances(X[:1200], X))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_kneighbors_works_after_a_fork(rng):
    X = rng.normal(size=(5000, 20))
    index = BRUTE(n_jobs=2).fit(X)
    expected = index.kneighbors(X)

    def search_again():
        assert np.array_equal(index.kneighbors(X), expected)

    child = multiprocessing.get_context("fork").Process(
        target=search_again, daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0


@pytest.mark.parametrize("index_class, n_features", [(BRUTE, 64), (KD, 6)])
def test_peak_memory_is_bounded_by_the_data_and_the_result(
    index_class, n_features, rng, peak_bytes
):
    X = rng.normal(size=(1_280_000 // n_features, n_features))
    peak = peak_bytes(lambda: index_class(n_jobs=2).fit(X).kneighbors(X[:2000], 10))
    assert peak < 2.2 * X.nbytes + 2000 * 10 * 16


@pytest.mark.kernels
@parametrize_indexes
def test_haversine_search_is_exact_at_the_date_line_and_the_poles(index_class, rng):
    locations = rng.uniform([-90, -180], [90, 180], (900, 2))
    locations[::3, 1] = rng.choice([-1, 1], 300) * rng.uniform(179, 180, 300)
    Q = np.radians([[10, 180], [10, -180], [0, 179.9], [90, 0], [-89.9, 77], [3, 359]])
    X = np.radians(locations)
    table = rk.pairwise_distances(Q, X, "haversine")
    np.testing.assert_allclose(table, haversine_distances(Q, X), rtol=1e-9)
    index = index_class(metric="haversine").fit(X)
    for k in (1, 25, 900):
        assert_exact(index, Q, table, k)
    assert set(np.sign(locations[index.kneighbors(Q[:1], 9)[1][0], 1])) == {-1, 1}


@pytest.mark.parametrize("n_rows", [5, 300, 1500])
def test_inner_product_search_is_exact_after_add(n_rows, rng):
    X = rng.integers(-9, 9, (n_rows, 6)) * rng.integers(1, 100, (n_rows, 1))
    Q = rng.integers(-9, 9, (20, 6))
    index = BRUTE(metric="inner_product").fit(X[:-2])
    index.add(X[-2:])
    for k in (1, min(n_rows, 60)):
        distances, rows = index.kneighbors(Q, k)
        assert np.array_equal(rows, (-Q @ X.T).argsort(kind="stable")[:, :k])
        assert np.array_equal(distances, np.sort(-Q @ X.T)[:, :k])
    for index_class in (KD, BALL):
        with pytest.raises(ValueError, match="cannot serve.*BruteForceIndex"):
            index_class(metric="inner_product").fit(X)


@pytest.mark.parametrize(
    "metric", ["manhattan", "jaccard", "inner_product", "sqeuclidean", "cosine"]
)
def test_sparse_search_equals_dense_search(metric, rng):
    X = rng.integers(1, 5, (700, 60)) * (rng.random((700, 60)) < 0.03)
    index = AUTO(metric=metric).fit(sparse.csr_array(X)).remove([0, 5])
    dense = AUTO(metric=metric).fit(X).remove([0, 5])
    for Q in X[:30], None:
        index = pickle.loads(pickle.dumps(index))
        distances, rows = index.kneighbors(Q, 40)
        expected = dense.kneighbors(Q, 40)
        np.testing.assert_allclose(distances, expected[0], rtol=1e-11)
        np.testing.assert_array_equal(rows, expected[1])


def test_precomputed_search_equals_euclidean_search(rng):
    X = rng.integers(0, 6, (70, 3))
    index = AUTO(metric="precomputed").fit(cdist(X[9:], X[9:]))
    assert_exact(index, cdist(X[:9], X[9:]), cdist(X[:9], X[9:]), 12)
    assert np.array_equal(index.kneighbors(), AUTO().fit(X[9:]).kneighbors())


def test_matrix_scan_never_allocates_the_whole_matrix(peak_bytes):
    X = sparse.random(3000, 50, 0.05, "csr", random_state=0)
    index = AUTO(metric="manhattan", n_jobs=2).fit(X)
    assert peak_bytes(lambda: index.kneighbors(X)) < 8 * 3000**2 / 10
