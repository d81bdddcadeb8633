"""What a contributor adds is either right or refused, and the layers stay apart."""

import ast
import pickle
import re
import shutil
import subprocess
import sys
from dataclasses import KW_ONLY
from pathlib import Path

import numpy as np
import pytest
from helpers import ALL, Recorder, classes_table, each, places
from numpy.testing import assert_allclose, assert_array_equal

import skensemble as se
from skensemble._engine.sampling.random_draws import tally
from skensemble._estimators import interface
from skensemble._estimators.base_bagging import BaseBalancedBagging
from skensemble._estimators.decorators import parameters
from skensemble._sampling import plans
from skensemble._sampling.bag import Bag, Sampler
from skensemble._sampling.class_sampler import ClassSampler
from skensemble._training import losses

PACKAGE = Path(se.__file__).parent


class HalfOfEachClass(Sampler):
    """Its rows are not those of its class sampler, and it does not say so."""

    def draw(self, stream, index, row_weights=None):
        pools = self.class_sampler.pools
        drawn = [stream.draw(pool, len(pool) // 2, False) for pool in pools]
        rows, counts = tally(drawn, self.class_sampler.n_rows)
        return Bag(rows, counts, len(rows), counts)


def half_sampler(self, data):
    return HalfOfEachClass(plans.undersampling(data, self.sampling_strategy, True))


@parameters
class HalfBagging(BaseBalancedBagging):
    _: KW_ONLY
    sampling_strategy: object = "all"

    _sampler = half_sampler


class HalfBoost(se.RUSBoostClassifier):
    _sampler = half_sampler


@pytest.mark.parametrize("class_weight", [None, {0: 2}])
@pytest.mark.parametrize("cls", [HalfBagging, HalfBoost])
def test_a_new_sampler_reports_the_rows_that_it_drew(cls, class_weight):
    X, y = classes_table()
    model = cls(Recorder(), n_estimators=4, class_weight=class_weight, random_state=0)
    loaded = pickle.loads(pickle.dumps(model.fit(X, y)))
    for member, rows in zip(loaded, loaded.estimators_samples_, strict=True):
        assert_array_equal(places(member.X_, X), rows)


def test_a_new_sampler_gets_the_right_out_of_bag_predictions():
    X, y = classes_table()
    model = HalfBagging(Recorder(), 30, oob_score=True, random_state=0).fit(X, y)
    outputs = np.array([member.predict_proba(X) for member in model])
    for output, member in zip(outputs, model, strict=True):
        output[places(member.X_, X)] = np.nan
    assert_allclose(model.oob_decision_function_, np.nanmean(outputs, axis=0))


def test_overriding_draw_withdraws_the_promise_of_replay():
    class Shifted(ClassSampler):
        def draw(self, stream, index, row_weights=None):
            return super().draw(stream, index + 1, row_weights)

    assert ClassSampler.is_replayable
    assert not Shifted.is_replayable


def test_a_loss_cannot_inherit_its_gradients():
    with pytest.raises(TypeError, match="Hinge must set `kernel`"):

        class Hinge(losses.LogLoss):
            pass


def test_a_loss_that_the_engine_lacks_is_refused(monkeypatch):
    class Cauchy(losses.Loss):
        kernel = "cauchy"

    monkeypatch.setitem(losses.REGRESSION_LOSSES, "quantile", Cauchy)
    with pytest.raises((KeyError, ValueError), match="cauchy"):
        se.GradientBoostingRegressor(loss="quantile").fit(*classes_table())


def test_a_classification_loss_without_a_link_is_refused(monkeypatch):
    entry = losses.REGRESSION_LOSSES["squared_error"]
    monkeypatch.setitem(losses.CLASSIFICATION_LOSSES, "focal", entry)
    with pytest.raises(TypeError, match="must subclass LogLoss"):
        se.GradientBoostingClassifier(loss="focal").fit(*classes_table())


@pytest.mark.parametrize("folder", ["export", "inspection", "dask"])
def test_public_submodules_read_models_through_the_interface(folder):
    for path in (PACKAGE / folder).glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Attribute) and re.match(r"_[a-z]", node.attr):
                is_own = ast.unparse(node.value) == "self" or node.attr == "_replace"
                assert is_own, (path.name, ast.unparse(node))
            module = str(node.module) if isinstance(node, ast.ImportFrom) else ""
            if "_estimators" in module and ".parameters." not in module:
                assert module == "_estimators.interface", path.name
                assert {name.name for name in node.names} <= {*interface.__all__}


@each(ALL)
def test_a_docstring_lists_each_attribute_once(cls):
    section = cls.__doc__.split("Attributes\n----------\n")[1]
    names = ", ".join(re.findall(r"^(\w[\w, ]*) : ", section, re.M)).split(", ")
    assert len(names) == len(set(names))


@pytest.mark.parametrize(
    "model",
    [
        se.GradientBoostingRegressor(n_iter_no_change=2, scoring="neg_log_loss"),
        se.AdaBoostClassifier(
            n_iter_no_change=2, scoring=lambda model, X, y: model.decision_function(X)
        ),
    ],
)
def test_a_scorers_error_names_no_private_class(model):
    with pytest.raises((AttributeError, ValueError)) as error:
        model.fit(*classes_table())
    assert not re.search(r"\b_[A-Z]", str(error.value))


def test_import_without_the_engine_says_what_to_do(tmp_path):
    folder = tmp_path / "skensemble"
    (folder / "_engine/common").mkdir(parents=True)
    shutil.copy(PACKAGE / "__init__.py", folder)
    # -S keeps an editable install from supplying the engine.
    command = [sys.executable, "-S", "-E", "-c", "import skensemble"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "build_ext --inplace" in result.stderr.splitlines()[-1]
