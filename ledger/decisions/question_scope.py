"""Choosing among decisions on one subject, by the channel or repository that a question is about.

The matcher reads only words. Where it is torn between two teams' decisions, or a rule and its
exception, it is asked again without the ones that do not apply.
"""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import lru_cache
from sqlite3 import Connection

from slipmark.engines.conflicts.names import mentions
from slipmark.engines.language.matching import Judgement, Match
from slipmark.engines.language.rivals import Rival
from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions import exceptions, queries, rejections
from slipmark.ledger.decisions.queries import Decision
from slipmark.ledger.decisions.topics import Topics

_CONTENDERS = 6
_SHORT_QUESTION = 7  # words
_AFFIX = re.compile(r"^(?:team|squad|eng|dev|proj)[-_]|[-_](?:team|squad|eng|devs?|private)$")
_GROUP = r"(?:team|squad|channel|folks|devs|group)"
_MAY_NAME_A_TEAM = re.compile(rf"#|\b{_GROUP}\b|\bdoes .* use\b", re.IGNORECASE)
# Channels and wordings that decide for every team.
_SHARED_CHANNEL = re.compile(
    r"^(?:eng|dev|tech)$|^all-|general|engineering|architecture|decisions|announce|company|security"
)
_FOR_EVERYONE = re.compile(r"\b(?:all|every) (?:teams?|services?|repos?)\b|everyone|-wide\b", re.I)


@dataclass(frozen=True)
class AskedFrom:
    """The channel's id, and the repository as OWNER/NAME. A question may name others itself."""

    channel: str | None = None
    repo: str | None = None


ANYWHERE = AskedFrom()


def judge(topics: Topics, question: str, asked: AskedFrom) -> tuple[Judgement, str | None]:
    """Return the matcher's judgement for this place, and why its best match may not apply here."""
    judgement = topics.judge(question)
    names = _channel_names(topics.db, topics.viewer, question)
    teams = _teams_in(question, names)
    # Most questions come from nowhere in particular. A repository's name has a slash.
    placed = teams or asked != ANYWHERE or "/" in question
    found = _contenders(topics, judgement) if placed or judgement.verdict == "unsure" else []
    repos = {d.repo.lower() for d in found if d.repo and d.repo.lower() in question.lower()}
    places = [_team_pattern(names[each]) for each in teams]
    places += [rf"(?i)(?:\b(?:in|for) )?{re.escape(each)}" for each in repos]
    if asked.repo and not repos:
        repos = {asked.repo.lower()}

    def again(without: Collection[Decision], wanted: Collection[Decision]) -> Judgement | None:
        text, left_out = _without(question, places), {each.id for each in without}
        passages = [each for each in topics.passages(text) if each.topic not in left_out]
        second = topics.index.matcher.judge(text, passages, topics.corpus)
        chosen = second.verdict == "binding" and _contenders(topics, second)[0] in wanted
        return second if chosen else None

    doubt = None
    for own, others in (_by_repo(found, repos), _by_channel(found, teams or {asked.channel})):
        if not own or not others or (judgement.verdict == "binding" and found[0] in own):
            continue
        # What merely comes up in the asker's channel must not hide another's decision.
        rivals = {each.topic: each.plausible for each in _rivals(topics, own[0], others)}
        named = bool(places) and judgement.verdict != "binding"
        without = [each for each in others if named or each.id in rivals]
        if without and (second := again(without, own)):
            judgement, found = second, _contenders(topics, second)
            break
        if judgement.verdict == "binding" and rivals.get(found[0].id):
            doubt = f"{found[0].ref} was decided elsewhere, and {own[0].ref} may apply here."
    if judgement.verdict == "unsure" and (family := _rule_and_exceptions(topics, found)):
        judgement = again(family, found[:1]) or judgement
    if rejections.asks_why(question):
        judgement = _why_not(topics, question, judgement)
    if judgement.verdict != "binding" or not placed:
        return judgement, None
    doubt = doubt or _made_elsewhere(_contenders(topics, judgement)[0], repos, teams, names)
    return replace(judgement, verdict="unsure", conflict=True) if doubt else judgement, doubt


def _contenders(topics: Topics, judgement: Judgement) -> list[Decision]:
    settled = [each.topic for each in judgement.matches if each.standing == "settled"]
    return topics.decisions(settled[:_CONTENDERS])


def _by_repo(
    found: list[Decision], repos: Collection[str]
) -> tuple[list[Decision], list[Decision]]:
    others = [each for each in found if repos and each.repo and each.repo.lower() not in repos]
    return [each for each in found if each not in others], others


def _by_channel(
    found: list[Decision], channels: Collection[str | None]
) -> tuple[list[Decision], list[Decision]]:
    own = [each for each in found if each.channel and each.channel in channels]
    return own, [each for each in found if each.channel and each not in own]


def _rivals(topics: Topics, own: Decision, others: list[Decision]) -> list[Rival]:
    return topics.rivals(own.statement, besides=own.id, also=[each.id for each in others])


def _rule_and_exceptions(topics: Topics, found: list[Decision]) -> list[Decision]:
    """Return the others that the best match's answer will show anyway."""
    if not any(each.exception_to for each in found):
        return []
    rules = [exceptions.rule_of(topics.db, topics.viewer, each) or each for each in found]
    return [each for each, rule in zip(found[1:], rules[1:], strict=True) if rule.id == rules[0].id]


def _why_not(topics: Topics, question: str, judgement: Judgement) -> Judgement:
    """Answer "why not Kafka?" with the decision that ruled it out, unless one about it binds."""
    rulings = rejections.rulings(topics.db, topics.viewer, question, mentions)
    ids = list(dict.fromkeys(queries.parse_ref(each.decision) for each in rulings))
    best = _contenders(topics, judgement)[:1] if judgement.verdict == "binding" else []
    about_it = best and any(mentions(best[0].statement, each.name) for each in rulings)
    if not ids or about_it or (best and best[0].id in ids):
        return judgement
    relevant = [each.topic for each in judgement.matches if each.relevant and each.topic in ids]
    ids = relevant or ids
    leading = [Match(each, 1 / len(ids), "settled", relevant=True, near=True) for each in ids]
    rest = [each for each in judgement.matches if each.topic not in ids]
    # The question may be about the other decision, and only mention the option.
    sure = len(ids) == 1 and (not best or len(question.split()) <= _SHORT_QUESTION)
    return Judgement("binding" if sure else "unsure", (*leading, *rest))


def _made_elsewhere(
    decision: Decision, repos: Collection[str], teams: Collection[str], names: dict[str, str]
) -> str | None:
    if repos and decision.repo and decision.repo.lower() not in repos:
        return f"{decision.ref} was made for {decision.repo}, so it may not apply here."
    name = names.get(decision.channel or "")
    if not teams or not name or decision.channel in teams or _SHARED_CHANNEL.search(name):
        return None
    covers = _FOR_EVERYONE.search(decision.statement)
    if covers or any(_said(decision.statement, names[each]) for each in teams):
        return None
    return f"{decision.ref} was decided in #{name}, so it may not apply to that team."


def _channel_names(db: Connection, viewer: Viewer, question: str) -> dict[str, str]:
    """Return each visible channel's name by its id. An import may give a name as the id."""
    if not _MAY_NAME_A_TEAM.search(question):
        return {}
    (names,) = db.execute(
        f"""SELECT json_group_object(id, coalesce(name, ltrim(id, '#'))) FROM channels c
            WHERE {viewer.sees("c.id")}""",
        viewer.parameters(),
    ).fetchone()
    return dict(json.loads(names))


def _team_name(channel: str) -> str:
    return r"[-_ ]".join(map(re.escape, re.split(r"[-_]", _AFFIX.sub("", channel.lower()))))


def _team_pattern(channel: str) -> str:
    team = _team_name(channel)
    return (
        rf"(?i)(?:\b(?:in|on|for) )?(?:#{re.escape(channel)}(?![\w-])"
        rf"|\b(?:the |our )?(?:{team} {_GROUP}|team {team})(?:['’]s)?\b"
        rf"|(?<=\bdoes ){team}(?= use\b))"
    )


def _teams_in(question: str, names: dict[str, str]) -> set[str]:
    """Return the ids of the channels whose teams a question names."""
    # Compiling a pattern is slow, and thousands of channels may start with the same word.
    said = f" {_spaced(question)} "
    return {
        channel
        for channel, name in names.items()
        if _team_words(name) in said and re.search(_team_pattern(name), question)
    }


@lru_cache(maxsize=16384)
def _team_words(channel: str) -> str:
    return f" {_spaced(_AFFIX.sub('', channel.lower()))} "


def _spaced(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.lower()))


def _said(statement: str, channel: str) -> bool:
    return re.search(rf"(?i)\b{_team_name(channel)}\b", statement) is not None


def _without(question: str, patterns: Collection[str]) -> str:
    """Leave out where a question names its place, since a statement seldom has those words."""
    for pattern in patterns:
        question = re.sub(pattern, "", question)
    return " ".join(question.split())
