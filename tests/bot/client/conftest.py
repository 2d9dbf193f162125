import pytest

from slipmark.seed.slack.tiers import Tiers


@pytest.fixture
def tiers(clock):
    return Tiers(clock.now)
