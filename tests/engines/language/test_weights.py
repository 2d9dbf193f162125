import json

import pytest

from benchmarks import matching_fingerprint
from slipmark.engines.language.matching import Matcher
from tests.model import embedder


@pytest.mark.parametrize("mode", ["model", "words"])
@pytest.mark.parametrize("task", ["query", "rival"])
def test_the_weights_were_fitted_to_todays_code_and_companies(task, mode):
    stored = json.loads(matching_fingerprint.STORED.read_bytes())[task]
    matcher = Matcher(embedder() if mode == "model" else None)
    refit = f"run `python -m benchmarks.matching_fit {task}`"
    assert matching_fingerprint.digest(task) == stored["companies"], refit
    # Another processor rounds the model's sums otherwise.
    within = 0.02 if mode == "model" else 0.002
    measured = matching_fingerprint.means(matcher, task)
    assert measured == pytest.approx(stored[mode], abs=within), refit
