"""Work spread over a cluster of separate processes gives the single-machine answer."""

import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_task_stream
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV

import rkcnn_nb as rk


def test_dask_cluster_returns_the_single_machine_results(rng):
    X, y = rk.datasets.make_noisy_classes(90, 60, random_state=0)
    model = rk.RkCNNClassifier(n_estimators=20, random_state=0).fit(X, y)
    grid = rng.integers(0, 5, (903, 3))

    def run_workload():
        table = rk.compare(X, y, ["kNN", "RkCNN"], progress=False).drop(
            columns=["seconds", "seconds_sd"]
        )
        search = GridSearchCV(model, {"n_neighbors": [1, 3]}, cv=3).fit(X, y)
        batches = joblib.Parallel()(
            joblib.delayed(model.predict_proba)(part) for part in np.split(X + 1, 3)
        )
        return table, search.cv_results_["mean_test_score"], np.vstack(batches)

    expected = run_workload()
    cluster_options = dict(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with LocalCluster(processes=True, **cluster_options) as cluster, Client(cluster):
        with joblib.parallel_config(backend="dask"), get_task_stream() as tasks:
            actual = run_workload()
        sharded = rk.sharded_kneighbors(da.from_array(grid, (300, 2)), grid[:20], 10)
    assert any("_predict_fold" in str(task["key"]) for task in tasks.data)
    pd.testing.assert_frame_equal(actual[0], expected[0])
    assert np.array_equal(actual[1], expected[1]) and np.array_equal(
        actual[2], expected[2]
    )
    assert np.array_equal(sharded, rk.AutoIndex().fit(grid).kneighbors(grid[:20], 10))


def test_sharded_kneighbors_handles_empty_shards_and_rejects_invalid_arguments(rng):
    X = np.sort(rng.normal(size=(200, 3)), axis=0)
    shards = da.from_array(X, (30, 3))
    filtered = shards[
        shards[:, 0] > 0
    ]  # the first shards are now empty, and no size is known
    expected = rk.AutoIndex(metric="cosine").fit(X[X[:, 0] > 0]).kneighbors(X[:5], 40)
    assert np.array_equal(
        rk.sharded_kneighbors(filtered, X[:5], 40, metric="cosine"), expected
    )
    with pytest.raises(ValueError, match="201.*200 rows"):
        rk.sharded_kneighbors(shards, X[:5], 201)
    with pytest.raises(ValueError, match="learns"):
        rk.sharded_kneighbors(shards, X[:5], metric="mahalanobis")


def test_sharded_kneighbors_on_a_frame_returns_positions_and_checks_columns(rng):
    frame = pd.DataFrame(rng.integers(0, 5, (90, 3)), columns=["a", "b", "c"])
    frame = frame.sort_values("a")
    shards = dd.from_pandas(frame, npartitions=4, sort=False)
    metric = rk.Minkowski(1, weights={"b": 3})
    filtered = frame[frame.a > 1]  # the first partition is empty
    for Q in frame[:5], frame[:5].to_numpy().tolist():
        actual = rk.sharded_kneighbors(shards[shards.a > 1], Q, 9, metric=metric)
        assert np.array_equal(
            actual, rk.AutoIndex(9, metric=metric).fit(filtered).kneighbors(Q)
        )
    with pytest.raises(ValueError, match="same order"):
        rk.sharded_kneighbors(shards, frame[["b", "a", "c"]])
    with pytest.raises(TypeError, match="Q.compute"):
        rk.sharded_kneighbors(shards, shards)
    for other in shards["a"], frame:
        with pytest.raises(TypeError, match="Dask DataFrame or"):
            rk.sharded_kneighbors(other, frame)


@pytest.mark.parametrize(
    "container", [sparse.csr_matrix, sparse.csr_array, sparse.coo_array]
)
@pytest.mark.parametrize("chunks", [(25, 30), (25, 11)])
def test_sharded_kneighbors_accepts_sparse_chunks(container, chunks, rng):
    X = rng.random((90, 30)) * (rng.random((90, 30)) < 0.2)
    shards = da.from_array(X, chunks).map_blocks(container)
    for Q in X[:4], container(X[:4]):
        distances, rows = rk.sharded_kneighbors(shards, Q, 7)
        assert np.array_equal(rows, cdist(X[:4], X).argsort(axis=1)[:, :7])
        assert np.allclose(distances, np.sort(cdist(X[:4], X))[:, :7])


@pytest.mark.parametrize("chunks", [(3, 4), (3, 2), (6, 1)])
@pytest.mark.parametrize("dtype", [float, int])
def test_sharded_kneighbors_treats_masked_cells_as_missing(chunks, dtype):
    X = np.ma.masked_equal(np.arange(24, dtype=dtype).reshape(6, 4) ** 2, 19**2)
    shards = da.from_array(X, chunks, asarray=False)
    Q = X.data[4:5] + 1
    with pytest.raises(ValueError, match="NaN"):
        rk.sharded_kneighbors(shards, Q, 1)
    expected = rk.AutoIndex(6, metric="nan_euclidean").fit(
        X.astype(float).filled(np.nan)
    )
    result = rk.sharded_kneighbors(shards, Q, 6, metric="nan_euclidean")
    assert np.array_equal(result, expected.kneighbors(Q))


def test_sharded_kneighbors_accepts_dense_and_sparse_chunks_in_one_row(rng):
    X = rng.random((20, 4))

    def convert_right_half(chunk, block_id=None):
        return sparse.csr_array(chunk) if block_id[1] else chunk

    shards = da.from_array(X, (10, 2)).map_blocks(convert_right_half, meta=X[:0])
    _, rows = rk.sharded_kneighbors(shards, X[:3], 4)
    assert np.array_equal(rows, cdist(X[:3], X).argsort(axis=1)[:, :4])
