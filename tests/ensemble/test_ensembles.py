"""Random KNN and ESkNN, against ensembles of scikit-learn's kNN models."""

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from rkcnn_nb import ESkNNClassifier, RkNNClassifier, datasets


@pytest.fixture(scope="module")
def simulation():
    X, y = datasets.make_noisy_classes(600, 300, random_state=0)
    return X[:100], y[:100], X[100:], y[100:]


@pytest.mark.kernels
@pytest.mark.parametrize("k", [1, 3])
def test_rknn_predict_proba_is_a_majority_of_knn_models(k, simulation):
    X, y, Q, _ = simulation
    model = RkNNClassifier(k, n_estimators=21, random_state=0).fit(X, y)
    votes = [
        KNeighborsClassifier(k).fit(X[:, s], y).predict(Q[:, s]) for s in model.subsets_
    ]
    assert model.subsets_.shape == (21, 17)
    assert np.allclose(model.predict_proba(Q)[:, 1], np.mean(votes, axis=0))


def test_rknn_elimination_halves_the_features_down_to_four(simulation):
    model = RkNNClassifier(n_estimators=200, eliminate=True, random_state=0).fit(
        *simulation[:2]
    )
    assert model.elimination_.index.tolist() == [320, 160, 80, 40, 20, 10, 5, 4]
    assert len(model.selected_) == model.elimination_.idxmax()
    assert np.isin(model.subsets_, model.selected_).all()
    assert model.support_[model.selected_].min() > 0.5


def test_esknn_members_are_knn_models_on_bootstraps(simulation):
    X, y, Q, _ = simulation
    X = X[y.argsort(kind="stable")]
    y = np.sort(y)
    model = ESkNNClassifier(n_candidates=60, random_state=0).fit(X, y)
    outputs = []
    for features, counts in zip(model.subsets_, model._counts):
        member = KNeighborsClassifier(3).fit(
            X[:, features].repeat(counts, axis=0), y.repeat(counts)
        )
        outputs.append(member.predict_proba(Q[:, features]))
    assert np.allclose(model.predict_proba(Q), np.mean(outputs, axis=0))
    assert (np.diff(model.scores_) <= 0).all() and len(model.scores_) <= 12


@pytest.mark.parametrize("model_class", [RkNNClassifier, ESkNNClassifier])
def test_predict_proba_is_independent_of_n_jobs(model_class, simulation):
    X, y, Q, _ = simulation
    one, many = (
        model_class(random_state=0, n_jobs=n).fit(X, y).predict_proba(Q) for n in (1, 5)
    )
    np.testing.assert_allclose(one, many, rtol=0, atol=1e-12)


@pytest.mark.parametrize("model_class", [RkNNClassifier, ESkNNClassifier])
@pytest.mark.parametrize("sizes", [(1, 1, 1), (2, 2), (1, 2, 20)])
def test_fit_learns_tiny_classes(model_class, sizes, rng):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = rng.normal(size=(len(y), 30)) + 8 * rng.normal(size=(3, 30))[y]
    model = model_class(random_state=0).fit(X, y)
    assert np.allclose(model.predict_proba(X).sum(axis=1), 1)
    # With ESkNN's default k = 3, a class of one or two rows can always be outvoted.
    assert model.set_params(n_neighbors=1).fit(X, y).score(X, y) > 0.85


def test_esknn_is_more_accurate_than_knn_and_a_small_candidate_pool():
    accuracies = []
    for seed in range(5):
        X, y = datasets.make_noisy_classes(700, 100, random_state=seed)
        models = [
            ESkNNClassifier(random_state=seed),
            KNeighborsClassifier(3),
            ESkNNClassifier(n_candidates=10, keep=1, random_state=seed),
        ]
        accuracies.append(
            [m.fit(X[:200], y[:200]).score(X[200:], y[200:]) for m in models]
        )
    esknn, knn, small_pool = np.mean(accuracies, axis=0)
    assert esknn > 0.85
    assert esknn > max(knn, small_pool) + 0.02
