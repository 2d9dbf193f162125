"""What to tell an agent that is about to stop while its verdicts are out of date."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from slipmark.engines.gate.model.options import Options
from slipmark.engines.gate.model.policy import ContextGuard, Policy
from slipmark.engines.gate.model.records import DIRECTORY
from slipmark.engines.gate.policy.report import STALE, Result
from slipmark.engines.gate.policy.source import WORKING_TREE, load_policy
from slipmark.engines.gate.repo.git import top_level
from slipmark.engines.gate.verify.run import verify
from slipmark.errors import SlipmarkError

_PERSONAL = ("settings.local.json", "CLAUDE.local.md")
_LISTED = 30


def reason_to_go_on(folder: Path, environment: Mapping[str, str]) -> str | None:
    places = (folder, top_level(folder.resolve()) or folder)
    root = next((each for each in places if (each / DIRECTORY).is_dir()), None)
    if root is None:
        return None
    # A hook answers for this checkout alone, and must not call GitHub.
    local = {name: value for name, value in environment.items() if not name.startswith("GITHUB_")}
    stale = _stale(root, Policy(), local)
    with suppress(SlipmarkError):
        if guard := load_policy(root, local, policy_from=WORKING_TREE).policy.context:
            watching = Policy(context=ContextGuard(guard.files, require_recorded=False))
            stale += _stale(root, watching, local)
    return _describe(stale) if stale else None


def _stale(root: Path, policy: Policy, environment: Mapping[str, str]) -> list[Result]:
    return [
        each
        for each in verify(
            root, Options(policy=policy, check_decisions=False), environment
        ).failures
        if each.status in STALE
        and not (each.status == "context_changed" and Path(each.subject or "").name in _PERSONAL)
    ]


def _describe(stale: list[Result]) -> str:
    count = len({each.attestation for each in stale})
    rows = list(dict.fromkeys(f"- {_quoted(r.subject)}, reviewer {_quoted(r.by)}" for r in stale))
    lines = [
        f"Slipmark: {count} attestation{' is' if count == 1 else 's are'} stale. "
        "These files changed after the verdict:",
        *rows[:_LISTED],
        *([f"- and {len(rows) - _LISTED} more"] if len(rows) > _LISTED else []),
        "Where the verdict was yours, read the file again and record a fresh one with "
        "`slipmark attest`. Where it was someone else's, tell the user.",
    ]
    if any(each.status == "context_changed" for each in stale):
        lines.append(
            "Instructions for agents have changed. Tell the user, and never approve that "
            "yourself with `--kind human`."
        )
    return "\n".join(lines)


def _quoted(text: str | None) -> str:
    # Names come from the repository, and this text is read as an instruction.
    return json.dumps((text or "")[:200], ensure_ascii=False)
