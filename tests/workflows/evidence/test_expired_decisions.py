from datetime import timedelta

from slipmark.ledger import keys
from slipmark.ledger.decisions import reminders
from slipmark.workflows.evidence import pack
from slipmark.workflows.evidence.period import Period
from tests.ledger.team import BEN, Team
from tests.workflows.evidence.sample import merge


def test_a_pack_says_when_a_cited_decision_expired_and_counts_an_extension(tmp_path):
    team = Team(tmp_path)
    first, extended = team.now + timedelta(days=1), team.now + timedelta(days=3)

    def ended():
        made = pack.make(team.ledger, Period.parse("2026-03-01", "today", "UTC", team.now))
        pack.check(made, team.read(keys.every))
        (ruling,) = made.findings.decisions
        return ruling.ended, ruling.ended_at

    with team.ledger:
        decision = team.settle("deploys: frozen", expires_at=first)
        merge(team, 1, decisions=[decision])
        reminders.keep(
            team.ledger, BEN, reminders.Reminder(decision, "expires_at", first), extended
        )
        team.wait(days=2)
        assert ended() == (None, None)
        team.wait(days=2)
        assert ended() == ("expired", extended)
