from ..._typing import Floats, Indices

def weighted_quantile(
    values: Floats, weights: Floats | None, quantile: float, average: bool = True
) -> float: ...
def group_quantiles(
    values: Floats,
    weights: Floats | None,
    groups: Indices,
    n_groups: int,
    quantile: float,
) -> Floats: ...
def row_medians(values: Floats, weights: Floats) -> Floats: ...
