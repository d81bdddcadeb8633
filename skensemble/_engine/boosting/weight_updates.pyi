from ..._typing import Floats, Indices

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
def member_weight(error: float, rate: float, n_choices: int) -> float: ...
def add_losses(
    totals: Floats,
    labels: Indices,
    rows: Indices | None,
    leaves: Indices,
    values: Floats,
    n_classes: int,
    accumulates: bool,
) -> None: ...
def sum_by_outcome(
    weights: Floats,
    labels: Indices,
    cost_groups: Indices,
    n_groups: int,
    leaves: Indices,
    values: Floats,
    n_classes: int,
    outcomes: Indices,
) -> tuple[Floats, bool]: ...
def scale_by_outcome(
    weights: Floats, outcomes: Indices, factors: Floats, unchanged: int
) -> None: ...
def adauboost_weight(
    weight_sums: Floats, inverse_costs: Floats, n_classes: int, lower_bound: float
) -> float: ...
