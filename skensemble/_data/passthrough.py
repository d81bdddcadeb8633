"""X for an estimator that only hands it on."""

from functools import cached_property
from typing import Any

from scipy import sparse

from .features import Features
from .records import Records


class PassthroughFeatures(Features):
    """A table, or a sequence of documents or records for the members' pipelines."""

    def __init__(self, X: Any) -> None:
        if _holds_documents(X):
            self.given, self.known_schema, self.n_rows = X, None, len(X)
        else:
            super().__init__(X)

    def like(self, X: Any) -> "PassthroughFeatures":
        other = PassthroughFeatures(X)
        other._schema_cache, other.ignored = self._schema_cache, self.ignored
        return other

    def readable(self) -> Features:
        return self._readable

    @cached_property
    def _readable(self) -> Features:
        table = Features(self.given)
        table._schema_cache, table.ignored = self.schema_cache, self.ignored
        return table


def _holds_documents(X: Any) -> bool:
    if type(X) is Records:
        return False
    is_flat = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    if not is_flat or sparse.issparse(X):
        return False
    return isinstance(next(iter(X), None), str | bytes | dict)
