"""Checks a commit from the server's own copy of it. An upload only says which commit to check."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from slipmark.errors import NotFoundError, RefusedError, SlipmarkError, UnavailableError
from slipmark.ledger.limits import storable
from slipmark.ledger.log import entries
from slipmark.ledger.log.queues import Job
from slipmark.ledger.pulls import notifications, pull_queries, runs
from slipmark.ledger.pulls.model import (
    Failure,
    Pull,
    PullCheck,
    PullRef,
    Request,
    Run,
    Trigger,
    short_hash,
)
from slipmark.ledger.pulls.notifications import RecheckPayload
from slipmark.ledger.pulls.runs import Provenance
from slipmark.ledger.slack import channels
from slipmark.ledger.store import Ledger
from slipmark.workflows.attesting import LedgerDecisions
from slipmark.workflows.pulls.conflicts import public_bans
from slipmark.workflows.pulls.findings import Inspection, unverifiable
from slipmark.workflows.pulls.forge import Description, Forge
from slipmark.workflows.pulls.mirror import Mirror, Tips
from slipmark.workflows.pulls.repos import Repo, Repos
from slipmark.workflows.service.local_ledger import LocalLedger

FOLDER = "repos"


@dataclass(frozen=True)
class Upload:
    """`origin` is the same for a resent upload. `claimed` is recorded, and never believed.

    `head` stands in where `commit` is a trial merge that GitHub has since replaced.
    """

    repo: str
    number: int | None
    commit: str
    by: str
    origin: str | None = None
    claimed: Literal["passed", "refused"] | None = None
    head: str | None = None


@dataclass(frozen=True)
class _Fetched:
    name: str
    number: int | None
    repo: Repo
    mirror: Mirror
    tips: Tips
    description: Description


class Checker:
    def __init__(self, ledger: Ledger, repos: Repos, forge: Forge) -> None:
        self.repos = repos
        self._ledger = ledger
        self._forge = forge
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def check_upload(self, upload: Upload) -> Run:
        with self._ledger.reading() as db:
            if known := runs.with_origin(db, upload.origin):
                return known
        with self._fetched(upload.repo.lower(), upload.number) as fetched:
            tips, commit = fetched.tips, upload.commit
            if tips.head and commit == tips.merge:
                commit = fetched.mirror.merged_head(commit) or commit
            elif tips.head and upload.head and not fetched.mirror.leads_to(commit, tips.head):
                commit = upload.head
            if not fetched.mirror.leads_to(commit, tips.head or tips.base):
                place = f"#{upload.number}" if upload.number else "'s default branch"
                raise RefusedError(
                    f"The commit {commit[:12]} is not in {fetched.name}{place}, so nothing was "
                    "recorded. Push it first, and check the pull request's number."
                )
            run = self._check(fetched, commit, "upload", upload)
            pull = self._pull(fetched)
            # A late upload is also the news that the head has moved on.
            if pull and pull.run.commit != tips.head:
                with self._ledger.writing() as tx:
                    notifications.recheck(tx, pull.ref, "push")
            return run

    def check_head(self, ref: PullRef, trigger: Trigger) -> Run:
        with self._fetched(ref.repo, ref.number) as fetched:
            return self._check(fetched, str(fetched.tips.head), trigger, None)

    def check_queued(self, ref: PullRef, commit: str, members: Sequence[Pull]) -> Run:
        """Check a merge queue's commit, with the approvals and overrides of its pull requests.

        The earlier run is returned for as long as none of them has changed.
        """
        requests = [each for pull in members for each in pull.requests]
        overrides = [each for pull in members for each in pull.overrides]
        answers = [(each.id, each.last_event) for each in requests]
        state = [ref, commit, [p.run.id for p in members], [o.id for o in overrides], answers]
        origin = f"queue:{short_hash(state)}"
        with self._ledger.reading() as db:
            if known := runs.with_origin(db, origin):
                return known
        with self._fetched(ref.repo, ref.number, commit) as fetched:
            check = self._inspect(fetched, commit, "queue", requests)
            check.failures = [_as_overridden(each, commit, members) for each in check.failures]
            keys = {each.key for each in check.failures}
            check.overrides = [each.id for each in overrides if not keys.isdisjoint(each.covers)]
            return runs.record_run(self._ledger, check, self._provenance(fetched, "server", origin))

    def handle_recheck(self, job: Job[RecheckPayload]) -> None:
        ref = PullRef.of(job.payload)
        try:
            self.check_head(ref, job.payload["trigger"])
        except RefusedError:
            # No longer configured, or gone from the remote: its old state must not stand.
            runs.record_open(self._ledger, ref, is_open=False)

    def tips_of(self, name: str, pattern: str) -> dict[str, str]:
        """The remote's refs that match, without a fetch."""
        remote = self._forge.remote(name, self.repos.require(name))
        return self._mirror(name).list_remote(remote, pattern)

    @contextmanager
    def base_of(
        self, name: str, branch: str | None, commit: str | None = None
    ) -> Iterator[tuple[Mirror, str]]:
        """Fetch a branch, and a commit too if given. Yields the server's copy and the tip."""
        repo, mirror = self.repos.require(name), self._mirror(name)
        with self._locks[name]:
            yield mirror, mirror.fetch(self._forge.remote(name, repo), None, branch, commit).base

    def _mirror(self, name: str) -> Mirror:
        return Mirror(self._ledger.home / FOLDER / name.replace("/", "+"))

    @contextmanager
    def _fetched(
        self, name: str, number: int | None, head: str | None = None
    ) -> Iterator[_Fetched]:
        """The lock lasts from the fetch to the record, so a later run is never of an older head."""
        repo = self.repos.require(name)
        with self._locks[name]:
            description = self._forge.describe(PullRef(name, number or 0), repo)
            mirror = self._mirror(name)
            tips = mirror.fetch(
                self._forge.remote(name, repo), number, description.base, head or description.head
            )
            if number and tips.head is None:
                raise NotFoundError(f"{name} has no pull request {number}; check the number.")
            yield _Fetched(name, number, repo, mirror, tips, description)

    def _pull(self, fetched: _Fetched) -> Pull | None:
        with self._ledger.reading() as db:
            ref = PullRef(fetched.name, fetched.number or 0)
            return pull_queries.find_pull(db, ref, self._ledger.clock())

    def _check(
        self, fetched: _Fetched, commit: str, trigger: Trigger, upload: Upload | None
    ) -> Run:
        pull = self._pull(fetched)
        check = self._inspect(fetched, commit, trigger, pull.requests if pull else [])
        check.claimed = upload.claimed if upload else None
        by, origin = (upload.by, upload.origin) if upload else ("server", None)
        provenance = self._provenance(fetched, by, origin, at_head=commit == fetched.tips.head)
        return runs.record_run(self._ledger, check, provenance)

    def _inspect(
        self, fetched: _Fetched, commit: str, trigger: Trigger, requests: Sequence[Request]
    ) -> PullCheck:
        ledger, name, description = self._ledger, fetched.name, fetched.description
        with ledger.reading() as db:
            size = entries.head(db).size
        root, decisions = fetched.mirror.folder, LedgerDecisions(lambda: LocalLedger(ledger))
        inspection = Inspection(
            root,
            commit,
            name,
            fetched.repo,
            decisions,
            bans=lambda: public_bans(ledger),
            against_base=bool(fetched.number),
        )
        try:
            fetched.mirror.check_out(commit)
            found = inspection.findings(requests)
        except UnavailableError:
            raise
        except SlipmarkError as error:
            found = unverifiable(commit, error, root)
        return PullCheck(
            repo=name,
            number=fetched.number,
            commit=commit,
            base=fetched.tips.base,
            branch=description.base,
            trigger=trigger,
            ledger_size=size,
            title=description.title and storable(description.title),
            author=description.author and storable(description.author),
            **dict(found),
        )

    def _provenance(
        self, fetched: _Fetched, by: str, origin: str | None, *, at_head: bool = False
    ) -> Provenance:
        routed = fetched.repo.channel or self._ledger.rules.review_channel
        with self._ledger.reading() as db:
            channel = channels.find(db, routed) or routed
        private = fetched.repo.private or fetched.description.private
        return Provenance(by, at_head, private, channel, origin)


def _as_overridden(failure: Failure, commit: str, members: Sequence[Pull]) -> Failure:
    """Bind a failure of the whole commit to the head on which that failure was overridden."""
    for pull in members if failure.bound_to == commit else ():
        at_head = failure.model_copy(update={"bound_to": pull.run.commit})
        if any(at_head.key in each.covers for each in pull.overrides):
            return at_head
    return failure
