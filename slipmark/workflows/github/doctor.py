"""The lines of `slipmark doctor` about GitHub. Nothing is written there."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from slipmark.errors import SlipmarkError, UnavailableError
from slipmark.workflows.checks import DoctorCheck
from slipmark.workflows.github.client import GitHub
from slipmark.workflows.github.credentials import App
from slipmark.workflows.github.shapes import Activity, PullRequest
from slipmark.workflows.pulls.mirror import Mirror
from slipmark.workflows.pulls.repos import Repo, Repos

PERMISSIONS = {"checks": "write", "contents": "read", "metadata": "read", "pull_requests": "read"}
# Never used, but a ruleset accepts only an App that has it as a required check's source.
RULESET_PERMISSION = "statuses"


def check_repositories(label: str, github: GitHub, repos: Repos) -> Iterator[DoctorCheck]:
    if not repos.configured:
        remedy = 'Add a table [repos."OWNER/NAME"] to slipmark.toml.'
        yield DoctorCheck(
            label, "warning", "no repository is configured, so none is polled", remedy
        )
    for key in repos.configured:
        try:
            names = [key]
            if key.endswith("/*"):
                names = github.repositories(key.removesuffix("/*"))
                if not names:
                    raise github.unknown(key)
                yield DoctorCheck(
                    label, "ok", f"repositories in {key}: {len(names):,}; one is tried"
                )
            yield _check(label, github, names[0], repos.require(names[0]))
        except SlipmarkError as error:
            yield DoctorCheck.from_message(label, "failed", f"{key}: {error}")


def _check(label: str, github: GitHub, name: str, repo: Repo) -> DoctorCheck:
    found = github.repository(name, repo)
    if found is None:
        remedy = "If it is on GitHub, give the credential access to it."
        return DoctorCheck(label, "warning", f"{name} is watched through git alone", remedy)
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
        form, granted = "a commit status", None
        if not found.permissions.get("push"):
            raise UnavailableError("the token cannot set statuses; give its owner write access")
    github.get(name, "/pulls?per_page=1", list[PullRequest])
    github.get(name, "/activity?per_page=1", list[Activity])
    with TemporaryDirectory() as folder:
        Mirror(Path(folder)).list_remote(github.remote(name, repo), "HEAD")
    if repo.private and not found.private:
        detail = f"{name} is public, so its check leaves out the link to its private proof page"
        return DoctorCheck(
            label, "warning", detail, "Set `private = false` in its table to publish it."
        )
    if granted is not None and granted.get(RULESET_PERMISSION) != "write":
        detail = f"a ruleset of {name} cannot name the App as the check's source"
        remedy = "Grant the App Commit statuses: write, and accept that in the installation."
        return DoctorCheck(label, "warning", detail, remedy)
    return DoctorCheck(label, "ok", f"{name} can be polled and fetched, and gets {form}")
