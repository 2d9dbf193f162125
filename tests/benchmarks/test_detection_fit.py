import os
import subprocess
import sys

import pytest

from benchmarks.detection_examples import DATA, read_examples
from benchmarks.detection_fit import FINGERPRINT, WEIGHTS, fingerprint
from tests.needs import ROOT

SMALL_FIT = """
from benchmarks import detection_fit as f
f.BABBLE, f.STEPS = 10, 20
print(f.fit(f.read_examples(f.DATA / "training", "en-*.txt")[::40]))
"""


@pytest.fixture(scope="module")
def examples():
    return read_examples(DATA / "training")


def test_the_weights_match_the_code_and_the_training_data(examples):
    assert fingerprint(examples, WEIGHTS.read_bytes()) == FINGERPRINT.read_text().strip(), (
        "the detector's weights are out of date; run `python -m benchmarks.detection_fit`"
    )


def test_the_fingerprint_follows_the_examples_the_weights_and_the_features(examples, monkeypatch):
    few = examples[::200]
    before = fingerprint(few, b"{}")
    assert fingerprint(few[1:], b"{}") != before
    assert fingerprint(few, b'{"bias": 1}') != before
    monkeypatch.setattr(sys.modules["slipmark.engines.language.detection.features"], "_WE", set())
    assert fingerprint(few, b"{}") != before


def test_two_fits_give_the_same_weights():
    first, second = (
        subprocess.run(
            [sys.executable, "-c", SMALL_FIT],
            cwd=ROOT,
            env=os.environ | {"PYTHONHASHSEED": seed, "PYTHONUTF8": "1"},
            capture_output=True,
            check=True,
        ).stdout
        for seed in ("1", "2")
    )
    assert first.count(b":") > 100
    assert first == second
