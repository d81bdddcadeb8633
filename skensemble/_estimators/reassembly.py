"""Rebuilding a forest or bagger when the user assigns to `estimators_`."""

import weakref
from dataclasses import dataclass, replace
from itertools import groupby
from numbers import Integral
from typing import Any, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._data.level_use import united
from .._data.schema import Schema
from .._engine.sampling.random_draws import RandomStream
from .._model.averaged_model import UNKNOWN_ROWS, AveragedModel
from .._model.boosted_model import BoostedMembers
from .._model.forest import Forest
from .._model.generic_members import GenericMembers
from .._sampling.history import DrawHistory
from .._training.out_of_fold_features import forests_of
from .._typing import Indices
from .base import PublicEstimator


@dataclass(eq=False)
class _Origin:
    """Where a member came from: the columns, classes and bag that it was fitted on."""

    n_columns: int
    names: Any
    classes: Any
    schema: Any
    columns: Indices | None = None
    on_engine: Any = None  # the engine's collection that holds it
    place: int = 0  # its position in that collection
    on_codes: bool = False
    history: DrawHistory | None = None
    index: int = 0  # of its random stream


# Keyed by the id of a member's fitted state. Kept outside the member, so that its
# pickle stays small.
_ORIGINS: dict[int, _Origin] = {}


def note_origins(ensemble: Any, model: AveragedModel, shown: list[Any]) -> None:
    """Remember where each member came from, for as long as it lives."""
    table, members = _table_of(ensemble), model.members
    draws = [(h, index) for h in model.histories for index in h.indices.tolist()]
    for place, (member, (history, index)) in enumerate(zip(shown, draws, strict=True)):
        origin = replace(
            table, columns=model.columns[place], history=history, index=index
        )
        if isinstance(members, GenericMembers):
            state, origin.on_codes = member, members.on_codes[place]
        else:
            state, origin.on_engine, origin.place = member._model, members, place
        if id(state) not in _ORIGINS:
            weakref.finalize(state, _ORIGINS.pop, id(state))
        _ORIGINS[id(state)] = origin


def reassemble(ensemble: Any, given: list[Any]) -> tuple[AveragedModel, Any, list[Any]]:
    """Return the new model, its schema, and the new `estimators_`.

    In that list, None stands for a member that must be wrapped anew.
    """
    model: AveragedModel = ensemble._fitted()
    if not given:
        raise ValueError("estimators_ needs at least one member.")
    origins, schema = [], ensemble._schema
    for place, member in enumerate(given):
        try:
            origins.append(origin := _checked_origin(ensemble, member))
            if origin.on_engine is not None:
                schema = _joint_schema(schema, origin, _table_of(ensemble).names)
        except (TypeError, ValueError) as error:
            cls = TypeError if isinstance(error, TypeError) else ValueError
            raise cls(f"Member {place} of the new estimators_ {error}") from None

    columns = [origin.columns for origin in origins]
    members: Any
    if isinstance(model.members, GenericMembers):
        on_codes = [origin.on_codes for origin in origins]
        members = replace(
            model.members, estimators=given, columns=list(columns), on_codes=on_codes
        )
    else:
        members = model.members.join([_alone(origin) for origin in origins])
    histories = [
        _history_of(history, [origin.index for origin in run], model)
        for history, run in groupby(origins, lambda origin: origin.history)
    ]
    shown = [m if o.history else None for m, o in zip(given, origins, strict=True)]
    return AveragedModel(members, columns, histories), schema, shown


def _table_of(estimator: Any) -> _Origin:
    """Describe the columns and classes that a fitted estimator was fitted on."""
    is_ours = isinstance(estimator, PublicEstimator)
    return _Origin(
        getattr(estimator, "n_features_in_", 0),
        estimator._column_origins()
        if is_ours
        else getattr(estimator, "feature_names_in_", None),
        getattr(estimator, "classes_", None),
        estimator._schema if is_ours else None,
    )


def _checked_origin(ensemble: Any, member: Any) -> _Origin:
    model, own = ensemble._fitted(), _table_of(ensemble)
    if isinstance(model.members, GenericMembers):
        origin = _ORIGINS.get(id(member)) or _generic_origin(ensemble, member)
    else:
        origin = _engine_origin(ensemble, member)
    if not np.array_equal(origin.classes, own.classes):
        raise ValueError(
            f"has the classes {np.asarray(origin.classes).tolist()}, but the ensemble "
            f"has {np.asarray(own.classes).tolist()}. Fit both on the same classes."
        )
    if origin.n_columns not in (0, own.n_columns):
        raise ValueError(
            f"was fitted on {origin.n_columns} columns, but the ensemble on "
            f"{own.n_columns}. Fit both on the same columns. A member that sees only "
            "some must come from a bagger's estimators_, and not be a copy."
        )
    if origin.names is not None:
        are_places = origin.names.dtype.kind == "i"
        names = np.arange(own.n_columns) if are_places else own.names
        if names is not None and not np.array_equal(origin.names, names):
            raise ValueError(
                f"was fitted on the columns {origin.names.tolist()}, but the ensemble "
                f"on {names.tolist()}. Fit both on the same columns, in the same order."
            )
    return origin


def _generic_origin(ensemble: Any, member: Any) -> _Origin:
    if not hasattr(member, "predict"):
        raise TypeError(f"must be a fitted estimator. Got {member!r}.")
    check_is_fitted(member, msg="is not fitted. Fit it first.")
    if any(columns is not None for columns in ensemble._fitted().columns):
        raise ValueError(
            "does not tell which columns it sees. Take it from a bagger's estimators_, "
            "without copying it."
        )
    return _table_of(member)


def _engine_origin(ensemble: Any, member: Any) -> _Origin:
    kind = type(ensemble._engine_member(ensemble.estimator_))
    if type(member) is not kind:
        raise TypeError(
            f"must be a skensemble.{kind.__name__}, as the other members are. Got "
            f"{type(member)}. To combine unlike models, use a voting ensemble."
        )
    if not member.__sklearn_is_fitted__():
        raise ValueError("is not fitted. Fit it first.")
    if member.n_outputs_ != ensemble.n_outputs_:
        raise ValueError(
            f"has {member.n_outputs_} targets, but the ensemble has "
            f"{ensemble.n_outputs_}. Fit both on the same targets."
        )
    state = member._model
    if origin := _ORIGINS.get(id(state)):
        return origin
    if not isinstance(state, Forest):
        if not isinstance(state.members, Forest):
            raise TypeError("must boost skensemble's trees, as the other members do.")
        seed = member.random_state
        state = BoostedMembers(
            [state], [int(seed) if isinstance(seed, Integral) else 0]
        )
    return replace(_table_of(member), on_engine=state)


def _alone(origin: _Origin) -> Any:
    """The member as a collection of one, ready to be joined to others."""
    members, place = origin.on_engine, origin.place
    if isinstance(members, Forest):
        return members.member(place)
    return BoostedMembers([members.boosters[place]], [members.seeds[place]])


def _joint_schema(schema: Schema, origin: _Origin, names: Any) -> Schema:
    """Add the member's levels to the schema. Their codes must agree with it."""
    if origin.schema is schema:
        return schema
    kinds = dict(schema.feature_types)
    for column in np.unique(forests_of(_alone(origin))[0].inputs).tolist():
        ours, theirs = kinds.get(column), origin.schema.feature_types.get(column)
        if ours == theirs:
            continue
        if (joint := united(ours, theirs)) is None:
            name = column if names is None else names[column]
            raise ValueError(
                f"has other levels, or another type, in column {name!r} than the "
                "ensemble. Fit both on tables with the same levels, or grow one "
                "ensemble with warm_start=True."
            )
        kinds[column] = joint
    return replace(schema, kinds=list(kinds.values()))


def _history_of(
    history: DrawHistory | None, indices: list[int], model: AveragedModel
) -> DrawHistory:
    """The part of a history that covers these members, or a placeholder if unknown."""
    if history is None:
        last, no_sampler = model.histories[-1], cast(Any, None)
        unknown = np.full(len(indices), -1)
        return DrawHistory(no_sampler, last.seed, unknown, {}, None, UNKNOWN_ROWS)
    adaptive = {i: history.adaptive[i] for i in indices if i in history.adaptive}
    is_prefix = indices == list(range(len(indices)))
    # A schedule sizes a bag by the member's position, which is about to change. So
    # store the rows now.
    if history.sampler is not None and history.sampler.schedule and not is_prefix:
        for index in set(indices) - set(adaptive):
            bag = history.sampler.draw(RandomStream(history.seed, index), index)
            adaptive[index] = bag.seen()
    return replace(history, indices=np.array(indices), adaptive=adaptive)
