"""Finds the few decisions that apply to what a person has just asked an agent to do."""

from dataclasses import replace
from itertools import pairwise

from slipmark.engines.conflicts import plans
from slipmark.engines.conflicts.names import name_key, tokens
from slipmark.ledger.access import Viewer
from slipmark.ledger.decisions import binding, notes, queries
from slipmark.ledger.decisions.notes import Note
from slipmark.ledger.decisions.question_scope import AskedFrom
from slipmark.ledger.store import Ledger

MOST_NOTES = 5

_TOPIC_CHARACTERS = 1_000
_SENTENCES = 3
_UNSURE = 2
# Nobody asked, so a candidate must be more likely than not to be on the subject.
_LIKELY = 0.5


def for_prompt(ledger: Ledger, viewer: Viewer, prompt: str, repo: str | None) -> list[Note]:
    """Return the decisions that it conflicts with, then those on its subject. No hosted model."""
    conflicts: dict[int, list[str]] = {}
    sure: list[int] = []
    unsure: list[int] = []
    for topic in _topics(ledger, viewer, prompt):
        answer = binding.find_answer(
            ledger, viewer, topic, consult=False, asked=AskedFrom(repo=repo)
        )
        for each in answer.conflicts:
            # A prompt about an exception may well be within it; the edit's path will tell.
            if not (answer.decision and answer.rule and answer.rule.ref == each.decision):
                conflicts.setdefault(queries.parse_ref(each.decision), []).append(each.name)
        if answer.decision:
            around = (answer.rule, answer.decision, *answer.exceptions)
            sure += [each.id for each in around if each]
        elif answer.verdict == "unsure":
            here = [d for d in answer.leads if not (d.repo and repo) or _same(d.repo, repo)]
            unsure += [each.id for each in here if each.score >= _LIKELY][:_UNSURE]
    ids = list(dict.fromkeys([*conflicts, *sure, *unsure]))[:MOST_NOTES]
    with ledger.reading() as db:
        found = {queries.parse_ref(n.decision): n for n in notes.of_decisions(db, viewer, ids)}
    return [
        replace(
            note,
            conflicts=list(dict.fromkeys(conflicts.get(number, ()))),
            unsure=number not in conflicts and number not in sure,
        )
        for number, note in found.items()
    ]


def _topics(ledger: Ledger, viewer: Viewer, prompt: str) -> list[str]:
    """Return the prompt's start, and the sentences that a long prompt would drown out."""
    topics = [prompt]
    if len(sentences := plans.statements(prompt)) > 1:
        with ledger.reading() as db:
            names = set(map(name_key, notes.stored_names(db, viewer)))
        naming = (each for each in sentences if not names.isdisjoint(_name_keys(each)))
        topics += list(dict.fromkeys(naming))[:_SENTENCES]
    return list(dict.fromkeys(filter(None, (each.strip()[:_TOPIC_CHARACTERS] for each in topics))))


def _name_keys(sentence: str) -> set[str]:
    """Return the key of each word, and of each two words in a row."""
    words = tokens(sentence)
    return {*map(name_key, words), *map("".join, pairwise(words))}


def _same(repo: str, other: str) -> bool:
    return repo.lower() == other.lower()
