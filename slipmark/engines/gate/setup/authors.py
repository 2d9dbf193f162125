"""Telling an agent's commit by the marks that its tool leaves."""

import re

_TRAILER = re.compile(r"^co-authored-by:[ \t]*+([^<\n]*+<[^>\n]*+>)[ \t\r]*$", re.I | re.MULTILINE)
_CLAUDE_FOOTER = re.compile(r"generated with \[?claude code", re.IGNORECASE)
_NOREPLY = r"@users\.noreply\.github\.com"


def _marks(*, bot: str = "", address: str = "", name: str = "") -> re.Pattern[str]:
    """Matches a person written as `Name <address>`."""
    marks = [
        bot and rf"^{bot}\[bot\] *<|\+{bot}\[bot\]{_NOREPLY}>$",
        address and f"<{address}>$",
        name and f"{name} *<",
    ]
    return re.compile("|".join(filter(None, marks)), re.IGNORECASE)


_AGENTS = {
    "Claude Code": _marks(bot="claude", address=r"noreply@anthropic\.com"),
    "GitHub Copilot": _marks(bot="copilot-swe-agent", address=rf"\d+\+copilot{_NOREPLY}"),
    "Cursor": _marks(bot="cursor", address=r"cursoragent@cursor\.com"),
    "OpenAI Codex": _marks(bot="chatgpt-codex-connector", address=r"codex@openai\.com"),
    "Devin": _marks(bot="devin-ai-integration"),
    "Jules": _marks(bot="google-labs-jules"),
    "Gemini": _marks(bot="gemini-code-assist"),
    "Amazon Q": _marks(bot="amazon-q-developer"),
    "OpenHands": _marks(address=r"openhands@all-hands\.dev"),
    "Aider": _marks(address=r"noreply@aider\.chat", name=r" \(aider\)"),
}


def agent_behind(author: str, committer: str, message: str) -> str | None:
    if _CLAUDE_FOOTER.search(message):
        return "Claude Code"
    people = [author, committer, *_TRAILER.findall(message)]
    return next((name for name, marks in _AGENTS.items() if any(map(marks.search, people))), None)
