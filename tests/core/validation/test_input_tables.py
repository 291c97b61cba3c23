"""A table or a column gives the same result in every container and dtype."""

from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import rkcnn_nb as rk
from rkcnn_nb.core.validation.frames import as_pandas


def make_arrow_backed(columns):
    return pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype)


CONTAINERS = {
    "pandas": pd.DataFrame,
    "objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "arrow-backed": make_arrow_backed,
    "pyarrow": pa.table,
    "record batch": pa.record_batch,
    "polars": pl.DataFrame,
}
containers = pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)


def generate_table_variants(X):
    """Yield one table of small integers in many dtypes, layouts and containers."""
    for dtype in np.uint8, np.int16, np.int64, np.float16, np.float32, ">f8", object:
        yield X.astype(dtype)
        yield np.asfortranarray(X.astype(dtype))
    yield X.repeat(2, axis=1)[:, ::2]
    yield X[::-1].copy()[::-1]
    yield np.ma.masked_array(X)
    yield X.tolist()
    for container in CONTAINERS.values():
        for types in [int] * 3, [float] * 3, [int, float, Decimal]:
            columns = zip("abc", types, X.T.tolist())
            yield container(
                {name: list(map(number_type, c)) for name, number_type, c in columns}
            )


def test_predict_proba_is_independent_of_container_and_dtype(rng):
    X = rng.integers(0, 9, (40, 3))
    y = rng.choice(["ill", "well"], 40)
    Q = rng.integers(0, 9, (9, 3))
    expected = rk.KNNClassifier().fit(X, y).predict_proba(Q)
    queries = list(generate_table_variants(Q))
    for table, matching_query in zip(generate_table_variants(X), queries):
        order = rng.permutation(len(queries))[:3]
        model = rk.KNNClassifier().fit(table, y)
        for query in matching_query, *(queries[i] for i in order):
            assert np.array_equal(model.predict_proba(query), expected)
    for _ in range(3):
        order = rng.permutation(len(X))
        model = rk.KNNClassifier().fit(X[order], y[order])
        assert np.allclose(model.predict_proba(Q), expected)


@pytest.mark.parametrize("container", ["array", "rows", "dask"])
def test_fit_treats_masked_values_as_missing(container):
    X = np.ma.masked_equal([[1.0, 2.0], [3.0, -999.0]], -999)
    if container == "rows":
        X = list(X)
    elif container == "dask":
        X = pytest.importorskip("dask.array").from_array(X, chunks=1)
    with pytest.raises(ValueError, match="NaN in row 1, column 1"):
        rk.BruteForceIndex(1).fit(X)


@containers
def test_kneighbors_rejects_reordered_or_invalid_columns(container):
    index = rk.BruteForceIndex(1).fit(container({"a": [1, 2], "b": [3, 4]}))
    assert list(index.feature_names_in_) == ["a", "b"]
    with pytest.raises(ValueError, match="same order"):
        index.kneighbors(container({"b": [3], "a": [1]}))
    with pytest.raises(ValueError, match="NaN in row 1, column b"):
        index.kneighbors(container({"a": [1, 2], "b": [3, None]}))
    with pytest.raises(ValueError, match="'b' does not hold numbers"):
        index.kneighbors(container({"a": [1], "b": ["many"]}))


@containers
def test_fit_accepts_labels_and_weights_from_any_library(container):
    table = container(
        {"y": ["a", "b", "b"], "w": [5, 1, 1], "partial": ["a", None, "b"]}
    )
    X = [[0], [1], [2]]
    model = rk.KNNClassifier(3).fit(X, table["y"], sample_weight=table["w"])
    assert model.predict([[1]]).tolist() == ["a"]
    assert model.score(X, table["y"], table["w"]) == pytest.approx(5 / 7)
    with pytest.raises(ValueError, match="row 1 has no label"):
        model.fit(X, table["partial"])


def test_fit_rejects_sparse_labels_with_remedy():
    y = sparse.csr_array([[0], [1], [0], [1]])
    with pytest.raises(TypeError, match=r"y must be dense.*y\.toarray"):
        rk.RkCNNClassifier().fit(np.eye(4), y)


@containers
def test_as_pandas_keeps_large_integers_exact(container):
    ids = [2**60, 2**60 + 1]
    table = as_pandas(container({"id": ids, "decimal": list(map(Decimal, ids))}))
    assert table["id"].tolist() == table["decimal"].tolist() == ids


@pytest.mark.parametrize("container", [pl.DataFrame, pa.table, make_arrow_backed])
def test_as_pandas_keeps_large_integers_with_missing_values_exact(container):
    ids = [2**60, 2**60 + 1, None]
    assert as_pandas(container({"id": ids}))["id"].tolist() == ids


def test_as_pandas_keeps_labels_and_does_not_modify_input():
    table = pd.DataFrame([[Decimal("0.5"), 1]] * 2, ["r", "r"], ["c", "c"])
    plain = as_pandas(table)
    assert plain.index.equals(table.index) and plain.columns.equals(table.columns)
    assert plain.dtypes.iloc[0].kind == "f" and table.dtypes.iloc[0].kind == "O"
    with pytest.raises(TypeError, match="collect"):
        as_pandas(pl.LazyFrame({"a": [1]}))


DAYS = [date(2020, 1, 1), date(2021, 6, 1), date(2023, 3, 9)]
DURATIONS = [timedelta(days) for days in (1, 30, 400)]


def generate_time_variants(times, code):
    for unit in "D", "s", "ms", "ns":
        column = np.array(times, f"{code}8[{unit}]")[:, None]
        yield from (column, pd.DataFrame(column, columns=["t"]), list(column))
    yield [[time] for time in times]
    yield from (container({"t": times}) for container in CONTAINERS.values())
    if code == "M":
        yield pd.DataFrame({"t": pd.PeriodIndex(times, freq="D")})


@pytest.mark.parametrize("metric", ["euclidean", "gower"])
@pytest.mark.parametrize("times, code", [(DAYS, "M"), (DURATIONS, "m")])
def test_kneighbors_matches_times_in_any_unit(times, code, metric):
    variants = list(generate_time_variants(times, code))
    for fitted, query in zip(variants, variants[4:] + variants[:4]):
        index = rk.BruteForceIndex(1, metric=metric).fit(fitted)
        distances, rows = index.kneighbors(query)
        assert rows.ravel().tolist() == [0, 1, 2] and not distances.any()


@pytest.mark.parametrize("metric", ["euclidean", "gower"])
def test_kneighbors_rejects_quantity_other_than_fitted(metric):
    days = pd.Series(pd.to_datetime(DAYS))
    columns = [days, days.dt.tz_localize("Asia/Tokyo"), days - days[0], days.dt.year]
    for i, fitted in enumerate(columns):
        index = rk.BruteForceIndex(1, metric=metric).fit(fitted.to_frame())
        for query in columns[:i] + columns[i + 1 :]:
            with pytest.raises(ValueError, match="fitted on"):
                index.kneighbors(query.to_frame())


def test_fit_recognizes_dates_after_leading_missing_value():
    table = pd.DataFrame({"day": [np.nan, *DAYS], "next": [*DAYS, DAYS[0]]})
    index = rk.BruteForceIndex(1, metric="nan_euclidean").fit(table)
    with pytest.raises(ValueError, match="fitted on dates"):
        index.kneighbors(pd.DataFrame({"day": [1.0], "next": [2.0]}))


def test_pairwise_distances_is_independent_of_time_zone():
    tokyo = pd.DataFrame({"t": pd.to_datetime(DAYS).tz_localize("Asia/Tokyo")})
    lima = pl.from_pandas(tokyo).select(
        pl.col("t").dt.convert_time_zone("America/Lima")
    )
    assert not rk.pairwise_distances(lima, tokyo).diagonal().any()


def test_pairwise_distances_rejects_dates_mixed_with_numbers():
    with pytest.raises(ValueError, match="'day' holds dates.*gower"):
        rk.pairwise_distances(pd.DataFrame({"x": [1, 2, 3], "day": DAYS}))


def compute_gower(query, fitted, **parameters):
    tables = (pd.DataFrame({"c": column}) for column in (query, fitted))
    return rk.pairwise_distances(*tables, rk.Gower(**parameters))


@pytest.mark.parametrize(
    "texts, numbers",
    [
        (["7", "12", "unknown"], [7, 12]),
        (["007", "12.0", "unknown"], [7.0, 12.0]),
        (["0.5", " 12", "unknown"], pd.Categorical([0.5, 12])),
        (["TRUE", "false", "unknown"], [True, False]),
        ([str(2**60), str(2**60 + 1), "unknown"], [2**60, 2**60 + 1]),
    ],
)
def test_gower_matches_numbers_with_their_text(texts, numbers):
    expected = 1 - np.eye(2, 3)
    assert np.array_equal(compute_gower(numbers, texts), expected)
    assert np.array_equal(compute_gower(texts, numbers, categorical="c"), expected.T)
    assert compute_gower(texts[:1], [*numbers, *texts]).tolist() == [[0, 1, 0, 1, 1]]


def test_gower_distinguishes_different_texts_of_one_number():
    assert (
        compute_gower(["7"], ["007", "7.0"]).all()
        and compute_gower([12], ["1_2"]).all()
    )
    with pytest.raises(ValueError, match="'c' holds the number 7"):
        compute_gower([7], ["007", "7"])


@containers
@pytest.mark.parametrize(
    "values, expected_middle",
    [
        ([Decimal("1.00"), Decimal("1.01"), Decimal("99.00")], 0.01 / 98),
        ([date(9999, 12, 21), date(9999, 12, 22), date(9999, 12, 31)], 0.1),
        ([timedelta(0), timedelta(seconds=1), timedelta(seconds=4)], 0.25),
        (["jazz", "rock", "folk"], 1),
        ([True, True, False], 0),
    ],
)
def test_gower_accepts_any_column_type(container, values, expected_middle):
    table = container({"c": [*values, None]})
    assert np.allclose(
        rk.pairwise_distances(table, metric="gower")[0], [0, expected_middle, 1, 1]
    )


def test_gower_accepts_periods_and_empty_columns():
    years = pd.PeriodIndex(["2021", "2022", "2023", None], freq="Y")
    assert compute_gower(years[:1], years).tolist() == [[0, 0.5, 1, 1]]
    assert compute_gower([None], years).all() and compute_gower([np.nan], years).all()
