import pytest


@pytest.fixture(autouse=True)
def has_four_cores(monkeypatch):
    """n_jobs is capped by the cores, and three threads must be tested anywhere."""
    monkeypatch.setattr("skensemble._parallel.cpu_count", lambda: 4)


@pytest.fixture(scope="module")
def stays_sparse():
    """Small tables would be copied to dense ones, and the sparse kernels never run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("skensemble._data.features._DENSE_CELLS", 0)
        yield
