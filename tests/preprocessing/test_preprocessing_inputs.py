"""The table types and metrics that the preprocessing estimators accept."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.spatial.distance import cdist
from sklearn import config_context

import rkcnn_nb as rk

RESAMPLERS = [rk.SMOTE, rk.MSMOTE, rk.EditedNN, rk.CondensedNN]


@pytest.fixture
def imbalanced(rng):
    y = np.where(np.arange(300) % 6, "common", "rare")
    return rng.normal(size=(300, 3)) + 1.5 * (y == "rare")[:, None], y


@pytest.mark.parametrize("estimator_class", RESAMPLERS)
def test_fit_resample_keeps_pandas_labels_aligned(estimator_class, imbalanced):
    X = pd.DataFrame(imbalanced[0], columns=list("abc")).rename(index=str)
    y = pd.Series(imbalanced[1], name="kind").rename(index=str)
    rows, labels = estimator_class().fit_resample(X, y)
    assert (
        rows.columns.equals(X.columns)
        and labels.name == "kind"
        and rows.index.equals(labels.index)
    )


@pytest.mark.parametrize("estimator_class", RESAMPLERS)
@pytest.mark.parametrize(
    "make_table",
    [
        pl.DataFrame,
        pa.table,
        lambda c: pa.table(c).to_pandas(types_mapper=pd.ArrowDtype),
    ],
    ids=["polars", "pyarrow", "arrow-backed"],
)
def test_fit_resample_returns_the_input_table_type(
    estimator_class, make_table, imbalanced
):
    X, y = imbalanced
    sampler = (
        estimator_class(random_state=0)
        if issubclass(estimator_class, rk.SMOTE)
        else estimator_class()
    )
    expected_rows, expected_labels = sampler.fit_resample(X, y)
    table = make_table(dict(zip("abc", X.T)))
    column = make_table({"kind": y.tolist()})["kind"]
    rows, labels = sampler.fit_resample(table, column)
    assert (type(rows), type(labels)) == (type(table), type(column))
    assert np.array_equal(
        np.column_stack([rows[name] for name in "abc"]), expected_rows
    )
    assert np.asarray(labels).tolist() == expected_labels.tolist()


def test_fit_resample_keeps_masks_and_mixed_labels(imbalanced):
    X = np.ma.masked_greater(imbalanced[0], 2.5)
    y = ["rare" if label == "rare" else 0 for label in imbalanced[1]]
    editor = rk.EditedNN(metric="nan_euclidean")
    rows, labels = editor.fit_resample(X, y)
    assert np.array_equal(rows.mask, X.mask[editor.sample_indices_])
    assert set(labels) == {"rare", 0}


@pytest.mark.parametrize("estimator_class", [rk.KNNImputer, rk.FeatureWeighter])
@pytest.mark.parametrize("make_table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_fit_transform_respects_pandas_output(estimator_class, make_table, imbalanced):
    X, y = imbalanced
    if estimator_class is rk.KNNImputer:
        model = estimator_class()
        X = np.where(X > 2, np.nan, X)
    else:
        model = estimator_class(n_rounds=2, random_state=0)
    expected = model.fit_transform(X, y)
    with config_context(transform_output="pandas"):
        result = model.fit_transform(make_table(dict(zip("abc", X.T))), y)
    assert result.columns.tolist() == list("abc")
    assert np.allclose(result, expected)


@pytest.mark.parametrize("estimator_class", RESAMPLERS)
def test_fit_resample_rejects_precomputed_distances(estimator_class, imbalanced):
    X, y = imbalanced
    with pytest.raises(ValueError, match="precomputed"):
        estimator_class(metric="precomputed").fit_resample(cdist(X, X), y)


def test_balanced_knn_accepts_precomputed_distances(imbalanced):
    X, y = imbalanced
    expected = rk.BalancedKNNClassifier(random_state=0).fit(X, y).predict_proba(X + 1)
    model = rk.BalancedKNNClassifier(metric="precomputed", random_state=0)
    assert np.allclose(
        model.fit(cdist(X, X), y).predict_proba(cdist(X + 1, X)), expected
    )


@pytest.mark.parametrize(
    "estimator_class", [*RESAMPLERS, rk.BalancedKNNClassifier, rk.KNNImputer]
)
def test_fit_rejects_inner_product(estimator_class, imbalanced):
    with pytest.raises(ValueError, match="inner.product"):
        estimator_class(metric="inner_product").fit(*imbalanced)
