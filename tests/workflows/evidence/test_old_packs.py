"""A pack that the first release made of a fictional team's changes.

It has an approval, a `cleared` verdict that it did not count, and an override of a denial that it
did not show.
"""

from pathlib import Path

from slipmark.ledger.log.signed_notes import Verifier
from slipmark.workflows.evidence import pack, pages
from slipmark.workflows.evidence.model import Pack


def test_a_pack_of_the_first_release_still_checks_and_can_be_drawn():
    old = Pack.model_validate_json(Path(__file__).with_name("pack-0.1.0.json").read_bytes())
    pack.check(old, [Verifier.parse(old.key)])
    assert len(pages.sections(old)["merges"]) == 3
    assert "Merged despite a denial" not in dict(pages.front(old)["activity"])
