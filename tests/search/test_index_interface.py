"""Selections, concurrent updates and graphs behave the same on every index."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN
from sklearn.manifold import TSNE, Isomap

import rkcnn_nb as rk


def test_allowed_accepts_a_mask_in_any_container(rng):
    table = pd.DataFrame(rng.random((60, 3)), index=rng.permutation(60) + 100)
    mask = table[0] > 0.5
    index = rk.AutoIndex().fit(table[:40])
    index.add(table[40:])
    expected = index.kneighbors(table, 4, np.flatnonzero(mask))[1]
    for selection in (
        mask,
        mask.sort_index(),
        mask.astype(int),
        mask.astype(int).tolist(),
    ):
        assert np.array_equal(index.kneighbors(table, 4, selection)[1], expected)
    assert np.array_equal(index.remove(1 - mask.to_numpy()).rows_, np.flatnonzero(mask))
    with pytest.raises(ValueError, match="does not match"):
        index.kneighbors(table, 4, mask.rename(lambda label: label + 1))


def test_transform_never_sees_a_partial_update():
    index = rk.AutoIndex(1).fit(np.arange(50.0)[:, None])

    def update_index(_):
        for _ in range(40):
            (row,) = index.add([[1000.0]])
            index.remove(row)

    def query_index(_):
        for _ in range(150):
            graph = index.transform([[2000.0]])
            graph.check_format()
            assert set(graph.data) <= {1000, 1951, 1952}

    with ThreadPoolExecutor(4) as pool:
        for future in [
            pool.submit(task, None)
            for task in (update_index, query_index, update_index, query_index)
        ]:
            future.result()
    assert index.rows_.tolist() == list(range(50))
    assert index.add([[0.0]]) == 130  # no writer's rows were lost


@pytest.mark.parametrize(
    "index_class",
    [
        rk.BruteForceIndex,
        rk.KDTreeIndex,
        rk.BallTreeIndex,
        rk.AutoIndex,
        rk.ClusterIndex,
        rk.LSHIndex,
    ],
)
def test_ambiguous_integers_are_rejected_by_every_method(index_class, rng):
    X = pd.DataFrame(rng.random((20, 2)), index=range(20, 0, -1))
    index = index_class(1).fit(X)
    with pytest.raises(ValueError, match="rows is ambiguous"):
        index.remove([5])
    with pytest.raises(ValueError, match="allowed is ambiguous"):
        index.kneighbors(X, allowed=[5])
    with pytest.raises(ValueError, match="allowed is ambiguous"):
        index.radius_neighbors(X, 1.0, allowed=[5])
    assert len(index.rows_) == 20
    assert 5 not in index.fit(X.to_numpy()).remove([5]).rows_


def test_ambiguity_error_shows_code_for_both_readings(rng):
    X = pd.DataFrame(rng.random((20, 2)), index=range(20, 0, -1))
    index = rk.AutoIndex(1).fit(X)
    with pytest.raises(ValueError) as error:
        index.kneighbors(X, allowed=[5])
    remedies = re.findall(r"allowed=(.*?) to select by", str(error.value))
    masks = [eval(remedy, {"X": X, "np": np}) for remedy in remedies]
    assert [index.kneighbors(X[:1], allowed=mask)[1] for mask in masks] == [15, 5]


def test_remove_accepts_the_rows_that_add_returns_for_default_indexes(rng):
    index = rk.AutoIndex().fit(pd.DataFrame(rng.random((4, 2))))
    added = index.add(pd.DataFrame(rng.random((9, 2))))
    assert index.remove(added).remove([2]).rows_.tolist() == [0, 1, 3]


def test_transform_output_is_accepted_by_scikit_learn(rng):
    X = rng.normal(size=(120, 3))
    graph = rk.AutoIndex(n_neighbors=40).fit_transform(X)
    embedded = Isomap(
        n_neighbors=8, metric="precomputed", eigen_solver="dense"
    ).fit_transform(graph)
    assert np.allclose(
        abs(embedded), abs(Isomap(n_neighbors=8, eigen_solver="dense").fit_transform(X))
    )
    tsne = TSNE(metric="precomputed", init="random", perplexity=10, max_iter=250)
    assert np.isfinite(tsne.fit_transform(graph)).all()
    labels = DBSCAN(0.6, metric="precomputed").fit_predict(
        rk.KDTreeIndex(radius=0.6).fit_transform(X)
    )
    assert np.array_equal(labels, DBSCAN(0.6).fit_predict(X))


def test_index_of_an_estimator_rejects_ambiguous_integers(rng):
    X = pd.DataFrame(rng.random((20, 2)), index=range(20, 0, -1))
    index = rk.KNNClassifier().fit(X, np.arange(20) % 2).index_
    with pytest.raises(ValueError, match="allowed is ambiguous"):
        index.kneighbors(X, 1, allowed=[5])
    assert index.kneighbors(X[:1], 1, allowed=X.index.isin([5]))[1] == 15
