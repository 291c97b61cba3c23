"""`Tfidf`, against scikit-learn."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.pipeline import make_pipeline

import rkcnn_nb as rk
from rkcnn_nb import DocumentIndex, Tfidf


@pytest.fixture
def texts(rng):
    words = np.array(["the", "And", "of,", *(f"w{i}" for i in range(60))])
    return [" ".join(words[rng.zipf(1.3, rng.integers(0, 25)) % 63]) for _ in range(80)]


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"sublinear_tf": True, "norm": "l1"},
        {"min_df": 3, "max_df": 0.5, "norm": None},
        {"ngram_range": (1, 3), "stop_words": "english"},
        {"ngram_range": (2, 2), "stop_words": ["w1"]},
    ],
    ids=str,
)
def test_tfidf_matches_scikit_learn(parameters, texts):
    actual, expected = Tfidf(**parameters), TfidfVectorizer(**parameters)
    assert np.allclose(
        actual.fit_transform(texts[:50]).toarray(),
        expected.fit_transform(texts[:50]).toarray(),
    )
    assert np.allclose(
        actual.transform(texts[50:]).toarray(), expected.transform(texts[50:]).toarray()
    )
    assert actual.vocabulary_ == expected.vocabulary_


def test_tfidf_applies_each_idf_formula(texts):
    counts = CountVectorizer().fit_transform(texts).toarray()
    df = (counts > 0).sum(axis=0)
    for idf, weights in {
        None: 1,
        "plain": np.log(80 / df),
        "plus_one": np.log(80 / (1 + df)),
    }.items():
        assert np.allclose(
            Tfidf(idf=idf, norm=None).fit_transform(texts).toarray(), counts * weights
        )


def test_fit_transform_counts_across_chunks(texts):
    long = [text * 400 for text in texts] * 6
    assert sum(map(len, long)) > 8e6
    actual = Tfidf(idf=None, norm=None).fit_transform(long).toarray()
    assert np.array_equal(
        actual, np.tile(CountVectorizer().fit_transform(long[:80]).toarray(), (6, 1))
    )


def test_tfidf_feeds_classifiers_in_a_pipeline():
    for model in (
        rk.KNNClassifier(1, metric="cosine"),
        rk.KCNNClassifier(),
        rk.RkCNNClassifier(),
    ):
        pipeline = make_pipeline(Tfidf(), model).fit(
            ["jazz swing", "jazz sax", "moss fern", "moss bog"], list("mmpp")
        )
        assert pipeline.predict(["Jazz!", "moss"]).tolist() == ["m", "p"]


def test_tfidf_stays_sparse_under_pandas_output(texts):
    expected = Tfidf().fit_transform(texts)
    with config_context(transform_output="pandas"):
        assert (Tfidf().fit_transform(texts) != expected).nnz == 0
        assert len(DocumentIndex().fit(texts).search("w1"))
    pipeline = make_pipeline(Tfidf(), rk.KNNClassifier(1)).set_output(
        transform="pandas"
    )
    assert pipeline.fit(["jazz", "moss"], [0, 1]).predict(["moss"]) == 1
