"""Translating a member's class labels to the class codes of its ensemble."""

from typing import Any, NamedTuple

import numpy as np

from .._typing import Floats
from .forest import one_hot


class ClassMap(NamedTuple):
    """A member may have been fitted on class codes, or on only some of the classes."""

    labels: np.ndarray  # the member's own labels
    places: np.ndarray  # the ensemble's code for each of them
    n_classes: int  # of the ensemble

    def codes(self, predicted: Any) -> np.ndarray:
        """The ensemble's code for each predicted label."""
        order = np.argsort(self.labels)
        found = np.searchsorted(self.labels[order], np.ravel(predicted))
        return self.places[order].take(found)

    def votes(self, predicted: Any) -> Floats:
        """The predicted labels, one-hot encoded."""
        return one_hot(self.codes(predicted), self.n_classes)

    def align(self, columns: Floats, absent: float = 0.0) -> Floats:
        """Turn a column for each label into a column for each class of the ensemble."""
        if np.array_equal(self.places, np.arange(self.n_classes)):
            return columns
        aligned = np.full((len(columns), self.n_classes), absent)
        aligned[:, self.places] = columns
        return aligned
