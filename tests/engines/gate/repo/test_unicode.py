"""macOS and Linux can spell one name in two Unicode forms."""

import pytest

from tests.engines.gate.project import COVERAGE

COMPOSED, DECOMPOSED = "caf\u00e9/a.md", "cafe\u0301/a.md"


def recorded_as(project, tracked, recorded, **who):
    project.branch()
    project.write(tracked)
    entries = [{"path": recorded, "sha256": project.digest(tracked)}]
    project.amend(project.attest(tracked, "--kind=agent", **who), subjects=entries, against=entries)
    project.commit()


@pytest.mark.parametrize(("tracked", "recorded"), [(COMPOSED, DECOMPOSED), (DECOMPOSED, COMPOSED)])
def test_the_other_form_verifies_and_covers_the_tracked_file(project, tracked, recorded):
    recorded_as(project, tracked, recorded)
    assert project.statuses(*COVERAGE, "--require", recorded) == ["verified"]
    project.write(tracked, "changed")
    assert not project.verify()["ok"]
    project.attest(recorded)
    assert project.statuses(*COVERAGE) == ["verified"]


def test_a_fail_in_the_other_form_stands(project):
    recorded_as(project, COMPOSED, DECOMPOSED, verdict="fail")
    project.run("retire", "--stale")
    assert project.failures() == [("verdict_not_passing", COMPOSED)]


def test_where_both_forms_are_tracked_each_needs_its_own_verdict(project):
    recorded_as(project, COMPOSED, DECOMPOSED)
    project.write(DECOMPOSED)
    project.commit()
    assert project.failures(*COVERAGE) == [("uncovered", COMPOSED)]
