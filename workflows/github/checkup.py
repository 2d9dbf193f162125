"""The lines of `slipmark doctor` about GitHub. Nothing is written there."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from engines.errors import SlipmarkError, UnavailableError
from workflows.checks import Check
from workflows.github.client import GitHub
from workflows.github.credentials import App
from workflows.github.shapes import Activity, PullRequest
from workflows.pulls.mirror import Mirror
from workflows.pulls.repos import Repo, Repos

PERMISSIONS = {"checks": "write", "contents": "read", "metadata": "read", "pull_requests": "read"}


def check_repositories(label: str, github: GitHub, repos: Repos) -> Iterator[Check]:
    if not repos.configured:
        remedy = 'Add a table [repos."OWNER/NAME"] to slipmark.toml.'
        yield Check(label, "warning", "no repository is configured, so none is polled", remedy)
    for key in repos.configured:
        try:
            names = [key]
            if key.endswith("/*"):
                names = github.repositories(key.removesuffix("/*"))
                if not names:
                    raise github.unknown(key)
                yield Check(label, "ok", f"repositories in {key}: {len(names):,}; one is tried")
            yield _check(label, github, names[0], repos.require(names[0]))
        except SlipmarkError as error:
            yield Check.from_message(label, "failed", f"{key}: {error}")


def _check(label: str, github: GitHub, name: str, repo: Repo) -> Check:
    found = github.repository(name, repo)
    if found is None:
        remedy = "If it is on GitHub, give the credential access to it."
        return Check(label, "warning", f"{name} is watched through git alone", remedy)
    if found.full_name.lower() != name:
        raise UnavailableError(f"it is now {found.full_name}; rename its table in slipmark.toml")
    if isinstance(github.credential, App):
        form, granted = "a check run", github.credential.installation(name).permissions
        missing = [
            f"{permission}: {level}"
            for permission, level in PERMISSIONS.items()
            if granted.get(permission) not in (level, "write")
        ]
        if missing:
            raise UnavailableError(
                f"the App lacks {', '.join(missing)}; grant that, and accept it in the installation"
            )
    else:
        form = "a commit status"
        if not found.permissions.get("push"):
            raise UnavailableError("the token cannot set statuses; give its owner write access")
    github.get(name, "/pulls?per_page=1", list[PullRequest])
    github.get(name, "/activity?per_page=1", list[Activity])
    with TemporaryDirectory() as folder:
        Mirror(Path(folder)).list_remote(github.remote(name, repo), "HEAD")
    if repo.private and not found.private:
        detail = f"{name} is public, so its check leaves out the link to its private proof page"
        return Check(label, "warning", detail, "Set `private = false` in its table to publish it.")
    return Check(label, "ok", f"{name} can be polled and fetched, and gets {form}")
