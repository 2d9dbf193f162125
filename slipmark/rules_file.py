"""slipmark.toml in the data folder: who may approve, and where."""

import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from engines.errors import InputError
from engines.language.detection import THRESHOLDS, Sensitivity
from ledger.rules import ApprovalRule, ApprovalRules
from slipmark.settings import Settings, read_text
from workflows.arguments import explain
from workflows.pulls.repos import Repo, RepoRule, Repos

FILE_NAME = "slipmark.toml"
TABLES = ("approval", "channels", "detection", "repos", "people", "alerts", "digest")

_REPO = re.compile(r"[\w.-]{1,100}/(?:[\w.-]{1,100}|\*)", re.ASCII)
_CHANNEL_ID = re.compile(r"[CG][A-Z0-9_]+")


def load_rules(settings: Settings) -> ApprovalRules:
    path = settings.home / FILE_NAME
    tables = read_tables(path)
    default = _table(path, "approval", tables.get("approval", {}))
    if "sensitivity" in default:
        raise InputError(f"{path}: move `sensitivity` from [approval] to [detection]")
    load_sensitivity(settings)  # so that whatever checks the file checks all of it
    rules = {}
    for channel, given in _table(path, "channels", tables.get("channels", {})).items():
        if not _CHANNEL_ID.fullmatch(channel):
            raise InputError(
                f"{path}: [channels.{channel}] must name a channel by its id, like "
                "[channels.C0123ABCD]; Slack shows it at the foot of the channel's About tab"
            )
        rules[channel] = default | _table(path, f"channels.{channel}", given)
        rules[channel].pop("sensitivity", None)
    return ApprovalRules(
        default=_rule(path, "approval", default),
        channels={key: _rule(path, f"channels.{key}", rule) for key, rule in rules.items()},
        review_channel=settings.review_channel,
    )


def load_repos(settings: Settings) -> Repos:
    path = settings.home / FILE_NAME
    tables, configured = read_tables(path), {}
    for name, given in _table(path, "repos", tables.get("repos", {})).items():
        table = f'repos."{name}"'
        if not _REPO.fullmatch(name) or name.lower() in configured:
            raise InputError(f'{path}: write [{table}] once, as [repos."OWNER/NAME"] or "OWNER/*"')
        try:
            repo = Repo.model_validate(_table(path, table, given))
        except ValidationError as error:
            in_rule = len(error.errors()[0]["loc"]) > 2
            fault = explain(error, RepoRule if in_rule else Repo)
            raise InputError(f"{path}: in [{table}], {fault}") from None
        # Git runs elsewhere, so a path is made whole here, from the folder that names it.
        if repo.url and ":" not in repo.url:
            repo = repo.model_copy(update={"url": str(settings.home / Path(repo.url).expanduser())})
        configured[name.lower()] = repo
    people = _table(path, "people", tables.get("people", {}))
    try:
        return Repos(configured=configured, people={k.lower(): v for k, v in people.items()})
    except ValidationError:
        raise InputError(
            f'{path}: under [people], link each GitHub name to a Slack member id: octocat = "U0123"'
        ) from None


def load_sensitivity(settings: Settings) -> tuple[Sensitivity, dict[str, Sensitivity]]:
    """The detector's default, and each channel's own."""
    path = settings.home / FILE_NAME
    tables = read_tables(path)
    detection = _table(path, "detection", tables.get("detection", {}))
    if unknown := sorted(detection.keys() - {"sensitivity"}):
        raise InputError(f"{path}: in [detection], `{unknown[0]}` is not known; use `sensitivity`")
    channels = {
        channel: _sensitivity(path, f"channels.{channel}", given["sensitivity"])
        for channel, given in _table(path, "channels", tables.get("channels", {})).items()
        if "sensitivity" in _table(path, f"channels.{channel}", given)
    }
    return _sensitivity(path, "detection", detection.get("sensitivity", "normal")), channels


def _sensitivity(path: Path, name: str, given: object) -> Sensitivity:
    for level in THRESHOLDS:
        if str(given).strip().lower() == level:
            return level
    raise InputError(f'{path}: in [{name}], `sensitivity` must be "off", "low", "normal" or "high"')


def read_tables(path: Path) -> dict[str, Any]:
    try:
        tables = tomllib.loads(read_text(path) or "")
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}; mend that line") from None
    for name in tables:
        if name not in TABLES:
            raise InputError(
                f"{path}: `{name}` is not known; put rules under [approval] or [channels.C0123ABCD]"
            )
    return tables


def _table(path: Path, name: str, value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{path}: `{name}` must be a table; start it with a line [{name}]")
    return value


def _rule(path: Path, name: str, given: dict[str, Any]) -> ApprovalRule:
    try:
        return ApprovalRule.model_validate(given)
    except ValidationError as error:
        fault = explain(error, ApprovalRule)
        if error.errors()[0]["loc"][:1] == ("approvers",):
            fault = (
                '`approvers` must be a list of member ids, like ["U0123ABCD"]; in Slack, open '
                "the person's profile and choose Copy member ID."
            )
        raise InputError(f"{path}: in [{name}], {fault}") from None
