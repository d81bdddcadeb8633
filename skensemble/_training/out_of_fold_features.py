"""Giving a model's trees their training rows without leaking the targets."""

from .._data.encoder import Encoder
from .._data.features import Features
from .._data.training_data import TrainingData
from .._model.boosted_model import BoostedMembers, BoosterVotes
from .._model.forest import Forest
from .._model.members import EnsembleModel


def forests_of(model: object) -> list[Forest]:
    """The engine trees of any fitted state."""
    if isinstance(model, EnsembleModel):
        model = model.members
    if isinstance(model, BoosterVotes):
        model = model.members
    if isinstance(model, BoostedMembers):
        return [booster.trees for booster in model.boosters]
    return [model] if isinstance(model, Forest) else []


def target_encoders(model: object) -> list[Encoder]:
    """The model's distinct encoders that have target statistics."""
    encoders = (forest.encoder for forest in forests_of(model))
    return list({e.key: e for e in encoders if e and e.statistics}.values())


def out_of_fold_X(
    model: object, data: TrainingData, with_dropped: bool = False
) -> Features:
    """The training rows with out-of-fold target statistics, as the trees saw them."""
    X, rows = (data.given_X, data.kept) if with_dropped else (data.X, None)
    for encoder in target_encoders(model):
        X = encoder.with_statistics(X, data.out_of_fold(encoder), rows)
    return X
