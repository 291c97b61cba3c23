"""Adding and removing rows keeps row numbers and results, or fails atomically."""

import pickle
from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import rkcnn_nb as rk

INDEXES = {
    "brute": rk.BruteForceIndex,
    "kd": rk.KDTreeIndex,
    "median": partial(rk.KDTreeIndex, split="median", leaf_size=3),
    "ball": rk.BallTreeIndex,
    "auto": rk.AutoIndex,
}
parametrize_indexes = pytest.mark.parametrize(
    "index_class", INDEXES.values(), ids=INDEXES
)


@parametrize_indexes
@pytest.mark.parametrize("n_levels, n_features", [(3, 3), (1000, 3), (2, 16)])
def test_kneighbors_after_random_updates_equals_a_direct_search(
    index_class, n_levels, n_features, rng
):
    X = rng.integers(0, n_levels, (600, n_features))
    index, live_mask = index_class().fit(X), np.ones(600, bool)
    for _ in range(30):
        action = rng.integers(3)
        if action == 0:
            new = rng.integers(0, n_levels, (rng.choice([1, 30, 700]), n_features))
            assert index.add(new).tolist() == list(range(len(X), len(X) + len(new)))
            X, live_mask = (
                np.vstack([X, new]),
                np.append(live_mask, np.ones(len(new), bool)),
            )
        elif action == 1 and live_mask.sum() > 40:
            removed = rng.choice(
                np.flatnonzero(live_mask),
                rng.integers(live_mask.sum() - 30),
                replace=False,
            )
            index.remove(removed)
            live_mask[removed] = False
        else:
            index = pickle.loads(pickle.dumps(index))
        Q, allowed = (
            rng.integers(0, n_levels, (25, n_features)),
            rng.random(len(X)) < rng.choice([0.01, 0.6]),
        )
        allowed[np.flatnonzero(live_mask)[:4]] = True
        table = np.where(live_mask & allowed, cdist(Q, X), np.inf)
        assert np.array_equal(
            index.kneighbors(Q, 4, allowed)[1], table.argsort(kind="stable")[:, :4]
        )
    table = np.where(live_mask, cdist(X, X), np.inf)
    np.fill_diagonal(table, np.inf)
    assert np.array_equal(index.rows_, np.flatnonzero(live_mask))
    assert np.array_equal(
        index.kneighbors()[1], table[live_mask].argsort(kind="stable")[:, :5]
    )


@parametrize_indexes
def test_failed_updates_leave_the_index_unchanged(index_class, rng):
    X = rng.normal(size=(700, 2))
    index = index_class().fit(X).remove(3)
    before = index.kneighbors()
    X[:] = 0
    for update, message in [
        (lambda: index.add([[1, np.nan]]), "NaN"),
        (lambda: index.add([[1, 2, 3]]), "3 features"),
        (lambda: index.remove([1, 700]), "row 700"),
        (lambda: index.remove([1, -1]), "row -1"),
        (lambda: index.remove([1, 3]), "already removed"),
        (lambda: index.fit([[np.inf]]), "infinity"),
    ]:
        with pytest.raises(ValueError, match=message):
            update()
        assert np.array_equal(index.kneighbors(), before)


def test_add_refills_an_emptied_index():
    index = rk.AutoIndex().fit([[0], [1]]).remove({0, 1})
    assert index.radius_neighbors([[0]], 5)[1][0].size == 0
    index.add([[7]])
    assert index.kneighbors([[0]], 1)[1] == 2
