"""Cutting a booster's model down to its first rounds, without copying its trees."""

from dataclasses import replace
from typing import Any, TypeVar

from .additive_model import AdditiveModel
from .boosted_model import Booster
from .forest import Forest
from .generic_members import GenericMembers
from .members import Members

Model = TypeVar("Model", bound=Booster | AdditiveModel)


def first_rounds(model: Model, n_rounds: int) -> Model:
    n_members = n_rounds * len(model.members) // len(model.weights)
    parts: dict[str, Any] = {"weights": model.weights[:n_rounds]}
    if isinstance(model, Booster):
        parts["errors"] = model.errors[:n_rounds]
    return replace(model, members=_first(model.members, n_members), **parts)


def _first(members: Members, n: int) -> Members:
    if isinstance(members, Forest):
        return members.first(n)
    assert isinstance(members, GenericMembers)
    return replace(
        members,
        estimators=members.estimators[:n],
        columns=members.columns[:n],
        on_codes=members.on_codes[:n],
    )
