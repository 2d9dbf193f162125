"""Publishes `Slipmark policy`. GitHub is asked what it shows, so a repeat changes nothing."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlencode

from slipmark.errors import RefusedError, UnavailableError
from slipmark.ledger.log import bookmarks
from slipmark.ledger.log.queues import Job
from slipmark.ledger.pulls import pull_queries
from slipmark.ledger.pulls.model import Pull, PullRef
from slipmark.ledger.pulls.notifications import PullPayload
from slipmark.ledger.store import Ledger
from slipmark.workflows.github.client import GitHub
from slipmark.workflows.github.credentials import App
from slipmark.workflows.github.outcome import OVERRIDDEN, WITHDRAWN, CheckConclusion, outcome_of
from slipmark.workflows.github.shapes import CheckRuns, PullRequest, Repository, Status
from slipmark.workflows.pulls.repos import Repos

NAME = "Slipmark policy"
REMEMBER_SECONDS = 400 * 24 * 3600


@dataclass(frozen=True)
class Publisher:
    """One job at a time: two pull requests can share a commit, and so a check."""

    ledger: Ledger
    repos: Repos
    github: GitHub
    server_url: str

    def publish(self, job: Job[PullPayload]) -> None:
        ref = PullRef.of(job.payload)
        repo = self.repos.find(ref.repo)
        repository = self.github.repository(ref.repo, repo) if repo else None
        if repository is None:
            return
        own, key = self.github.pull(ref), f"github:published:{ref}"
        with self.ledger.reading() as db:
            earlier = [each for each in bookmarks.get(db, key) or () if each != own.head.sha]
        self._remember(key, [*earlier, own.head.sha])
        try:
            self._publish_on(ref.repo, repository, own.head.sha, own)
        except RefusedError as error:
            # Dropping the job could leave a green check standing.
            raise UnavailableError(str(error)) from None
        for commit in earlier:
            with suppress(RefusedError):  # it is gone
                self._publish_on(ref.repo, repository, commit, own)
        self._remember(key, [own.head.sha])

    def _remember(self, key: str, commits: list[str]) -> None:
        """The commits whose check may still speak of this pull request."""
        with self.ledger.database.writing() as db:
            bookmarks.put(db, key, commits, seconds=REMEMBER_SECONDS)

    def _publish_on(self, name: str, repository: Repository, commit: str, own: PullRequest) -> None:
        pulls = self._sharing(name, commit, own)
        if not pulls and own.merged_at and own.head.sha == commit:
            return
        check = check_on(self.github, name, commit)
        if pulls:
            outcome = outcome_of(pulls, self.server_url, public=not repository.private)
            # With no check at all, GitHub already waits.
            if check.shown or outcome.state != "pending":
                check.show(outcome)
        elif check.shown and check.shown.title.startswith(OVERRIDDEN):
            # Or pushing it again, here or in another pull request, would bring the green back.
            check.show(WITHDRAWN)

    def _sharing(self, name: str, commit: str, own: PullRequest) -> dict[int, Pull | None]:
        """The open pull requests with this head; None for one that is not checked as it stands."""
        listed = {each.number: each for each in self.github.open_pulls(name)}
        with self.ledger.reading() as db:
            numbers = pull_queries.open_at(db, name, commit)
        # A listing can be behind, and can skip one when another closes between two pages.
        for number in numbers - listed.keys() - {own.number}:
            listed[number] = self.github.pull(PullRef(name, number))
        listed[own.number] = own
        return {
            each.number: self._checked(name, each)
            for each in listed.values()
            if each.state == "open" and each.head.sha == commit
        }

    def _checked(self, name: str, on_github: PullRequest) -> Pull | None:
        with self.ledger.reading() as db:
            pull = pull_queries.find_pull(db, PullRef(name, on_github.number), self.ledger.clock())
        if pull and (pull.run.commit, pull.run.branch) == (on_github.head.sha, on_github.base.ref):
            return pull
        return None


class _CheckRun:
    """A change is a new run, as a completed one cannot be made to wait again. The newest counts."""

    def __init__(self, github: GitHub, name: str, commit: str, app: int) -> None:
        self._github, self._name, self._commit = github, name, commit
        query = urlencode({"check_name": NAME, "app_id": app})
        listed = github.get(name, f"/commits/{commit}/check-runs?{query}", CheckRuns).check_runs
        self.shown = None
        if run := max(listed, key=lambda each: each.id, default=None):
            title, summary = run.output.title or "", run.output.summary or ""
            self.shown = CheckConclusion(
                run.conclusion or "pending", title, summary, run.details_url
            )

    def show(self, outcome: CheckConclusion) -> None:
        if _says(self.shown, outcome):
            return
        body: dict[str, Any] = {
            "name": NAME,
            "head_sha": self._commit,
            "status": "in_progress",
            "output": {"title": outcome.title, "summary": outcome.summary},
        }
        if outcome.annotations:
            body["output"]["annotations"] = outcome.annotations
        if outcome.state != "pending":
            body |= {"status": "completed", "conclusion": outcome.state}
        if outcome.url:
            body["details_url"] = outcome.url
        self._github.write(self._name, "/check-runs", body)


class _CommitStatus:
    def __init__(self, github: GitHub, name: str, commit: str) -> None:
        self._github, self._name, self._commit = github, name, commit
        newest_first = github.each(name, f"/commits/{commit}/statuses", Status)
        self.shown = None
        if status := next((each for each in newest_first if each.context == NAME), None):
            self.shown = CheckConclusion(
                status.state, status.description or "", "", status.target_url
            )

    def show(self, outcome: CheckConclusion) -> None:
        if _says(self.shown, replace(outcome, summary="")):
            return
        status = Status(
            context=NAME, state=outcome.state, description=outcome.title, target_url=outcome.url
        )
        self._github.write(self._name, f"/statuses/{self._commit}", dict(status))


def check_on(github: GitHub, name: str, commit: str) -> _CheckRun | _CommitStatus:
    """Return the check on a commit: an App's check run, or else a commit status."""
    if isinstance(github.credential, App):
        return _CheckRun(github, name, commit, github.credential.installation(name).app_id)
    return _CommitStatus(github, name, commit)


def _says(shown: CheckConclusion | None, wanted: CheckConclusion) -> bool:
    """A newer run's link alone is no change: after 1,000 statuses a commit takes no more."""
    if shown is None or replace(shown, url=None) != replace(wanted, url=None):
        return False
    return wanted.url is None or (shown.url or "").startswith(wanted.url.rpartition("/runs/")[0])
