"""No verdict is lost, and none is stuck."""

import re
import shutil
from hashlib import sha256

import pytest

from slipmark.engines.gate.attest.record import Review, attest
from slipmark.engines.gate.signing import signatures
from slipmark.errors import InputError
from tests.engines.gate.project import BASE, RECORDS
from tests.needs import shared

SIGNER = "https://github.com/founder-ship-it/Slipmark/.github/workflows/signed-fixture.yml@*"


def by_tool(project, paths, verdict="pass", **more):
    return attest(project.root, Review("r", verdict, paths, mcp=True, **more), {}).record


@pytest.mark.parametrize(
    "pair", [("设计.md", "需求.md"), ("a/b.md", "a_b.md"), ("x" * 170 + "1", "x" * 170 + "2")]
)
def test_names_that_collide_keep_both_records(project, pair):
    for path in pair:
        project.write(path, path)
    project.attest(pair[0], verdict="fail")
    project.attest(pair[1])
    project.write(pair[1])
    project.attest(pair[1])
    assert len(project.records()) == 2
    assert sorted(project.statuses()) == ["verdict_not_passing", "verified"]


def test_a_newer_verdict_retires_only_what_it_is_about(project):
    project.attest(["a.md", "b.md"])
    project.write("a.md")
    project.attest("a.md")
    assert project.statuses("--require", "b.md") == ["verified", "verified"]
    project.write("b.md")
    assert project.failures() == [("hash_mismatch", "b.md")]


def test_a_pass_on_the_same_bytes_leaves_the_fail_until_it_is_reversed(project):
    project.attest("a.md", verdict="fail")
    assert "--reverse" in project.try_attest("a.md").err
    assert project.failures() == [("verdict_not_passing", "a.md")]
    name = project.attest("a.md", "--reverse", "I misread it")
    assert project.read(name)["reverses"][0]["verdict"] == "fail"
    assert project.failures() == []
    assert "I misread it" in project.notes()
    assert "leave it out" in project.try_attest("b.md", "--reverse", "why").error


def test_fixing_one_file_answers_a_fail_on_two(project):
    by_tool(project, ["a.md", "b.md"], "fail")
    project.write("a.md")
    by_tool(project, ["a.md", "b.md"])
    assert project.statuses() == ["verified", "verified"]


def test_a_tools_record_has_its_own_name_and_never_speaks_for_a_person(project):
    person = project.attest("a.md", "--kind", "human")
    before = project.read(person)
    project.write("a.md")
    record = by_tool(project, ["a.md"])
    assert record.name == f"{RECORDS}/mcp--r--{sha256(record.content).hexdigest()[:16]}.json"
    assert (record.document["kind"], record.document["context"]) == ("agent", [])
    project.attest("a.md")
    assert project.read(person) == before
    assert project.failures() == [("hash_mismatch", "a.md")]
    with pytest.raises(InputError, match="person"):
        by_tool(project, ["a.md"], kind="human")


def test_a_renamed_or_deleted_subject_is_answered_by_a_new_verdict(project):
    project.attest(["a.md", "b.md"])
    (project.root / "a.md").rename("c.md")
    project.remove("b.md")
    project.attest(["c.md", "b.md"])
    assert project.statuses() == ["verified", "verified"]
    assert "no file" in project.try_attest("never.md").error
    project.write("b.md")
    assert ("hash_mismatch", "b.md") in project.failures()


def test_retiring_keeps_the_record_aside_and_spares_a_standing_fail(project):
    stale, objection = project.attest("a.md"), project.attest("b.md", verdict="fail")
    project.attest("spec.md")
    project.remove("a.md")
    project.write(f"{RECORDS}/junk.json")
    assert "have not changed" in project.run("retire", objection).error
    assert project.run("retire", "--stale", "--dry-run", "--json").json["retired"] == [stale]
    assert len(project.records()) == 4
    assert project.run("retire", "--stale", "junk.json").code == 0
    assert project.statuses() == ["verdict_not_passing", "verified"]
    assert len(list((project.root / RECORDS / "superseded").iterdir())) == 2
    project.write("x/package.json", "{}")
    assert "no record" in project.run("retire", "x/package.json").error


@pytest.mark.parametrize("how", ["delete", "rewrite"])
def test_a_branch_cannot_drop_a_fail_unnoticed(project, how):
    objection, passed = project.attest("a.md", verdict="fail"), project.attest("b.md", by="s")
    project.attest("spec.md")
    project.branch()
    project.remove(objection) if how == "delete" else project.amend(objection, verdict="pass")
    project.remove(passed)
    assert project.failures(*BASE) == [("record_removed", None)]
    assert passed in project.notes(*BASE)
    project.git("checkout", objection)
    project.attest("a.md", "--reverse", "On second thought")
    assert project.failures(*BASE) == []


@pytest.fixture(params=["signed-attestation.json", "signed-intoto-attestation.json"])
def signed(project, request):
    project.write("src/pay.ts", "export const fee = 2;\n")
    name = f"{RECORDS}/security-reviewer--src_pay.ts.json"
    (project.root / RECORDS).mkdir(parents=True)
    shutil.copyfile(shared(f"data/slipmark/signed/{request.param}"), name)
    return name


def test_a_real_signature_is_checked_and_its_signer_weighed(project, signed):
    [result] = project.verify("--require-signed", "--trusted-signer", SIGNER)["results"]
    assert re.fullmatch(SIGNER.replace("*", ".*"), result["signer"])
    assert project.statuses("--require-signed", "--trusted-signer", "x") == ["signer_not_trusted"]
    project.amend(signed, note="Another")
    assert project.statuses() == ["signature_invalid"]


def test_an_unsigned_record_never_retires_a_signed_one(project, signed):
    project.write("src/pay.ts")
    assert "only a signed" in project.try_attest("src/pay.ts", by="security-reviewer").err
    assert "signature" in project.read(signed)
    assert project.failures() == [("hash_mismatch", "src/pay.ts")]


def test_flags_cannot_add_to_the_bases_signers(project, signed):
    project.policy(signatures={"require": True, "trusted": ["nobody"]})
    project.branch()
    assert project.statuses("--trusted-signer", SIGNER) == ["verified"]
    assert project.statuses("--trusted-signer", SIGNER, *BASE) == ["signer_not_trusted"]
    project.attest("a.md")
    assert "unsigned" in project.statuses()


def test_a_rule_can_want_a_trusted_signature(project, signed):
    project.attest("a.md", by="security-reviewer")
    project.policy(rules=[{"paths": ["**"], "role": "security-reviewer", "signers": [SIGNER]}])
    assert project.failures() == [("signature_required", "a.md")]


def test_a_signature_that_cannot_be_checked_is_a_note_unless_it_matters(project, signed):
    project.patch.setattr(signatures, "find_spec", lambda name: None)
    assert "not checked" in project.notes()
    assert "install" in project.run("verify", "--require-signed", "--trusted-signer", "*").error
