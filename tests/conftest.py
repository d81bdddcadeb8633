import pytest


@pytest.fixture(scope="module")
def stays_sparse():
    """Small tables would be copied to dense ones, and the sparse kernels never run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("skensemble._data.features._DENSE_CELLS", 0)
        yield
