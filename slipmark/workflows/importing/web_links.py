"""Links to imported files: on the web where git knows the repository's host, else on this disk."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from slipmark.engines.gate.repo.git import GitError, find_repository

# A user name, a token and an SSH port are no part of the web address.
_REMOTE = re.compile(
    r"(?:(?P<web>https?)://(?:[^/]*@)?(?P<site>[\w.-]+(?::\d+)?)/"
    r"|(?:ssh|git)://(?:[^/]*@)?(?P<host>[\w.-]+)(?::\d+)?/|(?:[^/@]+@)?(?P<scp>[\w-]+\.[\w.-]+):/?)"
    r"(?P<path>[\w.~%/-]+?)(?:\.git)?/?"
)


def linker(folder: Path) -> Callable[[Path], str]:
    """Return a function that gives the link to a file beneath `folder`."""
    with suppress(GitError):
        if repository := find_repository(folder, os.environ):
            remotes = (repository.ask("remote") or "origin").split()
            name = "origin" if "origin" in remotes else remotes[0]
            address = repository.ask("config", "--get", f"remote.{name}.url")
            if remote := _REMOTE.fullmatch(address or ""):
                head = repository.ask("symbolic-ref", "--quiet", f"refs/remotes/{name}/HEAD")
                # The default branch, since a link to one commit would go out of date.
                start = _start(remote, (head or "HEAD").removeprefix(f"refs/remotes/{name}/"))
                top = repository.top

                def link(file: Path) -> str:
                    path = file.parent.resolve() / file.name
                    return start + quote(os.fsencode(path.relative_to(top).as_posix()))

                return link
    return lambda file: file.resolve().as_uri()


def _start(remote: re.Match[str], branch: str) -> str:
    host, path = remote["site"] or remote["host"] or remote["scp"], remote["path"]
    if host == "ssh.dev.azure.com":
        host, path = "dev.azure.com", "/_git/".join(path.removeprefix("v3/").rsplit("/", 1))
    page = f"{remote['web'] or 'https'}://{host.removeprefix('ssh.')}/{path}"
    if "/_git/" in path:
        return f"{page}?path=/"
    views = {"gitlab": "-/blob", "bitbucket": "src", "codeberg": "src", "gitea": "src"}
    view = next((view for name, view in views.items() if name in host), "blob")
    return f"{page}/{view}/{quote(branch)}/"
