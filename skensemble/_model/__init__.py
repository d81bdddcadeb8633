"""Fitted trees: their arrays, predictions and views."""
