"""The code in the pages runs as doctests. The gallery runs when Sphinx builds it."""

from importlib.util import find_spec

import matplotlib.pyplot as plt
import pytest

collect_ignore = ["_build", "_templates", "gallery", "generated"]


@pytest.fixture(autouse=True)
def page(request, tmp_path, monkeypatch):
    # These two lag behind scikit-learn's newest release.
    for package in ["imblearn", "skl2onnx"]:
        if package in request.path.read_text("utf-8") and not find_spec(package):
            pytest.skip(f"needs {package}")
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")
