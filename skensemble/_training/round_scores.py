"""The scores of each round: their names, and showing them to the user's callback."""

from collections.abc import Callable
from typing import Any

import numpy as np

Scores = dict[str, float]
LOSS_NAMES = "neg_loss", "loss"  # The second is scikit-learn's.


def named_scorers(scoring: Any, default_name: str) -> dict[str, Any]:
    """Any form of `scoring` as a dict. Its first entry is what early stopping reads."""
    if isinstance(scoring, dict):
        return scoring
    if isinstance(scoring, list | tuple):
        return {name: name for name in scoring}
    if scoring is None:
        return {default_name: None}
    return {scoring if isinstance(scoring, str) else "score": scoring}


class RoundReporter:
    """Gathers the scores of the latest round, for the progress bar and a callback."""

    def __init__(
        self,
        callback: Callable[[int, Scores], object] | None,
        validation_scores: dict[str, list[float]],
        error_name: str,
    ) -> None:
        """`validation_scores` grow with the fit. `error_name` is the rule's error's."""
        self.callback, self.validation_scores = callback, validation_scores
        self.error_name, self.has_stopped = error_name, False
        self.error_factor = 1.0  # divides the error, to the scale of the scores

    def scores(self, error: float) -> Scores:
        scores = {name: each[-1] for name, each in self.validation_scores.items()}
        scores.setdefault(self.error_name, float(error) / self.error_factor)
        return scores

    def stops(self, n_rounds: int, scores: Scores) -> bool:
        answer = self.callback(n_rounds, scores) if self.callback is not None else None
        # A function that logs may return a count or a handle, which must not stop it.
        self.has_stopped = answer is True or answer is np.True_
        return self.has_stopped
