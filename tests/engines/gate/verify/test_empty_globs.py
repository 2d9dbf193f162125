"""A glob that matches no file is reported, with the one that was probably meant."""

import os

import pytest

from slipmark.engines.gate.model.options import Options
from slipmark.engines.gate.model.policy import Rule
from slipmark.engines.gate.verify.run import verify
from tests.engines.gate.project import BASE
from tests.ledger.team import Team

AUTH, BOTH = '"src/auth/**"', '"src/auth/**" and "src/db/**", as separate entries'


@pytest.fixture
def code(project):
    for path in ("src/auth/a.py", "src/db/b.sql"):
        project.write(path)
    project.attest("a.md")
    return project


@pytest.mark.parametrize(
    ("glob", "meant"),
    [
        ("src/auth", AUTH),
        ("src/auth/** ", AUTH),
        (" src/auth/**", AUTH),
        ("src/auth/**, src/db/**", BOTH),
        ("src/auth/** src/db/**", BOTH),
        ("src/{auth,db}/**", BOTH),
        ("src/(auth|db)", BOTH),
        ("Src/Auth/**", AUTH),
        ("src/auht/**", AUTH),
        ("src/auth/.*", AUTH),
        ("*.sql", '"**/*.sql"'),
        ("src/*.py", '"src/**/*.py"'),
        ("auth/**", '"**/auth/**"'),
    ],
)
def test_a_rules_empty_glob_is_named_with_the_likely_one_and_the_gate_passes(code, glob, meant):
    code.policy(rules=[{"paths": ["docs.md", glob], "role": "security"}])
    ran = code.run("verify")
    assert ran.code == 0
    said = f'"{glob}" of a rule matches no file, so it guards nothing; you probably meant {meant}.'
    assert said in ran.out
    assert '"docs.md" of a rule matches no file, so it guards nothing.' in ran.out


def test_a_glob_whose_files_the_branch_deletes_is_not_empty(code):
    code.policy(rules=[{"paths": ["src/auth/**", "**/*.sql"], "role": "security"}])
    code.branch()
    code.git("rm", "-q", "src/auth/a.py")
    assert code.notes(*BASE) == ""


def test_the_servers_rules_are_checked_too(code):
    code.branch()
    options = Options(base="main", rules=[Rule(("src/auth",), "Sign-in", role="security")])
    (note,) = verify(code.root, options, os.environ).notes
    assert "rule Sign-in" in note
    assert note.endswith(f"{AUTH}.")


def test_a_decisions_paths_are_checked_as_gitignore_patterns(code, tmp_path):
    team = Team(tmp_path / "home")
    with team.ledger:
        team.settle("auth: OIDC", paths=["src/auth", "*.sql", "/src/db/", "!src/none"])
        team.settle("db: Postgres", paths=["src/{auth,db}/**", "ios/**"])
        team.settle("api: REST", paths=["api/**"], repo="acme/other")
    code.policy(decisions={"require": True})
    code.branch()
    assert code.verify(*BASE, "--repo=acme/api")["notes"] == [
        f'The path "src/{{auth,db}}/**" of D-2 matches no file; you probably meant {BOTH}.',
        """Each of these decisions' paths matches no file here: "ios/**" of D-2.""",
    ]
