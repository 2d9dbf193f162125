"""What the columns of a decision log are called, and which of them to read."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches

from slipmark.errors import InputError
from slipmark.util.text import some
from slipmark.workflows.importing.statuses import is_status

# Where a sheet has several names of one kind, the earliest here wins.
_NAMES = {
    "statement": (
        "statement, decision statement, decision made, decision taken, final decision, "
        "what was decided, what we decided, what did we decide, what did you decide, "
        "decision, decisions, "
        "decision text, decision description, decision summary, decision details, "
        "decision outcome, resolution, entscheidung, beschluss, karar, decisao, 决定, 决策, "
        "決定事項, 決定, outcome, summary, description, details, what"
    ),
    "title": "title, decision title, decision name, topic, subject, question, issue, thema, konu",
    "key": (
        "key, id, decision id, decision no, decision number, decision #, decision ref, ref, "
        "issue key, ref no, ref #, reference, no, nr, number, #, adr, 编号, 番号"
    ),
    "status": "status, decision status, current status, state, estado, statut, durum, 状态, 状態",
    "replaces": "replaces, supersedes, supercedes, replaces id, supersedes id, ersetzt",
    "replaced_by": "superseded by, superceded by, replaced by, successor, ersetzt durch",
    "at": (
        "at, decision date, date decided, decided on, decided at, date of decision, date made, "
        "date approved, approval date, approved on, date, when, decided, meeting date, "
        "date logged, date raised, created, created at, created time, timestamp, datum, fecha, "
        "tarih, 日期, 日付"
    ),
    "by": (
        "by, decided by, decision maker, decision makers, decider, deciders, made by, owner, "
        "decision owner, author, approved by, approver, who, who decided, dri, responsible, "
        "proposed by, raised by, verantwortlich, responsable, sorumlu, 负责人, 担当者"
    ),
    "channel": "channel, slack channel, channel id, channel name, kanal, canal",
    "permalink": "permalink, link, url, slack link, source link, links, thread, source",
    "quote": "quote",
    "paths": "paths, path, files",
    "repo": "repo",
    "reason": "reason, rationale, why, reasoning, justification, begrundung, motivo, gerekce",
    "ratified_by": "ratified by",
    "visibility": "visibility, privacy, confidentiality",
    "private": "private, is private, confidential",
    "ruled_out": "ruled out, rejected options, rejected alternatives, options rejected",
    "expires_at": "expires at, expires, expires on, expiry, expiry date, valid until",
    "review_at": "review at, review on, review date, next review",
    "exception_to": "exception to",
    "may_reverse": "may reverse",
    "approved": "approved, agreed, accepted, signed off",
    "type": "type, item type, entry type, issue type, raid, raid type, category",
}
_MEANINGS = {
    name: (kind, rank)
    for kind, names in _NAMES.items()
    for rank, name in enumerate(names.split(", "))
}
# These headings also stand in for the author and the statement.
_SECOND_MEANINGS = {
    "owner": ("owner", "decision owner"),
    "details": ("details", "decision details"),
}
_KINDS = (*_NAMES, *_SECOND_MEANINGS)
_CONFLUENCE = {"status", "stakeholders", "outcome"}  # where Decision contains the page's title
_YES_OR_NO = re.compile(r"(?P<yes>y|yes|true|x|[✅✔✓☑]\ufe0f?)|n|no|false|❌", re.IGNORECASE)
_SAMPLE = 1_000  # rows

Row = Mapping[int, str]


def parse_mapping(pairs: Sequence[str]) -> dict[str, str]:
    """The operator's `KEY=HEADING` pairs, as each heading's kind."""
    named = {}
    for pair in pairs:
        kind, _, heading = (part.strip() for part in pair.partition("="))
        if kind.lower() not in _KINDS or not heading:
            raise InputError(
                f"Write --column like statement=Name; before the = put one of {', '.join(_KINDS)}."
            )
        named[heading.casefold()] = kind.lower()
    return named


def meaning(heading: str) -> str | None:
    return _MEANINGS.get(_plain(heading), (None,))[0]


def meanings(header: Sequence[str], named: Mapping[str, str]) -> dict[str, list[int]]:
    """The positions of each kind of column, the likeliest first."""
    known = []
    for position, cell in enumerate(header):
        if cell.casefold() in named:
            known.append((named[cell.casefold()], 0, position))
        elif usual := cell and _usual(cell):
            known += [] if usual[0] in named.values() else [(*usual, position)]
    found: dict[str, list[int]] = {}
    for kind, _, position in sorted(known):
        found.setdefault(kind, []).append(position)
    for kind, headings in _SECOND_MEANINGS.items():
        if same := [at for at, cell in enumerate(header) if _plain(cell) in headings]:
            found.setdefault(kind, same)
    # Notion calls a page's title Name, which in other logs is a person's.
    is_needed = "statement" not in found or found.keys() & {"replaces", "replaced_by"}
    names = [at for at, cell in enumerate(header) if cell.lower() == "name"]
    if names and "status" in found and is_needed and "name" not in named:
        found.setdefault("title", names)
    return found


def choose(
    header: Sequence[str], named: Mapping[str, str], body: Sequence[Row], notes: list[str]
) -> dict[str, int]:
    """One column of each kind. A heading can mislead, so the cells beneath it have a say."""

    def mostly(position: int, test: Callable[[str], object]) -> bool:
        cells = [row[position] for row in body[:_SAMPLE] if position in row]
        return 2 * sum(map(bool, map(test, cells))) > len(cells)

    if missing := named.keys() - {cell.casefold() for cell in header}:
        raise InputError(f'No column is called "{min(missing)}"; there are {some(header, 20)}.')
    kinds = meanings(header, named)
    texts = kinds.get("statement", [])
    # Some logs describe a matter in one column, and say "Approved" under Decision or Resolution.
    if texts and len(texts) + len(kinds.get("title", ())) > 1 and mostly(texts[0], is_status):
        kinds["verdict"] = [texts.pop(0)]
    # Others ask a question under Decision, and answer it under Outcome.
    if len(texts) > 1 and (
        mostly(texts[0], lambda cell: cell.endswith("?"))
        or ("title" not in kinds and {*map(_plain, header)} >= _CONFLUENCE)
    ):
        kinds["title"] = [texts.pop(0)]
    kinds["details"] = [at for at in kinds.get("details", ()) if at not in texts[:1]]
    texts[1:] = [at for at in texts[1:] if at not in kinds["details"]]
    if len(texts) > 1:
        notes.append(
            f'The statements are from "{header[texts[0]]}"; for another column, add '
            f'--column "statement={header[texts[1]]}" to the first import.'
        )
    # A log of risks, actions and decisions says which each row is. Other types are only topics.
    kinds["type"] = [
        position
        for position in kinds.get("type", ())
        if any(row.get(position, "").lower() in ("decision", "decisions") for row in body)
    ]
    if "approved" in kinds and not mostly(kinds["approved"][0], _YES_OR_NO.fullmatch):
        del kinds["approved"]
    chosen = {kind: positions[0] for kind, positions in kinds.items() if positions}
    _account_for_the_rest(header, chosen, notes)
    return chosen


def is_yes(cell: str) -> bool:
    answer = _YES_OR_NO.fullmatch(cell)
    return bool(answer and answer["yes"])


def _account_for_the_rest(header: Sequence[str], chosen: dict[str, int], notes: list[str]) -> None:
    unused = [name[:40] for at, name in enumerate(header) if name and at not in chosen.values()]
    # Dropping one of these would publish a private decision, or revive a replaced one.
    vital = [kind for kind in ("channel", "replaces", "status", "visibility") if kind not in chosen]
    for name in unused:
        if meant := get_close_matches(name.lower(), vital, n=1, cutoff=0.85):
            raise InputError(f'Rename the column "{name}" to "{meant[0]}", or remove it.')
    if unused:
        notes.append(f"These columns were not used: {some(unused, 20)}.")


def _usual(heading: str) -> tuple[str, int] | None:
    """Of a heading like "Rationale / Comments", the first part counts."""
    return _MEANINGS.get(_plain(heading)) or _MEANINGS.get(_plain(heading.partition("/")[0]))


def _plain(cell: str) -> str:
    spaced = re.sub(
        r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"\(.*?\)|\[.*?\]", "", cell[:80], flags=re.S)
    )
    letters = unicodedata.normalize("NFKD", spaced.casefold())
    bare = "".join(each for each in letters if not unicodedata.combining(each))
    return " ".join(re.findall(r"[^\W_]+|#", bare))
