"""One warning for a batch that has lost a column, however many members read it.

Members are called through their public methods, so context variables tell them that
they are not the user's own call.
"""

import sys
import warnings
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from .._typing import Indices
from .column_profile import ColumnProfile
from .containers import names
from .features import Features

_MOST_NAMED = 10


class _Batch(NamedTuple):
    """The table of the user's latest call."""

    given: "weakref.ref[Any]"
    warned: dict[Any, object]  # by the name or the place of a column


class _Caller(NamedTuple):
    is_quiet: bool = False
    columns: Indices | None = None  # of the batch, if the member sees only some


_MEMBER, _QUIET = _Caller(), _Caller(is_quiet=True)
_BATCH: ContextVar[_Batch | None] = ContextVar("batch", default=None)
_CALLER: ContextVar[_Caller | None] = ContextVar("caller", default=None)


@contextmanager
def without_batch_warnings() -> Iterator[None]:
    """For a fit, whose folds may well differ from each other."""
    _BATCH.set(None)  # A worker process goes on to predict its fold.
    token = _CALLER.set(_QUIET)
    try:
        yield
    finally:
        _CALLER.reset(token)


def call_member(
    method: Callable[..., Any], X: Any, columns: Indices | None = None, /, **params: Any
) -> Any:
    """Call a member's method on X, which holds these columns of its ensemble's X."""
    caller = _CALLER.get() or _MEMBER
    if columns is not None:
        within = columns if caller.columns is None else caller.columns.take(columns)
        caller = caller._replace(columns=within)
    token = _CALLER.set(caller)
    try:
        return method(X, **params)
    finally:
        _CALLER.reset(token)


def warn_of_lost_columns(
    X: Features, profile: ColumnProfile | None, used_columns: Callable[[], np.ndarray]
) -> None:
    """Warn of used columns that are almost wholly missing or unseen in X."""
    if (caller := _CALLER.get()) is None:
        is_table = hasattr(X.given, "shape")  # and not a list of documents
        _BATCH.set(_Batch(weakref.ref(X.given), {}) if is_table else None)
    batch, caller = _BATCH.get(), caller or _MEMBER
    if batch is None or profile is None or caller.is_quiet:
        return
    if not (suspects := profile.suspects(X)) or (whole := batch.given()) is None:
        return
    is_used = used_columns()
    losses = dict(profile.losses(X, [c for c in suspects if is_used[c]]))
    if losses and whole.shape[0] != X.n_rows:
        # A later stage of a cascade gets the doubtful rows, which are no fair sample.
        if whole.shape[1] != X.n_columns or names(whole) != names(X.given):
            return
        losses = dict(profile.losses(Features(whole, X.schema), list(losses)))
    labels = names(X.given) or caller.columns
    found = []
    for column, state in losses.items():
        label = column if labels is None else np.asarray(labels, object)[column]
        claim = object()  # `setdefault` is atomic, and members may run on threads.
        if batch.warned.setdefault(label, claim) is claim:
            found.append(f"{label!r} is {state}")
    if found:
        if len(found) > _MOST_NAMED:
            found[_MOST_NAMED:] = [f"so are {len(found) - _MOST_NAMED} more"]
        warnings.warn(
            f"In almost all rows of X, column {' and '.join(found)}, unlike in "
            "training. The predictions may be poor. Check how X was made, with "
            "skensemble.inspection.describe_columns.",
            stacklevel=_level_of_user(),
        )


def _level_of_user() -> int:
    """The `stacklevel` of the line that called the outermost of our estimators."""
    frame: FrameType | None = sys._getframe(1)
    level = outermost = 1
    while frame is not None:
        if frame.f_globals.get("__name__", "").startswith("skensemble."):
            outermost = level
        frame, level = frame.f_back, level + 1
    return outermost + 1
