"""A pytest plugin that puts our classes in the place of scikit-learn's."""

import sklearn.neighbors
import sklearn.neighbors._base

from rkcnn_nb import neighbors
from rkcnn_nb.estimators.sklearn_compat.base import KNeighborsMixin

for name in neighbors.__all__:
    setattr(sklearn.neighbors, name, getattr(neighbors, name))

# One test asks whether a class takes a k or a radius by way of this base.
sklearn.neighbors._base.KNeighborsMixin = KNeighborsMixin
