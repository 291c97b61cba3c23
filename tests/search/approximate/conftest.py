import numpy as np
import pytest

import rkcnn_nb as rk
from rkcnn_nb.search.approximate import index as index_module


@pytest.fixture(params=[rk.LSHIndex, rk.ClusterIndex])
def index_class(request):
    return request.param


@pytest.fixture
def fit_approximate(monkeypatch):
    """Return a function that fits an index and asserts that it is approximate.

    The exact fallback is disabled, since it would be faster on test-sized data.
    """
    monkeypatch.setattr(index_module, "_MIN_SPEEDUP", 0.01)

    def fit_index(index, X):
        assert index.fit(X).n_probes_ is not None
        return index

    return fit_index


@pytest.fixture
def make_low_rank(rng):
    """Return a function that draws float32 rows in a random subspace."""

    def make_rows(n_rows, n_features=96, rank=8):
        rows = rng.normal(size=(n_rows, rank)) @ rng.normal(size=(rank, n_features))
        return rows.astype(np.float32)

    return make_rows
