import shutil

import pytest

from slipmark.engines.language.matching import Matcher
from slipmark.ledger.audit.verify import verify
from tests import model
from tests.ledger.sample import live_every_kind
from tests.ledger.team import Team


@pytest.fixture
def unchecked(tmp_path):
    """A team whose ledger the test may damage."""
    team = Team(tmp_path)
    with team.ledger:
        yield team


@pytest.fixture
def team(unchecked):
    """Whatever a test does through the ledger's own functions must still verify."""
    yield unchecked
    assert verify(unchecked.ledger).error is None


@pytest.fixture(scope="session")
def busy_original(tmp_path_factory):
    team = Team(tmp_path_factory.mktemp("busy"))
    with team.ledger:
        live_every_kind(team)
        assert verify(team.ledger).ok
    return team


@pytest.fixture
def busy(busy_original, tmp_path):
    """A team with its own copy of a ledger that has every kind of entry. It may be damaged."""
    shutil.copytree(busy_original.ledger.home, tmp_path, dirs_exist_ok=True)
    team = Team(tmp_path)
    team.now, team.ledger.rules = busy_original.now, busy_original.ledger.rules
    with team.ledger:
        yield team


@pytest.fixture(params=["model", "words"])
def matching(request, tmp_path):
    """A team with the real matcher."""
    team = Team(tmp_path, Matcher(model.embedder() if request.param == "model" else None))
    with team.ledger:
        yield team
