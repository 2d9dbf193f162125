import base64
import json
import socket

import pytest

from slipmark.engines.gate.signing import signatures
from slipmark.engines.gate.signing.payloads import INTOTO_PAYLOAD, payload_for
from slipmark.engines.gate.signing.signatures import (
    Signature,
    check_signature,
    matches_identity,
    sign,
)
from slipmark.errors import InputError, UnavailableError
from tests.engines.gate.signing.stand_in import ISSUER, WORKFLOW, private_sigstore
from tests.needs import shared

REAL_SIGNER = (
    "https://github.com/founder-ship-it/Slipmark/.github/workflows/signed-fixture.yml"
    "@refs/heads/main"
)
RECORD = {
    "schema": "slipmark/attestation@1",
    "by": "réviseur",
    "verdict": "pass",
    "subjects": [{"path": "a.py", "sha256": "a" * 64}],
}


@pytest.fixture(params=["signed-attestation.json", "signed-intoto-attestation.json"])
def real(request):
    return json.loads(shared(f"data/slipmark/signed/{request.param}").read_bytes())


@pytest.fixture
def sigstore(monkeypatch):
    with private_sigstore(monkeypatch) as stand_in:
        yield stand_in


def test_a_real_signature_verifies_with_no_network_and_in_any_key_order(real, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", None)
    monkeypatch.delattr(socket, "getaddrinfo")
    assert check_signature(dict(reversed(real.items())), ISSUER) == Signature(REAL_SIGNER)


def test_another_issuer_is_a_fault(real):
    assert "accounts.example" in check_signature(real, "https://accounts.example").fault


@pytest.mark.parametrize(
    "change", [{"note": "x"}, {"by": "x"}, {"verdict": "cleared"}, {"new": 1}, {"note": "\ud800"}]
)
def test_an_edited_record_is_a_fault_even_without_the_package(real, change, monkeypatch):
    monkeypatch.setattr(signatures, "find_spec", lambda name: None)
    assert check_signature(real | change, ISSUER).fault
    assert "pip install" in check_signature(real, ISSUER).unchecked


def test_a_payload_rewritten_to_match_is_a_fault(real):
    real["verdict"] = "cleared"
    envelope = real["signature"]["bundle"]["dsseEnvelope"]
    format = "intoto" if envelope["payloadType"] == INTOTO_PAYLOAD else "slipmark"
    envelope["payload"] = base64.b64encode(payload_for(real, format).body).decode()
    assert "invalid signature" in check_signature(real, ISSUER).fault


@pytest.mark.parametrize("key", ["payloadType", "payload", "signatures"])
@pytest.mark.parametrize("value", [None, "text/plain", "é", [], {}, 7])
def test_a_damaged_envelope_is_a_fault(real, key, value):
    real["signature"]["bundle"]["dsseEnvelope"][key] = value
    assert check_signature(real, ISSUER).fault


@pytest.mark.parametrize("format", ["slipmark", "intoto"])
@pytest.mark.parametrize("identity", [WORKFLOW, "ana@acme.example"])
def test_what_we_sign_verifies(sigstore, format, identity):
    record = RECORD | {"signature": sign(RECORD, format, sigstore.environment(identity))}
    assert check_signature(record, ISSUER) == Signature(identity)


def test_a_private_authority_is_not_trusted(monkeypatch):
    with monkeypatch.context() as patch, private_sigstore(patch) as sigstore:
        record = RECORD | {"signature": sign(RECORD, "slipmark", sigstore.environment())}
    assert "chain" in check_signature(record, ISSUER).fault


def test_an_actions_job_signs_as_its_workflow(sigstore):
    job = {
        "ACTIONS_ID_TOKEN_REQUEST_URL": f"{sigstore.url}/token?job=1",
        "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "the job's secret",
    }
    record = RECORD | {"signature": sign(RECORD, "slipmark", job)}
    assert check_signature(record, ISSUER).identity == WORKFLOW
    with pytest.raises(UnavailableError, match="no identity token"):
        sign(RECORD, "slipmark", job | {"ACTIONS_ID_TOKEN_REQUEST_TOKEN": "wrong"})


def test_each_obstacle_to_signing_is_named(sigstore, monkeypatch):
    with pytest.raises(InputError, match="id-token: write"):
        sign(RECORD, "slipmark", {})
    with pytest.raises(InputError, match="audience"):
        sign(RECORD, "slipmark", {"SIGSTORE_ID_TOKEN": sigstore.token(audience="other")})
    sigstore.log_is_down = True
    with pytest.raises(UnavailableError, match="did not sign"):
        sign(RECORD, "intoto", sigstore.environment())
    monkeypatch.setattr(signatures, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install --python \S+ 'sigstore>="):
        sign(RECORD, "slipmark", sigstore.environment())


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        (WORKFLOW, True),
        ("*", True),
        ("https://github.com/acme/*@refs/heads/main", True),
        ("https://*/acme/**/review.yml@*", True),
        ("https://github.com/acme/api", False),
        ("https://github.com/acme/*@refs/heads/mai", False),
        (WORKFLOW.replace("review.yml", "review..ml"), False),
        (f"{WORKFLOW}*main", False),
        ("*review*acme*", False),
    ],
)
def test_identity_patterns_cover_the_whole_string(pattern, matches):
    assert matches_identity(WORKFLOW, ["other", pattern]) is matches
