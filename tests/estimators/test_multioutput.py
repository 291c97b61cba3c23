"""Targets with several columns."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import rkcnn_nb as rk
from rkcnn_nb import KNNClassifier, KNNRegressor

INCREMENTAL_ESTIMATORS = [
    KNNClassifier,
    KNNRegressor,
    rk.RadiusClassifier,
    rk.RadiusRegressor,
]


def make_column(*values):
    return np.array(values)[:, None]


@pytest.mark.parametrize(
    "model",
    [
        KNNClassifier(4),
        KNNClassifier(4, weights="distance", class_weight="balanced"),
        KNNClassifier(reject_below=0.6, reject_label="unsure"),
        rk.RadiusClassifier(0.7, fallback="abstain"),
    ],
    ids=repr,
)
def test_multioutput_predict_equals_one_model_per_output(model, rng):
    X = rng.integers(0, 3, (600, 2))
    Q = rng.uniform(-1, 3, (30, 2))
    Y = pd.DataFrame({"n": rng.integers(0, 3, 600), "s": rng.choice(list("xy"), 600)})
    model = clone(model).partial_fit(X[:2], Y[:2]).partial_fit(X[2:], Y[2:])
    explanation = model.explain(Q)
    for j, name in enumerate(Y):
        single_output = clone(model).fit(X, Y[name])
        assert model.classes_[j].tolist() == single_output.classes_.tolist()
        assert model.predict(Q)[:, j].tolist() == single_output.predict(Q).tolist()
        assert np.allclose(model.predict_proba(Q)[j], single_output.predict_proba(Q))
        assert (
            explanation[f"label_{j}"].tolist()
            == single_output.explain(Q)["label"].tolist()
        )
        weights = explanation[f"weight_{j}" if model.class_weight else "weight"]
        assert np.allclose(weights, single_output.explain(Q)["weight"])
    assert model.score(X, Y) == (model.predict(X) == Y).all(axis=1).mean()
    with pytest.raises(ValueError, match="1 outputs, but the model has 2"):
        model.partial_fit(X, Y["n"])


def test_multioutput_supports_select_k_and_class_weight_lists(rng):
    X = rng.normal(size=(30, 2))
    Y = rng.integers(0, 2, (30, 2))
    predicted = cross_val_predict(KNNClassifier(4), X, Y, cv=LeaveOneOut())
    assert rk.select_k(X, Y, [4]).scores[4] == (predicted == Y).all(axis=1).mean()
    model = KNNClassifier(None, class_weight=[{0: 0}, {1: 0}])
    model.partial_fit(X, Y, classes=[[0, 1, 2], [0, 1]])
    assert model.predict([[0, 0]]).tolist() == [[1, 0]]
    assert [table.shape[1] for table in model.predict_proba(X)] == [3, 2]


@pytest.mark.parametrize("estimator_class", INCREMENTAL_ESTIMATORS)
def test_reordered_output_columns_raise(estimator_class):
    X = make_column(0, 5)
    Y = pd.DataFrame({"a": [0, 1], "b": [1, 0]})
    model = estimator_class(1).fit(X, Y)
    assert model.score(X, Y.to_numpy()) == 1
    for method in model.partial_fit, model.score:
        with pytest.raises(ValueError, match="y has the columns"):
            method(X, Y[["b", "a"]])
