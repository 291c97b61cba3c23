"""The resamplers with imbalanced-learn, which needs an environment of its own."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

import rkcnn_nb as rk

pytest.importorskip("imblearn")

from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import EditedNearestNeighbours

RESAMPLERS = [rk.SMOTE, rk.MSMOTE, rk.EditedNN, rk.CondensedNN]


@pytest.fixture
def imbalanced(rng):
    y = np.where(np.arange(300) % 6, "common", "rare")
    return rng.normal(size=(300, 3)) + 1.5 * (y == "rare")[:, None], y


@pytest.mark.parametrize("sampler_class", RESAMPLERS)
def test_pipeline_accepts_every_resampler(sampler_class, imbalanced):
    X = pd.DataFrame(imbalanced[0], columns=list("abc")).rename(index=str)
    y = pd.Series(imbalanced[1], name="kind").rename(index=str)
    model = make_pipeline(sampler_class(), rk.KNNClassifier(1))
    assert cross_val_score(model, X, y).mean() > 0.75


def test_edited_nn_matches_imbalanced_learn(imbalanced):
    actual = rk.EditedNN()
    expected = EditedNearestNeighbours(sampling_strategy="all", kind_sel="mode")
    for editor in actual, expected:
        editor.fit_resample(imbalanced[0], (imbalanced[1] == "rare").astype(int))
    assert np.array_equal(actual.sample_indices_, np.sort(expected.sample_indices_))
