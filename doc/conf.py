"""Sphinx settings."""

import skensemble

project = "skensemble"
release = skensemble.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates"]
default_role = "literal"  # docstrings quote code in single backticks
smartquotes = False  # and strings in plain quotes

autodoc_typehints = "none"
numpydoc_show_class_members = False

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "ignore_pattern": r"(example_data|quickstart)\.py",
    "within_subsection_order": "FileNameSortKey",
    "nested_sections": False,
    "download_all_examples": False,
    "notebook_extensions": set(),
    "write_computation_times": False,
    "show_signature": False,
    "capture_repr": ("_repr_html_",),
    "ignore_repr_types": r"skensemble",
}

html_theme = "pydata_sphinx_theme"
html_title = f"skensemble {release}"
html_show_copyright = html_show_sourcelink = False
html_sidebars = {"start": [], "changelog": []}
html_theme_options = {"secondary_sidebar_items": []}  # leaves room for code and tables


def unlink(app, environment, reference, text):
    """Inherited docstrings link into scikit-learn's manual. Keep only their words."""
    if "docstring of sklearn." in (reference.source or ""):
        return text


def setup(app):
    app.connect("missing-reference", unlink)
