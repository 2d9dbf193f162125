"""Holds the gate's page to the code."""

import re

from slipmark.engines.gate.policy.parse import parse_policy
from tests.needs import ROOT

PAGE = (ROOT / "docs" / "gate.md").read_text()


def test_the_sample_policy_is_one():
    sample = re.search(r"```json\n(.*?)```", PAGE, re.DOTALL)[1]
    assert parse_policy(sample.encode(), "the page").rule_for("src/auth/a.py").quorum == 2


def test_every_status_is_explained():
    source = "".join(each.read_text() for each in (ROOT / "slipmark/engines/gate").rglob("*.py"))
    statuses = set(re.findall(r'(?:Result|_fault|failure)\(\s*"([a-z_]+)"', source))
    assert len(statuses) > 15
    assert [each for each in statuses if f"`{each}`" not in PAGE] == []
