"""`select_k`, against refitting without each row."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import rkcnn_nb as rk
from rkcnn_nb import KNNClassifier, KNNRegressor


@pytest.mark.parametrize(
    "model",
    [
        KNNClassifier(),
        KNNClassifier(weights="distance", class_weight="balanced"),
        KNNRegressor(weights="exponential"),
        rk.KCNNClassifier(),
        rk.KCNNClassifier(ensemble=True),
    ],
    ids=repr,
)
@pytest.mark.parametrize("row_count, levels", [(40, 1000), (260, 3)])
def test_select_k_equals_refitting(model, row_count, levels, rng):
    X, y = (
        rng.integers(0, levels, (row_count, 2)),
        np.append(rng.integers(0, 3, row_count - 3), [3, 3, 4]),
    )
    scores = rk.select_k(X, y, [2, 9], model).scores
    for k, score in scores.items():
        predicted = cross_val_predict(
            clone(model).set_params(n_neighbors=k), X, y, cv=LeaveOneOut()
        )
        expected = (
            -((predicted - y) ** 2)
            if isinstance(model, KNNRegressor)
            else predicted == y
        )
        assert score == pytest.approx(expected.mean())


def test_plots_do_not_parse_labels_as_math(rng):
    X, y = (
        pd.DataFrame(rng.normal(size=(20, 2)), columns=["$a$", "$\\b{"]),
        ["_x", "$\\y{$"] * 10,
    )
    ax = rk.plots.decision_regions(
        KNNClassifier().fit(X, y), X, y, query=[0, 0], resolution=9
    )
    ax.figure.canvas.draw()  # a formula that does not parse would raise here
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [
        "\\$\\y{\\$",
        "_x",
    ]
    assert rk.select_k(X, y).plot(ax) is ax


def test_select_k_with_sparse_y_equals_dense_y(rng):
    X = rng.random((30, 2))
    Y = rng.integers(0, 2, (30, 3))
    assert rk.select_k(X, sparse.csr_array(Y)).scores.equals(rk.select_k(X, Y).scores)
