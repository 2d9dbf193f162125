"""A name that a binding decision rules out, and a place in the code that uses one."""

from dataclasses import dataclass

from slipmark.util.gitignore import matches_gitignore


@dataclass(frozen=True)
class Scope:
    """Gitignore-style paths, in one repository or in all. No paths means every file."""

    paths: tuple[str, ...] = ()
    repo: str | None = None

    def covers(self, path: str | None, repo: str | None) -> bool:
        """Return whether a file is in it. A path or a repository that is not known could be."""
        if self.repo and repo and self.repo.lower() != repo.lower():
            return False
        return not self.paths or path is None or matches_gitignore(path, self.paths)


@dataclass(frozen=True)
class Ban:
    """A name that a binding decision rules out within `scope`, apart from its `exceptions`.

    `ratified` is false for a name that was inferred from prose and that no person confirmed.
    `replaced` is the decision whose choice it was, if any.
    """

    decision: str
    name: str
    why: str | None
    ratified: bool
    statement: str
    permalink: str | None = None
    replaced: str | None = None
    scope: Scope = Scope()
    exceptions: tuple[Scope, ...] = ()

    def applies_to(self, path: str | None, repo: str | None) -> bool:
        """Return whether it forbids the name in a file. An exception must be known to cover it."""
        known = (e for e in self.exceptions if (path or not e.paths) and (repo or not e.repo))
        return self.scope.covers(path, repo) and not any(e.covers(path, repo) for e in known)


@dataclass(frozen=True)
class Finding:
    """A use of a banned name. `path` is from the repository's top level."""

    ban: Ban
    path: str
    line: int
    kind: str
    identifier: str

    def as_json(self) -> dict[str, object]:
        ban = self.ban
        return {
            "decision": ban.decision,
            "name": ban.name,
            "why": ban.why,
            "ratified": ban.ratified,
            "path": self.path,
            "line": self.line,
            "kind": self.kind,
            "identifier": self.identifier,
            "statement": ban.statement,
            "permalink": ban.permalink,
        }
