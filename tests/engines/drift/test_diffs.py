import sys

import pytest

from benchmarks import drift
from slipmark.engines.drift.bisection import Bisection
from slipmark.engines.drift.diffs import build_context
from slipmark.engines.drift.repository import Repository
from slipmark.engines.drift.symbols import declared_in
from slipmark.errors import InputError
from tests.engines.drift.project import lock, outcome

SCRIPT = (
    "function other() {\n}\nexport function reply(turns) {\n  if (turns) {\n    return 1\n  }\n}\n"
)
PYTHON = "def used():\n    return 1\n\n\ndef unused():\n    return 1\n"


def changes(project, base):
    context = build_context(Repository(project.root), base, None, lambda _: False)
    return {file.path: file for file in context.changed_files}


def test_every_kind_of_change_is_listed(project):
    names = ["gone", "old", "linked", 'é "x".txt', "run"]
    base = project.commit({name: f"{name}\n" * 9 for name in names})
    project.git("mv", "old", "new")
    project.commit({'é "x".txt': "diff --git a/x b/x\n@@ x\n", "blob": "\0"})
    (project.root / "gone").unlink()
    (project.root / "linked").unlink()
    (project.root / "linked").symlink_to("new")
    (project.root / "run").chmod(0o755)
    project.write("fresh", "one\ntwo\n")
    project.write("out/a.md", "# Slipmark repair prompt — a\n")
    project.pack(lock())
    found = {
        p: (f.change_type, f.additions, f.deletions) for p, f in changes(project, base).items()
    }
    assert found == {
        "blob": ("added", 0, 0),
        "fresh": ("added", 2, 0),
        "gone": ("deleted", 0, 9),
        "linked": ("modified", 1, 9),
        "new": ("renamed", 0, 0),
        "run": ("modified", 0, 0),
        'é "x".txt': ("modified", 2, 9),
    }


@pytest.mark.parametrize(
    ("name", "before", "old", "new", "symbols", "cosmetic"),
    [
        ("a.ts", SCRIPT, "return 1", "return 2", {"reply"}, False),
        ("a.ts", SCRIPT, "return 1", "return 1\n    // why", set(), True),
        ("a.py", PYTHON, "1\n\n", "2\n\n", {"used"}, False),
        ("a.py", PYTHON, "1\n\n", "(1)  # why\n\n", set(), True),
        ("a.py", PYTHON, "1\n\n", "(\n\n", {"used"}, False),
        ("a.py", 'TONE = """\n# Rules\n"""\n', "Rules", "Hints", {"TONE"}, False),
        ("a.md", "# Rules\n", "Rules", "Hints", set(), False),
    ],
)
def test_an_edit_names_what_it_is_inside(project, name, before, old, new, symbols, cosmetic):
    base = project.commit({name: before})
    project.write(name, before.replace(old, new))
    edit = changes(project, base)[name].edit
    assert (edit.symbols, edit.cosmetic) == (symbols, cosmetic)


def test_symbols_in_a_written_excerpt():
    excerpt = "class A {} const b = 1; c(x) { if (y) { d(z); } } def e(): pass"
    assert declared_in(excerpt) == {"A", "b", "c", "e"}


def test_two_files_that_fit_alike_are_not_called_certain(project):
    locked = lock(likelyFiles=["*.ts"], watchedSymbols=["reply"], failureSignatures=["s"])
    pack = project.pack(locked, signatures=[{"key": "s", "assertionNames": ["is_good"] * 2}])
    project.commit({"a.ts": SCRIPT, "b.ts": SCRIPT})
    project.write("a.ts", SCRIPT.replace("1", "2"))
    assert outcome(pack, since="HEAD").analysis.confidence_tier == "high"
    project.write("b.ts", SCRIPT.replace("1", "2"))
    analysis = outcome(pack, since="HEAD").analysis
    assert (analysis.confidence, len(analysis.ranked_files)) == (0.69, 2)
    assert analysis.confidence_breakdown.caps_applied == ["rival_files_cap_0.69"]


@pytest.mark.parametrize(
    ("name", "tier"), [("settings.toml", "medium"), ("README.md", "high"), ("tests/a.js", "high")]
)
def test_a_changed_file_that_the_pack_never_names_is_still_a_rival(project, name, tier):
    locked = lock(likelyFiles=["*.ts"], watchedSymbols=["reply"], failureSignatures=["s"])
    pack = project.pack(locked, signatures=[{"key": "s", "assertionNames": ["is_good"] * 2}])
    project.commit({"a.ts": SCRIPT})
    project.commit({"a.ts": SCRIPT.replace("1", "2"), name: "x = 1"})
    assert outcome(pack, since="HEAD^").analysis.confidence_tier == tier


def test_a_change_that_ran_outranks_a_declared_one_that_did_not(project):
    source = (
        "import a, b, slipmark\npack = slipmark.define_pack('p')\n"
        "pack.lock('k', likely_files=['a.py'], likely_modules=['a'])(lambda: a.used() == b.used())"
    )
    project.commit({"a.py": PYTHON, "b.py": PYTHON, "pack.py": source})
    project.write("a.py", PYTHON[:-2] + "2\n")
    project.write("b.py", PYTHON.replace("1", "2", 1))
    context = build_context(Repository(project.root), "HEAD", None, lambda _: False)
    project.write("pack.py", source.replace("'p'", "'p', diff_keywords=['return', 'py']"))
    assert (
        outcome(project.root / "pack.py", context=context).analysis.ranked_files[0].path == "b.py"
    )


@pytest.mark.parametrize("way", ["since", "bisection"])
def test_trials_find_a_culprit_that_the_pack_never_mentions(project, way):
    command = "cat node_modules/lent deep/tone.txt"
    pack = project.pack(lock(command=command, likelyFiles=["*.ts"], watchedSymbols=["reply"]))
    project.write("node_modules/lent", "Be ")
    files = {".gitignore": "node_modules", "a.ts": SCRIPT, "deep/tone.txt": "good", "gone": "x"}
    base = project.commit(files)
    (project.root / "gone").unlink()
    project.commit({"a.ts": SCRIPT.replace("1", "2"), "deep/tone.txt": "bad", "new": "y"})
    before = project.state
    asked = {way: base if way == "since" else Bisection(project.root, f"{base}..HEAD")}
    analysis = outcome(pack, **asked).analysis
    assert analysis.ranked_files[0].path == analysis.isolated_file == "deep/tone.txt"
    assert outcome(pack, trials=False, **asked).analysis.isolated_file is None
    assert project.state == before
    assert (project.root / "node_modules/lent").exists()


@pytest.mark.parametrize(
    ("command", "note"),
    [("echo bad", "none of these"), ("cat {root}/a", "none of these"), ("cat ignored", "by names")],
)
def test_trials_that_do_not_see_both_a_pass_and_a_drift_blame_nothing(project, command, note):
    pack = project.pack(lock(command=command.format(root=project.root)))
    project.commit({"a": "good", "b": "x", ".gitignore": "ignored"})
    for name in ("a", "b", "ignored"):
        project.write(name, "bad")
    analysis = outcome(pack, since="HEAD").analysis
    assert (analysis.isolated_file, analysis.prompt_mode) == (None, "investigate_first")
    assert note in analysis.notes[0]


def test_a_harmless_edit_is_not_blamed_when_the_model_changed(project, monkeypatch):
    command = "echo $MODEL; cat a.ts"
    locked = lock(command=command, likelyFiles=["*.ts"], watchedSymbols=["reply"])
    signatures = [{"key": "s", "assertionNames": ["is_good"] * 2}]
    pack = project.pack({**locked, "failureSignatures": ["s"]}, signatures=signatures)
    project.commit({"a.ts": SCRIPT})
    project.write("a.ts", SCRIPT.replace("1", "2"))
    monkeypatch.setenv("MODEL", "bad")
    assert outcome(pack, since="HEAD", trials=False).analysis.confidence_tier == "high"
    analysis = outcome(pack, since="HEAD").analysis
    assert analysis.confidence_tier == "medium"
    assert analysis.confidence_breakdown.caps_applied == ["drifts_anyway_cap_0.69"]
    assert "Suspect what is not in the diff: the model" in analysis.repair_prompt


@pytest.mark.parametrize("name", ["evals/pack.json", "evals/pack.py"])
def test_trials_run_the_clone_and_not_an_editable_install(project, monkeypatch, name):
    command = f"{sys.executable} -c 'import app; print(app.REPLY)'"
    source = "import app, slipmark\npack = slipmark.define_pack('p')\n"
    files = {
        "evals/pack.json": {"id": "p", "locks": [lock(command=command)]},
        "evals/pack.py": source + "pack.lock('k')(lambda: app.REPLY == 'good')",
    }
    project.commit({**files, "pyproject.toml": "", "src/app.py": "REPLY = 'good'"})
    project.write("src/app.py", "REPLY = 'bad'")
    monkeypatch.setenv("PYTHONPATH", str(project.root / "src"))
    assert outcome(project.root / name, since="HEAD").analysis.isolated_file == "src/app.py"


def test_code_that_speaks_of_locks_is_not_taken_for_a_pack(project):
    project.commit()
    project.write("doors.py", 'TOPICS = ["locks", "assertions"]')
    project.pack(lock())
    context = build_context(Repository(project.root), "HEAD", None, lambda _: False)
    assert [file.path for file in context.changed_files] == ["doors.py"]


@pytest.mark.parametrize("ref", ["nope", "--output=x", "-p"])
def test_a_bad_ref_is_refused_before_anything_runs(project, ref):
    pack = project.pack(lock(command="touch ran"))
    project.commit()
    with pytest.raises(InputError, match="fetch-depth"):
        outcome(pack, since=ref)
    assert not project.git("status", "--porcelain")


def test_the_benchmark_plants_a_fault_that_drifts():
    assert drift.measure(1, seed=0).total() == 8
