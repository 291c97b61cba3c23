"""Tables of polars and pyarrow give the results of pandas."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from rkcnn_nb import NeighborRecommender, SimilarItems, datasets


@pytest.fixture(scope="module")
def music():
    return datasets.make_songs(200, 100, random_state=0)


CONVERTERS = {
    "polars": pl.from_pandas,
    "pyarrow": pa.Table.from_pandas,
    "arrow-backed": lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
}


@pytest.mark.parametrize("convert", CONVERTERS.values(), ids=CONVERTERS)
def test_similar_items_accepts_other_libraries(convert, music):
    songs = music[0].reset_index()
    songs["title"] = songs["id"].str.upper()
    reference, model = (
        SimilarItems("id").fit(table) for table in (songs, convert(songs))
    )
    assert "title" not in model.columns_
    recent = songs.assign(recent=songs["year"] > 2000)
    expected = reference.similar("song 7", allowed=recent["recent"])
    for allowed in convert(recent)["recent"], lambda _: recent["recent"].astype(int):
        assert model.similar("song 7", allowed=allowed).equals(expected)


@pytest.mark.parametrize("convert", CONVERTERS.values(), ids=CONVERTERS)
def test_recommender_accepts_other_libraries(convert, music):
    log = music[1]
    reference, model = (
        NeighborRecommender().fit(table) for table in (log, convert(log))
    )
    requested = log[:30]
    results = model.recommend_many(convert(requested)["user"])
    assert results.equals(reference.recommend_many(requested["user"]))
    assert np.array_equal(
        model.predict(convert(requested)), reference.predict(requested)
    )
    pairs = (convert(requested)[name] for name in ("user", "item"))
    assert np.array_equal(model.predict(*pairs), reference.predict(requested))
