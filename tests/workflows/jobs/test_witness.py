"""Anchoring, against a stand-in for Rekor v2 on loopback."""

import json
from base64 import b64decode
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from slipmark.cli.admin.proof_inputs import checkpoints_in
from slipmark.errors import SlipmarkError, UnavailableError
from slipmark.ledger import tokens
from slipmark.ledger.audit.verify import verify
from slipmark.ledger.log import checkpoints, merkle
from slipmark.ledger.log.notary import new_signer
from slipmark.ledger.log.queues import OUTBOX
from slipmark.ledger.log.signed_notes import encode
from slipmark.workflows.jobs import witness
from tests.ledger.team import Team
from tests.loopback import running, until


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        assert self.path == "/api/v2/log/entries"
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.statuses.pop(0) if self.server.statuses else 201
        reply = self.server.enter(request["hashedRekordRequestV002"]) if status == 201 else {}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(self.server.edit(reply)).encode())

    def log_message(self, *_):
        pass


class StandIn(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.signer, self.statuses, self.entered = new_signer("rekor.test"), [], []
        self.edit = lambda reply: reply
        self.log = witness.Rekor(
            f"http://127.0.0.1:{self.server_port}", self.signer.verifier.public
        )

    def enter(self, request):
        signature, verifier = request["signature"], request["signature"]["verifier"]
        assert verifier["keyDetails"] == "PKIX_ECDSA_P256_SHA_256"
        key = serialization.load_der_public_key(b64decode(verifier["publicKey"]["rawBytes"]))
        prehashed = ec.ECDSA(utils.Prehashed(hashes.SHA256()))
        key.verify(b64decode(signature["content"]), b64decode(request["digest"]), prehashed)
        self.entered.append(request)
        record = {"data": {"digest": request["digest"]}, "signature": signature}
        body = json.dumps({"spec": {"hashedRekordV002": record}}).encode()
        earlier = merkle.leaf_hash(b"another entry")
        root = merkle.node_hash(earlier, merkle.leaf_hash(body))
        signed = {"envelope": checkpoints.sign(2, root, [self.signer]).note}
        proof = {"hashes": [encode(earlier)], "checkpoint": signed}
        return {"logIndex": "1", "canonicalizedBody": encode(body), "inclusionProof": proof}


@pytest.fixture
def rekor():
    with running(StandIn()) as server:
        yield server


@pytest.fixture
def team(tmp_path):
    team = Team(tmp_path)
    with team.ledger:
        yield team


def test_one_anchor_a_day_across_restarts_and_an_outage(team, rekor, tmp_path):
    rekor.statuses = [503]
    for hours, expected in ((0, 1), (1, 1), (24, 2)):
        team.wait(hours=hours)
        tokens.create(team.ledger, f"at-{hours}")
        with witness.witnessing(team.ledger, None, rekor.log, at_once=True):
            until(lambda: not team.read(OUTBOX.backlog))
        assert len(rekor.entered) == expected
    anchored = checkpoints_in(tuple(map(str, tmp_path.glob("anchors/*.json"))))
    assert len(anchored) == 2
    assert verify(team.ledger, earlier=anchored).ok


def test_while_serving_the_checkpoint_follows_within_seconds(team):
    with witness.witnessing(team.ledger, None, None, at_once=False):
        tokens.create(team.ledger, "ci")
        until(lambda: checkpoints.size_of(team.ledger.notary.note()) == team.size())


@pytest.mark.parametrize(
    "edit",
    [
        lambda reply: [],
        lambda reply: reply | {"logIndex": "0"},
        lambda reply: reply | {"canonicalizedBody": encode(b"{}")},
        lambda reply: json.loads(json.dumps(reply).replace("rekor.test", "other.test")),
    ],
)
def test_an_answer_that_proves_nothing_is_not_kept(team, rekor, tmp_path, edit):
    rekor.edit = edit
    with pytest.raises(SlipmarkError, match="does not prove"):
        witness.anchor(team.ledger, rekor.log, team.ledger.checkpoint().note)
    assert not (tmp_path / "anchors").exists()


def test_an_outage_is_told_from_a_wrong_address(team, rekor):
    rekor.statuses, note = [429, 404], team.ledger.checkpoint().note
    with pytest.raises(UnavailableError):
        witness.anchor(team.ledger, rekor.log, note)
    with pytest.raises(SlipmarkError, match="must name a Rekor v2 log"):
        witness.anchor(team.ledger, rekor.log, note)
