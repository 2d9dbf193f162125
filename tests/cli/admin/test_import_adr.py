import json

import pytest

from slipmark.workflows.importing.formats import read_source
from tests.needs import shared

STATUSES = {"accepted": "settled", "partly_superseded": "settled", "deprecated": "retired"}


def nygard(title, status="Accepted", more=""):
    return f"# {title}\n\n## Status\n\n{status}\n\n## Decision\n\nWe will do {title}.\n\n{more}\n"


@pytest.fixture
def folder(tmp_path):
    def folder(files, name="adr"):
        for file, text in files.items():
            (tmp_path / name / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / file).write_bytes(text.encode())
        return tmp_path / name

    return folder


def by_source(run):
    return {each["source"]: each for each in run("decisions", "--json").json}


@pytest.mark.parametrize("project", ["govuk-aws", "bbc-tams", "log4brains"])
def test_real_folders_import_as_expected(run, project):
    records = {
        each["file"].partition("/")[2]: each
        for each in json.loads(shared("data/adr/expected.json").read_text())
        if each["is_record"] and each["file"].startswith(project)
    }
    run("import", shared(f"data/adr/{project}"))
    found = by_source(run)
    assert found.keys() == records.keys()
    ids = {each["id"]: records[name]["id"] for name, each in found.items()}
    for name, record in records.items():
        assert found[name]["status"] == STATUSES.get(record["status"], record["status"])
        assert found[name]["statement"].lower().startswith(record["title"].lower().replace("`", ""))
        assert ids.get(found[name]["superseded_by"]) == next(iter(record["superseded_by"]), None)
    assert run("import", shared(f"data/adr/{project}"), "--json").json["added"] == 0


@pytest.mark.parametrize(
    ("head", "status"),
    [
        ("# T\n## Status\n✅ **ACCEPTED** on 2024-03-01", "settled"),
        ("# T\n## Status\n2024-03-01 proposed\n\n2024-04-01 accepted", "settled"),
        ("# T\n## Status\n~~Accepted~~ Deprecated", "retired"),
        ("# T\n## Status\nProposed → Rejected", "rejected"),
        ("# T\n## Status\nProposed. It will be accepted once tested.", "proposed"),
        ("# T\n## Status\nNot accepted", "rejected"),
        ("# T\n## Status\n- [x] Proposed\n- [ ] Accepted", "proposed"),
        (
            "# T\n## Status\n- Proposed\n- Accepted\n- Rejected\n- Deprecated\n- Superseded",
            "proposed",
        ),
        ("# T\n## Status\nproposed | accepted | rejected", "proposed"),
        ("# T\n## Status\nAccepted\n\nSuperceded by [9. Gone](0009-gone.md)", "superseded"),
        ("# T\n## Status\nAccepted\n\nAmended by [9. Gone](0009-gone.md)", "settled"),
        ("# T\n## Status\n![](https://img.shields.io/badge/status-accepted-green)", "settled"),
        ("# T\n## Status: Approved", "settled"),
        ("#\xa0T\n##\xa0Status\n\x1b[32mAccepted\x1b[0m", "settled"),
        ("# T\n**Date:** 2024-03-01\n**Status:** Adopted", "settled"),
        ("# T\n* Status: accepted <!-- or rejected -->", "settled"),
        ("# T\n| Field | Value |\n|-|-|\n| **Status** | Withdrawn |", "rejected"),
        ("# T\n| Date | Status | Owner |\n|-|-|-|\n| 2024-03-01 | Accepted | Ana |", "settled"),
        ("\ufeff---\r\nStatus: 'accepted'\r\n---\r\n# T", "settled"),
        ("---\nstatus: superseded by: [9](x.md)\n---\n# T", "superseded"),
        ('+++\nstatus = "accepted"\n+++\n# T', "settled"),
        ("# T\n<table><tr><th>Status</th><td><b>Rejected</b></td></tr></table>", "rejected"),
        ("# T\n> This ADR has been superseded by ADR-9.\n## Status\nAccepted", "superseded"),
        ("# ADR 1\n## Title\nT\n## Status\nAccepted", "settled"),
        ("T\n=\n\nStatus\n------\nAccepted", "settled"),
        ("# T\n```\nStatus: accepted\n```", "proposed"),
    ],
)
def test_a_status_is_found_in_any_template(folder, head, status):
    [row] = read_source(folder({"0001-t.md": f"{head}\n\n## Decision\n\nUse Kafka.\n"})).rows
    assert (row.status, row.statement) == (status, "T: Use Kafka")


@pytest.mark.parametrize(
    ("old", "new", "replaced"),
    [
        (("Superseded by ADR-001",), (), True),
        (("Deprecated, replaced by [New](./0001-new.md)",), (), True),
        (("Superseded by 1",), (), True),
        ((), ("Accepted\n\nSupercedes [2. Old](0002-old.md)",), True),
        ((), ("Accepted (supersedes #2)",), True),
        ((), ("Accepted", "This ADR supersedes ADR 2."), True),
        ((), ("Accepted", "## Links\n* Supersedes [old](0002-old.md)"), True),
        ((), ("Accepted", "Replaces 2 servers."), False),
        ((), ("Accepted", "Supersedes the retry rule of ADR-2."), False),
        ((), ("Accepted", "This does not supersede ADR-2."), False),
        ((), ("Proposed\n\nSupersedes [2. Old](0002-old.md)",), False),
    ],
)
def test_either_record_may_say_that_one_supersedes_the_other(run, folder, old, new, replaced):
    run("import", folder({"0002-old.md": nygard("Old", *old), "0001-new.md": nygard("New", *new)}))
    found = by_source(run)
    expected = ("superseded", found["0001-new.md"]["id"]) if replaced else ("settled", None)
    assert (found["0002-old.md"]["status"], found["0002-old.md"]["superseded_by"]) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("2.md", "# T\n# Status\nAccepted, supersedes ADR-1\n# Decision\nUse Kafka."),
        (
            "2.adoc",
            "= 2. T\n// Status: rejected\n\n== Status\n\nAccepted\n\n"
            "Supersedes xref:1-old.md[Old]\n\n== Decision\n\nUse Kafka.\n",
        ),
        (
            "2.rst",
            ".. _two:\n\n####\n0002 T\n####\n\nStatus\n~~~~~~\n\nAccepted\n\n"
            "Supersedes :doc:`1-old`\n\nDecision\n~~~~~~~~\n\nUse ``Kafka``.\n",
        ),
    ],
)
def test_a_record_reads_the_same_in_any_markup(folder, name, text):
    _, row = read_source(folder({"1-old.md": nygard("Old"), name: text})).rows
    assert (row.statement, row.status, row.replaces) == ("T: Use Kafka", "settled", ["1-old.md"])


def test_a_shared_number_keeps_both_and_is_ambiguous(run, folder):
    files = {"0006-kafka.md": nygard("Kafka"), "0006-redis.md": nygard("Redis")}
    ran = run("import", folder(files | {"0007-x.md": nygard("X", "Accepted\n\nSupersedes 6")}))
    assert "share the number 6" in ran.out
    assert "ambiguous (0006-kafka.md, 0006-redis.md)" in ran.out
    assert [each["status"] for each in by_source(run).values()] == ["settled"] * 3


def test_superseding_changes_only_the_old_records_status(run, folder):
    madr = (
        "---\nstatus: accepted\n---\n# Queue\n## Considered Options\n* Kafka\n* Redis streams\n"
        "## Decision Outcome\nChosen option: Option 2, because we run it already.\n"
    )
    path = folder({"0001-queue.md": madr})
    run("import", path)
    before = by_source(run)["0001-queue.md"]
    assert (before["statement"], before["reason"]) == ("Queue: Redis streams", "we run it already.")
    run("import", folder({"0002-sqs.md": nygard("SQS", "Accepted\n\nSupersedes ADR-1")}))
    after = by_source(run)["0001-queue.md"]
    changed = {name for name in after if after[name] != before[name]}
    assert changed == {"status", "superseded_by", "updated_at", "ended_at"}
    assert (after["status"], after["superseded_by"]) == ("superseded", 2)
    assert (path / "0001-queue.md").read_text() == madr


def test_records_that_replace_each_other_are_reported(run, folder):
    files = {f"{n}-x.md": nygard(f"X{n}", f"Accepted\n\nSupersedes {3 - n}") for n in (1, 2)}
    assert "replace each other" in run("import", folder(files)).out


def test_a_corrected_record_is_no_duplicate_but_another_projects_is_new(run, folder):
    run("import", folder({"0001-db.md": nygard("Db"), "template.md": nygard("Db")}))
    other = folder({"0001-db.md": nygard("Db").replace("will do", "shall do")}, "other")
    again = run("import", other, "--json").json
    assert (again["added"], "--project" in again["notes"][0]) == (0, True)
    run("import", other, "--project", "web")
    assert by_source(run).keys() == {"0001-db.md", "web/0001-db.md"}


def test_a_second_import_does_not_bring_erased_text_back(run, folder):
    run("import", folder({"0001-db.md": nygard("Db", more="For Initech.")}))
    assert run("ledger", "redact", "D-1", "--reason", "a client's name").code == 0
    run("import", folder({"0001-db.md": nygard("Db", more="For Initech, corrected.")}))
    assert [each["statement"] for each in by_source(run).values()] == ["(erased)"]


def test_a_dry_run_changes_nothing_but_knows_what_is_present(run, home, folder):
    path = folder({"0001-a.md": nygard("A"), "README.md": "# Records"})
    ran = run("import", path, "--dry-run")
    assert ran.out == "Would import 1 decision.\nSkipped 1: an index or a template (README.md).\n"
    assert not home.exists()
    run("import", path)
    report = run("import", folder({"0002-b.md": nygard("B")}), "--dry-run", "--json").json
    assert (report["added"], report["already_present"], len(by_source(run))) == (1, 1, 1)
