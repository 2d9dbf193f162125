"""A ledger with every kind of entry. All that a person wrote has "zebra" in it."""

from dataclasses import replace
from datetime import timedelta

from slipmark.ledger import activity, keys, tokens
from slipmark.ledger.admin import erasure
from slipmark.ledger.decisions import approvals, proposals, reminders, resolutions
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.decisions.parts import RuledOut
from slipmark.ledger.decisions.reversals import Choice
from slipmark.ledger.oauth import clients, grants, sign_ins
from slipmark.ledger.slack import cards, channels
from tests.ledger.pulls.sample import live_a_pull_request
from tests.ledger.team import AGENT, ANA, BEN, CAN


def sign_in(ledger, person):
    uri = "https://agent.example/callback"
    registered = {"auth_method": "none", "secret_sha256": None, "scope": "read"}
    clients.register(ledger, clients.Client(id="c1", name=None, redirect_uris=[uri], **registered))
    asked = {"redirect_uri_given": True, "state": None, "code_challenge": "c", "scopes": ["read"]}
    request = sign_ins.AuthorizationRequest(client="c1", redirect_uri=uri, **asked)
    sign_ins.begin(ledger, request, "browser")
    with ledger.reading() as db:
        begun = sign_ins.find(db, sign_ins.id_for("browser"))
    sign_ins.claim(ledger, person, begun.code)
    sign_ins.answer(ledger, person, begun.id, confirm=True)
    grants.redeem(ledger, sign_ins.authorization_code("browser"))


def live_every_kind(team):
    ledger = team.ledger
    channels.link_workspace(ledger, "T1")
    channels.record_channel(ledger, "C1", private=False, name="zebra-talk")
    tokens.create(ledger, "zebra ci", repos=["acme/api"])
    tokens.revoke(ledger, "zebra ci")
    sign_in(ledger, CAN)
    keys.rotate(ledger)
    link = "https://zebra.example/1"
    old = team.settle(
        "db: zebra",
        quote="a zebra",
        reason="zebra",
        permalink=link,
        message_ts="1",
        review_at=team.now,
        owner="zebra",
        details="zebra",
        ruled_out=[RuledOut(name="zebra")],
    )
    proposals.record_message_change(ledger, "C1", "1", "edited")
    new = team.propose("db: two zebras", None, replace(AGENT, name="zebra"))
    cards.record_shown(ledger, cards.Card(new, "C1", "2.0", None, 1, "2.0"), link)
    team.edit(new, "db: three zebras", replaces=[old])
    team.contest(new, reason="zebra cost")
    team.approve(new)
    team.withdraw(new)
    team.reject(new)
    approvals.reopen(ledger, BEN, new)
    team.reject(new)
    other = team.settle("queue: zebra")
    resolutions.answer(ledger, BEN, other, Choice([old]))
    resolutions.undo(ledger, BEN, other, team.size())
    team.rule(required=2)
    team.approve(team.propose("mail: zebra post"))
    for person in (BEN, CAN):
        approvals.scope(ledger, person, old, ["db/**"])
    review = reminders.Reminder(old, "review_at", team.now)
    for person in (BEN, CAN):
        reminders.keep(ledger, person, review, team.now + timedelta(days=30))
    for person in (ANA, BEN):
        team.retire(old, person, "zebra left")
    row = ImportRow("1", "zebra rule", "zebra-key", by="Zebra Lee", quote="zebra", permalink=link)
    import_decisions(ledger, [row], "zebra operator")
    changed = replace(row, statement="zebra rule too", status="rejected", details="zebra")
    import_decisions(ledger, [changed], "zebra operator", sync=True)
    files = [activity.Subject(path="a.md", sha256="0" * 64)]
    done = activity.Activity(
        kind="document", outcome="patched", subjects=files, details={"reason": "zebra"}
    )
    activity.enter(ledger, AGENT, done)
    live_a_pull_request(team, "zebra")
    erasure.erase(ledger, erasure.of_decision(ledger, team.propose("zebra gone")), "zebra asked")
    with ledger.writing() as tx:
        issued = {"issued": {"decisions": 0}, "key": str(keys.every(tx.db)[-1])}
        tx.record("ledger.restored", {"by": "operator", "lost": 0, **issued})
    ledger.index.refresh()
