import json

import pytest


def record(title, status="Accepted", decision="We will use SQS."):
    return f"# {title}\n\n{status and f'Status: {status}'}\n\n## Decision\n\n{decision}\n"


@pytest.fixture
def sync(run, tmp_path):
    def sync(files, *flags):
        (folder := tmp_path / "adr").mkdir(exist_ok=True)
        for old in folder.iterdir():
            old.unlink()
        for name, text in files.items():
            (folder / name).write_text(text)
        return run("import", folder, "--json", *flags).json

    return sync


def decisions(run, *keys):
    found = sorted(run("decisions", "--json").json, key=lambda each: each["id"])
    return [tuple(each[key] for key in keys) for each in found]


def test_text_and_status_follow_the_file(run, sync):
    sync({"0001-q.md": record("Queue", "Proposed")})
    files = {"0001-q.md": record("Job queue", decision="We will use NATS.")}
    assert sync(files, "--sync", "--dry-run")["updated"] == 1
    assert decisions(run, "status") == [("proposed",)]
    assert (sync(files, "--sync")["updated"], sync(files, "--sync")["updated"]) == (1, 0)
    assert decisions(run, "status", "statement") == [("settled", "Job queue: We will use NATS")]
    assert (sync(files)["added"], sync(files)["notes"]) == (0, [])
    assert "NATS" in run("binding", "Do we use NATS for the job queue?").out
    assert run("ledger", "verify").code == 0


def test_a_missing_file_or_status_changes_nothing(run, sync):
    files = {"0001-a.md": record("A", ""), "0002-b.md": record("B", "Accepted, supersedes 1")}
    sync(files | {"0003-c.md": record("C", "")}, "--status", "settled")
    assert sync({"0001-a.md": files["0001-a.md"]}, "--sync", "--status", "settled")["updated"] == 0
    assert sync({"0003-c.md": record("C", "")}, "--sync")["updated"] == 0
    assert decisions(run, "status") == [("superseded",), ("settled",), ("settled",)]


def test_status_works_on_a_later_import(run, sync):
    files = {"0001-a.md": record("A", ""), "0002-b.md": record("B", "Proposed")}
    files["0003-c.md"] = record("C", "") + "\nSupersedes ADR-1\n"
    sync(files)
    sync(files, "--status", "settled")
    assert decisions(run, "status") == [("superseded",), ("proposed",), ("settled",)]


def test_erased_text_stays_erased_under_any_title(run, sync):
    sync({"0001-q.md": record("Initech queue")})
    sync({"0001-q.md": record("Initech's queue")}, "--sync")
    run("ledger", "redact", "D-1", "--reason", "a client's name")
    sync({"0001-q.md": record("Initech's queue")})
    sync({"0001-q.md": record("The queue of Initech", "Deprecated")}, "--sync")
    assert decisions(run, "status", "statement") == [("retired", "(erased)")]
    assert "Initech" not in run("show", "D-1", "--json").out


def test_another_sheet_with_the_same_ids_overwrites_nothing(run, tmp_path):
    for word in ("old", "other"):
        rows = ({"key": key, "statement": f"{word} rule {key}"} for key in "123")
        (tmp_path / "rows").write_text("\n".join(map(json.dumps, rows)))
        ran = run("import", tmp_path / "rows", "--sync")
    assert "--project" in ran.err
