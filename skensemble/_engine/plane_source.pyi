from .source import Source

class PlaneSource(Source):
    def __init__(self) -> None: ...
