"""`[[alerts]]` and `[digest]` in slipmark.toml: reading, running, trying and checking them."""

import re
import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from slipmark.app.wiring import open_ledger
from slipmark.config.rules_file import FILE_NAME, RulesFile, load_repos
from slipmark.config.settings import Settings
from slipmark.config.sources import read_variable
from slipmark.errors import InputError
from slipmark.ledger.log.database import system_clock
from slipmark.ledger.slack import channels
from slipmark.ledger.store import Ledger
from slipmark.util.validation import explain
from slipmark.workflows.addresses import is_exposed
from slipmark.workflows.alerts import delivery_stats, notices, service, transport
from slipmark.workflows.alerts.digest import Schedule
from slipmark.workflows.alerts.targets import MOST_TARGETS, Target
from slipmark.workflows.checks import DoctorCheck

if TYPE_CHECKING:
    from slipmark.bot.service import Bot

_VARIABLE = re.compile(r"\$([A-Za-z_]\w*)|\$\{([A-Za-z_]\w*)\}", re.ASCII)


@dataclass(frozen=True)
class Alerts:
    """`targets` includes the digest's channel."""

    targets: list[Target]
    schedule: Schedule


def load_schedule(settings: Settings) -> Schedule:
    file = RulesFile(settings)
    try:
        return Schedule.model_validate(file.table("digest"))
    except ValidationError as error:
        raise file.wrong(f"in [digest], {explain(error, Schedule)}") from None


def load_alerts(settings: Settings) -> Alerts:
    file = RulesFile(settings)
    tables = file.tables.get("alerts", [])
    if not isinstance(tables, list) or not all(isinstance(each, dict) for each in tables):
        raise file.wrong("`alerts` is a list; start each target with a line [[alerts]]")
    if len(tables) > MOST_TARGETS:
        raise file.wrong(f"there are over {MOST_TARGETS} [[alerts]]; join some by their `repos`")
    targets: list[Target] = []
    for number, given in enumerate(tables, 1):
        where = f"{file.path}: in [[alerts]] number {number}"
        target = _target(where, given, settings.home)
        if target.name in (service.DIGEST, *(each.name for each in targets)):
            raise InputError(f"{where}, the name {target.name} is taken; give it another `name`")
        targets.append(target)
    schedule = load_schedule(settings)
    channel = schedule.channel or settings.review_channel
    if channel and channel.lower() != "none" and settings.slack:
        targets.append(service.digest_target(channel))
    return Alerts(targets, schedule)


def alerting(
    alerts: Alerts, ledger: Ledger, server_url: str, bot: "Bot | None"
) -> AbstractContextManager[None]:
    outlet = None
    if any(each.type == "slack" for each in alerts.targets):
        from slipmark.bot.outbound.alerts import AlertPoster

        outlet = AlertPoster(bot.context if bot else None)
    courier = service.AlertSender(ledger, server_url, outlet)
    return service.alerting(courier, alerts.targets, alerts.schedule)


def send_test(settings: Settings, target: Target) -> None:
    """At once and not through the outbox, so that whoever asked sees why it failed."""
    notice = notices.about_test(target, system_clock())
    if target.type != "slack":
        transport.send(target, notice, secrets.token_hex(16))
        return
    from slipmark.bot.client.slack import Slack
    from slipmark.bot.outbound import alerts

    if target.channel is None:
        alerts.post_to_webhook(target, notice)
        return
    slack, channel = Slack(settings.bot_token, settings.slack_api_url), None
    if settings.has_ledger:
        with open_ledger(settings) as ledger, ledger.reading() as db:
            channel = channels.find(db, target.channel)
    alerts.post_now(slack, channel or target.channel, target, notice)


def check_alerts(name: str, settings: Settings) -> Iterator[DoctorCheck]:
    alerts = load_alerts(settings)
    for target in alerts.targets:
        faults = list(_faults(settings, target))
        for detail, remedy in faults:
            yield DoctorCheck(name, "warning", f"{target.name}: {detail}", remedy)
        if not faults and target.name != service.DIGEST:
            trying = f"`slipmark alerts test {target.name}` tries it"
            yield DoctorCheck(name, "ok", f"{target.name} ({target.type}) is valid; {trying}")
    if readers := [
        each.channel or each.name for each in alerts.targets if service.takes_digest(each)
    ]:
        due = alerts.schedule
        when = f"each {due.day.capitalize()} at {due.hour:02}:00 {due.timezone}"
        yield DoctorCheck(name, "ok", f"the digest goes to {', '.join(readers)} {when}")


def _faults(settings: Settings, target: Target) -> Iterator[tuple[str, str]]:
    if is_exposed(target.address):
        yield "its alerts travel unencrypted", "Use an address with TLS."
    if target.channel and not settings.slack:
        yield "it needs the bot", "Set the two Slack tokens, or give it a webhook's `url`."
    repos = load_repos(settings).configured.values()
    known = {rule.label.casefold() for repo in repos for rule in repo.rules}
    if unknown := [each for each in target.rules if each.casefold() not in known]:
        detail = f"{FILE_NAME} has no rule named {unknown[0]}"
        yield detail, "Check its spelling, unless it is a rule of a repository's policy."
    if settings.has_ledger:
        with open_ledger(settings) as ledger, ledger.reading() as db:
            fault, waiting = delivery_stats.of(db, target).fault, delivery_stats.waiting(db, target)
        if fault:
            cause, _, remedy = fault.partition("; ")
            detail = f"the last try failed: {cause}; waiting: {waiting:,}"
            yield detail, f"{remedy[:1].upper()}{remedy[1:]}." if remedy else ""


def _target(where: str, given: dict[str, Any], home: Path) -> Target:
    keys = dict(given)
    if isinstance(kind := keys.get("type"), str):
        keys["type"] = re.sub(r"[ -]", "_", kind.lower()).replace("e_mail", "email")
    keys.setdefault("name", keys.get("type", "unnamed"))
    for key in ("url", "secret"):
        if isinstance(keys.get(key), str) and (found := _VARIABLE.fullmatch(keys[key])):
            keys[key] = read_variable(found[1] or found[2], home)
            if not keys[key]:
                raise InputError(
                    f"{where}, `{key}` names a variable that is not set; set "
                    f"{found[1] or found[2]} in the environment or in {home / '.env'}"
                )
    try:
        return Target.model_validate(keys)
    except ValidationError as error:
        raise InputError(f"{where}, {explain(error, Target)}") from None
