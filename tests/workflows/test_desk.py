import pytest

from engines.errors import RefusedError
from ledger import tokens
from ledger.access import Actor, Viewer
from tests.workflows.sample import open_sample
from workflows import desk as desks
from workflows.desk import LocalDesk, Proposal, every_decision
from workflows.quotas import PER_MINUTE, QuotaError, Quotas


@pytest.fixture
def ledger(tmp_path):
    with open_sample(tmp_path) as ledger:
        yield ledger


def test_a_public_proposal_is_never_tied_to_a_private_decision(ledger):
    ana = Actor("U1", "member", Viewer(frozenset({"G1"})))
    token = tokens.authenticate(ledger, tokens.create_personal(ledger, ana))
    desk = LocalDesk(ledger, ana.viewer, token)
    made = desk.propose(Proposal(statement="Acquire Initech in April instead of March"))
    seen = desk.dossier(made.decision.id).decision
    assert (seen.author, seen.via, seen.channel) == ("U1", "agent", None)
    assert seen.replaces == seen.may_replace == made.may_replace == []
    assert desk.dossier(3).challengers == []


def test_a_token_proposes_only_for_its_repositories(ledger):
    token = tokens.authenticate(ledger, tokens.create(ledger, "ci", repos=["acme/api"]))
    desk = LocalDesk(ledger, token=token)
    assert desk.propose(Proposal(statement="Use Redis", repo="Acme/API")).new
    with pytest.raises(RefusedError, match="acme/api"):
        desk.propose(Proposal(statement="Use Kafka", repo="acme/web"))


def test_a_listing_repeats_nothing_when_a_decision_arrives_between_pages(ledger, monkeypatch):
    monkeypatch.setattr(desks, "LARGEST_PAGE", 2)
    desk = LocalDesk(ledger)
    listing = every_decision(desk)
    first = next(listing)
    desk.propose(Proposal(statement="Use Redis"))
    assert sorted(each.id for each in (first, *listing)) == [1, 2, 4, 5]


def test_a_quota_comes_back_after_a_minute():
    now = [0]
    quotas = Quotas(lambda: now[0])
    for _ in range(PER_MINUTE["proposals"]):
        quotas.spend(1, "proposals")
    now[0] = 45
    with pytest.raises(QuotaError, match="in 15 seconds"):
        quotas.spend(1, "proposals")
    now[0] = 60
    quotas.spend(1, "proposals")
