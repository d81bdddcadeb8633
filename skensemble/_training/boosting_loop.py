"""The boosting loop, which fits members one after another."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from .._engine.common.cancellation import raise_if_cancelled
from .._engine.sampling.random_draws import RandomStream
from .._model.boosted_model import Booster
from .._model.members import Members
from .._sampling.bag import Sampler
from .._typing import Indices
from .adaboost_rules import BoostingRule
from .learners.protocols import RoundTrainer
from .round_scores import RoundReporter

_FAILURES_ON_ALL_ROWS = 3
_FAILURES_OF_DRAWS = 60


class Callback(Protocol):
    """Is called after each round, and may end the loop."""

    def is_done(self, members: Members, error: float, weight: float) -> bool:
        """Take in the members of one more round, and return True to stop."""

    def count_kept(self, n_rounds: int) -> int:
        """How many of these rounds the model should have."""


def boost(
    trainer: RoundTrainer,
    rule: BoostingRule,
    sampler: Sampler,
    n_rounds: int,
    seed: int,
    on_round: Callable[..., object] | None = None,
    callbacks: Sequence[Callback] = (),
    first: int = 0,
    records_rows: bool = False,
    reporter: RoundReporter | None = None,
) -> tuple[Booster, list[int], dict[int, Indices]]:
    """Run the boosting loop.

    Return the model, the index of each round's random stream, and with `records_rows`
    the rows of the bags that cannot be drawn again.

    A round that is no better than chance is tried again. If the rule has `patience`,
    its members see random samples, so one useless or perfect member may be luck and
    does not end the loop. If no member is of any use, the last is kept with weight 0. A
    callback may end the loop and discard the last rounds. `first` is the first stream
    index, which is above 0 in a warm start. `reporter` gives `on_round` the round's
    scores, and may also end the loop.
    """
    weights: list[float] = []
    errors, indices, adaptive, finished = [], [], {}, []
    most_failures = _FAILURES_OF_DRAWS if rule.patience else _FAILURES_ON_ALL_ROWS
    n_failures, index = 0, first - 1
    while len(weights) < n_rounds and n_failures < most_failures:
        raise_if_cancelled()
        index += 1
        stream = RandomStream(seed, index)
        bag = trainer.fit(sampler.draw(stream, len(weights), rule.weights), stream)
        error, weight = rule.update(*trainer.last_outputs(rule.votes))
        n_failures = 0 if weight > 0 else n_failures + 1
        if n_failures and (weights or n_failures < most_failures):
            trainer.drop_last()
            if rule.patience and n_failures % rule.patience == 0:
                rule.reset()
            continue
        weights.append(weight)
        errors.append(error)
        indices.append(index)
        if records_rows and (bag.is_adaptive or not sampler.is_replayable):
            adaptive[index] = bag.seen()
        stops = [error == 0 and not rule.patience]
        if callbacks:
            finished.append(trainer.finish())
            stops += [each.is_done(finished[-1], error, weight) for each in callbacks]
        scores = reporter.scores(error) if reporter else {}
        if on_round:
            on_round(scores=scores)
        if reporter:
            stops.append(reporter.stops(first + len(weights), scores))
        if any(stops):
            break
    kept = slice(
        min((each.count_kept(len(weights)) for each in callbacks), default=None)
    )
    members = finished[0].join(finished[kept]) if callbacks else trainer.finish()
    booster = Booster(
        members, np.array(weights[kept]), np.array(errors[kept]), rule.votes
    )
    return booster, indices[kept], adaptive
