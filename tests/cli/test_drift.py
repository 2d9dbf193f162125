import json
import re
import shutil
import signal
import subprocess
import time
from xml.etree import ElementTree

import pytest

from slipmark.engines.drift.pack import Lock, Pack
from slipmark.ledger.audit.verify import verify
from tests.cli.running import COMMAND, environment
from tests.engines.drift.project import Project, lock
from tests.mcp_server.clients import over_stdio
from tests.needs import ROOT, shared


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = Project(tmp_path / "project")
    monkeypatch.chdir(project.root)
    monkeypatch.delenv("GITHUB_REPOSITORY", raising=False)
    return project


def entered(ledger):
    with ledger.reading() as db:
        return db.execute("SELECT * FROM activity ORDER BY seq").fetchall()


@pytest.mark.parametrize(("name", "confidence"), [("pack.json", 0.40), ("pack.py", 0.60)])
def test_one_switch_fixes_the_shop_assistant(run, monkeypatch, home, name, confidence):
    ran = run(ROOT / "examples/shop" / name, "--json")
    assert (ran.code, ran.json["drifted"], ran.json["passed"]) == (1, 1, 1)
    assert ran.json["outcomes"][0]["analysis"]["confidence"] >= confidence
    monkeypatch.setenv("SHOP_FIXED", "1")
    assert run(ROOT / "examples/shop" / name).code == 0
    assert not home.exists()


def test_the_report_as_text(run, project):
    project.pack(lock("a", fixture="bad\x1b[2J"), lock("b", "exit 3"), lock("c", fixture="good"))
    ran = run("pack.json", "--prompts")
    assert ran.code == 1
    assert ran.out.startswith(
        "\nSlipmark — pack `p`\n  1 passed · 1 drifted · 1 errored (of 3)\n\n  ✗ a — drift\n"
        "      cause: No known signature matches.\n"
        "      confidence: n/a · severity: high · mode: investigate_first\n"
    )
    assert "  ! b — error\n      cause: The target exited with code 3." in ran.out
    assert ran.out.count("\n----- end prompt -----\n") == 2
    assert "\x1b" not in ran.out


@pytest.mark.parametrize(("text", "said"), [("", "it is empty"), ("// mine\n{}", "no comments")])
def test_a_pack_that_is_not_plain_json_is_told_why(run, project, text, said):
    assert said in run(project.write("pack.json", text)).err


def test_a_file_that_is_no_git_context_is_refused(run, project):
    pack = project.pack(lock())
    ran = run(pack, "--git", project.write("git.json", {"files": [{"path": "a"}]}))
    assert ran.code == 2
    assert "changedFiles" in ran.err
    assert run(pack, "--git", project.write("git.json", {"changedFiles": None})).code == 1


def test_a_pack_that_holds_here_does_not_clear_a_range_that_ends_elsewhere(run, project):
    pack = project.pack(lock(command="cat reply"))
    good, bad = (project.commit({"reply": reply}) for reply in ("good", "bad"))
    project.commit({"reply": "good"})
    ran = run("bisect", "--range", f"{good}..{bad}", "--pack", pack)
    assert ran.code == 2
    assert f"the range ends at {bad[:10]}" in ran.err
    assert run("bisect", "--range", f"{good}..HEAD", "--pack", pack).code == 0


def test_half_an_emoji_in_a_pack_breaks_no_report(run, project, ledger):
    ran = run(project.pack(lock("a\ud83d", driftMessage="\ud83d")), "--json", "--emit", "out")
    assert ran.json["outcomes"][0]["result"]["message"] == "\ufffd"


def test_the_pack_is_told_from_options_and_mistyped_commands(run, project):
    project.pack(lock())
    project.write("g.json", {"currentCommit": "abc"})
    ran = run("--git", "g.json", "--json", "pack.json", "--git", "second.json")
    assert ran.json["outcomes"][0]["analysis"]["currentGitCommit"] == "abc"
    assert "Did you mean `bisect`" in run("bisekt", "--range", "a..b").error
    assert "cannot read absent.json" in run("absent.json").error
    assert "define_pack" in run("pack.ts").error
    assert "--emit needs a value" in run("pack.json", "--emit", "--json").error
    assert "not both" in run("pack.json", "--git", "g.json", "--since", "HEAD").error
    assert "overwritten" in run("pack.json", "--junit", "./pack.json").error
    assert "`runs` is required" in run("pack.json", "--history", "g.json").error
    assert "--command" in run("bisect", "--range", "a..b").error
    assert "--from" in run("dashboard").error
    assert run("pack.json", "--help").out.startswith("Usage: slipmark PACK")


def test_emitted_prompts_stay_in_their_folder_and_go_once_fixed(run, project):
    keys = ["../x", "A", "a", "$(id) b", "shop.one"]
    project.pack(*map(lock, keys))
    mine = project.write("out/mine.repair.md", "notes")
    assert 'claude -p "$(cat out/shop.one.repair.md)"' in run("pack.json", "--emit", "out").out
    assert len({path.name.lower() for path in mine.parent.glob("*.repair.md")}) == 6
    assert sorted(path.name for path in project.root.iterdir()) == ["out", "pack.json"]
    assert "(shop.one.repair.md): `investigate_first`" in (mine.parent / "index.md").read_text()
    project.pack(lock(fixture="good"))
    assert run("pack.json", "--emit", "out").code == 0
    assert {path.name for path in mine.parent.iterdir()} == {
        "AGENT_RULES.md",
        "index.md",
        mine.name,
    }
    project.write("docs/index.md", "# Our manual")
    assert "another folder" in run("pack.json", "--emit", "docs").error


def test_junit_is_well_formed_whatever_was_printed(run, project):
    project.pack(lock("<a>", driftMessage="\0]]>"), lock("b", "false"), lock("c", fixture="good"))
    run("pack.json", "--junit", "reports/junit.xml")
    [suite] = ElementTree.parse("reports/junit.xml").getroot()
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["3", "1", "1"]
    cases = {case.get("name"): [each.tag for each in case] for case in suite}
    assert cases == {"<a>": ["failure"], "b": ["error"], "c": []}


def test_the_history_supplies_the_last_commit_that_passed(run, project):
    project.pack(lock(command="cat reply"))
    good = project.commit({"reply": "good"})
    for _ in range(2):
        assert run("pack.json", "--history", "h.json").code == 0
    project.commit({"reply": "bad"})
    project.write("reply", "good, but not committed")
    assert run("pack.json", "--history", "h.json").code == 0
    project.git("checkout", "-q", "reply")
    analysis = run("pack.json", "--history", "h.json", "--json").json["outcomes"][0]["analysis"]
    assert analysis["previousPassingGitCommit"] == good
    assert [file["path"] for file in analysis["changedFiles"]] == ["reply"]


def test_an_existing_history_is_kept_and_capped(run, project):
    sample = json.loads(shared("data/slipmark/drift/sample-history.json").read_text())
    path = project.write("h.json", sample | {"runs": sample["runs"] * 10, "owner": "us"})
    project.pack(lock())
    assert run("dashboard", "pack.json", "--history", path, "--project", "other").code == 0
    written = json.loads(path.read_text())
    assert (written["project"], written["owner"]) == ("support-assistant", "us")
    assert written["runs"][1:] == (sample["runs"] * 10)[:49]
    assert re.fullmatch(r"run_\d{14}_[0-9a-z]{5}", written["runs"][0]["id"])
    assert "Repair prompt" in (project.root / "dashboard.html").read_text()


def test_the_dashboard_shows_a_history_as_text_and_errors_as_errors(run, project, browser):
    nasty = '"><img src=x>'
    texts = ["key", "name", "scope", "status", "confidenceTier", "severity", "repairPrompt"]
    locks = [dict.fromkeys(texts, nasty) | {"confidence": 0.5, "signatures": [nasty]}]
    counts = {"total": 1, "passed": 0, "drifted": 0, "errored": 1}
    latest = dict.fromkeys(["id", "timestamp", "packId", "commit"], nasty) | counts
    path = project.write("h.json", {"project": nasty, "runs": [latest | {"locks": locks}]})
    before = path.read_bytes()
    assert run("dashboard", "--from", path, "--out", "d.html").code == 0
    assert path.read_bytes() == before
    page = browser.new_page()
    page.goto((project.root / "d.html").as_uri())
    assert page.locator("img, script, link").count() == 0
    assert page.locator("h1").inner_text() == nasty
    assert page.locator("svg rect").get_attribute("class") == "error"
    widths = [page.locator(each).bounding_box()["width"] for each in (".bar div", ".bar")]
    assert widths[0] / widths[1] == pytest.approx(0.5, abs=0.01)
    page.locator("summary").click()
    assert page.locator("pre").inner_text() == nasty
    project.write("h.json", {"runs": [latest | {"total": nasty}]})
    assert "runs.0.total" in run("dashboard", "--from", path).error


def test_bisect_names_the_commit_and_feeds_the_report(run, project):
    project.pack(lock(command="cat reply"))
    good, bad, _ = (project.commit({"reply": reply}) for reply in ("good", "bad", "bad"))
    searching = ("bisect", "--range", f"{good}..HEAD")
    ran = run(*searching, "--command", "grep good reply")
    assert ran.code == 1
    assert f"✗ first failing commit: {bad}\n  last good commit: {good}\n  probes eval" in ran.out
    assert run(*searching, "--command", "true").code == 0
    for arguments in (
        (*searching, "--pack", "pack.json"),
        (*searching, "--pack", "pack.json", "--command", "grep good reply"),
        ("pack.json", "--bisect", f"{good}..HEAD"),
    ):
        [outcome] = run(*arguments, "--json").json["outcomes"]
        assert outcome["analysis"]["bisect"]["firstFailingCommit"] == bad


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_bisect_returns_to_the_branch(project, home, tmp_path, stop):
    project.commit({"reply": "good"})
    project.commit({"reply": "bad"})
    before = project.state
    probe = "echo x > reply; touch litter ../started; sleep 600"
    process = subprocess.Popen(
        [*COMMAND, "bisect", "--range", "HEAD", "--command", probe],
        env=environment(home),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not (tmp_path / "started").exists():
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(stop)
    assert process.wait(60) == 128 + stop
    assert project.state == before


def test_a_lock_quotes_its_decision_or_is_out_of_date(run, project, ledger):
    project.pack(*(lock(f"k{n}", decision=f"D-{n}") for n in (1, 2, 3, 4)))
    ran = run("pack.json", "--json")
    reversed_, binding, private, proposed = ran.json["outcomes"]
    assert (reversed_["result"]["status"], reversed_["analysis"]) == ("outdated", None)
    assert 'D-2: "Move the primary datastore to Aurora"' in reversed_["result"]["message"]
    assert "ok, final call: Aurora" in binding["analysis"]["repairPrompt"]
    assert private["result"]["status"] == "drift"
    assert "Initech" not in ran.out + ran.err
    assert "does not bind" in proposed["analysis"]["repairPrompt"]
    project.pack(lock(decision="D-1"))
    ran = run("pack.json")
    assert (ran.code, "a — out of date" in ran.out) == (0, True)


def test_without_a_ledger_a_lock_that_names_a_decision_still_runs(run, project):
    ran = run(project.pack(lock(decision="D-1")))
    assert (ran.code, "D-1: It could not be looked up" in ran.err) == (1, True)


def test_the_ledger_tells_a_new_drift_from_a_known_one(run, project, ledger, tmp_path):
    project.commit()
    project.git("remote", "add", "origin", "git@git.example:acme/shop.git")
    for failing in ("", "a", "a", "ab", "b", "", "b"):
        run(project.pack(*(lock(k, fixture="bad" if k in failing else "good") for k in "ab")))
    run(shutil.copytree(project.root, tmp_path / "fresh-clone") / "pack.json")
    project.git("remote", "set-url", "origin", "https://git.example/acme/other")
    run("pack.json")
    entries = entered(ledger)
    outcomes = "passed new_drift drifted new_drift drifted passed new_drift drifted new_drift"
    assert [entry["outcome"] for entry in entries] == outcomes.split()
    assert entries[3]["repo"] == "acme/shop"
    with ledger.reading() as db:
        rows = db.execute("SELECT name, text FROM fields WHERE seq = ?", [entries[3]["seq"]])
        details = dict(map(tuple, rows))
    assert details == {
        "pack": "p",
        "locks": "a, b",
        "cause": "No known signature matches.",
    }
    assert verify(ledger).ok


def test_an_agent_runs_only_a_committed_and_unchanged_pack(project, ledger, home, tmp_path):
    project.pack(lock(command="cat reply", decision=2))
    project.commit({"reply": "good"})
    project.write("reply", "bad")
    outside = shutil.copy("pack.json", tmp_path)
    (project.root / "link.json").symlink_to(outside)
    with over_stdio(home) as agent:
        [outcome] = agent.ask("run_drift_pack", path="pack.json", since="HEAD")["outcomes"]
        assert "Aurora" in outcome["analysis"]["repairPrompt"]
        assert outcome["analysis"]["changedFiles"][0]["path"] == "reply"
        project.pack(lock(command="touch ran"))
        project.write("new.py", "open('ran', 'w')")
        project.git("add", "-A")
        for path in ("pack.json", "new.py"):
            assert "not committed" in agent.refusal("run_drift_pack", path=path)
        for path in ("../pack.json", "link.json", outside):
            assert "no such pack" in agent.refusal("run_drift_pack", path=path)
    assert not (project.root / "ran").exists()
    assert len(entered(ledger)) == 1


def test_the_manual_has_every_key_and_its_packs_work(run, project):
    page = (ROOT / "docs/drift.md").read_text()
    for field in [*Pack.model_fields.values(), *Lock.model_fields.values()]:
        assert f"`{field.alias}`" in page
    shutil.copytree(ROOT / "examples/shop/assistant", "assistant")
    for language, name in (("json", "pack.json"), ("python", "pack.py")):
        project.write(name, re.search(rf"```{language}\n(.*?)```", page, re.DOTALL)[1])
        assert run(name, "--json").json["drifted"] == 1
