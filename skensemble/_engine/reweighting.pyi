from .._typing import Floats, Indices

def update_rows(
    weights: Floats,
    labels: Indices,
    leaves: Indices,
    values: Floats,
    n_classes: int,
    rate: float,
    votes: bool,
) -> tuple[float, float]: ...
def update_pairs(
    pair_weights: Floats,
    weights: Floats,
    labels: Indices,
    leaves: Indices,
    values: Floats,
    rate: float,
) -> tuple[float, float]: ...
def update_regression(
    weights: Floats,
    targets: Floats,
    leaves: Indices,
    values: Floats,
    loss: str,
    rate: float,
) -> tuple[float, float]: ...
