"""Approximate indexes store rows in low precision, and lose no accuracy by it."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest

import rkcnn_nb as rk


@pytest.mark.parametrize(
    ("dtype", "metric"), [(np.int8, "euclidean"), (np.float16, "cosine")]
)
def test_fit_and_add_keep_the_dtype(dtype, metric, make_low_rank):
    X = (make_low_rank(6000, 256) * 5).astype(dtype)
    X[3] = 0
    index = rk.ClusterIndex(metric=metric, n_probes=20).fit(X[:3000])
    index.add(X[3000:])
    assert len(pickle.dumps(index)) < 1.5 * X.nbytes
    distances, rows = index.kneighbors(X[:50])
    expected = rk.pairwise_distances(X[:50], X, metric)
    np.testing.assert_array_equal(distances, np.take_along_axis(expected, rows, axis=1))
    assert np.array_equal(index.kneighbors()[0][:50, 0], distances[:, 1])


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("dtype", "metric"),
    [(np.int8, "inner_product"), (np.float16, "euclidean"), (np.float16, "cosine")],
)
def test_exact_fallback_keeps_the_dtype(dtype, metric, rng):
    X = (rng.normal(size=(4000, 200)) * 20).astype(dtype)
    X[3] = 0
    X[::3, 0] = 127
    X[5::500] //= 50
    index = rk.ClusterIndex(metric=metric, target_recall=1).fit(X[:2500])
    index.add(X[2500:])
    quantized_bytes = 2 * X.size
    assert len(pickle.dumps(index)) < 1.1 * (X.nbytes + quantized_bytes)
    exact = rk.BruteForceIndex(metric=metric).fit(X)
    for Q in X[:50], rng.normal(size=(50, 200)) + 1e6:
        assert np.array_equal(index.kneighbors(Q, 300), exact.kneighbors(Q, 300))
        assert np.array_equal(index.kneighbors(Q), exact.kneighbors(Q))
    index.remove(range(3000))
    exact.remove(range(3000))
    assert np.array_equal(index.kneighbors(), exact.kneighbors())


def test_many_small_additions_keep_a_frame_dtype(make_low_rank):
    X = pd.DataFrame(make_low_rank(6000, 256).astype(np.float16)).add_prefix("c")
    index = rk.ClusterIndex(metric="cosine", n_probes=20).fit(X[:2000])
    for start in range(2000, 6000, 25):
        index.add(X[start : start + 25])
    assert len(pickle.dumps(index)) < 1.6 * X.to_numpy().nbytes
    distances, rows = index.kneighbors(X[::100])
    expected = rk.pairwise_distances(X[::100], X, "cosine")
    np.testing.assert_array_equal(distances, np.take_along_axis(expected, rows, axis=1))
    with pytest.raises(ValueError, match="same order"):
        index.add(X.iloc[:5, ::-1])


@pytest.mark.parametrize("metric", ["euclidean", "inner_product"])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_extreme_8_bit_values_do_not_overflow(dtype, metric, rng):
    limits = np.iinfo(dtype)
    X = rng.choice([limits.min, limits.max], (200, 4096)).astype(dtype)
    Q = np.vstack([X[:3], X[:3] * -1.0, np.full((1, 4096), -255), X[:3] * 1.5])
    index = rk.ClusterIndex(200, metric=metric, n_probes=99, refine=9).fit(X)
    exact = rk.BruteForceIndex(200, metric=metric).fit(X)
    assert np.array_equal(index.kneighbors(Q), exact.kneighbors(Q))


def test_codes_are_smaller_than_float16_rows(rng):
    X = rng.normal(size=(5000, 256)).astype(np.float16)
    index = rk.ClusterIndex(metric="cosine", n_probes=4).fit(X)
    assert len(pickle.dumps(index)) < 1.25 * X.nbytes


def test_saved_index_loads_memory_mapped(make_low_rank, tmp_path):
    X = make_low_rank(4000)
    index = rk.ClusterIndex(metric="cosine", n_probes=5).fit(X)
    joblib.dump(index, tmp_path / "index")
    mapped = joblib.load(tmp_path / "index", mmap_mode="r")
    assert np.array_equal(mapped.kneighbors(X[:20]), index.kneighbors(X[:20]))
    assert mapped.add(X[:5]).tolist() == list(range(4000, 4005))
