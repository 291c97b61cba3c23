"""Sparse rows give the dense answers."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import rkcnn_nb as rk
from rkcnn_nb.ensemble.auto.features.encoding import find_encoding


def make_counts(rng, n_rows=700, n_columns=300):
    """Return term counts in which a few columns are common."""
    present = rng.random((n_rows, n_columns)) < 0.6 / np.arange(1, n_columns + 1)
    return present * rng.integers(1, 4, present.shape).astype(float)


@pytest.mark.kernels
@pytest.mark.parametrize(
    "metric", ["euclidean", "cosine", rk.Minkowski(2, {0: 0, 1: 9})], ids=str
)
def test_sparse_search_is_exact(metric, rng):
    counts = make_counts(rng)
    for X in (
        counts,
        counts * rng.normal(size=counts.shape),
        counts * 1e9 + (counts > 0) * rng.random(counts.shape),
        counts * np.exp(20 * rng.normal(size=counts.shape)),
        counts[rng.integers(0, 30, 700)],
    ):
        rows = sparse.coo_array(X)
        table = rk.pairwise_distances(X, metric=metric)
        for others in None, rows:
            actual = rk.pairwise_distances(rows, others, metric)
            np.testing.assert_allclose(actual, table, rtol=1e-11, atol=1e-15)
        if metric == "cosine":  # sparse and dense rows are scaled in different orders
            table = actual
        index = rk.AutoIndex(metric=metric).fit(rows.tocsr()[:500])
        index.add(X[500:])
        radius = np.sort(table[0])[20]
        assert all(
            set(indices) == set(np.flatnonzero(row <= radius))
            for indices, row in zip(index.radius_neighbors(X[:9], radius)[1], table)
        )
        np.fill_diagonal(table, np.inf)
        table[:, ::3] = np.inf
        neighbors = index.kneighbors(None, 12, allowed=np.arange(700) % 3 > 0)[1]
        np.testing.assert_array_equal(neighbors, table.argsort(kind="stable")[:, :12])


@pytest.mark.parametrize(
    "model",
    [
        rk.KNNClassifier(),
        rk.KNNClassifier(None, weights="distance"),
        rk.KCNNClassifier(2),
        rk.RkCNNClassifier(n_estimators=30, random_state=0),
    ],
    ids=repr,
)
def test_predict_proba_matches_dense_input(model, rng):
    X, y = make_counts(rng, 300) * rng.random((300, 300)), np.arange(260) % 3
    expected = model.fit(X[:260], y).predict_proba(X[260:])
    assert np.allclose(model.predict_proba(sparse.csr_array(X[260:])), expected)
    model.fit(sparse.csc_matrix(X[:260]), y)
    assert np.allclose(model.predict_proba(sparse.csr_array(X[260:])), expected)
    assert np.allclose(model.predict_proba(X[260:]), expected)


def test_fit_never_densifies_sparse_rows(rng, peak_bytes):
    X = sparse.random_array(
        (4000, 100_000), density=2e-4, format="csr", random_state=rng
    )
    for fit in (
        rk.AutoIndex(metric="cosine").fit_transform,
        lambda X: rk.RkCNNClassifier().fit(X, np.arange(4000) % 2),
    ):
        assert peak_bytes(lambda fit=fit: fit(X)) < 40e6  # dense, it would be 3.2 GB


def test_fit_never_underflows_tiny_sparse_values(rng):
    X, y = sparse.csr_array(make_counts(rng, 60) * 2.0**-600), np.arange(60) % 2
    with pytest.raises(ValueError, match="Scale it up"):
        rk.AutoIndex().fit(X)
    tiny, expected = (
        rk.RkCNNClassifier(random_state=0).fit(rows, y).predict_proba(rows)
        for rows in (X, X * 2.0**600)
    )
    assert np.allclose(tiny, expected)


def test_sparse_frame_is_treated_as_a_sparse_matrix(rng):
    y = np.arange(90) % 2
    counts = rng.poisson(0.1 + np.outer(y, np.arange(300) < 30)).astype(float)
    frame = pd.DataFrame(counts).astype(pd.SparseDtype(float, 0))
    assert sparse.issparse(find_encoding(frame).apply(frame))
    actual, expected = (
        rk.AutoRkCNNClassifier(random_state=0).fit(X, y).predict_proba(X)
        for X in (frame, sparse.csr_array(counts))
    )
    assert np.allclose(actual, expected)
    report = rk.evaluate(frame, y, panel_sizes=[5], n_permutations=19, progress=False)
    assert len(report.predictions) == 90
