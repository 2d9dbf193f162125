"""Where a workflow can fetch Slipmark. It is on no package index, so that is always a git URL."""

import json
import re
import subprocess
from importlib import metadata
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from slipmark.errors import InputError

# Narrow enough that neither part needs quoting in YAML or a shell, or can pose as an option.
_ADDRESS = re.compile(
    r"(?:(?P<scheme>https|ssh)://(?:(?P<user>[^/@\s]+)@)?(?P<host>\w[\w.-]*(?::\d+)?)/"
    r"|git@(?P<short_host>\w[\w.-]*):)"
    r"(?P<path>[\w~][\w.~%/-]*)(?:@(?P<ref>\w[\w./+-]*))?",
    re.ASCII,
)


class Source(NamedTuple):
    url: str
    ref: str | None

    @property
    def action(self) -> str | None:
        """The `uses:` value, which GitHub accepts only for its own repositories at a given ref."""
        found = re.fullmatch(r"https://github\.com/([\w-]+/[\w.-]+?)(?:\.git)?", self.url)
        return f"{found[1]}@{self.ref}" if found and self.ref else None


def parse_source(text: str) -> Source:
    """Reads GIT_URL[@REF]. A user name or password is dropped, since the result is committed."""
    found = _ADDRESS.fullmatch(text.strip().removeprefix("git+"))
    if not found:
        raise InputError(
            "--from takes a git address that GitHub's runners can reach, "
            "as https://HOST/PATH or git@HOST:PATH, and then @TAG or @COMMIT"
        )
    host, path = found["host"] or found["short_host"], found["path"].rstrip("/")
    if found["scheme"] == "https" or host == "github.com":
        return Source(f"https://{host}/{path}", found["ref"])
    return Source(f"ssh://git@{host}/{path}", found["ref"])


def installed_source() -> Source | None:
    """Where this copy came from, by the installer's own note (PEP 610), pinned to its commit."""
    try:
        note = json.loads(metadata.distribution("slipmark").read_text("direct_url.json") or "{}")
        match note:
            case {"url": str(url), "vcs_info": {"vcs": "git", "commit_id": str(commit)}}:
                return parse_source(f"{_origin(url) if url.startswith('file:') else url}@{commit}")
            case {"url": str(url), "dir_info": _}:
                return parse_source(f"{_origin(url)}@{_ask_clone(url, 'rev-parse', 'HEAD')}")
    except (ImportError, InputError, OSError, ValueError, subprocess.SubprocessError):
        pass
    return None


def _origin(clone: str) -> str:
    return _ask_clone(clone, "config", "--local", "remote.origin.url")


def _ask_clone(clone: str, *arguments: str) -> str:
    # Naming .git stops git from answering for some repository that merely contains the folder.
    git_dir = Path(url2pathname(urlsplit(clone).path), ".git")
    command = ["git", f"--git-dir={git_dir}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
