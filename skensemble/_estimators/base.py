"""The base of all estimators: input checks, safe fitting and pickling."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import cache
from numbers import Integral
from typing import Any, ClassVar, Generic, Self, TypeVar
from weakref import WeakSet

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin, is_classifier
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .._data.batch_warning import warn_of_lost_columns, without_batch_warnings
from .._data.column_profile import MIN_BATCH, ColumnProfile
from .._data.containers import is_frame, names
from .._data.features import Features
from .._data.frame_layout import FrameLayout
from .._data.level_use import LevelUse, without_unused
from .._data.records import Records, as_dicts
from .._data.schema import Schema
from .._data.targets import warn_of_other_order
from .._data.training_data import TrainingData
from .._model.split_levels import level_use
from .._storage import pack_state, unpack_state
from .._training.out_of_fold_features import forests_of
from .._typing import Floats, Indices
from .column_use import entity_columns, inner_estimators, used_columns
from .parameters import PARAMETERS
from .parameters.validation import Parameter, ParameterError

Model = TypeVar("Model")  # the type of an estimator's fitted state

# The fitted states of the estimators that an ensemble shows in `estimators_`.
_MEMBER_MODELS: WeakSet[Any] = WeakSet()


class PublicEstimator(BaseEstimator, Generic[Model]):
    """The base of all estimators. A subclass implements `_fit` and `_outputs`.

    What it learns goes in `_model`. Its task comes from `ClassificationMixin` or
    `RegressionMixin`.
    """

    _model: Model
    # Prefixes under which parameters are looked up first in the table of parameters.
    _families: ClassVar[tuple[str, ...]] = ()
    # Keyword-only parameters that lead the signature, whichever class declares them.
    _listed_first: ClassVar[tuple[str, ...]] = ()
    _fixed: ClassVar[tuple[str, ...]] = ()  # inherited fields that are no parameters
    _takes_several_targets: ClassVar[bool] = True  # if it is a regressor
    _attributes = """
        n_features_in_ : int
            The number of columns of X.
        feature_names_in_ : ndarray of str
            Their names, if X was a frame.
        n_outputs_ : int
            The number of columns of y.
        """

    @classmethod
    @cache
    def _parameter(cls, name: str) -> Parameter:
        """Look up a parameter's constraint and text, most specific family first."""
        families = [f for base in cls.__mro__ for f in vars(base).get("_families", ())]
        keys = [*(f"{family}.{name}" for family in families), name]
        return next(PARAMETERS[key] for key in keys if key in PARAMETERS)

    def _check_parameters(self) -> None:
        # Not `get_params`, which follows the constructor of a user's subclass.
        ours: Any = next(filter(_is_ours, type(self).__mro__))
        for field in fields(ours):
            name, value = field.name, getattr(self, field.name)
            constraint = self._parameter(name).constraint
            if not constraint.accepts(value):
                raise ParameterError(
                    f"The {name!r} parameter of {type(self).__name__} must be "
                    f"{constraint.text}. Got {value!r} instead."
                )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. If the fit fails, the previous fit is kept.

        Parameters
        ----------
        X : array-like, frame or sparse matrix of shape (n_samples, n_features)
            NaN marks a missing value.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), default=None
            A weight acts as a number of copies of its row, and 0 drops the row.

        Returns
        -------
        self
        """
        with self._training(X, y, sample_weight) as data:
            self._fit(data)
        return self

    @contextmanager
    def _training(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        uses_names: bool = True,
        **per_row: Any,
    ) -> Iterator[TrainingData]:
        """Check the input of `fit`, and yield it as training data.

        On success, the fitted columns and classes are recorded. On any error, the
        estimator returns to its earlier state. `per_row` holds the other arguments of
        `fit` that have a value for each row.
        """
        if vars(self).get("_model") in _MEMBER_MODELS:
            raise ValueError(
                "This is one of an ensemble's estimators_, and fitting it would not "
                "change the ensemble. Fit sklearn.base.clone(member) instead."
            )
        before = dict(vars(self))
        try:
            self._check_parameters()
            if y is None:
                raise ValueError(
                    f"{type(self).__name__} requires y to be passed, but the target y "
                    "is None."
                )
            features = self._checked(X, not self._is_warm(), uses_names)
            if self._is_warm() and features.known_schema is not None:
                features.resume()
            data = TrainingData(features, y, sample_weight, is_classifier(self))
            self._check_targets(data)
            warn_of_other_order(X=X, y=y, sample_weight=sample_weight, **per_row)
            if type(data.X) is Features:
                data.X.prefer_dense()
            with without_batch_warnings():
                yield data
            self.__dict__.pop("_origins", None)
            self._note_data(data)
            self._prepare_serving(data.X)
        except BaseException:
            self.__dict__ = before
            raise

    def _note_data(self, data: TrainingData) -> None:
        """Record the columns, classes and number of targets of the training data."""
        self._schema: Any = data.X.known_schema
        self.n_outputs_ = data.n_outputs if data.classes is None else 1
        if data.classes is not None:
            self.classes_, self.n_classes_ = data.classes, data.n_outputs

    def _prepare_serving(self, X: Features) -> None:
        """Record what it takes to read dicts, and to notice a lost column."""
        self._profile: ColumnProfile | None = None
        self._layout: Any = None
        if not self.__sklearn_is_fitted__():
            return
        if self._reads_columns():
            self._profile = ColumnProfile.learn(X, entity_columns(self._model))
        if self._needs_frame() and is_frame(X.given):
            self._layout = FrameLayout.of(X.given)
            if self._layout is None:  # as in a model of an older format
                del self._layout

    def _reads_columns(self) -> bool:
        """Whether it reads X by `_schema`, and does not just hand it to members."""
        if self._schema is None or not hasattr(self, "categorical_features"):
            return False
        return isinstance(self._model, list) or bool(forests_of(self._model))

    def _needs_frame(self) -> bool:
        """Whether X goes to other code than ours, or beside the members' outputs."""
        return vars(self).get("passthrough", False) or not all(
            _is_ours(type(estimator)) for estimator, _ in inner_estimators(self._model)
        )

    def _used_columns(self) -> np.ndarray:
        return used_columns(self._model, self.n_features_in_)

    def _check_targets(self, data: TrainingData) -> None:
        is_several = data.classes is None and data.n_outputs > 1
        if is_several and not self._takes_several_targets:
            raise ValueError(
                f"y has {data.n_outputs} columns, but {type(self).__name__} takes one: "
                "y should be a 1d array. Wrap it in "
                "sklearn.multioutput.MultiOutputRegressor to fit several."
            )

    def _fit(self, data: TrainingData) -> None:
        raise NotImplementedError

    def _outputs(self, X: Features) -> Floats:
        """Predict, with a column for each class or target."""
        raise NotImplementedError

    def _is_warm(self) -> bool:
        """Whether the next fit adds to the present model."""
        return False

    def _features(self, X: Any, uses_names: bool = True) -> Features:
        """Wrap and check the X of a prediction."""
        self._fitted()
        if isinstance(X, Features):  # An ensemble has checked the batch.
            return self._checked(X, False, uses_names)
        if (dicts := as_dicts(X)) is None:
            features = self._checked(X, False, uses_names)
        else:
            features = self._read(self._table_of(dicts), self._schema)
        if features.n_rows >= MIN_BATCH:
            profile = vars(self).get("_profile")
            warn_of_lost_columns(features, profile, self._used_columns)
        return features

    def _table_of(self, dicts: Any) -> Any:
        """Dicts as a table of the fitted columns. Other keys are ignored."""
        state, known = vars(self), self._column_origins()
        if known is not None and known.dtype == object:
            records = Records(dicts, known.tolist())
        elif "_column_labels" in state:
            records = Records(dicts, list(self._column_labels))
        elif "n_features_in_" not in state:  # Its members were fitted on dicts.
            return dicts
        else:
            raise ValueError(
                f"X holds dicts, but this {type(self).__name__} was fitted without "
                "column names. Fit it on a frame, or give each row as a list."
            )
        if state.get("_layout") is not None:
            return self._layout.frame(records)
        if "_layout" not in state and self._needs_frame():
            raise ValueError(
                f"The members of this {type(self).__name__} need a frame, and it has "
                "no record of the dtypes. Give X as a frame, or fit it again on a "
                "pandas, polars or pyarrow frame."
            )
        return records

    def _checked(self, X: Any, reset: bool, uses_names: bool) -> Features:
        """Wrap X and check its columns, or with `reset` record them."""
        is_read = isinstance(X, Features)  # already wrapped by an ensemble or by Dask
        features = X if is_read else self._read(X, None if reset else self._schema)
        if not reset and self._has_the_fitted_columns(features.given):
            return features
        if reset:
            self.__dict__.pop("_column_labels", None)
            self.__dict__.pop("n_features_in_", None)  # Documents have no columns.
        if uses_names and not (reset and _is_bare_table(features.given)):
            self._check_columns(features.given, reset)
        elif reset:
            self.n_features_in_ = features.n_columns
            self.__dict__.pop("feature_names_in_", None)
        elif features.n_columns != self.n_features_in_:
            raise ValueError(
                f"X has {features.n_columns} features, but {type(self).__name__} is "
                f"expecting {self.n_features_in_} features as input."
            )
        return features

    def _check_columns(self, X: Any, reset: bool) -> None:
        validate_data(self, X, reset=reset, skip_check_array=True)
        # scikit-learn 1.6 does not see the names of a polars 2 frame.
        if not (given := names(X)):
            return
        are_text, labels = all(type(name) is str for name in given), _column_labels(X)
        if reset and are_text:
            self.feature_names_in_ = np.array(given, dtype=object)
        elif reset:  # scikit-learn ignores names that are not text
            self._column_labels = labels
        else:
            named = vars(self).get("feature_names_in_")
            fitted = (
                vars(self).get("_column_labels", ()) if named is None else (*named,)
            )
            must_match = are_text and named is not None
            if labels != fitted and (must_match or sorted(labels) == sorted(fitted)):
                raise ValueError(
                    f"X must have the columns {list(fitted)}, in the same order."
                )

    def _has_the_fitted_columns(self, X: Any) -> bool:
        """A quick test, since the full check takes longer than a small prediction."""
        if (fitted := vars(self).get("feature_names_in_")) is not None:
            return names(X) == fitted.tolist()
        if _is_bare_table(X):
            return X.shape[1] == vars(self).get("n_features_in_")
        return _column_labels(X) == vars(self).get("_column_labels")

    def _read(self, X: Any, schema: Any) -> Features:
        return Features(X, schema, self.categorical_features)

    @classmethod
    def _takes_features(cls) -> bool:
        """Whether `fit` accepts `Features`. A user's override of `fit` may not."""
        return _is_ours(cls.fit)

    @contextmanager
    def _progress(self, total: int) -> Iterator[Callable[..., object] | None]:
        """With `verbose`, yield the function that advances a progress bar."""
        if not self.verbose:
            yield None
            return
        from tqdm.auto import tqdm  # Slow to import, and seldom wanted.

        with tqdm(total=total, desc=type(self).__name__, unit="member") as bar:

            def advance(n: int = 1, scores: dict[str, float] | None = None) -> None:
                if scores:
                    shown = {name: f"{score:.4g}" for name, score in scores.items()}
                    bar.set_postfix(shown, refresh=False)
                bar.update(n)

            yield advance

    def _draw_seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _fitted(self) -> Model:
        """Return the fitted state, or raise NotFittedError."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._model

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        is_regressor = isinstance(self, RegressorMixin)
        tags.target_tags.multi_output = is_regressor and self._takes_several_targets
        return tags

    def _adopt(
        self, model: Model, ensemble: Any, columns: Indices | None, seed: int
    ) -> Self:
        """Become a fitted member of the ensemble, on the given columns or on all."""
        self._model, self.random_state = model, seed
        _MEMBER_MODELS.add(model)
        self.n_outputs_ = ensemble.n_outputs_
        self.n_features_in_ = (
            ensemble.n_features_in_ if columns is None else len(columns)
        )
        self._schema = ensemble._schema
        if columns is not None:
            self._schema = self._schema.subset(columns)
        origins = ensemble._column_origins()
        if columns is not None:
            origins = columns if origins is None else origins[columns]
        self._origins = origins
        if self._schema.needs_names and hasattr(ensemble, "feature_names_in_"):
            known = ensemble.feature_names_in_
            self.feature_names_in_ = known if columns is None else known[columns]
        if is_classifier(self):
            self.classes_, self.n_classes_ = ensemble.classes_, ensemble.n_classes_
        return self

    def _column_origins(self) -> np.ndarray | None:
        """The names of its columns, or for a member their places in the user's X."""
        return vars(self).get("feature_names_in_", vars(self).get("_origins"))

    def _schema_in_use(self) -> Schema:
        """The schema without the levels that the model treats as unseen ones."""
        return without_unused(self._schema, self._level_use())

    def _level_use(self) -> LevelUse:
        """Which levels of each category the model tells from an unseen level."""
        return level_use(forests_of(self._model), self._schema)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if state.get("_schema") is not None and self._schema.categories:
            state["_schema"] = self._schema_in_use()
            if (profile := state.get("_profile")) is not None:
                state["_profile"] = profile.for_storage(
                    self._schema, state["_schema"], self._used_columns()
                )
        return pack_state(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(unpack_state(state))


def _is_ours(definition: Any) -> bool:
    return definition.__module__.partition(".")[0] == "skensemble"


def _column_labels(X: Any) -> tuple[str, ...]:
    """The names of a frame's columns as text, which any pickle can hold."""
    return tuple(map(str, names(X) or ()))


def _is_bare_table(X: Any) -> bool:
    return (type(X) is np.ndarray or sparse.issparse(X)) and X.ndim == 2
