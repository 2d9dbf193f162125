"""MADR: one Markdown file to a decision."""

import re

import yaml

from slipmark.ledger.decisions.status import RATIFIED
from slipmark.workflows.exporting.records import Record
from slipmark.workflows.importing.source import clip

_STATUSES = {"settled": "accepted", "retired": "deprecated"}
_MARKUP = re.compile(r"[\\`*_\[\]<>&~|#{}]|^[-+=]|(?<=\d)[.)](?= |$)")
_TITLE = 100
_LEADS = {"owner": "Owner:", "expires_at": "Expires at", "review_at": "To be reviewed at"}


def as_madr(records: list[Record]) -> dict[str, str]:
    """Each file's text by its name."""
    names = {record["key"]: _file_name(record) for record in records}
    successors: dict[str, str] = {}
    for record in records:
        if record["status"] in RATIFIED:
            for key in record.get("replaces", ()):
                successors.setdefault(key, record["key"])
    return {names[each["key"]]: _text(each, names, successors.get(each["key"])) for each in records}


def _file_name(record: Record) -> str:
    words = "-".join(re.findall(r"[^\W_]+", record["statement"].lower())[:8])[:50].rstrip("-")
    return f"{record['key'].removeprefix('D-'):0>4}-{words or 'decision'}.md"


def _text(record: Record, names: dict[str, str], successor: str | None) -> str:
    def link(key: str) -> str:
        return f"[ADR-{names[key].partition('-')[0]}]({names[key]})"

    status = _STATUSES.get(record["status"], record["status"])
    if status == "superseded" and successor:
        status = f"superseded by {link(successor)}"
    front = {"status": status, "date": record["at"][:10]}
    if people := record.get("ratified_by") or record.get("by"):
        front["decision-makers"] = people
    front["slipmark"] = {k: v for k, v in record.items() if k not in ("statement", "status")}
    if options := record.get("ruled_out"):  # front matter is read as text, so null would be "null"
        front["slipmark"]["ruled_out"] = [{k: v for k, v in o.items() if v} for o in options]
    parts = [
        f"---\n{yaml.safe_dump(front, allow_unicode=True, sort_keys=False, width=10**6)}---",
        f"# {_escaped(clip(record['statement'], _TITLE))}",
        "## Context and Problem Statement",
        _escaped(record.get("reason") or f"Recorded in Slipmark as {record['key']}."),
        *_ruled_out(record),
        "## Decision Outcome",
        _escaped(record["statement"]),
    ]
    verb = "Supersedes" if record["status"] in RATIFIED else "Challenges"
    more = [f"{verb} {link(key)}" for key in record.get("replaces", ())]
    if "paths" in record:
        more.append(f"Governs {_escaped(', '.join(record['paths']))}")
    if "exception_to" in record:
        more.append(f"An exception to {link(record['exception_to'])}")
    more += [f"{lead} {_escaped(record[key])}" for key, lead in _LEADS.items() if key in record]
    if "permalink" in record:
        more.append(f"Source: <{record['permalink']}>")
    if more:
        parts += ["## More Information", "\n".join(f"* {line}" for line in more)]
    return "\n\n".join(parts) + "\n"


def _ruled_out(record: Record) -> list[str]:
    options = (filter(None, (each["name"], each["why"])) for each in record.get("ruled_out", ()))
    listed = "\n".join(f"* {_escaped(': '.join(option))}" for option in options)
    return ["## Rejected Options", listed] if listed else []


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)
