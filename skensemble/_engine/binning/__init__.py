"""Bin edges, and the binned rows that trees grow on."""
