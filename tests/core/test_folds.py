"""Group ids and stratified folds."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from rkcnn_nb.core.folds import assign_folds, assign_groups, bin_target

STORAGE = pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])


def encode_one_hot(codes):
    return np.eye(codes.max() + 1)[codes].reshape(len(codes), -1)


DISCRETE_TABLES = {
    "one flag": lambda rng: rng.integers(2, size=(400, 1)),
    "three flags": lambda rng: rng.integers(2, size=(400, 3)),
    "nine flags": lambda rng: rng.integers(2, size=(400, 9)),
    "three levels": lambda rng: rng.integers(3, size=(400, 4)),
    "one-hot levels": lambda rng: encode_one_hot(rng.integers(3, size=(400, 4))),
    "one-hot flags": lambda rng: encode_one_hot(rng.integers(2, size=(400, 6))),
    "wide one-hot": lambda rng: encode_one_hot(rng.integers(100, size=(400, 1))),
    "correlated": lambda rng: (
        (rng.random((400, 1)) < 0.5) ^ (rng.random((400, 12)) < 0.05)
    ),
    "rare flags": lambda rng: rng.random((400, 200)) < 0.005,
    "age and sex": lambda rng: rng.integers([20, 0], [80, 2], size=(400, 2)),
}
DISTINCT_TABLES = {
    "three measurements": lambda rng: rng.normal(size=(60, 3)),
    "rounded": lambda rng: rng.normal(size=(60, 6)).round(1),
    "missing": lambda rng: np.where(
        rng.random((60, 9)) < 0.2, np.nan, rng.random((60, 9))
    ),
    "twenty flags": lambda rng: rng.integers(2, size=(60, 20)),
    "genotypes": lambda rng: rng.binomial(2, rng.random((2, 500))[np.arange(60) % 2]),
    "counts": lambda rng: rng.poisson(0.05, size=(60, 1000)),
}


@STORAGE
@pytest.mark.parametrize("name", DISCRETE_TABLES)
def test_assign_groups_separates_rows_equal_by_chance(name, convert, rng):
    X = DISCRETE_TABLES[name](rng).astype(float)
    assert len(np.unique(X, axis=0)) < 320
    assert len(np.unique(assign_groups(convert(X)))) >= 380


@STORAGE
@pytest.mark.parametrize(
    "rows", [np.r_[:60, :60], np.r_[:60, 7], np.r_[:60, [0, 1] * 9]]
)
@pytest.mark.parametrize("name", DISTINCT_TABLES)
def test_assign_groups_joins_duplicates(name, rows, convert, rng):
    X = DISTINCT_TABLES[name](rng).astype(float)
    assert assign_groups(convert(X[rows])).tolist() == rows.tolist()


@pytest.mark.parametrize("identical_visits", [False, True])
def test_assign_groups_does_not_chain_patients_through_chance(identical_visits, rng):
    patients = np.arange(400) // 2
    X = rng.integers(3, size=(400, 4)).astype(float)
    group_ids = assign_groups(X[patients] if identical_visits else X, patients)
    assert group_ids.tolist() == patients.tolist()


def test_assign_folds_keeps_groups_whole_and_leaves_no_fold_empty(rng):
    for seed in range(200):
        n_rows = rng.integers(1, 30)
        group_ids = rng.integers(rng.integers(1, 40), size=n_rows)
        fold_ids = assign_folds(group_ids, rng.integers(3, size=n_rows), 5, seed)
        assert (pd.Series(fold_ids).groupby(group_ids).nunique() == 1).all()
        assert np.bincount(fold_ids).all() and fold_ids.max() < 5


@pytest.mark.parametrize("group_size", [1, 3])
def test_assign_folds_stratifies_and_follows_the_seed(group_size):
    group_ids = np.repeat(np.arange(52), group_size)
    codes = np.searchsorted([2, 12], group_ids, side="right")
    first, repeated, other = (assign_folds(group_ids, codes, 5, s) for s in (0, 0, 1))
    assert np.ptp(pd.crosstab(first, codes).to_numpy(), axis=0).max() == group_size
    assert (first == repeated).all() and (first != other).any()


def test_bin_target_gives_each_fold_one_row_of_every_decile(rng):
    y = rng.permutation(50) ** 3.0
    fold_ids = assign_folds(np.arange(50), bin_target(y, 5), 5, 0)
    assert (pd.crosstab(fold_ids, pd.qcut(y, 10)) == 1).all(axis=None)
