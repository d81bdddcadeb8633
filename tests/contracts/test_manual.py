"""The code in the README and the manual. Sphinx runs the gallery as it builds it."""

import doctest
import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[2]
PAGES = {
    path.stem: text
    for path in [ROOT / "README.rst", *sorted(ROOT.glob("doc/*.rst"))]
    if ">>>" in (text := path.read_text("utf-8"))
}


def _skip_section_without(library, page):
    """The section that imports an absent library is skipped, up to the next heading."""
    text = page.docstring
    start = re.search(rf"^>>> import .*\b{library}\b", text, re.M)
    if start and not find_spec(library):
        heading = re.compile(r"^-{3,}$|\Z", re.M).search(text, start.start())
        first, last = (text.count("\n", 0, at.start()) for at in (start, heading))
        for example in page.examples:
            if first <= example.lineno <= last:
                example.options[doctest.SKIP] = True


@pytest.mark.parametrize("name", PAGES)
def test_the_code_of_a_page(name, monkeypatch):
    monkeypatch.chdir(ROOT / "examples")
    plt.switch_backend("agg")
    page = doctest.DocTestParser().get_doctest(PAGES[name], {}, name, name, 0)
    for example in page.examples:
        # These lag behind scikit-learn's newest release.
        if "imblearn" in example.source or "to_onnx(pipeline" in example.source:
            is_absent = not (find_spec("imblearn") and find_spec("skl2onnx"))
            example.options[doctest.SKIP] = is_absent
    for library in ("optuna", "mlflow"):
        _skip_section_without(library, page)
    n_failed, _ = doctest.DocTestRunner(verbose=False).run(page)
    plt.close("all")
    assert n_failed == 0


@pytest.mark.parametrize(
    "part", ["", ".inspection", ".export", ".dask", ".model_selection"]
)
def test_the_reference_lists_every_public_name(part):
    module = import_module(f"skensemble{part}")
    sections = (ROOT / "doc/api.rst").read_text("utf-8").split(".. currentmodule:: ")
    [section] = [text for text in sections if text.startswith(f"{module.__name__}\n")]
    assert sorted(re.findall(r"^   (\w+)$", section, re.M)) == sorted(module.__all__)
