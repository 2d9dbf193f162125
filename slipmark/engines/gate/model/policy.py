"""What a repository's policy can demand."""

from typing import Literal, NamedTuple

from slipmark.engines.gate.repo.globs import matches

POLICY_PATH = ".slipmark/policy.json"
GITHUB_ISSUER = "https://token.actions.githubusercontent.com"

KINDS = ("agent", "tool", "human")
REASONS = ("formatting", "trivial", "other")
HASH_MODES = ("byte", "normalised", "ast")
SCOPES = ("all", "changed")
CONFLICT_MODES = ("off", "warn", "refuse")

WATCHED = (
    *("**/AGENTS.md", "**/AGENTS.override.md", "**/AGENT.md", "**/CLAUDE.md"),
    *("**/CLAUDE.local.md", "**/GEMINI.md", "**/.claude/**", "**/.mcp.json", "CONVENTIONS.md"),
    *(".vscode/mcp.json", ".vscode/settings.json", ".cursorrules", ".cursor/**"),
    *(".github/copilot-instructions.md", ".github/instructions/**", ".github/prompts/**"),
    *(".github/agents/**", ".github/chatmodes/**", ".agents/**", ".gemini/**", ".codex/**"),
    *(".windsurfrules", ".windsurf/**", ".clinerules", ".clinerules/**", ".roo/**"),
    *(".amazonq/rules/**", ".junie/**"),
)


class Coverage(NamedTuple):
    base: str
    ignore: tuple[str, ...] = ()
    deletions: bool = True


class Signatures(NamedTuple):
    require: bool = False
    trusted: tuple[str, ...] = ()
    issuer: str = GITHUB_ISSUER


class ContextGuard(NamedTuple):
    files: tuple[str, ...] = WATCHED
    approvers: tuple[str, ...] = ("human",)
    approver_signers: tuple[str, ...] = ()
    require_recorded: bool = True
    refuse_hidden: bool = True
    github_render: Literal["auto", "require", "off"] = "auto"


class BundleDemand(NamedTuple):
    predicate_type: str
    signers: tuple[str, ...]


class Bundle(NamedTuple):
    require: tuple[BundleDemand, ...]
    issuer: str = GITHUB_ISSUER


class Rule(NamedTuple):
    """What the files under `paths` need.

    One pass must meet `role`, `signed` and `human` together. `signers` stands in for the
    policy's trusted signers. `allow_human` lists the reasons for which a person may override.
    """

    paths: tuple[str, ...]
    name: str | None = None
    role: str | None = None
    quorum: int | None = None
    distinct: str = "by"
    witnessed: bool = False
    signed: bool = False
    signers: tuple[str, ...] = ()
    human: bool = False
    allow_human: tuple[str, ...] = ()
    hash: str = "byte"
    max_chain: int | None = None
    max_lines: int | None = None

    @property
    def label(self) -> str:
        return self.name or ", ".join(self.paths)

    @property
    def demands_review(self) -> bool:
        return bool(self.role or self.quorum or self.witnessed or self.signed or self.human)


class Policy(NamedTuple):
    """`Policy()` demands nothing. `models` of None allows every model."""

    require: tuple[str, ...] = ()
    coverage: Coverage | None = None
    models: tuple[str, ...] | None = None
    signatures: Signatures = Signatures()
    context: ContextGuard | None = None
    bundle: Bundle | None = None
    rules: tuple[Rule, ...] = ()
    require_decisions: bool = False
    scope: str | None = None
    unique_names: bool = False
    conflicts: str = "off"

    def rule_for(self, path: str) -> Rule | None:
        return next((rule for rule in self.rules if matches(path, rule.paths)), None)
