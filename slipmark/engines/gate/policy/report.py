"""What `verify` found."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from slipmark.engines.gate.model.records import DIRECTORY, Record
from slipmark.engines.gate.policy.source import AppliedPolicy

if TYPE_CHECKING:
    from slipmark.engines.gate.model.decisions import DecisionState

VERIFIED = "verified"
STALE = ("hash_mismatch", "subject_missing", "against_changed", "context_changed")

_PATHS_IN_A_FIX = 20


class Result(NamedTuple):
    """A failure's `sha256` is its subject's hash now, and `fix` the command that mends it.

    `covers` names the files that a fault of a whole record leaves without its verdict.
    """

    status: str
    message: str
    attestation: str | None = None
    subject: str | None = None
    by: str | None = None
    verdict: str | None = None
    expected: str | None = None
    actual: str | None = None
    signer: str | None = None
    rule: str | None = None
    role: str | None = None
    decision: str | None = None
    replacement: str | None = None
    sha256: str | None = None
    fix: str | None = None
    covers: tuple[str, ...] = ()

    def as_json(self) -> dict[str, Any]:
        pairs = zip(_JSON_KEYS, self, strict=False)
        return {key: value for key, value in pairs if value is not None}


_JSON_KEYS = Result._fields[: Result._fields.index("sha256")]


class Report(NamedTuple):
    """`inherited` are failures that the branch did not cause, under the scope `changed`.

    `records` are those that still count, and `decisions` what they cite. `changed` is None where
    no base was known.
    """

    results: list[Result]
    checked: int
    policy: AppliedPolicy
    notes: Sequence[str] = ()
    inherited: Sequence[Result] = ()
    records: Sequence[Record] = ()
    decisions: Sequence["DecisionState"] = ()
    changed: Sequence[str] | None = None

    @property
    def failures(self) -> list[Result]:
        return [each for each in self.results if each.status != VERIFIED]

    @property
    def ok(self) -> bool:
        return not self.failures

    @property
    def covered(self) -> set[str]:
        return {each.subject for each in self.results if each.status == VERIFIED and each.subject}

    @property
    def fixes(self) -> list[str]:
        return list(dict.fromkeys(each.fix for each in self.failures if each.fix))

    def as_json(self) -> dict[str, Any]:
        optional = {
            "notes": list(self.notes),
            "inherited": [each.as_json() for each in self.inherited],
            "decisions": [
                {**each.citation._asdict(), "state": each.state} for each in self.decisions
            ],
            "fixes": self.fixes,
        }
        return {
            "ok": self.ok,
            "checked": self.checked,
            "results": [each.as_json() for each in self.results],
            "failures": [each.as_json() for each in self.failures],
            **{key: value for key, value in optional.items() if value},
            "policy": self.policy.as_json(),
        }


def attest_command(by: str | None, paths: Iterable[str], *flags: str) -> str:
    """What to run once the files have been reviewed."""
    words = ["slipmark", "attest", *_flag("--by", by or "ROLE"), "--verdict", "pass"]
    for path in list(dict.fromkeys(paths))[:_PATHS_IN_A_FIX]:
        words += _flag("--subject", path)
    return _shell([*words, *flags])


def attest_again(record: Record, paths: Iterable[str], *flags: str) -> str:
    """The command for a new verdict on the same terms, so that none is dropped unnoticed."""
    terms = ["--kind", record.kind] if record.kind != "agent" else []
    for entry in record.against[:_PATHS_IN_A_FIX]:
        terms += _flag("--against", entry.path)
    for citation in record.decisions:
        terms += ["--decision", citation.ref]
    if record.signed:
        terms.append("--sign")
    if (folder := record.name.rpartition("/")[0]) not in (DIRECTORY, ""):
        terms += _flag("--dir", folder)
    return attest_command(record.by, paths, *terms, *flags)


def retire_command(name: str) -> str:
    return _shell(["slipmark", "retire", f"./{name}" if name.startswith("-") else name])


def _flag(name: str, value: str) -> list[str]:
    return [f"{name}={value}"] if value.startswith("-") else [name, value]


def _shell(words: list[str]) -> str:
    import shlex

    return shlex.join(words)
