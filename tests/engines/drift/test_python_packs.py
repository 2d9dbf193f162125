import subprocess
import sys
import venv
from textwrap import dedent

import pytest

from slipmark.errors import InputError
from tests.engines.drift.project import outcome, run

OPENING = "from slipmark import define_pack\npack = define_pack('p')\n"


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bare")
    venv.create(folder, symlinks=True)
    python = str(folder / "bin/python")
    assert subprocess.run([python, "-Ic", "import slipmark"], capture_output=True).returncode
    return python


def test_every_way_a_check_can_end(project, bare_python):
    checks = """
        import os, time
        GOOD = [{"type": "contains", "value": "good"}]
        pack.lock("quiet")(lambda: print("{noise"))
        pack.lock("false")(lambda: False)
        pack.lock("named")(lambda check: check.that("polite", False, "it swore"))
        pack.lock("returns", assertions=GOOD, fixture="bad")(lambda check: {"say": check.fixture})
        pack.lock("forgets", assertions=GOOD)(lambda: None)
        pack.lock("skips")(lambda check: check.skip("no key"))
        pack.lock("raises")(lambda: 1 / 0)
        pack.lock("exits")(lambda: os._exit(0))
        pack.lock("hangs", timeout_seconds=0.3)(lambda: time.sleep(600))
        pack.lock("yields")(lambda: (yield))
        @pack.lock("awaits")
        async def awaits():
            assert 1 == 2
        pack.locks.append({"key": "golden", "fixture": "good", "assertions": GOOD})
    """
    ran = run(project.write("pack.py", OPENING + dedent(checks)), python=bare_python)
    results = {each.key: each.result for each in ran.outcomes}
    statuses = "pass drift drift drift error skipped error error error error drift pass"
    assert [result.status for result in results.values()] == statuses.split()
    assert results["returns"].output_excerpt == '{"say":"bad"}'
    assert "ZeroDivisionError" in results["raises"].message
    assert results["awaits"].failed_assertions[0].reason == "assert 1 == 2"


@pytest.mark.parametrize("installed", [False, True])
def test_the_users_own_packages_win_and_are_traced(project, bare_python, installed):
    project.write("engines/__init__.py", "")
    project.write("engines/drift.py", "def shout(text):\n    return text.upper()\n")
    project.write("ledger/books.py", "def unused():\n    pass\n")
    project.write("main.py", "")
    project.write("tone.txt", "rude")
    project.write(
        "bot/reply.py",
        "import json\nfrom engines.drift import shout\nTONE = open('tone.txt').read()\n"
        "def reply():\n    return json.dumps(shout(TONE))\n",
    )
    checks = """
        import ledger.books, main
        from bot.reply import reply
        @pack.lock("a", likely_modules=["reply"])
        def a(check):
            check.observe(said=reply())
            return False
    """
    path = project.write("pack.py", OPENING + dedent(checks))
    analysis = outcome(path, python=sys.executable if installed else bare_python).analysis
    imported = ["ledger/books.py", "main.py", "engines/__init__.py"]
    assert analysis.execution_trace.model_dump() == {
        "modules": ["bot.reply", "engines.drift"],
        "symbols": ["reply", "shout"],
        "observations": {"said": '"RUDE"'},
        "files": ["bot/reply.py", "engines/drift.py", "tone.txt", *imported],
        "source": "collected",
    }
    assert analysis.ranked_modules[0].name == "reply"


def test_the_projects_own_environment_is_found(project, monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    venv.create(project.root / ".venv", symlinks=True)
    check = "import sys\npack.lock('a')(lambda: sys.prefix.endswith('project/.venv'))"
    assert run(project.write("pack.py", OPENING + check), python=None).passed == 1


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("import absent_thing", "No module named 'absent_thing'.*line 1"),
        ("def (", "SyntaxError"),
        ("x = 1", "define_pack"),
        (OPENING + "pack.lock('a', likely_file=[])(print)", "did you mean"),
    ],
)
def test_a_faulty_python_pack_is_refused(project, bare_python, source, said):
    with pytest.raises(InputError, match=said):
        run(project.write("pack.py", source), python=bare_python)


def test_the_api_works_beside_a_users_own_engines(project):
    project.write("engines/__init__.py", "raise SystemExit('not ours')")
    script = (
        "import slipmark, sys; slipmark.define_pack('p')\n"
        "found = slipmark.bisect(range(99), lambda n: n < 40)\n"
        "print(found.first_failing, 'engines' in sys.modules)"
    )
    said = subprocess.check_output([sys.executable, "-c", script], cwd=project.root, text=True)
    assert said == "40 False\n"
