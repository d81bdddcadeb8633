"""Cross-validation splitters that read their groups or times from a column of X."""

from ._column_splitters import GroupColumnKFold, TimeColumnSplit

__all__ = ["GroupColumnKFold", "TimeColumnSplit"]
