"""Checks a commit from the server's own copy of it. An upload only says which commit to check."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from slipmark.errors import NotFoundError, RefusedError, SlipmarkError, UnavailableError
from slipmark.ledger.limits import storable
from slipmark.ledger.log import entries
from slipmark.ledger.log.queues import Job
from slipmark.ledger.pulls import notifications, pull_queries, runs
from slipmark.ledger.pulls.model import Pull, PullCheck, PullRef, Run, Trigger
from slipmark.ledger.pulls.notifications import RecheckPayload
from slipmark.ledger.pulls.runs import Provenance
from slipmark.ledger.slack import channels
from slipmark.ledger.store import Ledger
from slipmark.workflows.attesting import LedgerDecisions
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
    def base_of(self, name: str, branch: str | None) -> Iterator[tuple[Mirror, str]]:
        """The server's copy, and the tip of a branch that was just fetched into it."""
        repo, mirror = self.repos.require(name), self._mirror(name)
        with self._locks[name]:
            yield mirror, mirror.fetch(self._forge.remote(name, repo), None, branch).base

    def _mirror(self, name: str) -> Mirror:
        return Mirror(self._ledger.home / FOLDER / name.replace("/", "+"))

    @contextmanager
    def _fetched(self, name: str, number: int | None) -> Iterator[_Fetched]:
        """The lock lasts from the fetch to the record, so a later run is never of an older head."""
        repo = self.repos.require(name)
        with self._locks[name]:
            description = self._forge.describe(PullRef(name, number or 0), repo)
            mirror = self._mirror(name)
            tips = mirror.fetch(
                self._forge.remote(name, repo), number, description.base, description.head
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
        ledger, name, description = self._ledger, fetched.name, fetched.description
        routed = fetched.repo.channel or ledger.rules.review_channel
        with ledger.reading() as db:
            size, channel = entries.head(db).size, channels.find(db, routed) or routed
        pull, root = self._pull(fetched), fetched.mirror.folder
        decisions = LedgerDecisions(lambda: LocalLedger(ledger))
        inspection = Inspection(root, commit, name, fetched.repo, decisions, bool(fetched.number))
        try:
            fetched.mirror.check_out(commit)
            found = inspection.findings(pull.requests if pull else [])
        except UnavailableError:
            raise
        except SlipmarkError as error:
            found = unverifiable(commit, error, root)
        check = PullCheck(
            repo=name,
            number=fetched.number,
            commit=commit,
            base=fetched.tips.base,
            branch=description.base,
            trigger=trigger,
            ledger_size=size,
            claimed=upload.claimed if upload else None,
            title=description.title and storable(description.title),
            author=description.author and storable(description.author),
            **dict(found),
        )
        provenance = Provenance(
            by=upload.by if upload else "server",
            at_head=commit == fetched.tips.head,
            private=fetched.repo.private or description.private,
            channel=channel,
            origin=upload.origin if upload else None,
        )
        return runs.record_run(ledger, check, provenance)
