"""The public plots."""

import matplotlib.pyplot as plt
import pytest

import rkcnn_nb as rk


def simulate_classes(n_samples=30, n_classes=2):
    return rk.datasets.make_noisy_classes(
        n_samples, 10, n_classes=n_classes, random_state=0
    )


@pytest.mark.parametrize("model", [rk.KNNClassifier(3), rk.AutoRkCNNClassifier()])
def test_decision_regions_joins_query_to_neighbors(model):
    X, y = simulate_classes()
    X = X[:, :2]
    ax = rk.plots.decision_regions(model.fit(X, y), X, y, query=[1, 1], resolution=5)
    *lines, star = ax.lines
    assert star.get_xydata().tolist() == [[1, 1]] and len(lines) >= 3
    assert all(line.get_xydata()[1].tolist() in X.tolist() for line in lines)
    plt.close(ax.figure)


def test_comparison_labels_differing_preprocessing():
    result = rk.compare(
        *simulate_classes(), {"a": "kNN", "b": rk.KNNClassifier()}, progress=False
    )
    ax = rk.plots.comparison(result)
    labels = {label.get_text() for label in ax.get_yticklabels()}
    assert labels == {"a\n(imputed, standardized)", "b"}
    plt.close(ax.figure)
