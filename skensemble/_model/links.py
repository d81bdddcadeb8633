"""Link functions, which relate a model's raw scores to its outputs.

Prediction, the losses, the exports and TreeSHAP all take their links from here.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import softmax

from .._typing import Floats

_MIN_PROBABILITY, _MIN_MEAN = 1e-12, 1e-200  # keep the logarithms finite
_MAX_EXPONENT = 700.0  # exp() overflows a little above this
_MAX_VOTE_LOGIT = 20.0  # larger logits would round to the same probability


@dataclass(frozen=True)
class Link:
    """Outputs have a column for each class or target. Two classes share one score."""

    name: str  # as stored in a model
    to_outputs: Callable[[Floats], Floats]
    to_scores: Callable[[Floats], Floats]
    score_name: str  # what the scores are called in `Contributions.output`
    treelite_postprocessor: str = ""
    shap_output: str = "raw_value"
    shap_objective: str | None = None
    logit_scale: float | None = None  # the log odds are the score times this


def _sigmoid(scale: float, scores: Floats) -> Floats:
    # NumPy's exp is vectorised, and SciPy's expit is not.
    odds = np.concatenate([scores, -scores], axis=1)
    odds *= scale
    np.exp(np.minimum(odds, _MAX_EXPONENT, out=odds), out=odds)
    odds += 1
    return np.reciprocal(odds, out=odds)


def _logit(scale: float, probabilities: Floats) -> Floats:
    return np.diff(_log(_MIN_PROBABILITY, probabilities), axis=1) / scale


def _centered_log(probabilities: Floats) -> Floats:
    logs = _log(_MIN_PROBABILITY, probabilities)
    return logs - logs.mean(axis=1, keepdims=True)


def _log(floor: float, outputs: Floats) -> Floats:
    return np.log(np.maximum(outputs, floor))


def _copy(values: Floats) -> Floats:
    return values.copy()


IDENTITY = Link(
    "identity", _copy, _copy, "prediction", "identity", shap_objective="squared_error"
)
LOG = Link("log", np.exp, partial(_log, _MIN_MEAN), "log prediction", "exponential")
LOGIT = Link(
    "logit",
    partial(_sigmoid, 1.0),
    partial(_logit, 1.0),
    "log odds",
    treelite_postprocessor="softmax",
    shap_output="log_odds",
    shap_objective="binary_crossentropy",
    logit_scale=1.0,
)
HALF_LOGIT = Link(
    "half_logit",
    partial(_sigmoid, 2.0),
    partial(_logit, 2.0),
    "half log odds",
    logit_scale=2.0,
)
SOFTMAX = Link(
    "softmax", partial(softmax, axis=1), _centered_log, "softmax score", "softmax"
)
# The links that a loss may have, by their stored names.
LINKS = {link.name: link for link in (IDENTITY, LOG, LOGIT, HALF_LOGIT, SOFTMAX)}

# These two only describe a `TreeSum`. The scores of a forest are probabilities already
# (of two classes, the second's). Those of AdaBoost.R2 are each tree's own prediction,
# and the output is their weighted median.
PROBABILITY = Link(
    "probability", _copy, _copy, "probability", "identity_multiclass", "probability"
)
MEDIAN = Link("median", _copy, _copy, "prediction of each tree")


def squeeze_single(outputs: Floats) -> Floats:
    """Return a single column as a vector, as scikit-learn's methods do."""
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs


def log_probabilities(probabilities: Floats) -> Floats:
    """Take logarithms without a warning about zeros."""
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def vote_temperature(total_weight: float) -> float:
    """The divisor that keeps AdaBoost's weighted votes from saturating the softmax."""
    return max(total_weight / _MAX_VOTE_LOGIT, 1.0)


def votes_to_probabilities(scores: Floats, total_weight: float) -> Floats:
    """The softmax of AdaBoost's weighted votes, as its exponential loss implies."""
    logits = scores / vote_temperature(total_weight)
    odds = np.exp(logits)
    return odds / (odds @ np.ones((odds.shape[1], 1)))


def votes_to_decision(scores: Floats, total_weight: float) -> Floats:
    """AdaBoost's `decision_function`, on scikit-learn's scale.

    There, a vote counts 1 for its class and -1 / (K - 1) for each other class.
    """
    n_classes = scores.shape[1]
    if n_classes == 1 or total_weight == 0:
        return np.zeros(len(scores)) if n_classes == 2 else np.zeros_like(scores)
    if n_classes == 2:
        return 2 * (scores[:, 1] - scores[:, 0]) / total_weight
    return (n_classes * scores / total_weight - 1) / (n_classes - 1)


def votes_from_decision(decision: Floats, total_weight: float) -> Floats:
    """The inverse of `votes_to_decision`."""
    if decision.ndim == 1:
        decision = np.column_stack([-decision, decision]) / 2
    n_classes = decision.shape[1]
    return total_weight * (decision * (n_classes - 1) + 1) / n_classes
