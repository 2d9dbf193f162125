"""Attesting and verifying, with no policy and no git."""

import json
import re
import shutil
import subprocess
import sys
import unicodedata
from hashlib import sha256

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from slipmark.engines.gate.attest.record import Review, attest
from slipmark.engines.gate.model.options import Options
from slipmark.engines.gate.model.policy import Policy
from slipmark.engines.gate.verify.run import judge_document, verify
from tests.engines.gate.project import RECORDS
from tests.needs import shared

quick = settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def test_an_empty_gate_never_passes(project):
    report = project.verify()
    assert (report["checked"], report["policy"]) == (0, {"source": "none"})
    assert report["results"] == report["failures"]
    assert project.failures() == project.failures("--scope", "changed") == [("unattested", None)]


def test_one_changed_subject_leaves_its_sibling_verified(project):
    name, before = project.attest(["a.md", "b.md"]), project.digest("a.md")
    project.write("a.md")
    stale, fine = project.verify()["results"]
    common = {"attestation": name, "by": "r", "verdict": "pass", "message": ""}
    assert fine | {"message": ""} == common | {"status": "verified", "subject": "b.md"}
    hashes = {"expected": before, "actual": project.digest("a.md")}
    assert stale | {"message": ""} == common | hashes | {
        "status": "hash_mismatch",
        "subject": "a.md",
    }
    project.remove("a.md")
    assert project.statuses() == ["subject_missing", "verified"]


def test_the_record_and_the_lines_have_the_agreed_shape(project):
    ran = project.try_attest("./x/../a.md", "--note", "--için ok")
    name, before = f"{RECORDS}/r--a.md.json", project.digest("a.md")
    assert (
        ran.out == f'\n  r → "pass" on 1 file(s)\n    {before[:12]}  a.md\n  written → {name}\n\n'
    )
    record = project.read(name)
    assert list(record) == ["schema", "by", "verdict", "at", "subjects", "note"]
    assert record["subjects"] == [{"path": "a.md", "sha256": before}]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", record["at"])
    assert (project.root / name).read_text() == json.dumps(
        record, indent=2, ensure_ascii=False
    ) + "\n"
    assert (
        "\n  ✓ verified             r verified a.md\n\n  Policy: none\n"
        in project.run("verify").out
    )
    project.write("a.md")
    lines = project.run("verify").out.split("\n")
    assert lines[:3] == ["", "Slipmark verify: 0 verified · 1 refused", ""]
    assert lines[4:6] == [f"      attested: {before}", f"      now:      {project.digest('a.md')}"]
    assert lines[-3].startswith("  Gate refused")
    assert "    slipmark attest --by r --verdict pass --subject a.md" in lines


def test_json_is_indented_as_usual_whatever_the_names(project):
    project.attest(["a.md", "b.md"], by='},\n      {"')
    project.write("a.md")
    ran = project.run("verify", "--json")
    assert ran.out == json.dumps(ran.json, indent=2) + "\n"


def test_a_fail_blocks_and_another_reviewers_pass_does_not_clear_it(project):
    project.attest("a.md", verdict="fail")
    project.attest("a.md", by="s")
    assert project.statuses() == ["verdict_not_passing", "verified"]
    project.write("a.md")
    assert project.statuses() == ["hash_mismatch", "hash_mismatch"]


def test_an_unknown_verdict_is_refused_on_write_and_blocks_on_read(project):
    assert "not a verdict" in project.try_attest("a.md", verdict="passed").error
    project.amend(project.attest("a.md"), verdict="Pass")
    assert project.statuses() == ["verdict_not_passing"]


@pytest.mark.parametrize(
    "content",
    [
        b"{ not json",
        b'{"verdict":"pass"}',
        b"",
        b"null",
        b"[" * 100_000,
        b"\xff\xfe\0",
        b"9" * 9_000,
    ],
    ids=lambda content: ascii(content[:12]),
)
def test_what_is_no_record_is_invalid(project, content):
    project.write(f"{RECORDS}/x.json", content)
    assert project.failures() == [("invalid", None)]


@pytest.mark.parametrize(
    "keys",
    [
        {"against": {}},
        {"against": [{"path": "a.md", "sha256": "z" * 64}]},
        {"checks": [{"command": "x", "exitCode": "0", "witnessed": True}]},
        {"checks": [{"command": "x", "exitCode": False, "witnessed": True}]},
        {"kind": ["human"]},
        {"agent": {"model": 4}},
        {"acknowledgedHidden": False},
        {"context": None},
        {"decisions": [{"ref": "D-1"}]},
    ],
)
def test_later_keys_are_checked_in_the_second_schema_only(project, keys):
    name = project.attest("a.md")
    project.amend(name, **keys)
    assert project.statuses() == ["verified"]
    project.amend(name, schema="slipmark/attestation@2")
    assert project.statuses() == ["invalid"]


@pytest.mark.parametrize(
    "flag",
    ["--against=spec.md", "--run=true", "--check=x=0", "--model=m", "--harness=h", "--kind=tool"],
)
def test_the_second_schema_is_written_only_at_need(project, flag):
    assert project.read(project.attest("a.md"))["schema"].endswith("@1")
    assert project.read(project.attest("a.md", flag))["schema"].endswith("@2")


@pytest.mark.parametrize("change", ["write", "remove"])
def test_a_changed_spec_voids_the_whole_record(project, change):
    project.attest("a.md", "--against", "spec.md")
    getattr(project, change)("spec.md")
    assert project.statuses("--require", "./a.md") == ["against_changed", "unattested"]
    assert project.failures("--require", "./a.md")[1] == ("unattested", "./a.md")


@pytest.mark.parametrize("flag", [("--run", "exit 3"), ("--check", "npm test=3")])
def test_a_pass_cannot_rest_on_a_failed_check(project, flag):
    assert "exited with 3" in project.try_attest("a.md", *flag).error
    assert project.records() == []
    name = project.attest("a.md", *flag, verdict="fail")
    assert project.read(name)["checks"][0]["exitCode"] == 3
    project.amend(name, verdict="pass")
    assert project.statuses() == ["check_failed"]


def test_checks_are_recorded_as_run_or_claimed(project):
    assert "COMMAND=EXIT_CODE" in project.try_attest("a.md", "--check", "npm test").error
    flags = ("--check", "A=1 make=0", "--run", "echo b >&2; echo a", "--run", "kill -9 $$")
    ran, killed, claimed = project.read(project.attest("a.md", *flags, verdict="fail"))["checks"]
    assert (ran["outputSha256"], ran["witnessed"]) == (sha256(b"a\nb\n").hexdigest(), True)
    assert killed["exitCode"] == 128
    assert claimed == {"command": "A=1 make", "exitCode": 0, "witnessed": False}


def test_a_check_is_limited_shows_its_tail_and_may_not_rewrite_a_subject(project):
    ran = project.try_attest("a.md", "--run", "echo so $((1+1)) far; sleep 60", "--timeout", "1")
    assert ran.code == 2
    assert "so 2 far" in ran.err
    assert "time limit" in ran.err
    assert "changed while" in project.try_attest("a.md", "--run", "echo x >> a.md").error
    assert project.records() == []


@pytest.mark.parametrize(
    "words",
    [
        "verify --require",
        "verify --require --json",
        "verify --coverage diff --base",
        "verify --coverage diff",
        "verify --coverage all --base main",
        "verify --require a.md b.md",
        "verify --requier a.md",
        "verify --ignore x",
        "verify --require-signed",
        "attest --by r --verdict pass --subject a.md --run",
        "attest --by r --verdict pass --subject a.md --note --sign",
        "attest --by --verdict pass --subject a.md",
        "attest --by r --verdict pass",
    ],
)
def test_input_is_honoured_or_refused(project, words):
    assert project.run(*words.split()).error


def test_the_first_value_wins_and_a_joined_value_counts(project):
    name = project.attest("a.md", "--verdict", "pass", verdict="fail")
    assert project.read(name)["verdict"] == "fail"
    assert ("unattested", "b.md") in project.failures("--require=b.md")


@pytest.mark.parametrize(
    ("recorded", "here", "cause"),
    [
        (b"a\n", b"a\r\n", "line endings"),
        (b"a\r\n", b"a\n", "line endings"),
        (b"\xef\xbb\xbfa\n", b"a\n", "byte order mark"),
    ],
)
def test_another_systems_bytes_are_named_as_the_cause(project, recorded, here, cause):
    project.write("a.md", recorded)
    project.attest("a.md")
    project.write("a.md", here)
    assert cause in project.verify()["failures"][0]["message"]


@pytest.mark.parametrize(
    ("spelling", "cause"),
    [
        ("Docs/Café.md", "letter case"),
        ("docs\\café.md", "backslashes"),
        (unicodedata.normalize("NFD", "docs/café.md"), "Unicode"),
    ],
)
def test_another_systems_spelling_is_named_as_the_cause(project, spelling, cause):
    project.write("docs/café.md")
    subject = {"path": spelling, "sha256": project.digest("docs/café.md")}
    project.amend(project.attest("a.md"), subjects=[subject])
    assert cause in project.verify()["failures"][0]["message"]
    project.attest("docs/café.md")
    assert project.statuses() == ["verified"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_record_saved_on_windows_is_read(project, encoding):
    name = project.attest("a.md")
    project.write(name, (project.root / name).read_text().replace("\n", "\r\n").encode(encoding))
    assert project.statuses() == ["verified"]


def test_the_published_records_give_their_stated_results(project):
    data = shared("data/slipmark")
    shutil.copytree(data / "examples", project.root / "examples")
    ran = project.run("verify", "--dir", "examples/attestation/attestations")
    assert ran.code == 1
    assert "1 verified · 1 refused" in ran.out
    assert "attested: 20967db3" in ran.out
    assert "now:      cf89da70" in ran.out
    assert project.statuses("--dir", data / "attestations") == ["verified", "against_changed"]
    project.write(".driftguard/attestations/x.json")
    assert "DriftGuard" in project.verify()["failures"][0]["message"]


def test_one_attestation_can_be_judged_on_its_own(project):
    document = project.read(project.attest("a.md"))
    for each, policy, status in [
        (document, Policy(require=("b.md",)), "verified"),
        (document, Policy(models=()), "model_not_allowed"),
        ([], Policy(), "invalid"),
    ]:
        assert [r.status for r in judge_document(project.root, each, policy, {})] == [status]


def test_the_plain_gate_loads_no_heavy_library(project):
    project.attest("a.md")
    command = [sys.executable, "-X", "importtime", "-m", "slipmark", "verify"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.split("\n")}
    assert "slipmark.engines" in loaded
    assert loaded.isdisjoint(f"slipmark.{name}" for name in ("ledger", "bot", "mcp_server", "web"))
    heavy = "pydantic numpy slack_sdk mcp httpx2 sigstore markdown_it"
    assert loaded.isdisjoint(heavy.split())


@quick
@given(st.binary(min_size=1, max_size=40), st.sampled_from([1, 1, 1, 60_000]), st.data())
def test_changing_any_byte_of_a_subject_is_refused(project, piece, repeats, data):
    content = piece * repeats
    project.write("a.md", content)
    attest(project.root, Review("r", "pass", ["a.md"], digests=repeats == 1), {})
    assert verify(project.root, Options(), {}).ok
    at, flip = data.draw(st.integers(0, len(content) - 1)), data.draw(st.integers(1, 255))
    before, after = content[:at], content[at + 1 :]
    for middle in (bytes([content[at] ^ flip]), b"", bytes([content[at], flip])):
        project.write("a.md", before + middle + after)
        assert [r.status for r in verify(project.root, Options(), {}).results] == ["hash_mismatch"]


KEYS = [
    *("schema", "by", "verdict", "at", "subjects", "kind", "agent", "against", "checks", "context"),
    *("signature", "reason", "reverses", "review", "imports", "path", "sha256", "digests", "model"),
]
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(st.characters(), max_size=6),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3)
    ),
    max_leaves=5,
)


@settings(quick, max_examples=150)
@given(st.dictionaries(st.sampled_from(KEYS), anything, min_size=1, max_size=2), anything)
def test_no_mangled_record_crashes_the_gate_or_passes_other_bytes(project, keys, digests):
    project.policy(rules=[{"paths": ["**"], "hash": "normalised"}])
    subjects = [{"path": "a.md", "sha256": "1" * 64, "digests": digests}]
    record = {
        "schema": "slipmark/attestation@2",
        "by": "r",
        "verdict": "pass",
        "subjects": subjects,
    }
    for name in ("x", "y"):
        project.write(f"{RECORDS}/{name}.json", json.dumps(record | keys))
    assert project.run("verify").code == 1
