"""Write the stored AutoEnsembleClassifier, with few trees so that the file is small.

Run it from tests/ as ``python -m stored.make_auto``. A file that exists is kept.
"""

import pickle
from pathlib import Path
from unittest.mock import patch

import skensemble as se
from skensemble._estimators.meta.auto_candidates import portfolio

from .make_composites import record

PATH = Path(__file__).with_name("auto.pickle")


def small_portfolio(*shape):
    entries = portfolio(*shape)
    for template, _ in entries.values():
        if template is not None:
            template.set_params(n_estimators=3)
    return entries


if __name__ == "__main__" and not PATH.exists():
    with patch("skensemble._estimators.meta.auto.portfolio", small_portfolio):
        stored = record(se.AutoEnsembleClassifier(random_state=0, min_recall=0.8), 2)
    assert "linear" in stored["model"].named_estimators_
    PATH.write_bytes(pickle.dumps(stored, protocol=4))
