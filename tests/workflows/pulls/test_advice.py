"""What the thread tells the author of a refused pull request."""

import shlex
from hashlib import sha256

from slipmark.ledger.access import EVERYTHING
from slipmark.ledger.decisions import queries
from slipmark.ledger.pulls import runs
from slipmark.ledger.pulls.model import Failure
from slipmark.seed.slack import text_of
from tests.bot.team import ANA, AURORA, BEN, CAI, POSTGRES, SECRET
from tests.workflows.pulls.server import PULL


def commands(message):
    return [line for line in text_of(message).splitlines() if line.startswith("slipmark ")]


def run_printed(server):
    printed = commands(server.thread()[0])
    for command in printed:
        assert server.project.slipmark(*shlex.split(command)[1:]).exit_code == 0
    return printed


def test_one_whole_command_fixes_thirty_files(serve):
    server = serve(policy={"coverage": {"mode": "diff", "base": "origin/main"}})
    project = server.project
    paths = [f"src/a_rather_long_folder/module_number_{n}.py" for n in range(30)]
    for path in paths:
        project.write(path, "1")
    project.attest(paths[0], *(word for path in paths[1:] for word in ("--subject", path)))
    for path in paths:
        project.write(path, "2")
    assert server.push() == "refused"
    top = text_of(server.thread()[0])
    assert (top.count("✗"), "need a new review first" in top) == (1, True)
    assert len(run_printed(server)) == 1
    assert server.push() == "passed"


def test_a_replaced_decision_is_one_failure_that_says_what_changed(serve):
    policy = {
        "coverage": {"mode": "diff", "base": "origin/main"},
        "rules": [{"paths": ["db/**"], "role": "dba"}],
    }
    server = serve(policy=policy)
    team = server.team
    team.ratified(POSTGRES)
    server.project.write("db/1.sql", "CREATE TABLE a ();\n")
    server.project.attest("db/1.sql", "--decision", "D-1", by="dba")
    assert server.push() == "passed"
    team.ratified(AURORA)
    team.slack.wait_for(lambda: server.pull().state == "refused")
    with team.ledger.reading() as db:
        old, new = queries.several(db, EVERYTHING, [1, 2])
    top = text_of(server.thread()[0])
    assert top.count("✗") == 1
    for part in (old.statement, new.statement, "*Replaced* by @UBEN", "a new review first"):
        assert part in top
    (command,) = run_printed(server)
    assert "--decision D-2" in command
    assert (server.push(), server.pull().run.decisions) == ("passed", [2])


def test_a_retired_decision_comes_with_its_reason_and_a_private_one_is_not_quoted(serve):
    server = serve()
    team, project = server.team, server.project
    team.ratified(POSTGRES)
    project.write("db/1.sql", "CREATE TABLE a ();\n")
    project.attest("db/1.sql", "--decision", "D-1")
    server.push()
    team.command(BEN, "retire D-1 The <!here> licence ran out")
    team.slack.wait_for(lambda: server.pull().state == "refused")
    top = text_of(server.thread()[0])
    assert all(each in top for each in ("Postgres", f"*Retired* by @{BEN}", "licence ran out"))
    assert "<!here>" not in str(server.thread())

    hidden = team.ratified("Decision: we buy Quokka Ltd in March.", SECRET)
    refusal = Failure(status="decision_unknown", bound_to="1" * 64, decision=hidden)
    check = server.pull().run.model_copy(update={"failures": [refusal], "ledger_size": 10**6})
    runs.record_run(team.ledger, check, runs.Provenance("server", at_head=True, private=True))
    assert "Quokka" not in str(server.thread()) + team.command(CAI, f"status {PULL}")
    assert "Quokka" in team.command(ANA, f"status {PULL}")


def test_a_failure_of_the_default_branch_is_called_so(serve):
    server = serve()
    server.project.push(ref="refs/heads/main", app="print(2)")
    assert server.push(other="1") == "refused"
    assert "This comes from the default branch" in text_of(server.thread()[0])
    server.push(app="print(3)")
    assert "This comes from" not in text_of(server.thread()[0])


def test_the_server_reads_an_lfs_pointer_as_the_file_that_was_reviewed(serve):
    server = serve()
    project, content = server.project, "weights"

    def commit_pointer(text):
        oid = sha256(text.encode()).hexdigest()
        pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize 7\n"
        project.write("model.bin", pointer)
        return server.push()

    project.write(".gitattributes", "*.bin filter=lfs diff=lfs merge=lfs -text\n")
    project.write("model.bin", content)
    project.attest("model.bin")
    assert [commit_pointer(each) for each in (content, "changed")] == ["passed", "refused"]
