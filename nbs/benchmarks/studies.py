"""The data, protocols and rivals that the self-tuning models' benchmarks share."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import singler
from sklearn import model_selection
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from timing import format_table, get_data_path

# Every third set of each kind, in alphabetical order. No learner, view or constant of
# the self-tuning models' predictions was chosen on these.
SET_ASIDE = {
    *("cervix_mirna", "dettling_brain", "human_microsatellites"),
    *("nir_forages", "singh", "west"),
    *("bladder_invasion", "cell_lines", "mirna_handling", "stem_cells"),
    *("ibd_metabolites_calprotectin", "nir_soil_cec", "vaginal_microbes_ph"),
    *("glass", "sonar"),
}
SEEDS = 0, 1, 2
MIN_CLASS_SIZE = 5  # one for each fold
MIN_COHORT_SIZE = 30
MIN_SKEW = 3  # the mean over the median, from which an analyst would take logarithms


class Split(NamedTuple):
    """Training rows, and a list of (rows, targets) to test on."""

    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None
    tests: list


def load_sets(*directories):
    """Return the arrays of each file in some directories of the benchmark data."""
    paths = [path for name in directories for path in get_data_path(name).glob("*.npz")]
    return {
        path.stem: dict(np.load(path))
        for path in sorted(paths, key=lambda path: path.stem)
    }


def drop_small_classes(data):
    """Drop the classes that are too small for five folds, and number the rest."""
    _, codes, sizes = np.unique(data["y"], return_inverse=True, return_counts=True)
    is_kept = sizes[codes] >= MIN_CLASS_SIZE
    kept = {key: data[key][is_kept] for key in data.keys() & {"X", "y", "groups"}}
    return kept | {"y": np.unique(kept["y"], return_inverse=True)[1]}


def load_studies(*directories):
    """Return the classification sets of some directories."""
    return {
        name: drop_small_classes(data) for name, data in load_sets(*directories).items()
    }


def load_uci_tables():
    """Return the UCI tables."""
    tables = {}
    for path in sorted(get_data_path("tables").glob("uci_*.csv.gz")):
        table = pd.read_csv(path)
        data = {
            "X": table.iloc[:, :-1].to_numpy(float),
            "y": table.iloc[:, -1].to_numpy(),
        }
        tables[path.name.removeprefix("uci_").partition(".")[0]] = drop_small_classes(
            data
        )
    return tables


def iter_folds(data, seeds=(0,)):
    """Yield five shuffled folds for each seed: stratified for classes, and by group."""
    X, y, groups = data["X"], data["y"], data.get("groups")
    name = (
        "Stratified" * (y.dtype.kind != "f") + "Group" * (groups is not None) + "KFold"
    )
    for seed in seeds:
        splitter = getattr(model_selection, name)(5, shuffle=True, random_state=seed)
        for train, test in splitter.split(X, y, groups):
            train_groups = None if groups is None else groups[train]
            tests = [(X.take(test, axis=0), y[test])]
            yield Split(X.take(train, axis=0), y[train], train_groups, tests)


def iter_cohorts(data):
    """Yield each cohort that is large enough to train on, with the others as tests."""
    X, labels, cohorts = data["X"], data["y"], data["cohort"]
    for source in np.unique(cohorts):
        classes, sizes = np.unique(labels[cohorts == source], return_counts=True)
        classes = classes[sizes >= MIN_CLASS_SIZE]
        is_known = np.isin(labels, classes)
        train = is_known & (cohorts == source)
        if train.sum() >= MIN_COHORT_SIZE and len(classes) > 1:
            y = classes.searchsorted(labels)
            masks = [
                is_known & (cohorts == name)
                for name in np.unique(cohorts[is_known & ~train])
            ]
            yield Split(
                X[train], y[train], None, [(X[mask], y[mask]) for mask in masks]
            )


def score_classes(y, predicted, proba=None):
    """Return the scores of one test set. Those in percent have a % in their names."""
    is_wrong = predicted != y
    scores = {
        "error, %": 100 * is_wrong.mean(),
        "balanced error, %": 100 * pd.Series(is_wrong).groupby(y).mean().mean(),
    }
    if proba is not None:
        true_proba = proba[np.arange(len(y)), y]
        scores["Brier"] = np.mean((proba**2).sum(axis=1) - 2 * true_proba + 1)
        scores["log loss"] = -np.log(true_proba.clip(np.finfo(float).eps)).mean()
        scores["confidence - accuracy, %"] = 100 * np.mean(
            proba.max(axis=1) - ~is_wrong
        )
    return scores


def make_log_step(X):
    """Return a step that takes logarithms, if `X` is non-negative and skewed."""
    positive = X[X > 0]
    is_skewed = np.nanmin(X) >= 0 and positive.mean() > MIN_SKEW * np.median(positive)
    return FunctionTransformer(np.log1p if is_skewed else None)


def make_scaled(model):
    """Standardize the features for a model."""
    return make_pipeline(StandardScaler(), model)


def format_with_means(table, title, average=np.mean):
    """Format a table of sets, with its means: over all, and over those set aside."""
    is_aside = table.index.isin(SET_ASIDE)
    parts = {"**mean**": table}
    if is_aside.any():
        parts |= {"mean without †": table[~is_aside], "mean of †": table[is_aside]}
    means = pd.DataFrame({name: part.apply(average) for name, part in parts.items()})
    marked = table.rename(lambda name: f"{name} †" if name in SET_ASIDE else name)
    return format_table(pd.concat([marked, means.T]).rename_axis(title).reset_index())


def _transpose_for_singler(X):
    # singler does not recognise the dtype of an array that a worker has unpickled.
    return X.T.astype(X.dtype.name) if isinstance(X, np.ndarray) else X.T


class SingleR(ClassifierMixin, BaseEstimator):
    """The package singler as a classifier. `aggregate` pools a large reference."""

    def __init__(self, aggregate=False, n_jobs=1):
        self.aggregate = aggregate
        self.n_jobs = n_jobs

    def fit(self, X, y):
        self.reference_ = singler.train_single(
            _transpose_for_singler(X),
            [str(code) for code in y],
            [str(j) for j in range(X.shape[1])],
            aggregate=self.aggregate,
            aggregate_args={"num_threads": self.n_jobs},
            num_threads=self.n_jobs,
        )
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        calls = singler.classify_single(
            _transpose_for_singler(X), self.reference_, num_threads=self.n_jobs
        )
        return np.array([int(code) for code in calls["best"]])
