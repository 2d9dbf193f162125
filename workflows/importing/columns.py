"""What the columns of a decision log are called."""

import re
import unicodedata
from collections.abc import Sequence

# Where a sheet has several names of one kind, the earliest here wins.
_NAMES = {
    "statement": (
        "statement, decision statement, decision made, decision taken, final decision, "
        "what was decided, what we decided, what did we decide, decision, decisions, "
        "decision text, decision description, decision summary, decision details, "
        "decision outcome, resolution, entscheidung, beschluss, karar, decisao, 决定, 决策, "
        "決定事項, 決定, outcome, description, summary, details, what"
    ),
    "title": "title, decision title, decision name, topic, subject, question, issue, thema, konu",
    "key": (
        "key, id, decision id, decision no, decision number, decision #, decision ref, ref, "
        "ref no, ref #, reference, no, nr, number, #, adr, 编号, 番号"
    ),
    "status": "status, decision status, current status, state, estado, statut, durum, 状态, 状態",
    "replaces": "replaces, supersedes, supercedes, replaces id, supersedes id, ersetzt",
    "replaced_by": "superseded by, superceded by, replaced by, successor, ersetzt durch",
    "at": (
        "at, decision date, date decided, decided on, decided at, date of decision, date made, "
        "date approved, approval date, approved on, date, when, decided, meeting date, "
        "date logged, date raised, created, created at, timestamp, datum, fecha, tarih, 日期, 日付"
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
    "visibility": "visibility",
}
_MEANINGS = {
    name: (kind, rank)
    for kind, names in _NAMES.items()
    for rank, name in enumerate(names.split(", "))
}


def meanings(header: Sequence[str]) -> dict[str, list[int]]:
    """The positions of each kind of column, the likeliest first."""
    known = [(_MEANINGS.get(_plain(cell)), position) for position, cell in enumerate(header)]
    found: dict[str, list[int]] = {}
    for (kind, _), position in sorted((meaning, at) for meaning, at in known if meaning):
        found.setdefault(kind, []).append(position)
    return found


def _plain(cell: str) -> str:
    spaced = re.sub(
        r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"\(.*?\)|\[.*?\]", "", cell[:80], flags=re.S)
    )
    letters = unicodedata.normalize("NFKD", spaced.casefold())
    bare = "".join(each for each in letters if not unicodedata.combining(each))
    return " ".join(re.findall(r"[^\W_]+|#", bare))
