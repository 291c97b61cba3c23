"""Density estimates and outlier scores."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

import rkcnn_nb as rk


def make_column(*values):
    return np.array(values)[:, None]


def test_outlier_scores_exclude_the_row_itself():
    model = rk.KNNOutlierDetector(1).fit(make_column(0, 1, 2, 3, 50))
    assert model.outlier_scores_.tolist() == [1, 1, 1, 1, 47]


def test_scores_are_not_inflated_by_duplicates():
    X = make_column(0, 0, 0, 0, 1, 2, 3, 4, 5, 100)
    model = rk.LocalOutlierFactor(3).fit(X)
    assert model.fit_predict(X).tolist() == [1] * 9 + [-1]
    assert (model.score_samples(make_column(0, 0.01, 0.5, -0.5)) > -1.5).all()
    assert np.exp(rk.KNNDensity(3).fit(X).score_samples([[0]])) == pytest.approx(
        4 / (10 * 2)
    )
    assert np.allclose(rk.LocalOutlierFactor().fit(np.ones((30, 2))).outlier_scores_, 1)


@pytest.mark.parametrize(
    "metric", ["euclidean", "chebyshev", "mahalanobis", rk.Minkowski(1, [9, 2])]
)
def test_density_converges_to_true_density(metric, rng):
    truth = multivariate_normal([0, 0], [[4, 1], [1, 1]], seed=0)
    Q = rng.normal(0, 0.5, (30, 2))
    estimate = rk.KNNDensity(400, metric=metric).fit(truth.rvs(30_000)).score_samples(Q)
    assert np.allclose(estimate, truth.logpdf(Q), atol=0.2)
