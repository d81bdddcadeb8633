from typing import Any

from ..._typing import Indices

class SplitPlan:
    n_words: int
    n_vectorized: int
    n_search_steps: int
    n_traversed: int
    max_traversed: int
    n_steps: float
    n_remaining_steps: float

    def __init__(self, forest: Any, positions: Indices) -> None: ...
