from .histogram_builder import Source

class PlaneSource(Source):
    def __init__(self) -> None: ...
