"""The resamplers on tables with categories, flags, text, dates and missing values."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rkcnn_nb as rk

ROW_COUNT = 120
COUNTRIES = {"Lyon": "FR", "Paris": "FR", "Turin": "IT"}
oversamplers = pytest.mark.parametrize("sampler_class", [rk.SMOTE, rk.MSMOTE])


@pytest.fixture
def patients(rng):
    y = np.arange(ROW_COUNT) % 4 == 0
    city = rng.choice(list(COUNTRIES), ROW_COUNT)
    X = pd.DataFrame(
        {
            "city": pd.Categorical(city, [*COUNTRIES, "unused"]),
            "dose": rng.normal(size=ROW_COUNT) + 4 * y,
            "smoker": rng.random(ROW_COUNT) < 0.5,
            "age": rng.integers(20, 250, ROW_COUNT).astype(np.uint8),
            "country": [COUNTRIES[name] for name in city],
            "site": pd.Categorical(rng.choice([1, 2, 30], ROW_COUNT)),
            "weight": rng.normal(70, 9, ROW_COUNT).astype(np.float32),
            "visits": pd.array(rng.choice([1, 9, None], ROW_COUNT), "Int64"),
            "seen": pd.date_range("2020-01-01", periods=ROW_COUNT),
        }
    )
    return X, y


@oversamplers
def test_fit_resample_keeps_dtypes_and_valid_categories(sampler_class, patients):
    X, y = patients
    original = X.copy()
    rows, labels = sampler_class(random_state=0).fit_resample(X, y)
    pd.testing.assert_frame_equal(X, original)
    pd.testing.assert_frame_equal(rows[:ROW_COUNT], X)
    assert labels[ROW_COUNT:].tolist() == [True] * 60
    synthetic = rows[ROW_COUNT:]
    copied = ["city", "smoker", "country", "site", "seen"]
    assert len(synthetic[copied].merge(X.loc[y, copied])) == 60
    assert not synthetic["dose"].isin(X["dose"]).any()
    assert synthetic["age"].between(X["age"][y].min(), X["age"][y].max()).all()


def test_fit_resample_copies_the_nearer_parent_and_rounds_integers():
    X = pd.DataFrame(
        {
            "fraction": [0.0, 1, 9],
            "color": ["red", "blue", "green"],
            "flag": [False, True, True],
            "total": [0, 7, 9],
            "optional": [np.nan, 5, 9],
        }
    )
    sampler = rk.SMOTE(sampling_strategy={1: 50}, random_state=0)
    synthetic = sampler.fit_resample(X, [1, 1, 0])[0][3:]
    is_second = synthetic["fraction"] > 0.5
    assert 0 < is_second.sum() < 48
    assert (synthetic["color"] == np.where(is_second, "blue", "red")).all()
    assert (synthetic["flag"] == is_second).all()
    assert (synthetic["total"] == (7 * synthetic["fraction"]).round()).all()
    np.testing.assert_array_equal(synthetic["optional"], np.where(is_second, 5, np.nan))


def test_fit_resample_pairs_rows_of_one_category():
    X = pd.DataFrame({"site": pd.Categorical([1, 1, 2, 2, 3]), "x": [0.0, 4, 5, 9, 9]})
    sampler = rk.SMOTE(1, sampling_strategy={1: 60}, random_state=0)
    synthetic = sampler.fit_resample(X, [1, 1, 1, 1, 0])[0][5:]
    assert not synthetic["x"].between(4, 5, "neither").any()


@pytest.mark.parametrize("columns", [["city", "country"], ["smoker", "dose", "dose"]])
def test_fit_resample_takes_no_numbers_or_repeated_labels(columns, patients):
    X, y = patients
    rows, _ = rk.SMOTE(random_state=0).fit_resample(X[columns], y)
    assert len(rows) == 180
    pd.testing.assert_frame_equal(rows[:ROW_COUNT], X[columns])


def test_fit_resample_returns_a_balanced_frame_unchanged(patients):
    X, _ = patients
    rows, _ = rk.SMOTE().fit_resample(X, np.arange(ROW_COUNT) % 2)
    pd.testing.assert_frame_equal(rows, X)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_fit_resample_keeps_the_schema_of_polars_and_pyarrow(convert, patients):
    X, y = patients
    X = X.drop(columns="site")
    table = convert(X)
    rows, _ = rk.SMOTE(random_state=0).fit_resample(table, y)
    expected, _ = rk.SMOTE(random_state=0).fit_resample(X, y)
    assert rows.schema == table.schema
    actual = rows.to_pandas().astype(expected.dtypes)
    pd.testing.assert_frame_equal(actual, expected, check_categorical=False)


@pytest.mark.parametrize("last_value", [9.0, None])
def test_fit_resample_keeps_float32_and_nulls_in_polars(last_value):
    columns = {"a": [0.0, 1, 2, 3, 4], "b": [0.0, 1, 2, last_value, last_value]}
    X = pl.DataFrame(columns).cast(pl.Float32)
    rows, _ = rk.SMOTE(metric="nan_euclidean").fit_resample(X, [0, 0, 0, 1, 1])
    assert rows.schema == X.schema
    assert rows["b"].to_list() == [*columns["b"], last_value]


@pytest.mark.parametrize("convert", [np.array, list])
def test_fit_resample_copies_gowers_categorical_and_circular_columns(convert):
    X = convert([[10, 23, 0], [30, 1, 1], [20, 12, 5]])
    metric = rk.Gower(categorical=[0], circular={1: 24})
    sampler = rk.SMOTE(sampling_strategy={1: 30}, metric=metric, random_state=0)
    synthetic = sampler.fit_resample(X, [1, 1, 0])[0][3:]
    assert set(map(tuple, synthetic[:, :2])) == {(10, 23), (30, 1)}
    assert len(set(synthetic[:, 2])) == 28


@pytest.mark.parametrize("sampler_class", [rk.EditedNN, rk.CondensedNN])
def test_undersamplers_use_gower_on_mixed_frames(sampler_class, patients):
    X, y = patients
    expected = sampler_class(metric="gower")
    expected.fit_resample(X, y)
    rows, _ = sampler_class().fit_resample(X, y)
    assert len(rows) < ROW_COUNT
    pd.testing.assert_frame_equal(rows, X.take(expected.sample_indices_))


def test_fit_resample_keeps_an_explicit_metric(patients):
    with pytest.raises(ValueError, match="city"):
        rk.SMOTE(metric="manhattan").fit_resample(*patients)
