import pytest

from slipmark.errors import RefusedError
from slipmark.ledger import tokens
from slipmark.ledger.access import Actor, Viewer
from slipmark.workflows.service import ledger_api
from slipmark.workflows.service.ledger_api import (
    DecisionRequest,
    ProposalRequest,
    every_decision,
)
from slipmark.workflows.service.local_ledger import LocalLedger
from slipmark.workflows.service.quotas import PER_MINUTE, QuotaError, Quotas
from tests.workflows.sample import open_sample


@pytest.fixture
def ledger(tmp_path):
    with open_sample(tmp_path) as ledger:
        yield ledger


def test_a_public_proposal_is_never_tied_to_a_private_decision(ledger):
    ana = Actor("U1", "member", Viewer(frozenset({"G1"})))
    token = tokens.authenticate(ledger, tokens.create_personal(ledger, ana))
    api = LocalLedger(ledger, ana.viewer, token)
    made = api.propose(ProposalRequest(statement="Acquire Initech in April instead of March"))
    seen = api.detail(DecisionRequest(decision=made.decision.id)).decision
    assert (seen.author, seen.via, seen.channel) == ("U1", "agent", None)
    assert seen.replaces == seen.may_replace == made.may_replace == []
    assert api.detail(DecisionRequest(decision=3)).challengers == []


def test_a_token_proposes_only_for_its_repositories(ledger):
    token = tokens.authenticate(ledger, tokens.create(ledger, "ci", repos=["acme/api"]))
    api = LocalLedger(ledger, token=token)
    assert api.propose(ProposalRequest(statement="Use Redis", repo="Acme/API")).new
    with pytest.raises(RefusedError, match="acme/api"):
        api.propose(ProposalRequest(statement="Use Kafka", repo="acme/web"))


def test_a_listing_repeats_nothing_when_a_decision_arrives_between_pages(ledger, monkeypatch):
    monkeypatch.setattr(ledger_api, "LARGEST_PAGE", 2)
    api = LocalLedger(ledger)
    listing = every_decision(api)
    first = next(listing)
    api.propose(ProposalRequest(statement="Use Redis"))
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
