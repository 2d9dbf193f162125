"""Running the printed commands once makes the gate pass, and loses none of a review's terms."""

import random
import shlex

import pytest

from slipmark.engines.gate.attest.record import Review, attest
from tests.engines.gate.project import BASE, COVERAGE, RECORDS
from tests.ledger.team import Team


@pytest.fixture
def team(project, tmp_path):
    team = Team(tmp_path / "home")
    team.settle("db: Postgres", paths=["db/**"])
    team.settle("mail: Postmark")
    with team.ledger:
        yield team


def many(project, count=30):
    paths = [f"db/migrations/{number:04}_add_a_column.sql" for number in range(count)]
    for path in paths:
        project.write(path, path)
    return paths


def terms(project, newest=False):
    """What the valid passes say of each file: (path, reviewer, decision or spec or model)."""
    results = project.verify("--no-policy")["results"]
    passes = [
        (r["subject"], project.read(r["attestation"])) for r in results if r["status"] == "verified"
    ]
    if newest:
        passes.sort(key=lambda each: each[1]["at"])
        passes = {(path, record["by"]): (path, record) for path, record in passes}.values()
    found = set()
    for path, record in passes:
        said = [each["ref"] for each in record.get("decisions", [])]
        said += [each["path"] for each in record.get("against", [])]
        said += record.get("agent", {}).values()
        found |= {(path, record["by"], each) for each in said}
    return found


def test_one_short_command_renews_a_record_of_many_files(project, team):
    project.branch()
    paths = many(project)
    name = project.attest(paths, "--decision=D-2", "--against=spec.md", "--model=m", "--harness=h")
    before = terms(project)
    project.write("spec.md")
    assert project.verify(*COVERAGE, "--ignore=spec.md")["fixes"] == [
        f"slipmark attest --renew {name} --verdict pass"
    ]
    project.follow_advice(*COVERAGE, "--ignore=spec.md")
    assert (terms(project), len(project.records())) == (before, 1)


def test_files_without_a_record_are_all_printed_in_commands_that_fit_in_slack(project):
    project.branch()
    many(project, 200)
    fixes = project.verify(*COVERAGE)["fixes"]
    printed = project.run("verify", *COVERAGE).out
    assert all(len(fix) < 450 and f"    {fix}\n" in printed for fix in fixes)
    project.follow_advice(*COVERAGE)


def test_a_replaced_decision_is_one_failure_and_its_successor_stays_cited(project, team):
    project.policy(decisions={"require": True}, rules=[{"paths": ["db/**"], "role": "dba"}])
    project.branch()
    name = project.attest(many(project), "--decision=D-1", by="dba")
    team.settle("db: Aurora", paths=["db/**"], replaces=[1])
    report = project.verify(*COVERAGE)
    assert [each["status"] for each in report["failures"]] == ["decision_superseded"]
    assert report["fixes"] == [f"slipmark attest --renew {name} --verdict pass --decision D-3"]
    project.follow_advice(*COVERAGE)
    team.retire(3)
    assert project.failures(*COVERAGE) == [("decision_superseded", None)]


def test_what_a_renewal_would_not_fix_is_still_reported(project, team):
    project.policy(rules=[{"paths": ["db/**"], "role": "dba"}])
    project.branch()
    (path,) = many(project, 1)
    project.attest(path, "--decision=D-1")
    team.retire(1)
    assert project.failures(*COVERAGE) == [("decision_superseded", None), ("role_required", path)]


def test_two_models_under_one_name_are_each_renewed(project):
    project.policy(rules=[{"paths": ["a.md"], "quorum": {"min": 2, "distinct": "model"}}])
    for model in ("m1", "m2"):
        project.attest("a.md", "--model", model)
    project.write("a.md")
    project.follow_advice()
    assert terms(project) == {("a.md", "r", "m1"), ("a.md", "r", "m2")}


def test_a_changed_file_gets_one_message_and_one_command(project):
    project.branch()
    project.attest("a.md")
    project.write("a.md")
    report = project.verify(*COVERAGE)
    assert [each.get("causedBy") for each in report["failures"]] == [None, "hash_mismatch"]
    assert report["fixes"] == ["slipmark attest --by r --verdict pass --subject a.md"]
    assert project.run("verify", *COVERAGE).out.count("\n  ✗ ") == 1


def test_a_failure_that_the_base_has_too_says_so_under_any_scope(project):
    project.attest("a.md")
    project.write("a.md")
    project.branch()
    assert "not caused by this branch" in project.run("verify", *BASE).out
    project.write("a.md", "again")
    assert "not caused by this branch" not in project.run("verify", *BASE).out


@pytest.mark.parametrize("how", ["delete", "rewrite"])
def test_a_removed_objection_can_be_reversed(project, how):
    name = project.attest("a.md", "--against=spec.md", verdict="fail")
    project.branch()
    project.remove(name) if how == "delete" else project.amend(name, verdict="pass")
    project.follow_advice(*BASE)
    assert ("a.md", "r", "spec.md") in terms(project)


def test_renewing_never_runs_a_records_command_or_speaks_for_someone_else(project):
    renew = ("attest", "--verdict=pass", "--renew")
    name = project.attest("a.md", "--run", "echo >> ran", "--kind=human")
    assert "--kind human" in project.run(*renew, name).error
    assert "only they" in project.run(*renew, name, "--by=s").error
    assert "not run again" in project.run(*renew, name, "--kind=human").err
    assert (project.root / "ran").read_text() == "\n"
    assert "no record" in project.run(*renew, "other.json").error
    assert "outside" in project.run(*renew, "../x/other.json").error
    project.write(f"{RECORDS}/junk.json")
    assert "not JSON" in project.run(*renew, "junk.json").error


def test_renewing_says_what_it_could_not_keep(project, team):
    name = project.attest("a.md", "--against=spec.md", "--decision=D-1,D-2")
    project.remove("spec.md")
    team.retire(2)
    team.settle("db: Aurora", replaces=[1])
    said = project.run("attest", "--renew", name, "--verdict=pass").err
    assert all(each in said for each in ("spec.md is gone", "D-2 was retired", "cites D-3 instead"))


RULES = [
    {"role": "dba"},
    {"role": "dba", "human": True},
    {"human": True},
    {"role": "r", "requireWitnessedChecks": True},
    {"requireWitnessedChecks": True, "quorum": {"min": 2}},
    *({"quorum": {"min": 2, "distinct": each}} for each in ("by", "model", "kind")),
]


@pytest.mark.parametrize("seed", range(40))
def test_the_printed_commands_fix_any_refusal_and_keep_every_term(project, team, seed):
    dice = random.Random(seed)

    def some(choices):
        return [each for each in choices if dice.random() < 0.5]

    files = [*many(project, dice.choice([2, 3, 25])), "a.md", "b.md"]
    settings = {
        "decisions": {"require": True},
        "rules": [{"paths": ["db/**"], **dice.choice(RULES)}],
        "models": {"allow": ["m1", "m2"]},
        "records": {"names": "unique"},
        "require": ["a.md"],
        "context": {"githubRender": "off"},
        "scope": "changed",
    }
    project.policy(**{key: settings[key] for key in {*some(settings), *some(["rules"])}})
    project.write("AGENTS.md", "Be brief.\n")
    project.branch()
    for by in some(["r", "dba"]) or ["r"]:
        dice.shuffle(files)
        cut = dice.randrange(1, len(files))
        for subjects in some([files[:cut], files[cut:]]) or [files]:
            flags = some(["--decision=D-1", "--decision=D-2", "--against=spec.md", "--harness=h"])
            flags += [*some(["--run=true"]), f"--model={dice.choice(['m1', 'm2'])}"]
            project.attest(subjects, *flags, by=by)
    if dice.random() < 0.3:
        by_tool = Review("r", "pass", files[:3], against=["b.md"], model="m1", mcp=True)
        attest(project.root, by_tool, {})
    if dice.random() < 0.2:
        project.attest(files[-2:], "--kind=human", "--model=m1", "--decision=D-2", by="dba")
    before = terms(project, newest=True)
    if dice.random() < 0.3:
        project.attest(files[:2], by="objector", verdict="fail")
    if dice.random() < 0.5:
        project.commit()
    changed = some(files) + some(some(["spec.md", "AGENTS.md", "db/new.sql"]))
    for path in changed:
        project.write(path, "changed\n")
    if dice.random() < 0.3:
        project.remove(next(each for each in files if each not in ("a.md", "b.md")))
    if dice.random() < 0.4:
        team.settle("db: Aurora", paths=["db/**"], replaces=[1])
        before = {(path, by, "D-3" if term == "D-1" else term) for path, by, term in before}

    flags = dice.choice([(), BASE, COVERAGE, COVERAGE])
    fixes = project.verify(*flags).get("fixes", [])
    assert all(len(fix) < 500 for fix in fixes)
    renewed = [words[3] for words in map(shlex.split, fixes) if words[2] == "--renew"]
    assert len(renewed) == len(set(renewed))
    project.follow_advice(*flags)
    assert before <= terms(project)
