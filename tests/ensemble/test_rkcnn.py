"""kCNN, the separation score and RkCNN, against plain float64 NumPy."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rkcnn_nb as rk
from rkcnn_nb import KCNNClassifier, RkCNNClassifier, datasets, separation_score


def predict_kcnn(X, y, Q, k, power=1, metric="euclidean"):
    table = cdist(Q, X, metric)
    kth = np.column_stack(
        [np.sort(table[:, y == c])[:, :k][:, -1] for c in np.unique(y)]
    )
    zero = (kth == 0).any(axis=1, keepdims=True)
    logs = -power * np.log(np.where(zero, 1, kth))
    odds = np.where(zero, kth == 0, np.exp(logs - logs.max(axis=1, keepdims=True)))
    return odds / odds.sum(axis=1, keepdims=True)


def compute_separation(X, y):
    X = X - X[0].astype(float)
    groups = [X[y == c] for c in np.unique(y)]
    between = sum(np.linalg.norm(g.mean(axis=0) - X.mean(axis=0)) for g in groups) / (
        len(groups) - 1
    )
    spreads = [
        np.linalg.norm(g - g.mean(axis=0), axis=1).sum() / max(len(g) - 1, 1)
        for g in groups
    ]
    return between / np.mean(spreads) if between else 0.0


def generate_edge_cases(rng, n):
    normal = rng.normal(size=(n, 23))
    yield normal.astype(np.float32)
    yield normal + 1.7e9
    yield normal * 1e-12
    yield np.maximum(normal, 0.5)  # most values at a detection floor
    yield rng.integers(0, 2, (n, 23))
    yield normal * 1e-5 + 1e3 * rng.normal(size=(2, 23))[rng.integers(0, 2, n)]
    yield np.exp(3 * normal) * (
        np.arange(23) % 3 > 0
    )  # heavy tails and constant features


@pytest.mark.kernels
@pytest.mark.parametrize(
    "n, n_queries", [(37, 9), (1801, 75)], ids=["scanned", "quantized"]
)
@pytest.mark.parametrize(
    "k, max_features, power", [(1, None, 1), (4, (1, 5), 1), (18, 0.9, 300)]
)
def test_rkcnn_predict_proba_matches_numpy(n, n_queries, k, max_features, power, rng):
    y = np.append(rng.integers(0, 2, n - 1), 2)  # the last class has one member
    for table in generate_edge_cases(rng, n + n_queries):
        X = table[:n]
        Q = table[n - 3 :]
        parameters = dict(
            max_features=max_features, power=power, n_estimators=6, random_state=0
        )
        model = RkCNNClassifier(k, **parameters).fit(X, y)
        scores = [compute_separation(X[:, s], y) for s in model.subsets_]
        np.testing.assert_allclose(model.scores_, scores, rtol=1e-5)
        outputs = [predict_kcnn(X[:, s], y, Q[:, s], k, power) for s in model.subsets_]
        expected = np.average(outputs, axis=0, weights=scores)
        np.testing.assert_allclose(model.predict_proba(Q), expected, atol=1e-6)


def test_predict_proba_is_exact_on_classes_larger_than_a_chunk(rng):
    X = rng.normal(size=(2500, 300))
    y = np.arange(2500) % 2
    Q = rng.normal(size=(40, 300))
    model = RkCNNClassifier(3, max_features=300, n_estimators=1).fit(X, y)
    assert np.allclose(model.predict_proba(Q), predict_kcnn(X, y, Q, 3))


def test_fit_keeps_the_best_candidates(rng):
    X = rng.normal(size=(30, 6))
    y = np.arange(30) % 3
    model = RkCNNClassifier(
        max_features=2, n_estimators=5, n_candidates=40_000, random_state=0
    ).fit(X, y)
    best = max(compute_separation(X[:, [i, j]], y) for i in range(6) for j in range(i))
    assert np.allclose(model.scores_, best) and np.allclose(model.weights_, 0.2)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine"])
def test_kcnn_predict_proba_matches_numpy(metric, rng):
    X = rng.normal(size=(60, 5))
    y = np.repeat([0, 1, 2, 3], [1, 2, 27, 30])
    Q = rng.normal(size=(20, 5))
    ranks = [predict_kcnn(X, y, Q, k, 2, metric) for k in range(1, 41)]
    for k in (1, 4, 40):
        for ensemble, expected in (
            (False, ranks[k - 1]),
            (True, np.mean(ranks[:k], axis=0)),
        ):
            model = KCNNClassifier(k, power=2, ensemble=ensemble, metric=metric).fit(
                X, y
            )
            assert np.allclose(model.predict_proba(Q), expected)


def test_predict_proba_stays_finite_with_a_large_power(rng):
    X = rng.normal(size=(20, 5966))
    proba = (
        KCNNClassifier(power=5966).fit(X[:15], np.arange(15) % 3).predict_proba(X[15:])
    )
    assert np.allclose(proba, predict_kcnn(X[:15], np.arange(15) % 3, X[15:], 1, 5966))


conditional_models = pytest.mark.parametrize(
    "model",
    [KCNNClassifier(2), RkCNNClassifier(2, random_state=0)],
    ids=["kCNN", "RkCNN"],
)


@conditional_models
@pytest.mark.parametrize("unit", [1e-200, 1e-9, 1e9, 1e140])
def test_predict_proba_ignores_scale_row_order_and_label_names(model, unit, rng):
    X, y = datasets.make_noisy_classes(60, 10, random_state=0)
    expected = model.fit(X[:50], y[:50]).predict_proba(X[50:])
    order = rng.permutation(50)
    model.fit(X[order] * unit, np.array(["z", "a"])[y[order]])
    assert np.allclose(model.predict_proba(X[50:] * unit)[:, ::-1], expected)


@conditional_models
def test_predict_breaks_ties_toward_the_nearer_class(model):
    for near, far in ("ab", "ba"):
        assert (
            model.fit([[1], [3], [-2], [-3]], [near, near, far, far]).predict([[0]])
            == near
        )


def test_fit_handles_zero_and_infinite_scores(rng):
    y = np.arange(12) % 2
    constant = RkCNNClassifier(random_state=0).fit(np.full((12, 4), 0.1), y)
    assert not constant.scores_.any() and np.allclose(
        constant.predict_proba(np.ones((1, 4))), 0.5
    )
    X = np.column_stack([y * 0.1, rng.normal(size=(12, 3))])
    perfect = RkCNNClassifier(max_features=1, n_candidates=200, random_state=0).fit(
        X, y
    )
    assert perfect.subsets_[0] == [0] and np.isclose(perfect.weights_.sum(), 1)
    assert perfect.score(X + [0.01, 9, 9, 9], y) == 1
    assert separation_score(X[:, :1], y) == np.inf


@pytest.mark.parametrize("seed", range(5))
def test_feature_importances_rank_informative_features_first(seed):
    model = RkCNNClassifier(random_state=seed).fit(
        *datasets.make_noisy_classes(random_state=seed)
    )
    assert (np.argsort(-model.feature_importances_)[:20] < 20).sum() >= 18


def test_predict_proba_is_independent_of_n_jobs():
    X, y = datasets.make_noisy_classes(900, 80, random_state=0)
    one, many = (
        RkCNNClassifier(n_estimators=50, random_state=1, n_jobs=n)
        .fit(X, y)
        .predict_proba(X + 1)
        for n in (1, 7)
    )
    assert np.array_equal(one, many)


def test_peak_memory_is_independent_of_the_subset_count(rng, peak_bytes):
    X = rng.normal(size=(80, 6000))
    y = np.arange(80) % 4
    model = RkCNNClassifier(n_estimators=2000, n_candidates=100_000, n_jobs=2)
    assert peak_bytes(lambda: model.fit(X, y).predict_proba(X)) < 2 * X.nbytes


@conditional_models
def test_fit_works_in_a_pipeline_and_grid_search(model):
    X, y = datasets.load_khan(as_frame=True)
    pipeline = make_pipeline(StandardScaler(), model)
    search = GridSearchCV(
        pipeline, {f"{pipeline.steps[1][0]}__n_neighbors": [1, 3]}, cv=3
    )
    assert search.fit(X, y).best_score_ > 0.7


@conditional_models
def test_fit_validates_frame_labels_and_accepts_repeated_columns(model, rng):
    X = pd.DataFrame(
        rng.normal(size=(12, 4)), [f"s{i}" for i in range(12)], [7, 3, 9, 1]
    )
    y = pd.Series(["rare"] * 2 + ["common"] * 10, X.index)
    with pytest.raises(ValueError, match="match by index"):
        model.fit(X, y[::-1])
    with pytest.raises(ValueError, match="match by index"):
        model.fit(X, y).score(X, y[::-1])
    with pytest.raises(ValueError, match="same order"):
        model.predict(X[[1, 3, 7, 9]])
    expected = model.predict_proba(X)
    repeated = X.set_axis(["MYC", "MYC", "TP53", "MYC"], axis=1)
    assert np.array_equal(
        model.fit(repeated, y.reset_index(drop=True)).predict_proba(repeated), expected
    )


@conditional_models
@pytest.mark.parametrize(
    "X, y, message",
    [
        ([[0], [np.nan]], [0, 1], "NaN in row 1"),
        ([[0], [np.inf]], [0, 1], "infinity"),
        ([[0], [1]], [0, 0], "one class"),
        ([[0], [1]], ["a", None], "no label"),
        ([[0], [1]], ["a", np.nan], "no label"),
        ([[0], [1]], [0, 1, 1], "2 rows, but y has 3"),
        (np.empty((0, 2)), [], "0 sample"),
    ],
)
def test_fit_rejects_invalid_data(model, X, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


@pytest.mark.parametrize(
    "setting",
    [
        ("n_neighbors", 0),
        ("n_neighbors", 1.5),
        ("power", -1),
        ("n_estimators", 0),
        ("n_candidates", 3),
        ("n_jobs", 0),
    ]
    + [("max_features", m) for m in (0, 9, 1.5, "half", (3, 2), (1, 2, 3))],
)
def test_fit_rejects_invalid_parameters(setting):
    with pytest.raises(ValueError, match=setting[0]):
        RkCNNClassifier(**dict([setting])).fit(np.eye(4), [0, 0, 1, 1])


@pytest.mark.parametrize(
    "model_class", [rk.KCNNClassifier, rk.RkCNNClassifier, rk.BalancedKNNClassifier]
)
def test_score_accepts_any_hashable_labels(model_class):
    X = np.array([[0], [1], [8], [9]])
    pairs = pd.Series([("a", 1), ("a", 1), ("b", 2), ("b", 2)])
    for y in pairs, ["a", "a", 2, 2]:
        assert model_class().fit(X, y).score(X, y) == 1
    with pytest.raises(ValueError, match="labels such as"):
        model_class().fit(X, [0, 0, 1, 1]).score(X, ["0", "0", "1", "1"])
