"""The task of an estimator: what `predict` makes of its `_outputs`."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from .._model.links import log_probabilities, squeeze_single
from .._typing import Floats


class ClassificationMixin(ClassifierMixin):
    """`_outputs` are the probabilities of the classes."""

    _attributes = """
        classes_ : ndarray
            The labels, in the order of the columns of `predict_proba`.
        n_classes_ : int
            Their number.
        """

    def predict_proba(self, X: Any) -> Floats:
        """Predict the probability of each of `classes_`, for each row."""
        return self._outputs(self._features(X))

    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithm of `predict_proba`."""
        return log_probabilities(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """Predict the class with the highest `predict_proba`, for each row."""
        return self._labels(self.predict_proba(X))

    def _labels(self, probabilities: Floats) -> np.ndarray:
        return self.classes_.take(probabilities.argmax(axis=1))

    def _class_weight(self) -> Any:
        return self.class_weight


class RegressionMixin(RegressorMixin):
    """`_outputs` are the predicted targets."""

    _families: ClassVar[Any] = ("regressor",)

    def predict(self, X: Any) -> Floats:
        """Predict the targets of each row."""
        return squeeze_single(self._outputs(self._features(X)))

    def _class_weight(self) -> Any:
        return None
