import json

import pytest

from slipmark.engines.gate.signing import keyless, signatures
from slipmark.engines.gate.signing.payloads import (
    INTOTO_PAYLOAD,
    PREDICATE,
    Payload,
    canonical,
    payload_in,
)
from tests.engines.gate.signing.stand_in import WORKFLOW, private_sigstore
from tests.engines.gate.signing.test_signatures import REAL_SIGNER
from tests.needs import shared

SCAN = "https://scanner.example/report/v1"


def demand(project, signer, *types):
    require = [{"predicateType": each, "signers": [signer]} for each in types]
    policy = {"schema": "slipmark/policy@1", "bundle": {"require": require}}
    project.write(".slipmark/policy.json", json.dumps(policy))


def judged(project, *lines):
    project.write("b.jsonl", "\r\n".join(lines))
    ran = project.run("verify-bundle", "b.jsonl", "--json")
    assert ran.code == (0 if ran.json["ok"] else 1)
    return ran.code, [each["status"] for each in ran.json["entries"]]


@pytest.fixture
def real(project):
    """The one line that the two real signed records export."""
    project.write("src/pay.ts", "export const fee = 2;\n")
    for path in shared("data/slipmark/signed").iterdir():
        project.write(f".slipmark/attestations/{path.name}", path.read_text())
    demand(project, REAL_SIGNER, PREDICATE)
    ran = project.run("export-intoto", "--format", "sigstore")
    assert "signed-attestation.json is left out" in ran.err
    (line,) = ran.out.splitlines()
    return line


def test_the_real_records_pass_the_gate_as_signed(real, run):
    ran = run("verify", "--require-signed", "--trusted-signer", REAL_SIGNER, "--json")
    assert (ran.code, [each["signer"] for each in ran.json["results"]]) == (0, [REAL_SIGNER] * 2)


def test_a_real_bundle_holds_until_its_file_changes(project, real, run):
    assert judged(project, "\ufeff", real, "") == (0, ["verified"])
    assert (
        "verify-bundle: 1 verified · 0 refused · 0 ignored" in run("verify-bundle", "b.jsonl").out
    )
    project.write("src/pay.ts", "export const fee = 3;\n")
    (entry,) = run("verify-bundle", "b.jsonl", "--json").json["entries"]
    assert (entry["line"], entry["details"][0]["status"]) == (2, "hash_mismatch")
    assert (entry["status"], entry["signer"]) == ("refused", REAL_SIGNER)


def test_what_is_not_a_trusted_bundle_is_refused(project, real, run):
    envelope = run("export-intoto").out.strip()
    assert list(json.loads(envelope)) == ["payload", "payloadType", "signatures"]
    odd = [envelope, "null", "{}", "[" * 100_000]
    assert judged(project, real, *odd) == (1, ["verified"] + ["malformed"] * 4)
    assert judged(project) == (1, [])
    assert judged(project, real.replace('"integratedTime":"1', '"integratedTime":"2'))[0] == 1
    demand(project, WORKFLOW, PREDICATE)
    assert judged(project, real) == (1, ["refused"])


def test_what_cannot_be_checked_is_an_error(project, real, run, monkeypatch):
    assert "cannot read" in run("verify-bundle", "b.jsonl").error
    project.write("b.jsonl", real)
    monkeypatch.setattr(signatures, "find_spec", lambda name: None)
    assert "pip install" in run("verify-bundle", "b.jsonl").error
    (project.root / ".slipmark/policy.json").unlink()
    assert "`bundle` section" in run("verify-bundle", "b.jsonl").error


def test_a_signed_statement_must_be_one_that_we_can_check(project, run, monkeypatch):
    with private_sigstore(monkeypatch) as sigstore:
        monkeypatch.setenv("SIGSTORE_ID_TOKEN", sigstore.token())
        project.attest("app.py", "--sign-format", "intoto")
        ours = run("export-intoto", "--format", "sigstore").out.strip()

        def signed(**change):
            body = canonical(json.loads(payload_in(json.loads(ours)).body) | change)
            return json.dumps(keyless.sign(Payload(INTOTO_PAYLOAD, body), sigstore.environment()))

        scan = signed(predicateType=SCAN)
        other_subject = signed(subject=[{"name": "x", "digest": {"sha256": "b" * 64}}])
        demand(project, WORKFLOW, PREDICATE)
        assert judged(project, ours, scan) == (0, ["verified", "ignored"])
        assert judged(project, other_subject, signed(predicate=None)) == (1, ["refused"] * 2)
        demand(project, WORKFLOW, PREDICATE, SCAN)
        assert judged(project, ours, scan) == (1, ["verified", "refused"])


def test_export_appends_lines_of_its_own_format_only(project, real, run):
    project.write("more.jsonl", f"\n{json.dumps(json.loads(real))}\n")
    flags = ["--include", "more.jsonl", "--out", "dist/all.jsonl"]
    assert run("export-intoto", *flags).code == 2
    assert not (project.root / "dist").exists()
    assert run("export-intoto", "--format", "sigstore", *flags).code == 0
    lines = project.read("dist/all.jsonl").splitlines()
    assert list(map(json.loads, lines)) == [json.loads(real)] * 2


@pytest.mark.parametrize("out", ["../out.jsonl", "app.py", "link.jsonl", ".git/x.jsonl"])
def test_export_writes_only_inside_the_repository(project, run, tmp_path, out):
    (project.root / "link.jsonl").symlink_to(tmp_path / "out.jsonl")
    assert "cannot write" in run("export-intoto", "--out", out).error
    assert run("export-intoto").code == 1
