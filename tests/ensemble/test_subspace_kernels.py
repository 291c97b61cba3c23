"""The ensembles' search strategies and subset sampling."""

import numpy as np
import pytest

from rkcnn_nb.core.kernels.distances import SquaredL2Kernel
from rkcnn_nb.ensemble.kernels import class_distances
from rkcnn_nb.ensemble.subspaces import (
    build_class_table,
    draw_subsets,
    draw_weighted_subsets,
)


@pytest.mark.kernels
@pytest.mark.parametrize(
    "strategy", ["_search_row_lanes", "_search_query_lanes", "search_quantized"]
)
@pytest.mark.parametrize("k", [1, 11, 40])
def test_every_search_strategy_is_bit_exact(strategy, k, rng):
    y = np.repeat([0, 1, 2, 3], [1, 17, 100, 2300])
    shape = len(y), 9
    duplicates = rng.integers(0, 3, shape) + 1e9
    near_duplicates = rng.integers(0, 2, shape) + 1e-9 * (rng.random(shape) < 0.2)
    for X in rng.standard_cauchy(shape), duplicates, near_duplicates:
        Q = np.vstack([X[::23], X[::21] + rng.integers(0, 2, 9)])
        subsets = draw_subsets(rng, 3, 9, 1, 6)
        out = np.full((3, len(Q), 4, k), np.inf)
        formula = (
            [] if strategy == "search_quantized" else [SquaredL2Kernel(np.ones(6))]
        )
        getattr(class_distances, strategy)(
            build_class_table(X, y, None), subsets, np.arange(9), Q, out, *formula
        )
        for features, size, actual in zip(*subsets, out):
            squares = sum((Q[:, None, j] - X[:, j]) ** 2 for j in features[:size])
            for c in range(4):
                expected = np.sort(squares[:, y == c])[:, :k]
                assert np.array_equal(actual[:, c, : expected.shape[1]], expected)


@pytest.mark.kernels
def test_draw_weighted_subsets_follows_the_weights(rng):
    weights = np.array([5.0, 0, 1, 3, 1])
    first, second = draw_weighted_subsets(rng, weights, 40_000, 2).T
    expected = np.outer(weights / 10 / (10 - weights), weights) * (1 - np.eye(5))
    assert np.allclose(
        np.bincount(5 * first + second, minlength=25) / 40_000,
        expected.flat,
        atol=0.007,
    )
    for weights in np.zeros(7), 10.0 ** -np.arange(0, 300, 25), np.ones(1):
        assert (
            np.sort(draw_weighted_subsets(rng, weights, 50, len(weights)))
            == np.arange(len(weights))
        ).all()
