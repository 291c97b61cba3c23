"""The ridge solver."""

import numpy as np
import pytest
from scipy import sparse

from rkcnn_nb.recommendation.ridge import solve_sparse_ridge


@pytest.mark.kernels
@pytest.mark.parametrize("n_items", [30, 3000])
def test_solve_sparse_ridge_matches_a_direct_solve(n_items, rng):
    X = sparse.csr_array(rng.random((200, 30)) * (rng.random((200, 30)) < 0.15))
    X.resize(200, n_items)  # a wide table is cleared in another way
    allowed = (rng.random((30, 30)) < 0.3) & ~np.eye(30, dtype=bool)
    pattern = sparse.csr_array(allowed * 1.0)
    pattern.resize(n_items, n_items)
    penalties = rng.uniform(1, 3, n_items)
    W = solve_sparse_ridge(X, pattern, penalties, 25, None)[:30, :30].toarray()
    gram = (X.T @ X)[:30, :30].toarray() + np.diag(penalties[:30])
    for j, sources in enumerate(allowed.T):
        expected = np.linalg.solve(gram[np.ix_(sources, sources)], gram[sources, j])
        assert np.allclose(W[sources, j], expected)
