"""A final model that learns from the held-out outputs of unlike members."""

from dataclasses import KW_ONLY, replace
from numbers import Integral, Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    process_routing,
)
from sklearn.utils.metaestimators import available_if

from ..._data.containers import OTHER, is_frame, storage
from ..._data.passthrough import PassthroughFeatures
from ..._data.training_data import TrainingData
from ..._engine.sampling.random_draws import RandomStream
from ..._meta.cross_fitting import CrossFitter
from ..._meta.named_members import Candidate
from ..._model.links import log_probabilities, squeeze_single
from ..._typing import Floats
from ..decorators import parameters, public
from ..metadata_routing import is_routing, requests_of
from ..mixins import ClassificationMixin, RegressionMixin
from ..parameters.validation import ParameterError
from .base_meta import BaseHeterogeneousEnsemble
from .calibrated import CalibratedEnsembleClassifier

_FINAL = "final_estimator"
_METHODS = ("predict_proba", "decision_function", "predict")


def _final_has(method: str) -> Any:
    """Make a method available only if the final estimator has it."""

    def check(stack: "BaseStacking") -> bool:
        is_fitted = stack.__sklearn_is_fitted__()
        getattr(
            stack.final_estimator_ if is_fitted else stack._final_template(), method
        )
        return True

    return available_if(check)


def _is_linear(model: Any) -> bool:
    if isinstance(model, CalibratedEnsembleClassifier):
        return _is_linear(model.estimator)
    modules = (base.__module__ for base in type(model).__mro__)
    return any(module.startswith("sklearn.linear_model.") for module in modules)


@parameters
class BaseStacking(TransformerMixin, BaseHeterogeneousEnsemble):
    _families = ("stacking",)
    _attributes = """
        final_estimator_ : estimator
            The fitted final model.
        stack_method_ : list of str
            The method that is called on each of `estimators_`.
        """

    final_estimator: Any = None
    _: KW_ONLY
    passthrough: bool = False
    refit: Any = "auto"

    def _default_final(self) -> Any:
        raise NotImplementedError

    def _final_template(self) -> Any:
        given = self.final_estimator
        return self._default_final() if given is None else given

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._check_task(repr(_FINAL), self.final_estimator)

    def _method(self, name: str, template: Any) -> str:
        return "predict"

    def _is_prefit(self) -> bool:
        return isinstance(self.cv, str) and self.cv == "prefit"

    def _is_frozen(self, template: Any) -> bool:
        is_member = any(template is member for member in self._templates().values())
        return super()._is_frozen(template) or (self._is_prefit() and is_member)

    def _combine(self, fitter: CrossFitter, candidates: list[Candidate]) -> None:
        folds, data = fitter.folds, fitter.folds.data
        blends = isinstance(self.cv, Real) and not isinstance(self.cv, Integral)
        refit = not blends if isinstance(self.refit, str) else self.refit
        # Among similar rows, the out-of-bag prediction is lower where the row's own
        # target is higher. A flexible final model would learn that reversed relation,
        # so only a linear one gets out-of-bag predictions.
        is_safe = _is_linear(self._final_template()) and not self.passthrough
        fitter = replace(fitter, uses_bags=is_safe)
        self._model, held = fitter.hold_out(candidates, refit)

        X = data.X.select(held.rows) if self.passthrough else None
        self._keeps_frame = is_frame(X) and bool((storage(X) == OTHER).any())
        columns = self._columns(held.outputs)
        self._widths = [block.shape[1] for block in columns]
        stacked = TrainingData(
            PassthroughFeatures(self._side_by_side(columns, X)),
            data.y[held.rows],
            held.weights,
            data.classes is not None,
        )
        places = held.rows if data.kept is None else data.kept[held.rows]
        groups = None if folds.groups is None else folds.groups[places]
        stream = RandomStream(folds.seed, len(candidates))
        candidate = self._candidate(_FINAL, self._final_template(), stream, groups)
        # We pass the weights ourselves, so the final model need not request them.
        with config_context(enable_metadata_routing=False):
            self._final = candidate.fit(stacked)
        if data.classes is not None:  # The held-out rows may lack a class.
            codes = np.searchsorted(data.classes, stacked.classes)[self._final.places]
            self._final = replace(self._final, n_classes=data.n_outputs, places=codes)

    def _columns(self, outputs: list[Floats]) -> list[Floats]:
        """Each member's input to the final model. Two classes need one column."""
        return [
            output[:, 1:]
            if member.method == "predict_proba" and output.shape[1] == 2
            else output
            for member, output in zip(self._model, outputs, strict=True)
        ]

    def _side_by_side(self, columns: list[Floats], X: Any) -> Any:
        """Join the members' outputs and, if it is not None, X."""
        outputs = np.hstack(columns)
        if X is None:
            return outputs
        if sparse.issparse(X):
            return sparse.hstack([outputs, X], format=X.format)
        if not (self._keeps_frame and is_frame(X)):
            X = np.asarray(X)
            return np.column_stack(
                [outputs, X.astype(object) if X.dtype.kind in "SU" else X]
            )
        # Keep a frame as a frame, to preserve its categories and text.
        frame = nw.from_native(X)
        frame = frame.rename({name: str(name) for name in frame.columns})
        names = self._names_beside(frame.columns)
        added = [
            nw.new_series(name, values, backend=frame.implementation)
            for name, values in zip(names, outputs.T, strict=True)
        ]
        return frame.with_columns(added)[names + frame.columns].to_native()

    def _names_beside(self, taken: list[str]) -> list[str]:
        """The names of the output columns, changed if X already has such names."""
        names = self._output_names(self._widths)
        while set(names) & set(taken):
            names = [f"{name}_" for name in names]
        return names

    def _stacked(self, X: Any) -> Any:
        given = self._features(X).given
        columns = self._columns([member.output(given) for member in self._model])
        return self._side_by_side(columns, given if self.passthrough else None)

    def transform(self, X: Any) -> Any:
        """Return the members' outputs, followed by X if `passthrough` is set."""
        stacked = self._stacked(X)
        return stacked.asformat(X.format) if sparse.issparse(stacked) else stacked

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns of `transform`."""
        given = self._input_names(input_features)
        passed = given if self.passthrough else []
        return np.array(self._names_beside(passed) + passed, dtype=object)

    def _predict(self, X: Any, params: dict[str, Any]) -> Any:
        stacked = self._stacked(X)
        if params and is_routing():
            params = process_routing(self, "predict", **params)[_FINAL]["predict"]
        return self.final_estimator_.predict(stacked, **params)

    @property
    def final_estimator_(self) -> Any:
        self._fitted()
        return self._final.estimator

    @property
    def stack_method_(self) -> list[str]:
        return [member.method for member in self._members()]

    def get_metadata_routing(self) -> MetadataRouter:
        """The metadata that the members' `fit` and the final `predict` take."""
        return (
            super()
            .get_metadata_routing()
            .add(
                method_mapping=MethodMapping().add(caller="predict", callee="predict"),
                final_estimator=requests_of(self._final_template()),
            )
        )

    def __sklearn_tags__(self) -> Tags:
        tags, final = super().__sklearn_tags__(), self._final_template()
        if self.passthrough is True and isinstance(final, BaseEstimator):
            tags.input_tags.allow_nan &= get_tags(final).input_tags.allow_nan
            tags.input_tags.sparse &= get_tags(final).input_tags.sparse
        return tags


@public
class StackingClassifier(ClassificationMixin, BaseStacking):
    """A final classifier that is fitted on the members' out-of-fold predictions.

    The default final estimator is a logistic regression, whose probabilities follow the
    true class rates even if the members are balanced. With a float `cv` this is
    blending. A member that is a regressor is fitted on class codes.

    References
    ----------
    Wolpert, "Stacked generalization", Neural Networks 5, 1992.
    """

    _mixes_tasks = True

    _: KW_ONLY
    stack_method: str = "auto"

    def _default_final(self) -> Any:
        return LogisticRegression()

    def _method(self, name: str, template: Any) -> str:
        is_auto = self.stack_method == "auto" or name == _FINAL
        for method in _METHODS if is_auto else [self.stack_method]:
            if hasattr(template, method):
                return method
        raise ParameterError(
            f"{name!r} does not implement the method "
            f"{'predict' if is_auto else self.stack_method}. Change it or stack_method."
        )

    def predict(self, X: Any, **predict_params: Any) -> np.ndarray:
        """The final model's class. `predict_params` go to its `predict`."""
        predicted = self._predict(X, predict_params)
        return self.classes_.take(self._final.class_map.codes(predicted))

    @_final_has("predict_proba")
    def predict_proba(self, X: Any) -> Floats:
        """The final model's probability of each of `classes_`, for each row."""
        stacked = self._stacked(X)
        return self._final.output(stacked, "predict_proba")

    @_final_has("predict_proba")
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        return log_probabilities(self.predict_proba(X))

    @_final_has("decision_function")
    def decision_function(self, X: Any) -> Floats:
        """The final model's `decision_function`."""
        stacked = self._stacked(X)
        return squeeze_single(self._final.output(stacked, "decision_function"))


@public
class StackingRegressor(RegressionMixin, BaseStacking):
    """A final regressor that is fitted on the members' out-of-fold predictions.

    The default final estimator is `RidgeCV`. With a float `cv` this is blending.

    References
    ----------
    Wolpert, "Stacked generalization", Neural Networks 5, 1992.
    """

    def _default_final(self) -> Any:
        return RidgeCV()

    def predict(self, X: Any, **predict_params: Any) -> Any:
        """The final model's prediction. `predict_params` go to its `predict`."""
        return self._predict(X, predict_params)
