"""`SimilarItems`."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from rkcnn_nb import SimilarItems, datasets, pairwise_distances


@pytest.fixture(scope="module")
def music():
    return datasets.make_songs(200, 100, random_state=0)


def test_similar_ranks_by_gower_distance(music):
    songs = music[0].dropna()[:30]
    results = SimilarItems().fit(songs).similar(songs.index[0], 99)
    expected = pd.Series(1 - pairwise_distances(songs, metric="gower")[0], songs.index)[
        1:
    ]
    assert np.allclose(results["score"], expected[results.index])
    assert results["score"].is_monotonic_decreasing


def test_similar_is_robust_to_scale_outliers_and_missing_values(rng):
    table = pd.DataFrame(
        {
            "track_id": range(200),
            "title": [f"t{i}" for i in range(200)],
            "ms": rng.uniform(1e5, 4e5, 200),
            "energy": rng.random(200),
        }
    )
    table.loc[198, "ms"], table.loc[199, ["ms", "energy"]] = (
        1e9,
        [np.nan, table.loc[0, "energy"]],
    )
    model = SimilarItems().fit(table)
    assert model.columns_.tolist() == ["ms", "energy"]
    assert model.similar(0, 1).index != 199
    differences = (
        table.loc[[model.similar(i, 1).index[0] for i in range(50)], ["ms", "energy"]]
        - table[["ms", "energy"]][:50].to_numpy()
    ).abs()
    assert (differences.mean() / [3e5, 1] < 0.06).all()


def test_similar_scores_an_outlier_zero_against_other_items(rng):
    prices = pd.DataFrame({"price": [*rng.uniform(1, 1000, 200), 5e6, 5e6 + 1, 9e6]})
    results = SimilarItems().fit(prices).similar(200, 999)["score"]
    assert results[201] > 0.99
    assert (results.drop(201) == 0).all()


def test_similar_is_invariant_to_row_order(rng):
    table = pd.DataFrame(rng.normal(size=(500, 3))).assign(
        kind=rng.choice(list("abc"), 500)
    )
    table = table.mask(rng.random(table.shape) < 0.2)
    forwards, backwards = (SimilarItems().fit(rows) for rows in (table, table[::-1]))
    for item in range(20):
        assert np.allclose(
            forwards.similar(item)["score"], backwards.similar(item)["score"], 1e-10
        )


def test_fit_treats_decimals_and_dates_as_numeric():
    plain = pd.DataFrame(
        {"price": np.arange(30) / 4, "day": pd.date_range("2020", periods=30)[::-1]}
    )
    boxed = pd.DataFrame(
        {"price": plain["price"].map(Decimal), "day": plain["day"].dt.date}
    )
    assert (
        SimilarItems()
        .fit(boxed)
        .similar(7)
        .equals(SimilarItems().fit(plain).similar(7))
    )
    assert np.array_equal(
        *(pairwise_distances(t, metric="gower") for t in (plain, boxed))
    )
    assert (boxed.dtypes == np.dtype(object)).all()


def test_similar_applies_filters_and_rejects_invalid_input():
    table = pd.DataFrame(
        {
            "name": list("bcgx"),
            "key": [11, 0, 7, 10],
            "live": [False, False, True, True],
        },
        [9, 8, 7, 6],
    )
    model = SimilarItems("name", circular={"key": 12}, weights={"live": 0}).fit(table)
    assert model.similar("b").index.tolist() == ["c", "x", "g"]
    assert model.similar("b")["columns"]["c"] == ["key"]
    for allowed in (
        ["g", "x"],
        table["live"],
        table["live"][::-1],
        [False, False, True, True],
        lambda t: t["live"],
    ):
        assert model.similar("b", allowed=allowed).index.tolist() == ["x", "g"]
    assert model.similar("b", allowed=[]).empty
    for call, message in [
        (lambda: model.similar("z"), "'z' is unknown"),
        (lambda: model.fit(table.drop(columns="key")), "no column called 'key'"),
        (lambda: model.fit(table.assign(name="b")), "'b' is repeated"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_allowed_accepts_masks_by_id_and_with_missing_values():
    table = pd.DataFrame(
        {"name": list("abcd"), "x": [1.0, 2, 3, 4], "ok": [True, None, True, False]}
    )
    model = SimilarItems("name", weights={"ok": 0}).fit(table)
    assert list(model.similar("a", allowed=table.set_index("name")["x"] > 2).index) == [
        "c",
        "d",
    ]
    assert list(model.similar("a", allowed=table["ok"]).index) == ["c"]
    with pytest.raises(ValueError, match="does not match"):
        model.similar("a", allowed=pd.Series([True], ["z"]))


def test_allowed_reads_zeros_and_ones_as_a_mask():
    model = SimilarItems().fit(pd.DataFrame({"x": [1.0, 2, 3, 5]}))
    assert list(model.similar(0, allowed=[0, 0, 1, 1]).index) == [2, 3]
    assert list(model.similar(0, allowed=(1, 3)).index) == [1, 3]
