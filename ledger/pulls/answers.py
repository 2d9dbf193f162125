"""What the answers to a request for approval add up to.

Only `events_of` reads the ledger, so an auditor can repeat the rest from receipts.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from sqlite3 import Connection

from slipmark.ledger import kinds
from slipmark.ledger.kinds.pulls import (
    RequestApproved,
    RequestDenied,
    RequestEvent,
    RequestLapsed,
    RequestMade,
    RequestWithdrawn,
)
from slipmark.ledger.pulls.model import Answer, Denial, File, PullRef


def events_of(db: Connection, made: RequestMade, last: int | None) -> list[RequestEvent]:
    """Return the denials that a request began with, then what happened to it up to entry `last`."""
    own: list[RequestEvent] = []
    while last:
        event: RequestEvent = kinds.read(
            db, last, RequestApproved, RequestDenied, RequestWithdrawn, RequestLapsed
        )
        own.append(event)
        last = event.facts.get("follows")
    carried = [kinds.read(db, seq, RequestDenied) for seq in made.facts.get("denials", ())]
    return [*carried, *reversed(own)]


def standing(events: Iterable[RequestEvent]) -> tuple[list[Answer], list[Answer]]:
    """Return the approvals and the denials that count after these events, oldest first.

    A denial takes back every approval before it, and only its author's approval lifts it.
    """
    approvals: dict[str, Answer] = {}
    denials: dict[str, Answer] = {}
    for event in events:
        if event.kind == "request.approved":
            denials.pop(event.facts["by"], None)
            approvals[event.facts["by"]] = answer_of(event)
        elif event.kind == "request.denied":
            approvals.clear()
            denials[event.facts["by"]] = answer_of(event)
        elif event.kind == "request.approval_withdrawn":
            approvals.pop(event.facts["by"], None)
    return list(approvals.values()), list(denials.values())


def answer_of(entry: RequestApproved | RequestDenied) -> Answer:
    facts = entry.facts
    at = datetime.fromisoformat(entry.at)
    return Answer(entry.seq, facts["request"], facts["by"], facts["how"], at)


def lifting(denial: RequestDenied, events: Iterable[RequestEvent]) -> RequestApproved | None:
    """Return the approval by which the author of a denial took it back."""
    for each in events:
        is_later = each.seq > denial.seq
        if each.kind == "request.approved" and is_later and each.facts["by"] == denial.facts["by"]:
            return each
    return None


class RequestHistory:
    """Requests and their events, gathered from entries in the log's order."""

    def __init__(self) -> None:
        self.made: dict[int, RequestMade] = {}
        self.events: dict[int, list[RequestEvent]] = {}
        self.denied: dict[int, RequestDenied] = {}
        self._by_pull: dict[tuple[str | None, int | None], list[int]] = {}

    def add(self, entry: RequestMade | RequestEvent) -> None:
        """Raises LookupError if an entry that it rests on was not added first."""
        request = entry.facts["request"]
        if entry.kind != "request.made":
            self.events.setdefault(request, []).append(entry)
            if entry.kind == "request.denied":
                self.denied[entry.seq] = entry
            return
        self.made[request] = entry
        self.events[request] = [self.denied[seq] for seq in entry.facts.get("denials", ())]
        pull = (entry.facts.get("repo"), entry.facts.get("number"))
        self._by_pull.setdefault(pull, []).append(request)

    def denials(self, pull: PullRef, before: int, until: datetime | None = None) -> list[Denial]:
        """Return a pull request's denials as they were before an entry, and at a time."""

        def is_past(entry: RequestMade | RequestEvent) -> bool:
            # GitHub's times are in whole seconds.
            at = datetime.fromisoformat(entry.at).replace(microsecond=0)
            return entry.seq < before and (until is None or at <= until)

        past = {
            request: list(filter(is_past, self.events[request]))
            for request in self._by_pull.get(pull, ())
            if is_past(self.made[request])
        }
        # A denial can pass from card to card, and the last one says what became of it.
        return list({each.entry: each for each in _denials(self.made, past)}.values())


def _denials(
    made: Mapping[int, RequestMade], events: Mapping[int, Sequence[RequestEvent]]
) -> Iterator[Denial]:
    for story in events.values():
        lapsed = any(each.kind == "request.lapsed" for each in story)
        for entry in story:
            if entry.kind == "request.denied":
                asked = made[entry.facts["request"]].facts
                yield Denial(
                    entry=entry.seq,
                    request=asked["request"],
                    by=entry.facts["by"],
                    name=entry.fields.get("name"),
                    at=datetime.fromisoformat(entry.at),
                    rule=asked.get("rule"),
                    files=[File(**each) for each in asked["files"]],
                    status="lifted" if lifting(entry, story) else "lapsed" if lapsed else "stands",
                )
