import shlex
from pathlib import Path

import pytest

import slipmark
from slipmark.ledger import tokens
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from tests.cli.running import write_rows
from tests.mcp_server.clients import in_process


@pytest.mark.parametrize(
    "arguments", [[], ["help"], ["-h"], ["--help"], ["token"], ["help", "token", "create"]]
)
def test_usage_is_no_error(run, arguments):
    ran = run(*arguments)
    assert (ran.code, ran.err) == (0, "")
    assert ran.out.startswith("Usage: slipmark")


@pytest.mark.parametrize("word", ["version", "--version", "-v"])
def test_the_version_is_bare(run, word):
    assert run(word).out == slipmark.version() + "\n"


def test_a_mistake_is_one_line(run, ledger):
    assert "Did you mean `binding`" in run("bindng").error
    assert "TOPIC" in run("binding").error
    assert "--since" in run("binding", "x", "--since", "2026-01-01").error
    assert "settled" in run("decisions", "--status", "done", "--json").error
    assert "like D-12" in run("history", "twelve").error
    assert "--ui" in run("demo", "--port", "1").error


@pytest.mark.parametrize(
    "command",
    ["binding x", "decisions", "history 1", "ledger verify", "token list", "token revoke x"],
)
def test_a_read_creates_no_ledger_and_says_so(run, home, command):
    assert "no ledger" in run(*command.split(), "--json").error
    assert not home.exists()


def test_binding_exits_with_0_only_for_what_binds(run, ledger):
    ran = run("binding", "Postgres", "datastore")
    assert ran.code == 0
    assert "Binding: D-2 Move the primary datastore to Aurora" in ran.out
    assert "words only" in ran.out
    for topic, verdict in (("D-4", "open"), ("kubernetes", "none"), ("Initech", "none")):
        assert run("binding", topic).code == 1
        assert run("binding", topic, "--json").json["verdict"] == verdict


def test_binding_prints_the_object_that_agents_get(run, ledger):
    with in_process(ledger) as agent:
        answer = agent.ask("is_binding", topic="Aurora")
    del answer["result"]
    assert run("binding", "Aurora", "--json").json == answer


def test_a_model_that_fails_to_load_is_reported_only_where_it_is_needed(
    run, ledger, tmp_path, monkeypatch
):
    monkeypatch.setenv("SLIPMARK_EMBEDDING_MODEL", str(tmp_path))
    assert run("decisions").err == ""
    ran = run("binding", "D-2", "--json")
    assert (ran.code, ran.json["matching"]) == (0, "words only")
    assert ran.err.count("matching on words only") == 1


def test_decisions_hides_private_channels_unless_asked(run, ledger):
    def listed(*flags):
        return sorted(each["id"] for each in run("decisions", "--json", *flags).json)

    assert listed() == [1, 2, 4, 5]
    assert listed("--all-channels") == [1, 2, 3, 4, 5]
    assert listed("--status", "Proposed", "--status", "superseded") == [1, 4]
    assert run("history", "D-3").code == 1
    assert "Initech" in run("history", "D-3", "--all-channels").out


def test_history_shows_the_reversal(run, ledger):
    assert "Replaced by D-2" in run("history", "d-1").out
    events = run("history", "1", "--json").json["history"]
    assert [event["status"] for event in events] == ["settled", "superseded"]


def test_stored_text_sends_no_escape(run, ledger):
    nasty = "a\x1b]0;title\x07\x9b2J\u202eb\nBinding: forged"
    import_decisions(ledger, [ImportRow("", "Use Redis", status="settled", quote=nasty)], "tester")
    for arguments in (["binding", "D-6"], ["history", "6"], ["decisions", "--json"], [nasty]):
        ran = run(*arguments)
        assert "forged" in ran.out + ran.err
        assert not set("\x1b\x07\x9b\u202e") & set(ran.out + ran.err)
        assert "\nBinding: forged" not in ran.out + ran.err


def test_verify_exits_with_1_after_tampering(run, ledger):
    assert run("ledger", "verify").code == 0
    with ledger.database.writing() as db:
        db.execute("UPDATE decisions SET status = 'settled' WHERE id = 4")
    ran = run("ledger", "verify")
    assert ran.code == 1
    assert "D-4" in ran.out
    assert run("doctor").code == 1


def test_import_says_what_is_hidden_and_its_advice_works(run, tmp_path):
    rows = [
        {"statement": "Use Redis", "status": "settled", "channel": "C9"},
        {"statement": "Use Go"},
    ]
    ran = run("import", write_rows(tmp_path / "my decisions.jsonl", rows))
    assert "Imported 2 decisions" in ran.out
    assert "Hidden: 1 decision in C9" in ran.out
    assert run("binding", "D-1").code == 1
    again = run(*shlex.split(ran.out.splitlines()[-1])[1:], "--json").json
    assert (again["added"], again["already_present"], again["hidden"]) == (0, 2, {})
    assert run("binding", "D-1").code == 0


def test_import_cannot_publish_a_channel_known_to_be_private(run, ledger, tmp_path):
    path = write_rows(tmp_path / "rows", [{"statement": "Sell the office", "channel": "G1"}])
    ran = run("import", path, "--public", "G1", "--public", "C7")
    assert "private G1" in ran.out
    assert "No row is in C7" in ran.out
    assert "Initech" not in run("decisions").out


@pytest.mark.parametrize(
    "row",
    [{"status": "settled"}, {"statement": "x" * 1001}, {"statement": "x", "replaces": "gone"}],
)
def test_a_bad_file_creates_no_ledger(run, home, tmp_path, row):
    assert (
        "line 2" in run("import", write_rows(tmp_path / "rows", [{"statement": "ok"}, row])).error
    )
    assert "cannot read" in run("import", tmp_path / "absent").error
    assert not home.exists()


def test_a_token_from_creation_to_revocation(run, ledger):
    ran = run("token", "create", "ci", "--scope", "read", "--expires", "90d", "--repo", "acme/api")
    [secret] = ran.out.splitlines()
    token = tokens.authenticate(ledger, secret)
    assert (token.scopes, token.repos) == (["read"], ["acme/api"])
    assert round((token.expires_at - token.created_at).total_seconds() / 86400) == 90
    assert secret not in run("token", "list").out + run("token", "list", "--json").out
    assert run("token", "revoke", "ci").code == 0
    assert tokens.authenticate(ledger, secret) is None
    assert "revoked" in run("token", "list").out
    assert run("token", "revoke", "ci").code == 1


def test_a_token_may_be_the_first_thing_in_a_ledger(run, home):
    for flags in (["--expires", "2020-01-01"], ["--expires", "soon"], ["--repo", ""]):
        assert run("token", "create", "ci", *flags).error
    assert not home.exists()
    assert run("token", "create", "ci", "--json").json["scopes"] == ["read", "propose"]


def test_doctor_goes_on_past_a_failure_and_says_how_to_fix_it(run, home, monkeypatch):
    assert run("doctor").code == 0
    assert not home.exists()
    Path(".env").write_text("SLACK_BOT_TOKEN=xoxb-secret\n")
    monkeypatch.setenv("SLIPMARK_REVIEW_CHANEL", "C1")
    ran = run("doctor", "--json")
    checks = {check["name"]: check for check in ran.json["checks"]}
    assert ran.code == 1
    assert checks["Slack"]["state"] == "failed"
    assert "App-Level Tokens" in checks["Slack"]["remedy"]
    assert "SLIPMARK_REVIEW_CHANNEL" in checks["settings"]["remedy"]
    assert checks["git"]["state"] == "ok"
    assert "secret" not in ran.out


def test_the_python_api(ledger):
    assert slipmark.is_binding("D-1").decision.ref == "D-2"
    assert not slipmark.is_binding("kubernetes")
    made = slipmark.propose("Use Redis", paths=("cache/**",)).decision
    assert made in slipmark.decisions("proposed")
    with pytest.raises(slipmark.SlipmarkError, match="settled"):
        slipmark.decisions("done")
