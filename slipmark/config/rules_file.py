"""slipmark.toml in the data folder. Every refusal names the file, the table and the next step."""

import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from slipmark.config.settings import Settings
from slipmark.config.sources import read_text
from slipmark.engines.language.detection import THRESHOLDS, Sensitivity
from slipmark.errors import InputError
from slipmark.ledger.rules import CHANNEL_ID, ApprovalRule, ApprovalRules
from slipmark.util.validation import explain
from slipmark.workflows.pulls.repos import Repo, Repos

FILE_NAME = "slipmark.toml"
TABLES = ("approval", "channels", "detection", "repos", "people", "alerts", "digest")

_REPO = re.compile(r"[\w.-]{1,100}/(?:[\w.-]{1,100}|\*)", re.ASCII)


class RulesFile:
    def __init__(self, settings: Settings) -> None:
        self.path = settings.home / FILE_NAME
        try:
            self.tables = tomllib.loads(read_text(self.path) or "")
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{self.path} is not valid TOML: {error}; fix that line") from None
        for name in self.tables:
            if name not in TABLES:
                raise self.wrong(f"`{name}` is not known; the tables are {', '.join(TABLES)}")

    def table(self, name: str) -> dict[str, Any]:
        return self.as_table(name, self.tables.get(name, {}))

    def as_table(self, name: str, value: object) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise self.wrong(f"`{name}` must be a table; start it with a line [{name}]")
        return value

    def wrong(self, fault: str) -> InputError:
        return InputError(f"{self.path}: {fault}")


def load_rules(settings: Settings) -> ApprovalRules:
    file = RulesFile(settings)
    default = file.table("approval")
    if "sensitivity" in default:
        raise file.wrong("move `sensitivity` from [approval] to [detection]")
    load_sensitivity(settings)  # so that whatever checks the file checks all of it
    rules = {channel: default | value for channel, value in _channels(file).items()}
    for rule in rules.values():
        rule.pop("sensitivity", None)
    return ApprovalRules(
        default=_rule(file, "approval", default),
        channels={key: _rule(file, f"channels.{key}", rule) for key, rule in rules.items()},
        review_channel=settings.review_channel,
    )


def load_repos(settings: Settings) -> Repos:
    file, configured = RulesFile(settings), {}
    for name, value in file.table("repos").items():
        table = f'repos."{name}"'
        if not _REPO.fullmatch(name) or name.lower() in configured:
            raise file.wrong(f'write [{table}] once, as [repos."OWNER/NAME"] or "OWNER/*"')
        repo = _repo(file, table, file.as_table(table, value))
        # Git runs elsewhere, so a path is made whole here, from the folder that names it.
        if repo.url and ":" not in repo.url:
            repo = repo.model_copy(update={"url": str(settings.home / Path(repo.url).expanduser())})
        configured[name.lower()] = repo
    people = {login.lower(): member for login, member in file.table("people").items()}
    try:
        return Repos(configured=configured, people=people)
    except ValidationError:
        raise file.wrong(
            'under [people], link each GitHub name to a Slack member id: octocat = "U0123"'
        ) from None


def load_sensitivity(settings: Settings) -> tuple[Sensitivity, dict[str, Sensitivity]]:
    """The detector's default, and each channel's own."""
    file = RulesFile(settings)
    detection = file.table("detection")
    if unknown := sorted(detection.keys() - {"sensitivity"}):
        raise file.wrong(f"in [detection], `{unknown[0]}` is not known; use `sensitivity`")
    channels = {
        channel: _sensitivity(file, f"channels.{channel}", value["sensitivity"])
        for channel, value in _channels(file).items()
        if "sensitivity" in value
    }
    return _sensitivity(file, "detection", detection.get("sensitivity", "normal")), channels


def _channels(file: RulesFile) -> dict[str, dict[str, Any]]:
    channels = file.table("channels")
    for channel, value in channels.items():
        file.as_table(f"channels.{channel}", value)
        if not CHANNEL_ID.fullmatch(channel):
            raise file.wrong(
                f"[channels.{channel}] must name a channel by its id, like [channels.C0123ABCD]; "
                "Slack shows it at the bottom of the channel's About tab"
            )
    return channels


def _sensitivity(file: RulesFile, table: str, value: object) -> Sensitivity:
    for level in THRESHOLDS:
        if str(value).strip().lower() == level:
            return level
    raise file.wrong(f'in [{table}], `sensitivity` must be "off", "low", "normal" or "high"')


def _repo(file: RulesFile, table: str, value: dict[str, Any]) -> Repo:
    try:
        return Repo.model_validate(value)
    except ValidationError as error:
        raise file.wrong(f"in [{table}], {explain(error, Repo)}") from None


def _rule(file: RulesFile, table: str, value: dict[str, Any]) -> ApprovalRule:
    try:
        return ApprovalRule.model_validate(value)
    except ValidationError as error:
        fault = explain(error, ApprovalRule)
        if error.errors()[0]["loc"][:1] == ("approvers",):
            fault = (
                '`approvers` must be a list of member ids, like ["U0123ABCD"]; in Slack, open '
                "the person's profile and choose Copy member ID."
            )
        raise file.wrong(f"in [{table}], {fault}") from None
