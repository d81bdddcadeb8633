"""Fit and predict on Dask arrays and frames that no single worker could hold."""

from ._fit import fit
from ._predict import predict, predict_proba

__all__ = ["fit", "predict", "predict_proba"]
