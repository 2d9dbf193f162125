import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slipmark import bisect
from slipmark.engines.drift.bisection import Bisection, command_probe
from slipmark.errors import InputError
from tests.engines.drift.project import lock, run

GOOD = "grep -q good state"


def search(project, commits, command=GOOD, seconds=None):
    before = project.state
    try:
        probe = command_probe(command, project.root, seconds)
        return Bisection(project.root, commits).search(probe)
    finally:
        assert project.state == before


def line(project, states):
    return [project.commit({"state": state}) for state in states.split()]


def test_every_culprit_is_found_within_the_bound():
    for size in range(2, 40):
        for culprit in range(size):
            found = bisect(range(size), culprit.__gt__)
            assert (found.first_failing, found.last_passing) == (
                culprit,
                culprit - 1 if culprit else None,
            )
            assert found.evaluated <= 2 + math.ceil(math.log2(size - 1))


def test_a_long_run_of_skips_is_not_walked_through():
    found = bisect(range(1000), lambda n: None if 300 < n < 700 else n < 900)
    assert found.first_failing == 900
    assert found.evaluated < 20


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.data(), st.integers(2, 25))
def test_any_graph_with_any_skips_keeps_the_culprit_among_the_suspects(data, size):
    parents = {n: data.draw(st.sets(st.integers(0, n - 1), max_size=2)) for n in range(1, size - 1)}
    parents |= {0: set(), size - 1: set(range(size - 1))}
    culprit = data.draw(st.integers(0, size - 1))
    skipped = data.draw(st.sets(st.integers(0, size - 2), max_size=3))
    failing, probed = {culprit}, []
    for n in range(size):
        failing |= {n} if parents[n] & failing else set()

    def probe(n):
        probed.append(n)
        return None if n in skipped else n not in failing

    found = bisect(range(size), probe, parents.get)
    assert culprit in found.suspects
    assert found.first_failing in ([culprit, None] if skipped else [culprit])
    assert len(set(probed)) == len(probed) == found.evaluated


@pytest.mark.parametrize(
    ("states", "verdict", "culprit", "good"),
    [
        ("good good good bad bad bad", "found", 3, 2),
        ("good bad bad bad", "found", 1, 0),
        ("good good good", "passes", None, 2),
        ("bad bad bad", "predates", None, None),
        ("good good skip good bad bad", "found", 4, 3),
        ("good good skip bad", "undecided", None, 1),
        ("skip bad bad", "undecided", None, None),
    ],
)
def test_a_line_of_commits(project, states, verdict, culprit, good):
    commits = dict(enumerate(line(project, states)))
    found = search(project, f"{commits[0]}..HEAD", f"grep -q skip state && exit 125; {GOOD}")
    assert (found.verdict, found.first_failing_commit) == (verdict, commits.get(culprit))
    assert found.last_passing_commit == commits.get(good)


def test_a_merge_is_not_blamed_for_a_fault_older_than_the_range(project):
    fork, base = line(project, "good bad")
    project.git("checkout", "-qb", "side", fork)
    project.commit({"other": "x"})
    project.git("checkout", "-q", "main")
    project.git("merge", "-q", "--no-edit", "side")
    assert search(project, f"{base}..HEAD").verdict == "predates"


def test_a_fault_on_a_merged_branch_is_found_from_a_detached_head(project):
    [base] = line(project, "good")
    project.git("checkout", "-qb", "side")
    _, culprit, _ = line(project, "good bad bad")
    project.git("checkout", "-q", "main")
    for number in range(4):
        project.commit({"other": str(number)})
    project.git("merge", "-q", "--no-edit", "side")
    project.git("checkout", "-q", "--detach")
    assert search(project, f"{base}..HEAD").first_failing_commit == culprit


@pytest.mark.parametrize(
    ("commits", "command", "said"),
    [
        ("HEAD..HEAD", GOOD, "empty"),
        ("nope..HEAD", GOOD, "not a range"),
        ("--all", GOOD, "not a range"),
        ("HEAD~1..HEAD", "no-such-program-here", "cannot be judged"),
        ("HEAD~1..HEAD", "sleep 600", "timed out"),
    ],
)
def test_what_cannot_be_searched_is_refused(project, commits, command, said):
    line(project, "good bad")
    with pytest.raises(InputError, match=said):
        search(project, commits, command, seconds=0.3)


@pytest.mark.parametrize("name", ["state", "untracked"])
def test_uncommitted_work_is_refused_with_no_checkout(project, name):
    line(project, "good bad")
    project.write(name, "mine")
    with pytest.raises(InputError, match="uncommitted"):
        search(project, "HEAD~1..HEAD")
    assert "checkout" not in project.git("reflog")


def test_a_probes_litter_goes_and_the_users_ignored_files_stay(project):
    base = project.commit({"state": "good", ".env": "old"})
    project.git("rm", "-q", ".env")
    _, culprit = line(project, "good bad")
    project.commit({".gitignore": ".env\nkeys\n"})
    mine = [project.write(name, "mine") for name in (".env", "keys")]
    littering = f"{GOOD}; code=$?; echo x > state; touch litter; exit $code"
    assert search(project, f"{base}..HEAD", littering).first_failing_commit == culprit
    assert search(project, f"{base}..HEAD", "false").verdict == "undecided"
    assert [path.read_text() for path in mine] == ["mine", "mine"]


def test_each_lock_gets_its_own_culprit_from_before_the_pack_existed(project):
    base = project.commit({"a": "good", "b": "good"})
    culprits = [project.commit({"a": "bad"}), project.commit({"b": "bad"})]
    locks = [lock(key, f"cat ../{key}", failureSignatures=["s"]) for key in "ab"]
    pack = project.write("new/pack.json", {"id": "p", "locks": locks, "signatures": [{"key": "s"}]})
    project.commit({"later": "x"})
    ran = run(pack, bisection=Bisection(project.root, f"{base}..HEAD"))
    for each, culprit in zip(ran.outcomes, culprits, strict=True):
        assert each.analysis.current_git_commit == culprit
        assert each.analysis.confidence_breakdown.bisect_match == 0.30
        assert [file.path for file in each.analysis.ranked_files] == [each.key]
        assert culprit in each.analysis.repair_prompt
