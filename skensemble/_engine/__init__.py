"""Compiled kernels. They release the GIL and know nothing of scikit-learn."""
