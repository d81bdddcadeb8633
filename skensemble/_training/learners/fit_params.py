"""Finding the keywords of an estimator's `fit`, and cutting metadata to some rows."""

import inspect
from typing import Any

from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from ..._data.training_data import TrainingData
from ..._sampling.small_classes import samplers_in
from ..._typing import Indices


def fit_keyword(estimator: Any, parameter: str, loosely: bool = False) -> str | None:
    """The keyword under which `fit` takes a parameter, or None if it does not.

    For a pipeline, that is the keyword for its last step. With `loosely`, `**params`
    counts too, as in searches and other wrappers. A pipeline that resamples takes
    nothing by row, since its last step gets other rows.
    """
    if isinstance(estimator, Pipeline):
        if samplers_in(estimator):
            return None
        step, last = estimator.steps[-1]
        name = fit_keyword(last, parameter, loosely) if hasattr(last, "fit") else None
        return name and f"{step}__{name}"
    takes_any = loosely and inspect.getfullargspec(inspect.unwrap(estimator.fit)).varkw
    return parameter if takes_any or has_fit_parameter(estimator, parameter) else None


def per_row(params: dict[str, Any], data: TrainingData) -> list[str]:
    """The names of the values that have an entry for each of the user's rows."""
    return [name for name in params if _length(params[name]) == data.given_X.n_rows]


def cut_to_rows(
    params: dict[str, Any], data: TrainingData, rows: Indices | None
) -> dict[str, Any]:
    """The metadata, with each value by row cut to these rows of `data`."""
    places = (
        data.kept if rows is None else rows if data.kept is None else data.kept[rows]
    )
    keywords = dict(params)
    for name in [] if places is None else per_row(params, data):
        value = params[name].tocsr() if sparse.issparse(params[name]) else params[name]
        keywords[name] = _safe_indexing(value, places)
    return keywords


def _length(value: Any) -> int | None:
    if isinstance(value, list | tuple):
        return len(value)
    return next(iter(getattr(value, "shape", ())), None)
