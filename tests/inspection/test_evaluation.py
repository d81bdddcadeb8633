"""The figures, subgroups and pages of `evaluate`."""

import pickle
from html.parser import HTMLParser

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse, stats
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skensemble as se
from skensemble.inspection import evaluate

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
FRAMES = [pd.DataFrame, pl.DataFrame, pa.table]


class FirstColumn:
    """A model whose probability is the first column of X."""

    classes_ = np.array([0, 1])

    def predict_proba(self, X):
        p = X[:, 0] if isinstance(X, np.ndarray) else np.asarray(X["p"])
        return np.column_stack([1 - p, p])

    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > 0.2).astype(int)


def scored(n_rows=600):
    rng = np.random.default_rng(0)
    p = expit(rng.normal(-2.5, 1.5, n_rows)).round(2).clip(0.01, 0.99)  # with ties
    return p, (rng.random(n_rows) < p).astype(int)


def report_of(p, y, **options):
    return evaluate(FirstColumn(), np.asarray(p, dtype=float)[:, None], y, **options)


def figure_names(report):
    return [name[:-4] for name in report if name.endswith("_low")]


def width(report, name):
    return report[f"{name}_high"] - report[f"{name}_low"]


@pytest.mark.parametrize("scale", [None, 1, 1e-200, 1e40])
def test_figures_are_scikit_learns(scale):
    p, y = scored()
    w = np.random.default_rng(1).integers(0, 9, len(y)) if scale else np.ones(len(y))
    report = report_of(p, y, sample_weight=scale and w * scale)
    alerts, z, given = p > 0.2, logit(p), {"sample_weight": w}
    line = LogisticRegression(C=1e12, tol=1e-10).fit(z[:, None], y, **given)
    expected = {
        "positive_rate": np.average(y, weights=w),
        "alert_rate": np.average(alerts, weights=w),
        "recall": metrics.recall_score(y, alerts, **given),
        "specificity": metrics.recall_score(y, alerts, pos_label=0, **given),
        "precision": metrics.precision_score(y, alerts, **given),
        "average_precision": metrics.average_precision_score(y, p, **given),
        "roc_auc": metrics.roc_auc_score(y, p, **given),
        "brier_score": metrics.brier_score_loss(y, p, **given),
        "calibration_slope": line.coef_[0, 0],
        "calibration_intercept": optimize.brentq(
            lambda a: w @ (y - expit(a + z)), -5, 5
        ),
    }
    assert {n: report[n][0] for n in figure_names(report)} == pytest.approx(
        expected, abs=1e-5
    )
    cells = ["true_negatives", "false_positives", "false_negatives", "true_positives"]
    matrix = metrics.confusion_matrix(y[w > 0], alerts[w > 0])
    assert [report[name][0] for name in cells] == matrix.ravel().tolist()
    if scale:
        unscaled = report_of(p, y, sample_weight=w)
        for name in expected:
            assert_allclose(width(report, name), width(unscaled, name))


@pytest.mark.parametrize(("found", "total"), [(0, 1), (0, 5), (3, 5), (5, 5), (14, 20)])
def test_the_interval_of_a_rate_is_clopper_and_pearsons(found, total):
    p = [0.9] * found + [0.1] * (total - found + 50)
    report = report_of(p, [1] * total + [0] * 50)
    exact = stats.binomtest(found, total).proportion_ci()
    assert_allclose([report["recall_low"][0], report["recall_high"][0]], exact)


@pytest.mark.parametrize("shift", [-9, 6])
def test_calibration_of_probabilities_that_are_far_off(shift):
    p, y = scored()
    near, far = report_of(p, y), report_of(expit(logit(p) + shift), y)
    assert_allclose(far["calibration_slope"], near["calibration_slope"], atol=1e-5)
    shifted = near["calibration_intercept"] - shift
    assert_allclose(far["calibration_intercept"], shifted, atol=1e-5)


def test_copies_of_a_row_add_no_evidence_if_they_are_grouped():
    p, y = scored(2000)
    copies = np.arange(2000).repeat(9)
    once, grouped = report_of(p, y), report_of(p[copies], y[copies], groups=copies)
    assert grouped["groups"][0] == 2000
    for name in figure_names(once):
        assert_allclose(grouped[name], once[name], atol=1e-6)
        assert 0.95 < width(grouped, name)[0] / width(once, name)[0] < 1.15


def test_a_subgroup_is_the_report_of_its_rows():
    p, y = scored()
    by, groups, weights = np.arange(600) % 3, np.arange(600) // 7, np.arange(600) % 5
    report = report_of(p, y, by=by, groups=groups, sample_weight=weights)
    own = by == 1
    alone = report_of(p[own], y[own], groups=groups[own], sample_weight=weights[own])
    for name in list(alone)[2:]:
        assert_allclose(report[name][2], alone[name][0])


@pytest.mark.parametrize("groups", [None, np.arange(200) // 4])
def test_few_positives_give_wide_intervals(groups):
    p = np.linspace(0.9, 0.01, 200)
    none, two = (report_of(p, np.arange(200) < n, groups=groups) for n in (0, 2))
    for name in ("recall", "roc_auc", "average_precision", "calibration_slope"):
        assert np.isnan([none[name], width(none, name)]).all()
    assert none["positive_rate_high"][0] > 0.018
    for name in ("recall", "roc_auc", "average_precision"):
        assert two[name][0] == pytest.approx(1)
        assert two[f"{name}_low"][0] < 0.5
    assert "Fewer than 10 positives" in " ".join(str(two).split())


def test_one_group_gives_no_evidence():
    report = report_of(*scored(), groups=np.zeros(600))
    for name in figure_names(report):
        assert width(report, name)[0] == (np.inf if "calibration" in name else 1)


def test_precision_allows_for_a_heavy_false_alarm_that_was_not_drawn():
    y = np.arange(200) < 20
    report = report_of(0.1 + 0.8 * y, y, sample_weight=np.where(y, 1, 100))
    assert report["precision"][0] == 1
    assert report["precision_low"][0] < 0.1
    assert report["average_precision_low"][0] < 0.3


def test_any_tiny_table_gives_ordered_bounds_and_a_page():
    rng = np.random.default_rng(0)
    for case in range(300):
        n = rng.integers(1, 12)
        report = report_of(
            rng.choice([0, 1e-30, 0.1, 0.5, 1], n),
            rng.integers(2, size=n),
            groups=rng.integers(4, size=n) if case % 2 else None,
            sample_weight=rng.lognormal(0, 8, n) if case % 3 else None,
        )
        for name in figure_names(report):
            low, value, high = (report[name + end][0] for end in ("_low", "", "_high"))
            assert np.isnan(value) or (low <= value <= high and low < high)
        assert str(report)
        assert case % 100 or report.to_html()


def levels_of(values, frame=pd.DataFrame, **options):
    p, y = scored(len(values))
    report = evaluate(FirstColumn(), frame({"p": p, "c": values}), y, by="c", **options)
    return dict(zip(report["level"][1:], report["rows"][1:], strict=True))


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("spelling", [None, "%Y-%m-%d", "%d/%m/%Y"])
def test_dates_are_cut_into_periods(frame, spelling):
    days = pd.date_range("2023-12-01", "2024-03-31")
    values = list(days.strftime(spelling) if spelling else days.to_pydatetime())
    values[0] = None
    months = {"2023-12": 30, "2024-01": 31, "2024-02": 29, "2024-03": 31}
    assert levels_of(values, frame) == months | {"(missing)": 1}
    assert levels_of(values[1:], frame, period="quarter") == {
        "2023 Q4": 30,
        "2024 Q1": 91,
    }
    assert levels_of(values[1:], frame, period="week")["week of 2024-01-01"] == 7


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_periods_follow_the_local_clock_and_levels_their_declared_order(convert):
    def frame(columns):
        return convert(pd.DataFrame(columns))

    hours = pd.date_range("2024-01-01", periods=48, freq="h", tz="Asia/Tokyo")
    assert levels_of(hours, frame) == {"2024-01-01": 24, "2024-01-02": 24}
    if convert is not pl.from_pandas:  # which drops the order
        sizes = pd.Categorical(["high", "low"] * 5, ["low", "mid", "high"], True)
        assert list(levels_of(sizes, frame)) == ["low", "high"]


@pytest.mark.parametrize("frame", FRAMES)
def test_levels_of_other_columns(frame):
    assert levels_of(["b", "a", None, "b"], frame) == {"a": 1, "b": 2, "(missing)": 1}
    assert levels_of([True, False, True], frame) == {"False": 1, "True": 2}
    assert levels_of([2, None, 10], frame) == {"2": 1, "10": 1, "(missing)": 1}
    assert levels_of([None, None], frame) == {"(missing)": 2}
    fifths = {f"{start} to {start + 19}": 20 for start in range(0, 100, 20)}
    assert levels_of([*range(100), None], frame) == fifths | {"(missing)": 1}


def test_many_levels_are_pooled_and_few_are_printed():
    by = [f"shop {number}" for number in [*range(510), 509]]
    report = report_of(*scored(511), by=by)
    assert report["level"][-1] == "(10 others)"
    assert "shop 509" in report["level"]
    assert report["rows"][1:].sum() == 511
    assert "the largest 30 of 501 levels" in str(report)


@pytest.mark.parametrize("frame", FRAMES)
def test_several_columns_and_the_report_as_a_frame(frame):
    p, y = scored()
    X = frame(
        {"p": p, "sex": ["f", "m"] * 300, "id": [f"n{i // 3}" for i in range(600)]}
    )
    report = evaluate(FirstColumn(), X, y, by=["sex", "p"], groups="id")
    assert report["by"][:4].tolist() == ["", "sex", "sex", "p"]
    assert frame(report).shape == (8, len(report))
    given = evaluate(FirstColumn(), X, y, by=X["sex"], groups=X["id"])
    assert_array_equal(given["recall_low"], report["recall_low"][:3])
    assert str(pickle.loads(pickle.dumps(report))) == str(report)


def table(labels, shares):
    rng = np.random.default_rng(0)
    codes = rng.choice(len(labels), 400, p=shares)
    return rng.normal(size=(400, 3)) + codes[:, None], np.array(labels)[codes]


def test_a_search_brings_its_positive_class_and_rule():
    X, y = table(["bad", "good"], [0.2, 0.8])
    model = se.CalibratedEnsembleClassifier(
        LogisticRegression(), min_recall=0.7, pos_label="good"
    )
    grid = {"standardscaler__with_mean": [True]}
    search = GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=2).fit(X, y)
    report = evaluate(search, X, y)
    assert (report.name, report.pos_label) == (type(model).__name__, "good")
    assert report["recall"][0] == np.mean(search.predict(X)[y == "good"] == "good")


def test_models_without_probabilities():
    X, y = table(["bad", "good"], [0.2, 0.8])
    ridge = RidgeClassifier().fit(X, y)
    report = evaluate(ridge, sparse.csr_array(X), y, by=0)
    area = metrics.roc_auc_score(y, ridge.decision_function(X))
    assert (report.pos_label, report["roc_auc"][0]) == ("bad", pytest.approx(area))
    assert np.isnan(report["brier_score"]).all()
    vote = se.VotingClassifier([("ridge", ridge)], voting="hard").fit(X, y)
    assert evaluate(vote, X, y)["recall"][0] == report["recall"][0]
    assert "no probabilities" in report.plot().axes[0].texts[0].get_text()
    plt.close("all")


def test_one_of_many_classes_against_the_others():
    X, y = table(["a", "b", "c"], [0.6, 0.3, 0.1])
    model = LogisticRegression().fit(X, y)
    with pytest.raises(ValueError, match=r"3 classes, so give pos_label.*'c'"):
        evaluate(model, X, y)
    expected = metrics.average_precision_score(y == "b", model.predict_proba(X)[:, 1])
    assert_allclose(evaluate(model, X, y, pos_label="b")["average_precision"], expected)


def test_the_plots_show_the_rows():
    p, y = scored()
    left, right = report_of(p, y).plot().axes
    plt.close("all")
    precision, recall, rule = right.lines
    for (alerts, share), found in zip(
        precision.get_xydata(), recall.get_ydata(), strict=True
    ):
        top = y[np.argsort(-p)][: int(alerts)]
        assert (share, found) == pytest.approx((top.mean(), top.sum() / y.sum()))
    assert rule.get_xdata()[0] == np.sum(p > 0.2)
    assert_allclose(*left.lines[1].get_data(), atol=0.2)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_page_stands_alone_and_shows_names_as_they_are(tmp_path):
    X, y = table(["<u>no", "<u>$yes_$"], [0.8, 0.2])
    by = pd.Series(["<b>R&D</b>", "é $1 to $2\n"] * 200, name="<i>")
    report = evaluate(LogisticRegression().fit(X, y), X, y, by=by)
    report.name = "</title><s>"
    report.to_html(tmp_path / "report.html")
    saved = (tmp_path / "report.html").read_text("utf-8")
    assert saved == report.to_html()
    for page in (Page(saved), Page(report._repr_html_())):
        assert not {"u", "b", "i", "s", "script", "link"} & set(dict(page.tags))
        for text in (*by[:2], "<i>", "<u>$yes_$", "</title><s>"):
            assert text in page.text
    assert dict(Page(saved).tags)["img"]["src"].startswith("data:image/png")
    assert r"$2\n" in str(report)
    assert not plt.get_fignums()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "age"}, "by needs the column 'age', but X has no such column"),
        ({"groups": 3}, "groups needs the column 3, but X has no such column"),
        ({"by": [1.5, 2]}, "by has shape"),
        ({"groups": [1, 2]}, "groups has shape"),
        ({"groups": [None] * 600}, "groups has missing"),
        ({"sample_weight": [1, 2]}, "sample_weight"),
        ({"pos_label": "yes"}, "pos_label is 'yes'"),
        ({"period": "M"}, "period must be"),
        ({"period": "month", "by": 0}, "needs dates"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        report_of(*scored(), **options)


def test_bad_models_and_labels():
    X, y = table([0, 1], [0.8, 0.2])
    with pytest.raises(TypeError, match="classifier"):
        evaluate(LinearRegression().fit(X, y), X, y)
    with pytest.raises(NotFittedError):
        evaluate(LogisticRegression(), X, y)
    with pytest.raises(ValueError, match="y names the class 2"):
        evaluate(LogisticRegression().fit(X, y), X, y + 1)


def test_dicts_give_the_columns_for_by_and_groups():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=200), "site": rng.choice(["a", "b"], 200)})
    y = X["x"] + rng.normal(size=200) > 1
    model = se.DecisionTreeClassifier(max_depth=2).fit(X, y)
    logged = X.assign(day=pd.date_range("2024", periods=50).repeat(4).astype(str))
    found = evaluate(model, logged.to_dict("records"), y, by="day", groups="day")
    expected = evaluate(model, X, y, by=logged["day"], groups=logged["day"])
    pd.testing.assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected))
