"""The result of `evaluate`, as columns, text and HTML."""

import base64
import io
import math
import textwrap
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ._axes import matplotlib_module, pyplot
from ._report_plots import Curves, draw_calibration, draw_ranking

Table = list[list[str]]  # its first row holds the headings

_TITLES = {
    "positive_rate": "Positive rate",
    "alert_rate": "Alert rate",
    "recall": "Recall",
    "specificity": "Specificity",
    "precision": "Precision",
    "average_precision": "Average precision",
    "roc_auc": "ROC AUC",
    "brier_score": "Brier score",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
}
# Tables by level, each narrow enough for a terminal.
_BY_LEVEL = (
    ("rows", "groups", "positives", "alerts", "true_positives", "positive_rate"),
    ("recall", "specificity", "precision"),
    ("average_precision", "roc_auc", "brier_score"),
    ("calibration_slope", "calibration_intercept"),
)
_MAX_SHOWN = 30  # levels of a column, when printed or in a notebook
_LEVEL_WIDTH = 28  # characters
_FEW_POSITIVES = 10
_PLOT_SIZE = (10, 4.4)  # inches
_STYLE = """<style>
.skensemble-report table {border-collapse: collapse; margin: 1em 0; display: block;
  overflow-x: auto; font-variant-numeric: tabular-nums}
.skensemble-report th, .skensemble-report td {padding: .25em .8em; text-align: right;
  border-bottom: 1px solid #8884; white-space: nowrap}
.skensemble-report tr > :first-child {text-align: left; white-space: normal;
  min-width: 9em; max-width: 22em; overflow-wrap: anywhere}
.skensemble-report img {max-width: 100%}
</style>"""
_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
</head>
<body style="font: 15px/1.4 sans-serif; max-width: 62em; margin: auto; padding: 1em">
{body}
</body>
</html>
"""


class Evaluation(dict[str, np.ndarray]):
    """What `evaluate` returns: a dict of columns, which any data frame accepts.

    The first row is for all rows, and the others are for the levels of `by`. The keys:

    - `by`, `level`: the column and its level, as text. The first row has "" and "all".
    - `rows`, `positives`, `alerts`, `true_positives`, `false_positives`,
      `false_negatives`, `true_negatives` and, if given, `groups`: counts.
    - `positive_rate`, `alert_rate`, `recall`, `specificity`, `precision`,
      `average_precision`, `roc_auc`, `brier_score`, `calibration_slope`,
      `calibration_intercept`: figures, NaN where the rows do not define them.
    - `recall_low`, `recall_high` and so on: the 95% interval of each figure.

    Attributes
    ----------
    name : str
        The heading. It is the classifier's class, until you set it.
    pos_label : label
    """

    def __init__(
        self,
        columns: dict[str, np.ndarray],
        name: str,
        pos_label: Any,
        is_weighted: bool,
        curves: Curves,
    ) -> None:
        super().__init__(columns)
        self.name, self.pos_label = name, pos_label
        self._is_weighted, self._curves = is_weighted, curves

    def plot(self, axes: Any = None) -> Any:
        """Draw the calibration, and precision and recall by the number of alerts.

        Parameters
        ----------
        axes : two matplotlib Axes, default=None

        Returns
        -------
        matplotlib Figure
        """
        if axes is None:
            _, axes = pyplot().subplots(1, 2, figsize=_PLOT_SIZE, layout="constrained")
        left, right = axes
        draw_calibration(left, self._curves)
        draw_ranking(right, self._curves, self._is_weighted)
        return left.figure

    def to_html(self, path: str | PathLike[str] | None = None) -> str | None:
        """Make one page, with all tables and both plots, that needs no other file.

        Parameters
        ----------
        path : str or path, default=None
            The file to write. With None, the page is returned as text.
        """
        # Without pyplot, so that no window opens and no figure stays in memory.
        figure = matplotlib_module("figure").Figure(_PLOT_SIZE, layout="constrained")
        self.plot(figure.subplots(1, 2))
        figure.savefig(drawing := io.BytesIO(), format="png", dpi=160)
        image = (
            '<img alt="Calibration, and precision and recall by the number of alerts" '
            'src="data:image/png;base64,'
            f'{base64.b64encode(drawing.getvalue()).decode()}">'
        )
        body = self._html(len(self["level"]), image)
        page = _PAGE.format(title=escape(str(self.name)), body=body)
        if path is None:
            return page
        Path(path).write_text(page, encoding="utf-8")
        return None

    def __repr__(self) -> str:
        parts = [f"{self.name}\n{textwrap.fill(self._summary(), 80)}"]
        parts.append(_as_text(self._overall()))
        for heading, tables in self._sections(_MAX_SHOWN):
            parts += [_printable(heading), *map(_as_text, tables)]
        notes = textwrap.fill(self._notes(), 80)
        return "\n\n".join([*parts, notes])

    def _repr_html_(self) -> str:
        return self._html(_MAX_SHOWN, "")

    def _html(self, max_levels: int, image: str) -> str:
        parts = [_tag("h2", str(self.name)), _tag("p", self._summary())]
        parts += [_as_html(self._overall()), _tag("p", self._notes()), image]
        for heading, tables in self._sections(max_levels):
            parts += [_tag("h3", heading), *map(_as_html, tables)]
        return "\n".join([_STYLE, '<div class="skensemble-report">', *parts, "</div>"])

    def _summary(self) -> str:
        def count(name: str) -> str:
            return self._cell(name, 0)

        groups = f" in {count('groups')} groups" if "groups" in self else ""
        return (
            f"{count('rows')} rows{groups}, {count('positives')} of the positive class "
            f"{self.pos_label!r}. {count('alerts')} alerts: {count('true_positives')} "
            f"true and {count('false_positives')} false. {count('false_negatives')} "
            "missed."
        )

    def _notes(self) -> str:
        unit = "groups" if "groups" in self else "rows"
        notes = [f"The 95% intervals assume independent {unit}."]
        if self._is_weighted:
            notes.append("The figures are weighted, and the counts are not.")
        if not np.isnan(self["calibration_slope"]).all():
            notes.append("Perfect calibration has slope 1 and intercept 0.")
        if np.isnan([self[name] for name in _TITLES]).any():
            notes.append("n/a: these rows, or the model's outputs, do not define it.")
        if (self["positives"] < _FEW_POSITIVES).any():
            notes.append(f"* Fewer than {_FEW_POSITIVES} positives.")
        return " ".join(notes)

    def _overall(self) -> Table:
        return [
            ["All rows" + self._mark(0), "Estimate", "95% interval"],
            *([title, *self._figure(name, 0)] for name, title in _TITLES.items()),
        ]

    def _sections(self, max_levels: int) -> list[tuple[str, list[Table]]]:
        """A heading and tables for each column of `by`."""
        sections = []
        for column in dict.fromkeys(self["by"][1:].tolist()):
            rows = np.flatnonzero(self["by"][1:] == column) + 1
            heading = f"By {column}"
            if len(rows) > max_levels:
                heading += f": the largest {max_levels} of {len(rows)} levels"
                largest = np.argsort(-self["rows"][rows], kind="stable")[:max_levels]
                rows = rows[np.sort(largest)]
            tables = [self._by_level(column, rows, names) for names in _BY_LEVEL]
            sections.append((heading, tables))
        return sections

    def _by_level(
        self, column: str, rows: np.ndarray, wanted: tuple[str, ...]
    ) -> Table:
        names = [name for name in wanted if name in self]
        titles = [_TITLES.get(n, n.replace("_", " ").capitalize()) for n in names]
        return [[column, *titles]] + [
            [self["level"][row] + self._mark(row), *(self._cell(n, row) for n in names)]
            for row in rows
        ]

    def _mark(self, row: int) -> str:
        return " *" if self["positives"][row] < _FEW_POSITIVES else ""

    def _cell(self, name: str, row: int) -> str:
        if name not in _TITLES:
            return f"{self[name][row]:,}"
        value, interval = self._figure(name, row)
        return f"{value} ({interval})" if interval else value

    def _figure(self, name: str, row: int) -> tuple[str, str]:
        """The value and its interval, with enough decimals to show the interval."""
        value, low, high = (self[name + end][row] for end in ("", "_low", "_high"))
        if np.isnan(value):
            return "n/a", ""
        width = min(max(high - low, 1e-7), 0.2)
        least = 2 if name.startswith("calibration") else 3
        digits = max(least, math.ceil(0.7 - math.log10(width)))
        return f"{value:z.{digits}f}", f"{low:z.{digits}f} to {high:z.{digits}f}"


def _printable(text: str) -> str:
    """Spell out line breaks and a terminal's control characters."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _shortened(text: str) -> str:
    half = _LEVEL_WIDTH // 2
    return text if len(text) <= _LEVEL_WIDTH else f"{text[: half - 3]}...{text[-half:]}"


def _as_text(table: Table) -> str:
    table = [[_shortened(_printable(first)), *rest] for first, *rest in table]
    left, *widths = (max(map(len, cells)) for cells in zip(*table, strict=True))
    return "\n".join(
        "  ".join([first.ljust(left), *map(str.rjust, rest, widths)]).rstrip()
        for first, *rest in table
    )


def _tag(name: str, text: str) -> str:
    # A notebook would read text between dollar signs as math, unless they stand apart.
    content = escape(text).replace("$", "<span>$</span>")
    return f"<{name}>{content}</{name}>"


def _as_html(table: Table) -> str:
    head, *body = (
        "<tr>" + "".join(_tag("td" if place else "th", c) for c in row) + "</tr>\n"
        for place, row in enumerate(table)
    )
    return f"<table>\n<thead>{head}</thead>\n<tbody>{''.join(body)}</tbody>\n</table>"
