"""Every width of vector instructions gives the same models and answers, bit for bit."""

import os
import pickle
import subprocess
import sys

import pytest
import seeded_models


@pytest.fixture(scope="module")
def widest():
    return seeded_models.record()


@pytest.mark.parametrize("width", ["sse2", "avx2"])
def test_narrower_vectors_change_nothing(width, widest, tmp_path):
    path = tmp_path / "record.pickle"
    subprocess.run(
        [sys.executable, seeded_models.__file__, path],
        env=os.environ | {"SKENSEMBLE_SIMD": width},  # read when the engine is imported
        check=True,
    )
    for name, (arrays, answers) in pickle.loads(path.read_bytes()).items():
        assert seeded_models.compare(arrays, widest[name][0]), name
        assert seeded_models.compare(answers, widest[name][1]), name
