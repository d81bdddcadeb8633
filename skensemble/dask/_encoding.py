"""Reading rows on a worker as the trees of the whole fit read them."""

from typing import Any, NamedTuple

import numpy as np

from .._data.encoder import Encoder
from .._data.features import Features
from .._data.schema import Schema
from .._data.training_data import TrainingData
from .._typing import Indices
from ._partitions import read_block


class RowReader(NamedTuple):
    schema: Schema | None
    encoder: Encoder | None

    def encoded(
        self, block: Any, statistics: np.ndarray, rows: Indices | None = None
    ) -> Features:
        """`statistics` are the out-of-fold ones of these rows, or of all."""
        X, encoder = read_block(block, self.schema), self.encoder
        if encoder is None:
            return X
        return encoder.transform(encoder.with_statistics(X, statistics, rows))


def statistics_of(data: TrainingData, encoder: Encoder | None) -> np.ndarray:
    """The out-of-fold target statistics of all rows. There may be no columns."""
    return np.empty((data.n_rows, 0)) if encoder is None else data.out_of_fold(encoder)
