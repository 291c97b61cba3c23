"""FeatureWeighter."""

import numpy as np
import pytest

import rkcnn_nb as rk
from rkcnn_nb.ensemble.subspaces import build_class_table
from rkcnn_nb.preprocessing.subset_errors import sample_test_rows


@pytest.mark.parametrize("seed", range(4))
def test_fit_finds_an_xor_pair(seed):
    X = np.random.default_rng(seed).uniform(-1, 1, (200, 22)) * np.geomspace(
        1e-3, 1e3, 22
    )
    weights = (
        rk.FeatureWeighter(random_state=seed)
        .fit(X, X[:, 4] * X[:, 17] > 0)
        .feature_importances_
    )
    assert set(np.argsort(-weights)[:2]) == {4, 17} and weights[[4, 17]].sum() > 0.8


def test_sample_test_rows_includes_the_rare_class(rng):
    table = build_class_table(
        np.zeros((3000, 1)), np.repeat([0, 1, 2], [2500, 12, 488]), None
    )
    test_rows = sample_test_rows(table, rng)
    assert len(set(test_rows)) == 256
    assert np.histogram(test_rows, table.class_offsets)[0].tolist() == [122, 12, 122]
