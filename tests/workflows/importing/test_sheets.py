from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slipmark.errors import InputError
from slipmark.workflows.importing import sheet
from slipmark.workflows.importing.source import Options

CLEAN = (
    "ID,Date,Decision,Status,Owner,Supersedes\n"
    "DEC-1,2026-02-01,Use Postgres for billing,Approved,José,\n"
    "DEC-2,2026-03-14,Move billing to Aurora,Approved,Ana,DEC-1\n"
)
HEADER, FIRST, SECOND = CLEAN.splitlines(keepends=True)


def dated(first, second):
    return CLEAN.replace("2026-02-01", first).replace("2026-03-14", second).encode()


SAVED = {
    "Excel's UTF-8": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "Excel in Europe": ("sep=;\n" + CLEAN.replace(",", ";")).encode("cp1252"),
    "title rows": f"Decisions,,\nOwner:,Ana\n,,,\n{CLEAN},,,,,\n".encode(),
    "pasted from a chat": f"```csv\n{CLEAN}```\n".encode(),
    "newest first": (HEADER + SECOND + FIRST).encode(),
    "other names": f"#,Decided on,DECISION (short),state,Who,replaces\n{FIRST}{SECOND}".encode(),
    "loose reference": CLEAN.replace("Ana,DEC-1", "Ana,#1").replace("José,", "José,n/a").encode(),
    "other direction": CLEAN.replace("Supersedes", "Superseded by")
    .replace("Ana,DEC-1", "Ana,")
    .replace("José,", "José,DEC-2")
    .encode(),
    "decorated status": CLEAN.replace("Approved", "✅ agreed").encode(),
    "day first": dated("01/02/2026", "14/03/2026"),
    "month first": dated("2/1/26", "3/14/26"),
    "month names": dated("1-Feb-26", "14-Mar-26"),
    "German months": dated("1. Februar 2026", "14. März 2026"),
    "Notion's dates": dated('"February 1, 2026 1:00 AM (GMT+1)"', '"March 14, 2026 → May 2, 2026"'),
    "ticked": CLEAN.replace("Approved", "TRUE").replace("Status", "Approved?").encode(),
    "closed": CLEAN.replace("Approved", "Closed").encode(),
    "Confluence's colours": CLEAN.replace("Approved", "GreenDECIDED").encode(),
    "days since 1900": dated("46054", "46095"),
}


def read(content, **options):
    return sheet.read(content, Options(**options))


@pytest.mark.parametrize("how", SAVED)
def test_a_log_reads_the_same_however_it_was_kept(how):
    assert sheet.recognises(SAVED[how])
    clean, saved = (
        [replace(row, place="", owner=None) for row in read(content).rows]
        for content in (CLEAN.encode(), SAVED[how])
    )
    assert saved == clean
    assert (saved[1].status, saved[1].replaces, saved[0].by) == ("settled", ["DEC-1"], "José")


@pytest.mark.parametrize(
    ("content", "told"),
    [
        (dated("01/02/2026", "03/04/2026"), "line 2: .*--dates dmy"),
        (dated("13/02/2026", "03/14/2026"), "the same way"),
        (CLEAN.replace("Approved", "Maybe").encode(), "line 2: .*not a status"),
        (CLEAN.replace("Use", '"Use').encode(), "line 2: A quote"),
        (CLEAN.replace("Move billing", "Move, then, billing").encode(), "line 3: .*more cells"),
        (CLEAN.replace("Owner", "Chanel").encode(), "Rename the column"),
        (CLEAN.replace("José", "Işıl").encode("cp1254"), "--encoding"),
    ],
)
def test_what_is_ambiguous_is_refused(content, told):
    with pytest.raises(InputError, match=told):
        read(content)


def test_options_settle_what_the_file_cannot():
    content = "Karar,Tarih\nIyzico kullanılacak,01.02.2026\n,03.02.2026\n".encode("cp1254")
    source = read(content, dates="dmy", encoding="cp1254", status="settled")
    [row] = source.rows
    assert (row.statement, row.at.month, row.status) == ("Iyzico kullanılacak", 2, "settled")
    assert source.skipped == {"no decision in the row": ["line 3"]}


def test_a_short_answer_keeps_its_question():
    assert read(b"Topic,Decision\nDatabase,Postgres\n").rows[0].statement == "Database: Postgres"
    [row] = read(b"Description,Decision\nBuy a van,Rejected\n").rows
    assert (row.statement, row.status) == ("Buy a van", "rejected")


@pytest.mark.parametrize(
    ("log", "status"),
    [
        (
            "Summary,Status,Resolution,Description\nKeep logs in Loki,Done,Won't Do,h2. Why",
            "rejected",
        ),
        ("Decision,Status,Outcome\nWhere do logs go?,Decided,Keep logs in Loki", "settled"),
        ("Decision,Status,Stakeholders,Outcome\nLogs,DECIDED,Ana,Keep logs in Loki", "settled"),
        (
            "Type,Description,Status\nRisk,Disks fill,Active\nDecision,Keep logs in Loki,Done",
            "settled",
        ),
        ("Category,Decision,Status\nOps,Keep logs in Loki,Done", "settled"),
        ("Name,Status\nKeep logs in Loki,Done\nUntitled,Not started", "settled"),
        ("Decision,Approved\nKeep logs in Loki,No", "proposed"),
    ],
)
def test_the_decision_is_found_whatever_the_tool_calls_it(log, status):
    [row] = read(log.encode(), status="settled").rows
    assert (row.statement, row.status) == ("Keep logs in Loki", status)


def test_a_heading_that_only_looks_like_another_kind_is_left_alone():
    assert read(b"Name,Decision,Status\nAna,Use Loki,Done").rows[0].statement == "Use Loki"
    assert read(b"Topic,Decision\nLicence,Open source").rows[0].statement == "Licence: Open source"


def test_rows_without_ids_refer_to_each_other_by_name():
    log = (
        "Name,Status,Supersedes\n"
        'Use Loki,Done,"Use ELK, hosted (https://notion.example/1), Use 2 disks (Use%202.md)"\n'
        '"Use ELK, hosted",Done,\nUse 2 disks,Done,\n'
    )
    assert read(log.encode()).rows[-1].replaces == ["Use ELK, hosted", "Use 2 disks"]


def test_the_operator_can_say_what_a_column_holds():
    log = b"Decision,Description,Stand\nLogs,Keep logs in Loki,Agreed\n"
    assert '--column "statement=Description"' in read(log).notes[0]
    [row] = read(log, column=["statement=description", "status=Stand"]).rows
    assert (row.statement, row.status) == ("Keep logs in Loki", "settled")
    for wrong, told in (("status=Stadn", "No column is called"), ("Stand", "statement=Name")):
        with pytest.raises(InputError, match=told):
            read(log, column=[wrong])


def test_a_line_without_end_is_refused():
    with pytest.raises(InputError, match="1,000,000 characters"):
        read(CLEAN.encode() + b"," * 1_000_001)


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(',;"\n\0 1/a-é'))
def test_any_body_gives_rows_or_a_message(body):
    with suppress(InputError):
        assert all(row.statement for row in read((HEADER + body).encode()).rows)
