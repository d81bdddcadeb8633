"""The blend of AutoEnsemble: calibrate each member, average, and calibrate again."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._metrics import make_score
from .._sampling.folds import FoldSplit
from .._storage import require, stored_as
from .._typing import Floats
from .calibration import ClassCurves
from .cross_fitting import HeldOut
from .voting_rules import VotingRule, greedy_weights


@stored_as("blend")
@dataclass(eq=False)
class Blend:
    """Calibrating each member first puts balanced and plain members on one scale.

    Only the final result is normalised to sum to 1. Normalising earlier would make a
    class's constant probability vary with the other classes', and the final curve would
    amplify that noise.
    """

    curves: list[ClassCurves]  # of each member that has a weight
    weights: Floats  # of all candidates, so some may be 0
    final: ClassCurves

    def check(self) -> None:
        is_whole = np.count_nonzero(self.weights) == len(self.curves)
        require(is_whole, "the weights of a blend do not fit its members")

    def __call__(self, outputs: list[Floats]) -> Floats:
        """Blend the outputs of the members of positive weight."""
        pairs = zip(self.curves, outputs, strict=True)
        rates = np.array([curve.rates(output) for curve, output in pairs])
        return self.final(_mean(rates, self.weights[self.weights > 0]))

    def keep(self, offered: list) -> list:
        """From one item for each candidate, keep those of positive weight."""
        return [offered[place] for place in np.flatnonzero(self.weights)]

    @classmethod
    def fit(cls, held: HeldOut, selects: bool, prior: Floats | None = None) -> Self:
        """Choose weights greedily by the Brier score if `selects`, else equal ones.

        Chosen weights are averaged with the `prior` ones, if given.
        """
        truth = held.targets, held.weights
        curves = [ClassCurves.fit("sigmoid", output, *truth) for output in held.outputs]
        pairs = zip(curves, held.outputs, strict=True)
        rates = np.array([curve.rates(output) for curve, output in pairs])
        weights = np.full(len(rates), 1 / len(rates))
        if selects:
            score = make_score(None, np.arange(rates.shape[2]), *truth)
            weights = greedy_weights(rates, score)
            weights = weights if prior is None else (weights + prior) / 2
        final = ClassCurves.fit("sigmoid", _mean(rates, weights), *truth)
        return cls([curves[place] for place in np.flatnonzero(weights)], weights, final)


def _mean(rates: Floats, weights: Floats) -> Floats:
    return VotingRule("mean").values(rates, weights)


def cross_blend(
    held: HeldOut, splits: list[FoldSplit], selects: bool, prior: Floats | None
) -> Floats:
    """Each row's probabilities by a blend that was chosen without it."""
    outputs = np.empty_like(held.outputs[0])
    for train, test in splits:
        blend = Blend.fit(held.take(train), selects, prior)
        outputs[test] = blend(blend.keep(held.take(test).outputs))
    return outputs
