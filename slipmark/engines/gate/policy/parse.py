"""Reading a policy. A key that we do not know is an error: it would otherwise guard nothing."""

import json
from collections.abc import Sequence
from typing import Any, NoReturn, TypeVar

from slipmark.engines.gate.model.policy import (
    CONFLICT_MODES,
    GITHUB_ISSUER,
    HASH_MODES,
    KINDS,
    REASONS,
    SCOPES,
    WATCHED,
    Bundle,
    BundleDemand,
    ContextGuard,
    Coverage,
    Policy,
    Rule,
    Signatures,
)
from slipmark.errors import InputError

SCHEMA = "slipmark/policy@1"
POLICY_BYTES = 2**20

_COMMENTS = ("$", "_", "//", "#")

Word = TypeVar("Word", bound=str)


class PolicyError(InputError):
    pass


class _Section:
    def __init__(self, value: object, where: str, keys: str) -> None:
        if not isinstance(value, dict):
            raise PolicyError(f"{where.rstrip('.') or 'it'} must be a JSON object")
        self.values: dict[str, Any] = value
        self._where = where
        for key in value:
            if key not in keys.split() and not key.startswith(_COMMENTS):
                known = ", ".join(keys.split())
                raise PolicyError(f"{where}{key[:60]} is not a key; the keys there are {known}")

    def wrong(self, key: str, wanted: str) -> NoReturn:
        raise PolicyError(f"{self._where}{key} must be {wanted}")

    def need(self, *keys: str) -> None:
        for key in keys:
            if key not in self.values:
                self.wrong(key, "given")

    def section(self, key: str, keys: str) -> "_Section | None":
        if key not in self.values:
            return None
        return _Section(self.values[key], f"{self._where}{key}.", keys)

    def sections(self, key: str, keys: str) -> list["_Section"]:
        listed = self.values.get(key, [])
        if not isinstance(listed, list):
            self.wrong(key, "a list")
        return [_Section(each, f"{self._where}{key}[{n}].", keys) for n, each in enumerate(listed)]

    def flag(self, key: str, default: bool = False) -> bool:
        value = self.values.get(key, default)
        return value if isinstance(value, bool) else self.wrong(key, "true or false")

    def number(self, key: str, least: int) -> int | None:
        value = self.values.get(key)
        if key in self.values and (type(value) is not int or value < least):
            self.wrong(key, f"a whole number, {least} or more")
        return value

    def text(self, key: str) -> str | None:
        value = self.values.get(key)
        if key in self.values and not (isinstance(value, str) and value.strip()):
            self.wrong(key, "text")
        return value

    def address(self, key: str) -> str:
        value = self.text(key) or GITHUB_ISSUER
        return value if value.startswith("https://") else self.wrong(key, "an https:// address")

    def word(self, key: str, words: Sequence[Word]) -> Word:
        """The first word is the default."""
        value: Word = self.values.get(key, words[0])
        return value if value in words else self.wrong(key, " or ".join(map(json.dumps, words)))

    def texts(
        self, key: str, *, empty: bool = True, among: Sequence[str] | None = None
    ) -> tuple[str, ...]:
        if key not in self.values:
            return ()
        value = self.values[key]
        if not isinstance(value, list) or not all(isinstance(v, str) and v.strip() for v in value):
            self.wrong(key, "a list of texts, none of them empty")
        if not value and not empty:
            self.wrong(key, "a list with at least one entry")
        if among and not set(value) <= set(among):
            self.wrong(key, f"drawn from {', '.join(among)}")
        return tuple(value)


def parse_policy(content: bytes, source: str) -> Policy:
    try:
        if len(content) > POLICY_BYTES:
            raise PolicyError("it is over 1 MB")
        return _policy(json.loads(content, object_pairs_hook=_without_repeats))
    except PolicyError as error:
        raise PolicyError(f"cannot use {source}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise PolicyError(f"cannot use {source}: it is not JSON ({error})") from None


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for key, value in pairs:
        if key in found and not key.startswith(_COMMENTS):
            raise PolicyError(f"{key[:60]} is given twice; keep one")
        found[key] = value
    return found


def _policy(document: object) -> Policy:
    keys = "schema require coverage models signatures context bundle rules decisions scope records"
    top = _Section(document, "", keys)
    if top.values.get("schema") != SCHEMA:
        top.wrong("schema", f'"{SCHEMA}"')
    if models := top.section("models", "allow"):
        models.need("allow")
    decisions = top.section("decisions", "require conflicts")
    records = top.section("records", "names")
    signatures = _signatures(top)
    keys = (
        "paths name role quorum requireWitnessedChecks signed signers human allowHuman hash delta"
    )
    return Policy(
        require=top.texts("require"),
        coverage=_coverage(top),
        models=models.texts("allow") if models else None,
        signatures=signatures,
        context=_context(top),
        bundle=_bundle(top),
        rules=tuple(_rule(each, signatures) for each in top.sections("rules", keys)),
        require_decisions=decisions.flag("require") if decisions else False,
        scope=top.word("scope", SCOPES) if "scope" in top.values else None,
        unique_names=records is not None and records.word("names", ["path", "unique"]) == "unique",
        conflicts=decisions.word("conflicts", CONFLICT_MODES) if decisions else "off",
    )


def _coverage(top: _Section) -> Coverage | None:
    section = top.section("coverage", "mode base ignore deletions")
    if section is None:
        return None
    section.need("mode", "base")
    section.word("mode", ["diff"])
    base = str(section.text("base"))
    return Coverage(base, section.texts("ignore"), section.flag("deletions", True))


def _signatures(top: _Section) -> Signatures:
    section = top.section("signatures", "require trusted issuer")
    if section is None:
        return Signatures()
    found = Signatures(section.flag("require"), section.texts("trusted"), section.address("issuer"))
    if found.require and not found.trusted:
        section.wrong("trusted", "a list of at least one signer, since signatures are required")
    return found


def _context(top: _Section) -> ContextGuard | None:
    keys = "files approvers approverSigners requireRecorded hiddenContent githubRender"
    section = top.section("context", keys)
    if section is None:
        return None
    return ContextGuard(
        files=section.texts("files", empty=False) or WATCHED,
        approvers=section.texts("approvers", empty=False, among=KINDS) or ("human",),
        approver_signers=section.texts("approverSigners", empty=False),
        require_recorded=section.flag("requireRecorded", True),
        refuse_hidden=section.word("hiddenContent", ["refuse", "allow"]) == "refuse",
        github_render=section.word("githubRender", ["auto", "require", "off"]),
    )


def _bundle(top: _Section) -> Bundle | None:
    section = top.section("bundle", "require issuer")
    if section is None:
        return None
    demands = []
    for each in section.sections("require", "predicateType signers"):
        each.need("predicateType", "signers")
        signers = each.texts("signers", empty=False)
        demands.append(BundleDemand(each.address("predicateType"), signers))
    if not demands or len({each.predicate_type for each in demands}) < len(demands):
        section.wrong("require", "a list of one or more predicate types, each listed once")
    return Bundle(tuple(demands), section.address("issuer"))


def _rule(section: _Section, signatures: Signatures) -> Rule:
    section.need("paths")
    paths = section.texts("paths", empty=False)
    if any(each.startswith(("/", "./")) or each.endswith("/") or "\\" in each for each in paths):
        section.wrong("paths", "globs over whole paths from the root, like src/auth/**")
    signers = section.texts("signers", empty=False)
    signed = section.flag("signed") or bool(signers)
    if signed and not signers and not signatures.trusted:
        section.wrong("signers", "given, since the policy trusts no signer")
    quorum = section.section("quorum", "min distinct")
    if isinstance(allowed := section.values.get("allowHuman"), bool):
        reasons: tuple[str, ...] = REASONS if allowed else ()
    else:
        reasons = section.texts("allowHuman", among=REASONS)
    no_delta = section.values.get("delta") is False
    delta = None if no_delta else section.section("delta", "maxChain maxLines")
    return Rule(
        paths=paths,
        name=section.text("name"),
        role=section.text("role"),
        quorum=(quorum.number("min", 1) or 1) if quorum else None,
        distinct=quorum.word("distinct", ["by", "model", "kind"]) if quorum else "by",
        witnessed=section.flag("requireWitnessedChecks"),
        signed=signed,
        signers=signers,
        human=section.flag("human"),
        allow_human=reasons,
        hash=section.word("hash", HASH_MODES),
        max_chain=delta.number("maxChain", 0) if delta else 0 if no_delta else None,
        max_lines=delta.number("maxLines", 0) if delta else None,
    )
