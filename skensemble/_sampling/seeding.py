"""Seeding the estimators and samplers of other libraries."""

from typing import Any

from sklearn.base import clone

from .._engine.sampling.random_draws import RandomStream


def seeded_clone(template: Any, stream: RandomStream) -> Any:
    """A copy in which every `random_state`, nested ones too, has a new seed."""
    copy, seeds = clone(template), _draw_seeds(template, stream, only_unset=False)
    return copy.set_params(**seeds) if seeds else copy


def with_seeds(template: Any, stream: RandomStream) -> Any:
    """The template, or a copy in which each `random_state` of None has a seed."""
    seeds = _draw_seeds(template, stream, only_unset=True)
    return clone(template).set_params(**seeds) if seeds else template


def _draw_seeds(
    template: Any, stream: RandomStream, only_unset: bool
) -> dict[str, int]:
    return {
        name: stream.seed()
        for name, value in sorted(template.get_params(deep=True).items())
        if name.rpartition("__")[2] == "random_state"
        and (value is None or not only_unset)
    }
