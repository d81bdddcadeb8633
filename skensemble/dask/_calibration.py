"""The member of CalibratedEnsemble, fitted on the folds of a partitioned table."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone

from .._data.schema import is_frame
from .._data.training_data import TrainingData
from .._meta.named_members import Candidate, NamedMember
from .._sampling.folds import Folds
from .._typing import Indices
from ._collections import rows_of, task
from ._folds import TableFolds
from ._labelled_table import LabelledTable, Sample


class PartitionedCandidate(Candidate):
    """Asked to fit on a fold of the sample, it fits on that fold of the whole table."""

    def __init__(
        self,
        table: LabelledTable,
        sample: Sample,
        fit_on: Callable[[Any, LabelledTable], None],
        candidate: Candidate,
        folds: Folds,
    ) -> None:
        super().__init__(**vars(candidate))
        self.table, self.fit_on = table, fit_on
        self.folds = TableFolds(table, sample, folds)

    def fit(
        self, data: TrainingData, rows: Indices | None = None, part: Any = None
    ) -> NamedMember:
        table = self.table if rows is None else self.folds.training_rows(rows)
        if data.X.ignored:
            first_row = rows_of(table.X.sample)[:1]
            table = table.map_blocks(task(_as_constant, data.X.ignored, first_row))
        estimator = clone(self.template)
        self.fit_on(estimator, table)
        labels = estimator.classes_
        places = np.searchsorted(data.classes, labels)
        return NamedMember(
            self.name, estimator, self.method, data.n_outputs, labels, places
        )


def _as_constant(columns: tuple[int, ...], row: Any, block: Any) -> Any:
    """Give these columns the values of one row, so that no model uses them."""
    block, repeats = block.copy(), np.zeros(block.shape[0], dtype=np.intp)
    for column in columns:
        if is_frame(block):
            block.isetitem(column, row.iloc[repeats, column].array)
        else:
            block[:, column] = row[0, column]
    return block
