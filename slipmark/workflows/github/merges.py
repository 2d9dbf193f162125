"""What GitHub says has reached the default branch since the repository was first watched."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import takewhile
from urllib.parse import urlencode

from pydantic import BaseModel

from slipmark.errors import NotFoundError, RefusedError
from slipmark.ledger.limits import storable
from slipmark.ledger.log import bookmarks
from slipmark.ledger.pulls import pull_queries
from slipmark.ledger.pulls.merges import NewCommit, landed_at, record_landing
from slipmark.ledger.pulls.model import PullRef
from slipmark.ledger.store import Ledger
from slipmark.workflows.github.client import GitHub
from slipmark.workflows.github.shapes import Activity, Commit, PullRequest

LAG = timedelta(minutes=15)  # how late something may appear in GitHub's listings
FORCED = "Force push"

_PUSHES = ("push", "force_push", "branch_creation")
_MERGES = ("pr_merge", "merge_queue_merge")


class Bookmark(BaseModel):
    """All is entered from `first` up to `until`. `tip` is the branch as git alone last saw it."""

    first: datetime
    until: datetime
    tip: str | None = None


def start_watching(ledger: Ledger, name: str) -> Bookmark:
    with ledger.reading() as db:
        if stored := bookmarks.get(db, f"landings:{name}"):
            return Bookmark.model_validate(stored)
    now = ledger.clock().replace(microsecond=0)
    return keep(ledger, name, Bookmark(first=now, until=now))


def keep(ledger: Ledger, name: str, bookmark: Bookmark) -> Bookmark:
    with ledger.database.writing() as db:
        bookmarks.put(db, f"landings:{name}", bookmark.model_dump(mode="json"))
    return bookmark


class MergeReader:
    def __init__(self, ledger: Ledger, github: GitHub, name: str, branch: str) -> None:
        self._ledger, self._github, self._name, self._branch = ledger, github, name, branch
        self._bookmark = start_watching(ledger, name)

    def catch_up(self) -> None:
        first, until = self._bookmark.first, self._bookmark.until
        since = max(first, until - LAG)
        activity = list(takewhile(lambda each: each.timestamp >= since, self._activity()))[::-1]
        path = "/pulls?state=closed&sort=updated&direction=desc"
        listing = self._github.each(self._name, path, PullRequest)
        closed = list(takewhile(lambda each: each.updated_at >= since, listing))[::-1]
        # Pushes come first: GitHub calls a pull request merged if a push merely contains it.
        for push in activity:
            if push.activity_type in _PUSHES:
                self._enter_push(push)
        for pull in closed:
            self.enter_merge(pull)
        times = [until, *(e.timestamp for e in activity), *(e.updated_at for e in closed)]
        unexplained = [
            each
            for each in activity
            if each.activity_type in _MERGES and not self._landed_at(each.after)
        ]
        # A merge that no pull request accounts for in time is entered as the push that it was.
        for merge in unexplained:
            if self._ledger.clock() - merge.timestamp > LAG:
                self._enter_push(merge)
        reached = min([max(times), *(each.timestamp for each in unexplained)])
        if reached != until or self._bookmark.tip:
            keep(self._ledger, self._name, Bookmark(first=first, until=reached))

    def enter_merge(self, pull: PullRequest) -> None:
        """Whether by a merge commit, a squash or a rebase, GitHub names the branch's new tip."""
        at, commit = pull.merged_at, pull.merge_commit_sha
        if not (at and commit and pull.base.ref == self._branch and at >= self._bookmark.first):
            return
        if self._landed_at(commit):
            return
        by = pull.merged_by or self._github.pull(PullRef(self._name, pull.number)).merged_by
        who, title = storable(by.login) if by else None, storable(pull.title)
        arrival = NewCommit(
            self._name, commit, at, pull.number, pull.head.sha, who, title, self._branch
        )
        record_landing(self._ledger, arrival)

    def _activity(self) -> Iterator[Activity]:
        path = "/activity?" + urlencode({"ref": f"refs/heads/{self._branch}"})
        return self._github.each(self._name, path, Activity)

    def _enter_push(self, push: Activity) -> None:
        commit, at, forced = push.after, push.timestamp, push.activity_type == "force_push"
        before = self._landed_at(commit)
        # A commit that has landed before can be pushed again, once a force push has removed it.
        event = str(push.id) if forced or (before and before < at) else None
        if self._landed_at(commit, event):
            return
        pull = None if event else self._fast_forwarded(commit)
        title = pull.title if pull else self._subject(commit)
        arrival = NewCommit(
            repo=self._name,
            commit=commit,
            at=at,
            number=pull.number if pull else None,
            head=commit,
            by=storable(push.actor.login) if push.actor else None,
            title=storable(f"{FORCED}: {title}" if forced else title),
            branch=self._branch,
            event=event,
        )
        record_landing(self._ledger, arrival)

    def _fast_forwarded(self, commit: str) -> PullRequest | None:
        """The checked pull request into this branch whose very head was pushed."""
        with self._ledger.reading() as db:
            numbers = pull_queries.checked_at(db, self._name, commit)
        for number in numbers:
            with suppress(NotFoundError):
                pull = self._github.pull(PullRef(self._name, number))
                abandoned = pull.state == "closed" and not pull.merged_at
                if (pull.base.ref, pull.head.sha) == (self._branch, commit) and not abandoned:
                    return pull
        return None

    def _subject(self, commit: str) -> str:
        try:
            found = self._github.get(self._name, f"/git/commits/{commit}", Commit)
        except RefusedError:
            return "(the commit is gone)"
        return found.message.partition("\n")[0]

    def _landed_at(self, commit: str, event: str | None = None) -> datetime | None:
        with self._ledger.reading() as db:
            return landed_at(db, self._name, commit, event)
