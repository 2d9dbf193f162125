"""The examples under each command's help."""

import click

OVERVIEW = (
    "demo",
    'binding "which database do we use?"',
    "attest --by reviewer --verdict pass --subject db/001.sql",
    "help verify",
)

_PACKS = (
    "pack.json --prompts",
    "pack.py --since origin/main --emit repairs --junit drift.xml",
)

_COMMANDS = (
    "demo",
    "demo --ui",
    'binding "which database do we use?"',
    "binding D-12 --as-of 2026-06-30 --json",
    "decisions --status settled",
    "decisions --as-of 2026-06-30 --json",
    "history D-12",
    'preflight db/ --action "add a shipments table" --json > preflight.json',
    "preflight --check preflight.json",
    "conflicts",
    "conflicts --base origin/main services/ --json",
    "impact D-12",
    "impact D-12 --prompt",
    "hook claude-code",
    "mcp",
    "mcp --brief",
    "mcp --tools decisions,gate",
    "doc open plan.md",
    'doc patch plan.md --reason "The beta slipped" --replace "2 March" "9 March"',
    "doc versions plan.md",
    "doc diff plan.md v1 v3",
    "doc revert plan.md v0",
    "doc report plan.md",
    "doc check plan.md budget.md",
    "doc renew plan.md",
    'bisect --range v1.4..HEAD --command "npm test"',
    "bisect --range v1.4..HEAD --pack pack.json --prompts",
    "dashboard pack.json --history drift-history.json --out dashboard.html",
    "check",
    "init --dry-run",
    "init --client codex",
    "attest --by reviewer --verdict pass --subject db/001.sql --decision D-12",
    'attest --by qa --verdict pass --subject src/pay.py --run "make test"',
    "verify",
    "verify --coverage diff --base origin/main --scope changed",
    "diff-since src/pay.py",
    "retire --stale --dry-run",
    "hash config.json --mode ast",
    "export-intoto --out release.jsonl",
    "verify-bundle release.jsonl",
    "upload --repo acme/api --pr 12",
    "status acme/api#12",
    "alerts test",
    "alerts test pagerduty",
    "digest --days 30",
    "evidence --from 2026-01-01 --to 2026-03-31 --out q1.pdf",
    "evidence --from 2026-Q1 --to 2026-Q1 --repo acme/api --out q1.csv",
    'check-evidence q1.pdf --key "$PUBLIC_KEY" --out checked.pdf',
    "setup",
    "setup --review-channel decisions",
    "serve",
    "serve --host 0.0.0.0 --port 8080",
    "doctor",
    "token create ci --scope read --scope upload --expires 90d",
    "token list",
    "token revoke ci",
    "import docs/adr --dry-run",
    "import slack-export.zip --since 2026-01-01",
    "backfill platform --since 90d",
    "export docs/decisions",
    "export decisions.csv",
    "detect chat.jsonl",
    "ledger verify",
    "ledger verify --checkpoint last-audit.txt",
    "ledger rebuild",
    "ledger checkpoint > last-audit.txt",
    "ledger key",
    "ledger receipt D-12 > receipt.json",
    'ledger check-receipt receipt.json --key "$PUBLIC_KEY"',
    "ledger export log.jsonl",
    'ledger redact D-12 --reason "It names a customer"',
    "ledger backup monday.backup",
    "ledger restore monday.backup",
    "completion bash >> ~/.bashrc",
    "completion zsh >> ~/.zshrc",
    "completion fish > ~/.config/fish/completions/slipmark.fish",
)


def of(path: str) -> tuple[str, ...]:
    if path == "PACK":
        return _PACKS
    return tuple(line for line in _COMMANDS if f"{line} ".startswith(f"{path} "))


def epilog(lines: tuple[str, ...]) -> str | None:
    # Click does not rewrap a paragraph that starts with a backspace.
    return "\b\nExamples:\n" + "\n".join(f"  slipmark {line}" for line in lines) if lines else None


def attach(command: click.Command, path: str) -> None:
    command.epilog = epilog(of(path))
    if isinstance(command, click.Group):
        for name, each in command.commands.items():
            # Click would cut the summary off at the edge of the terminal.
            each.short_help = each.get_short_help_str(limit=200)
            attach(each, f"{path} {name}")
