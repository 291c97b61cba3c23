"""KNNImputer, against scikit-learn's."""

import numpy as np
import pytest
from sklearn import impute

import rkcnn_nb as rk


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_transform_matches_scikit_learn(weights, rng):
    X = np.where(
        rng.random((400, 8)) < [0, 0.1, 0.1, 0.3, 0.3, 0.5, 0.9, 0.99],
        np.nan,
        rng.normal(size=(400, 8)),
    )
    actual, expected = (
        imputer_class(n_neighbors=4, weights=weights).fit(X[:300])
        for imputer_class in (rk.KNNImputer, impute.KNNImputer)
    )
    assert np.allclose(actual.transform(X), expected.transform(X))


@pytest.mark.parametrize("missing", [0.1, 0.6, 0.85])
def test_transform_matches_scikit_learn_on_wide_tables(missing, rng):
    X = np.where(rng.random((150, 200)) < missing, np.nan, rng.normal(size=(150, 200)))
    assert np.allclose(
        rk.KNNImputer().fit_transform(X), impute.KNNImputer().fit_transform(X)
    )


def test_transform_handles_empty_columns_empty_rows_and_ties():
    nan = np.nan
    assert rk.KNNImputer().fit_transform([[1, nan, 5], [2, nan, 6]]).tolist() == [
        [1, 0, 5],
        [2, 0, 6],
    ]
    assert rk.KNNImputer(2).fit([[4, 10], [nan, 90]]).transform(
        [[3, nan], [nan, nan]]
    ).tolist() == [[3, 10], [4, 50]]
    assert rk.KNNImputer(1).fit([[0, 10], [2, 20]] * 200).transform([[1, nan]])[
        0, 1
    ] == pytest.approx(15)
