"""Estimators that wrap other, whole estimators."""
