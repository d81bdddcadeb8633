from .._typing import Floats

class UnseenRouter:
    def __init__(self, weights: Floats | None, class_totals: Floats | None) -> None: ...
