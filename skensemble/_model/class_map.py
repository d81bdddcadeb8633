"""Translating a member's class labels to the class codes of its ensemble."""

from typing import Any

import numpy as np

from .._typing import Floats
from .forest import one_hot


class ClassMap:
    """A member may have been fitted on class codes, or on only some of the classes."""

    def __init__(self, labels: np.ndarray, places: np.ndarray, n_classes: int) -> None:
        """`places` has, for each of the member's labels, the ensemble's code."""
        self.places, self.n_classes = places, n_classes
        order = np.argsort(labels)
        self._sorted_labels, self._sorted_places = labels[order], places[order]
        self._is_aligned = places.tolist() == list(range(n_classes))

    def codes(self, predicted: Any) -> np.ndarray:
        """The ensemble's code for each predicted label."""
        found = self._sorted_labels.searchsorted(np.ravel(predicted))
        return self._sorted_places.take(found)

    def votes(self, predicted: Any) -> Floats:
        """The predicted labels, one-hot encoded."""
        return one_hot(self.codes(predicted), self.n_classes)

    def align(self, columns: Floats, absent: float = 0.0) -> Floats:
        """Turn a column for each label into a column for each class of the ensemble."""
        if self._is_aligned:
            return columns
        aligned = np.full((len(columns), self.n_classes), absent)
        aligned[:, self.places] = columns
        return aligned
