import csv
import json
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
import typst
from pypdf import PdfReader, PdfWriter

from slipmark.ledger import keys
from slipmark.ledger.pulls.model import PullRef
from slipmark.workflows.evidence import pack, pdf
from tests.ledger.pulls.sample import failure
from tests.ledger.team import BEN, Team
from tests.needs import fonts, program
from tests.workflows.evidence import sample
from tests.workflows.evidence.sample import NAMES, merge, push, rules

MARCH = ("evidence", "--from", "2026-03-01", "--to", "2026-03-31")
MARKUP = '#panic("x") *bold* $x$ <b> \\u{41} ]'


@pytest.fixture
def team(home):
    team = Team(home)
    with team.ledger:
        yield team


@pytest.fixture
def month(team):
    """Ben changes his name along the way."""
    rules(team, BEN.id)
    decision = team.propose("db: Use Postgres")
    team.approve(decision, replace(BEN, name="Ben Okafor"))
    steps = [("approved", "Ben Okafor"), ("overridden", "Ben Adler"), ("refused",), ("unchecked",)]
    for number, step in enumerate(steps, 1):
        team.wait(days=3)
        merge(team, number, *step, decisions=[decision])
    merge(team, 5, repo="acme/web")
    push(team)
    rules(team, BEN.id, "U9")
    team.wait(days=30)
    merge(team, 6)
    return team


def key(team):
    return str(team.read(keys.every)[-1])


def text_of(path):
    command = [program("pdftotext"), "-raw", path, "-"]
    return " ".join(
        subprocess.run(command, capture_output=True, check=True).stdout.decode().split()
    )


def test_a_pack_holds_the_period_with_people_as_they_were_named_then(run, month):
    found = run(*MARCH, "--json").json["findings"]
    counts = {"passed": 2, "overridden": 1, "refused": 1, "unchecked": 2}
    assert found["summary"]["changes"] == counts
    assert [each["number"] for each in found["changes"]] == [1, 2, 3, 4, 5, None]
    approval, claim = found["changes"][0]["verdicts"]
    assert (approval["by"], approval["proof"], claim["proof"]) == ("Ben Okafor", "slack", "claimed")
    assert approval["files"] == {"a.py": "1" * 64}
    assert found["decisions"][0]["ratified_by"] == [{"id": BEN.id, "name": "Ben Okafor"}]
    [exception] = found["exceptions"]
    assert (exception["by"]["name"], exception["reason"]) == ("Ben Adler", "The site is down")
    assert found["rule_changes"][-1]["differences"][0]["after"] == "Ben Adler (U2), U9"


def test_the_pdf_puts_what_was_unchecked_first_and_checks_with_no_ledger(run, month, monkeypatch):
    assert run(*MARCH, "--out", "march.pdf").code == 0
    assert Path("march.pdf").stat().st_mode & 0o077 == 0
    said = text_of("march.pdf")
    parts = ["not a statement of compliance", "Trend", "Bump the", "Merges (5)", "Use Postgres"]
    places = [said.index(each) for each in [*parts, "Exceptions (1)", "How to check"]]
    assert places == sorted(places)
    monkeypatch.setenv("SLIPMARK_HOME", "nowhere")
    checked = run("check-evidence", "march.pdf", "--key", key(month), "--out", "again.pdf")
    assert (checked.code, text_of("again.pdf")) == (0, said)
    Path("inside.json").write_bytes(PdfReader("march.pdf").attachments["evidence.json"][0])
    assert run("ledger", "check-receipt", "inside.json", "--key", key(month)).code == 0


FORGERIES = {
    "a state": lambda p: p["findings"]["changes"][2].update(state="passed"),
    "a count": lambda p: p["findings"]["summary"]["changes"].update(unchecked=0),
    "a hidden change": lambda p: p["findings"]["changes"].pop(),
    "a reason": lambda p: p["findings"]["exceptions"][0].update(reason="Agreed"),
    "a receipt's text": lambda p: p["receipts"][-2]["fields"]["title"].update(text="Other"),
    "no receipts": lambda p: p["receipts"].clear(),
    "the period": lambda p: p["scope"]["period"].update(last="2026-03-04"),
    "the repositories": lambda p: p["scope"].update(repos=["acme/web"]),
    "the key": lambda p: p.update(key="other"),
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_changed_pack_does_not_hold(run, month, forgery):
    made = run(*MARCH, "--json").json
    FORGERIES[forgery](made)
    Path("pack.json").write_text(json.dumps(made))
    checked = run("check-evidence", "pack.json", "--key", key(month), "--out", "again.csv")
    assert (checked.code, Path("again.csv").exists()) == (1, False)


def test_no_pack_is_made_once_an_unchecked_change_was_deleted_in_sql(run, month):
    month.tamper("DELETE FROM landings WHERE run IS NULL")
    refused = run(*MARCH, "--out", "pack.json")
    assert (refused.code, Path("pack.json").exists()) == (1, False)
    assert "the table landings" in refused.err


def test_a_saved_copy_holds_under_its_own_key_alone(run, month, tmp_path):
    Path("pack.json").write_text(json.dumps(run(*MARCH, "--json").json, indent=1), "utf-16")
    assert run("check-evidence", "pack.json", "--key", key(month), "--json").json["ok"]
    other = Team(tmp_path / "other")
    with other.ledger:
        assert run("check-evidence", "pack.json", "--key", key(other)).code == 1


def test_the_key_from_before_a_restore_still_serves(run, month, monkeypatch):
    given = key(month)
    run("ledger", "backup", "copy.db")
    monkeypatch.setenv("SLIPMARK_HOME", "new")
    assert run("ledger", "restore", "copy.db").code == 0
    assert "restored from a backup" in run(*MARCH, "--out", "pack.json").err
    assert run("check-evidence", "pack.json", "--key", given).code == 0


def test_no_chat_and_no_private_decision_is_in_it(run, team):
    public = team.settle("db: Use Postgres", quote="ok quokka, Postgres")
    hidden = team.settle("hr: Close the wombat office", "C2")
    ref = PullRef("acme/api", 1)
    told = failure(decision=hidden, message='D-2 ("hr: Close the wombat office") governs a.py')
    sample.run(team, ref, told, decisions=[public, hidden], reviews=[sample.CLAIMED])
    merge(team, 1, "unchecked")
    team.hide("C2")
    made = run(*MARCH, "--json")
    [change] = made.json["findings"]["changes"]
    assert (change["decisions"], change["decisions_not_public"]) == ([public], 1)
    assert change["verdicts"][0]["by"] == "code-reviewer"
    assert "wombat" not in made.out
    assert "quokka" not in made.out


def test_an_erased_person_is_only_an_id_and_the_pack_still_holds(run, month):
    assert run("ledger", "redact", "--person", BEN.id, "--reason", "Asked").code == 0
    run(*MARCH, "--out", "pack.json")
    assert "Ben " not in Path("pack.json").read_text()
    assert run("check-evidence", "pack.json", "--key", key(month), "--out", "pack.csv").code == 0
    assert "E-1 by U2" in Path("pack.csv").read_text("utf-8")


@pytest.fixture
def no_system_fonts(monkeypatch):
    real = typst.Fonts
    monkeypatch.setattr(typst, "Fonts", lambda _=False, *more, **named: real(False, *more, **named))


def test_names_in_any_script_print_and_markup_stays_text(run, team):
    fonts("Noto Sans", "Noto Sans Devanagari", "Noto Sans CJK SC", "Noto Color Emoji")
    for number, name in enumerate(NAMES, 1):
        merge(team, number, "overridden", name, title=MARKUP, reason="Ship it 🚀")
    assert "font" not in run(*MARCH, "--out", "march.pdf").err
    said = text_of("march.pdf")
    assert "[U+" not in said
    assert MARKUP in said
    assert set("".join(NAMES)) <= set(said)


@pytest.mark.usefixtures("no_system_fonts")
def test_a_script_with_no_font_prints_as_codes_and_says_what_to_install(run, team):
    merge(team, 1, "overridden", "བསྟན Zoë Иван", title="fix\u202etxt.exe")
    told = run(*MARCH, "--out", "march.pdf").err
    assert all(each in told for each in ("TIBETAN LETTER BA [U+0F56]", "fonts-noto-core"))
    said = text_of("march.pdf")
    assert all(each in said for each in ("[U+0F56]", "fonts-noto-core", "fix[U+202E]txt"))
    assert all(each in said for each in ("Zoë", "Иван"))


@pytest.mark.usefixtures("no_system_fonts")
def test_stray_marks_and_joiners_do_not_stop_the_pack(run, team):
    titles = ["a\u0754\u200d \u0741\u0745\u200d", "\u0875  \u0301\u0899", "x \u200d\U0001f7d7"]
    for number, title in enumerate(titles, 1):
        merge(team, number, title=title)
    assert run(*MARCH, "--out", "march.pdf").code == 0
    assert "[U+0754]" in text_of("march.pdf")


def test_a_long_pack_is_set_in_parts_and_loses_no_row(run, month, monkeypatch):
    monkeypatch.setattr(pdf, "ROWS_AT_ONCE", 4)
    run(*MARCH, "--out", "march.pdf")
    said = text_of("march.pdf")
    assert [said.count(f"acme/api#{number} ") for number in range(1, 5)] == [1, 2, 2, 2]
    assert (said.count("Merges (5)"), said.count("How to check")) == (1, 1)
    assert said.endswith(f"UTC {len(PdfReader('march.pdf').pages)}")
    monkeypatch.setattr(pack, "MOST_CHANGES", 5)
    assert "shorten the period" in run(*MARCH, "--json").error


def test_no_cell_is_a_formula(run, team):
    merge(team, 1, "overridden", "@Ben", title='=HYPERLINK("x")', reason="+1, 王; =2")
    run(*MARCH, "--out", "march.CSV")
    with Path("march.CSV").open(encoding="utf-8-sig", newline="") as file:
        change, exception = csv.DictReader(file)
    assert (change["title"], change["state"]) == ('\'=HYPERLINK("x")', "overridden")
    assert (exception["by"], exception["reason"]) == ("'@Ben", "'+1, 王; =2")


def test_an_empty_period_says_so(run, month):
    made = run("evidence", "--from", "2025", "--to", "2025", "--out", "empty.pdf")
    assert (made.code, "0 changes" in made.out) == (0, True)
    assert "No merge or push is recorded" in text_of("empty.pdf")
    assert run("check-evidence", "empty.pdf", "--key", key(month)).code == 0


def test_one_repository_and_a_mistyped_one(run, month):
    found = run(*MARCH, "--repo", "ACME/Web", "--json").json["findings"]
    assert ([each["number"] for each in found["changes"]], found["exceptions"]) == ([5], [])
    assert "It knows acme/api, acme/web" in run(*MARCH, "--repo", "acme/wbe", "--json").error


def test_a_bad_place_or_file_is_refused_and_nothing_is_lost(run, month):
    Path("kept.pdf").write_text("mine")
    assert "--force" in run(*MARCH, "--out", "kept.pdf").error
    assert Path("kept.pdf").read_text() == "mine"
    assert ".pdf, .csv or .json" in run(*MARCH, "--out", "pack.docx").error
    assert "no folder" in run(*MARCH, "--out", "gone/pack.pdf").error
    printed = PdfWriter()
    printed.add_blank_page(100, 100)
    printed.write("printed.pdf")
    Path("cut.pdf").write_bytes(Path("printed.pdf").read_bytes()[:99])
    told = {"kept": "not a whole", "printed": "drops", "cut": "no readable", "gone": "no file"}
    for name, words in told.items():
        assert words in run("check-evidence", f"{name}.pdf", "--key", key(month)).error


def test_it_never_reads_a_team_server_or_creates_a_ledger(run, home, monkeypatch):
    assert "ledger" in run(*MARCH, "--json").error
    monkeypatch.setenv("SLIPMARK_URL", "https://slipmark.example.test")
    assert "run it on the server" in run(*MARCH, "--json").error
    assert not home.exists()
