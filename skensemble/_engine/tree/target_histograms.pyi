from .histogram_builder import HistogramBuilder

class TargetHistogramBuilder(HistogramBuilder):
    def __init__(self) -> None: ...
