"""SMOTE and MSMOTE on numeric tables."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import rkcnn_nb as rk


@pytest.fixture
def imbalanced(rng):
    y = np.where(np.arange(300) % 6, "common", "rare")
    return rng.normal(size=(300, 3)) + 1.5 * (y == "rare")[:, None], y


@pytest.mark.parametrize("estimator_class", [rk.SMOTE, rk.MSMOTE])
def test_fit_resample_places_rows_between_neighbors(estimator_class, imbalanced):
    X, y = imbalanced
    rows, labels = estimator_class(random_state=0).fit_resample(X, y)
    assert np.array_equal(rows[:300], X) and labels[300:].tolist() == ["rare"] * 200
    pool = X[y == "rare"] if estimator_class is rk.SMOTE else X
    nearest = cdist(X[y == "rare"], pool).argsort()[:, 1:6]
    segments = []
    for seed, others in zip(X[y == "rare"], nearest):
        same_class = (
            others if estimator_class is rk.SMOTE else others[y[others] == "rare"]
        )
        segments += [
            (seed, pool[end])
            for end in (same_class if len(same_class) == 5 else same_class[:1])
        ]
    starts, ends = np.array(segments).transpose(1, 0, 2)
    detours = (
        cdist(rows[300:], starts)
        + cdist(rows[300:], ends)
        - np.linalg.norm(starts - ends, axis=1)
    )
    assert detours.min(axis=1).max() < 1e-9


def test_fit_resample_handles_small_classes_and_unsigned_integers():
    X = np.array([[250], [5], *[[100]] * 8], np.uint8)
    rows, labels = rk.SMOTE().fit_resample(X, ["rare"] * 2 + ["common"] * 8)
    assert len(rows) == 16 and (rows[10:] >= 5).all() and (rows[10:] <= 250).all()
    assert (
        len(rk.SMOTE(sampling_strategy={1: 5}).fit_resample(X, [1] * 2 + [0] * 8)[1])
        == 13
    )
    with pytest.raises(ValueError, match="lone has one row"):
        rk.SMOTE().fit_resample(X, ["lone"] + ["common"] * 9)
    with pytest.raises(ValueError, match="class rare"):
        rk.MSMOTE().fit_resample(X, ["rare"] * 2 + ["common"] * 8)


@pytest.mark.parametrize("estimator_class", [rk.SMOTE, rk.MSMOTE])
@pytest.mark.parametrize("size, k", [(2, 1), (3, 2), (6, 5), (25, 5)])
@pytest.mark.parametrize("count", [8, 12, 108])
def test_fit_resample_gives_equal_clusters_equal_row_counts(
    estimator_class, size, k, count, rng
):
    centers = np.append(np.repeat([0, 1, 2, 3], size), [9] * 10)
    for seed in range(5):
        cluster = rng.permutation(centers)
        X = 100 * cluster[:, None] + rng.normal(size=(len(cluster), 3))
        strategy = {True: 4 * size + count}
        sampler = estimator_class(k, sampling_strategy=strategy, random_state=seed)
        new = sampler.fit_resample(X, cluster < 9)[0][len(X) :]
        clusters = (new[:, 0] / 100).round().astype(int)
        assert np.bincount(clusters).tolist() == [count // 4] * 4


def test_fit_resample_uses_every_seed_equally_often():
    # Row i's one neighbour is row i - 1, so the interval below it is its own.
    rare = 2.0 ** np.arange(10)
    X = np.append(rare, -1)[:, None]
    for seed in range(10):
        sampler = rk.SMOTE(1, sampling_strategy={True: 35}, random_state=seed)
        new = sampler.fit_resample(X, X[:, 0] > 0)[0][11:, 0]
        assert set(np.histogram(new, rare)[0][1:]) <= {2, 3}


def test_fit_resample_ignores_row_order_for_tied_partners():
    X = np.array([[0.0], [-1], [1], [-1.001], [1.001], [50]])
    sides = []
    for seed in range(60):
        sampler = rk.SMOTE(1, sampling_strategy={True: 10}, random_state=seed)
        new = sampler.fit_resample(X, X[:, 0] < 9)[0][6:, 0]
        sides.append(new[np.abs(new).argmin()] > 0)
    assert 0.3 < np.mean(sides) < 0.7
