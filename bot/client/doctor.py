"""Checks the Slack side of a set-up, and says how to mend each part."""

from slipmark.bot.client.settings import SCOPES, BotSettings
from slipmark.bot.client.slack import Identity, Json, Slack, SlackRefusedError, SlackSetupError
from slipmark.errors import InputError, SlipmarkError, UnavailableError
from slipmark.workflows.checks import DoctorCheck
from slipmark.workflows.pulls.repos import Repos

BOT_TOKEN_REMEDY = "Copy the Bot User OAuth Token (xoxb-) from your Slack app's Install App page."
APP_TOKEN_REMEDY = (
    "Under your Slack app's Basic Information, generate an app-level token (xapp-) with the "
    "scope connections:write."
)
_INVITE = "In Slack, type /invite @Slipmark in that channel."


def identify(slack: Slack) -> Identity:
    try:
        return slack.identify()
    except (SlackRefusedError, SlackSetupError) as error:
        raise InputError(
            f"Slack refused SLACK_BOT_TOKEN ({error.code}). {BOT_TOKEN_REMEDY}"
        ) from None
    except UnavailableError as error:
        raise UnavailableError(f"{error}; check the network and SLACK_API_URL") from None


def check_slack(settings: BotSettings, review_channel: str | None) -> list[DoctorCheck]:
    slack = Slack(settings.bot_token, settings.api_url)
    try:
        identity = slack.identify()
    except SlipmarkError as error:
        return [_failed("bot token", error, BOT_TOKEN_REMEDY)]
    return [
        DoctorCheck("bot token", "ok", f"{identity.user} in {identity.team_name}"),
        _check_app_token(settings),
        _check_scopes(identity),
        *_check_channels(slack, review_channel, settings.repos),
        *(_check_group(slack, group) for group in settings.repos.groups()),
    ]


def _check_app_token(settings: BotSettings) -> DoctorCheck:
    try:
        Slack(settings.app_token, settings.api_url).call("apps.connections.open")
    except SlipmarkError as error:
        return _failed("app token", error, APP_TOKEN_REMEDY)
    return DoctorCheck("app token", "ok", "Socket Mode is available")


def _check_scopes(identity: Identity) -> DoctorCheck:
    remedy = "Paste manifest.yaml into your Slack app's App Manifest page, then reinstall the app."
    if identity.scopes is None:
        return DoctorCheck("scopes", "warning", "Slack did not list them", remedy)
    if missing := sorted(set(SCOPES) - identity.scopes):
        return DoctorCheck("scopes", "failed", f"missing {', '.join(missing)}", remedy)
    return DoctorCheck("scopes", "ok", f"all {len(SCOPES)} are granted")


def _check_group(slack: Slack, group: str) -> DoctorCheck:
    remedy = "In Slack, open the user group and choose Copy group ID, then mend slipmark.toml."
    try:
        members = slack.call("usergroups.users.list", usergroup=group)["users"]
    except SlipmarkError as error:
        return _failed(f"user group {group}", error, remedy)
    return DoctorCheck(
        f"user group {group}", "ok" if members else "warning", f"members: {len(members)}"
    )


def _check_channels(slack: Slack, review_channel: str | None, repos: Repos) -> list[DoctorCheck]:
    try:
        types = "public_channel,private_channel"
        joined: list[Json] = list(slack.pages("users.conversations", "channels", types=types))
    except SlipmarkError as error:
        return [_failed("channels", error, "Mend the scopes first.")]
    checks = [
        DoctorCheck("channels", "ok", f"watching {len(joined)}")
        if joined
        else DoctorCheck("channels", "warning", "the bot is in no channel", _INVITE)
    ]
    known = {name for each in joined for name in (each["id"], each.get("name"))}
    for name, repo in repos.configured.items():
        if repo.channel and repo.channel.lstrip("#") not in known:
            checks.append(DoctorCheck(name, "failed", f"the bot is not in {repo.channel}", _INVITE))
    if not review_channel:
        detail = "not set, so agents' proposals wait in App Home without a card"
        remedy = "Set SLIPMARK_REVIEW_CHANNEL to a channel that the bot is in."
        return [*checks, DoctorCheck("review channel", "warning", detail, remedy)]
    if review_channel.lstrip("#") in known:
        return [*checks, DoctorCheck("review channel", "ok", review_channel)]
    return [
        *checks,
        DoctorCheck("review channel", "failed", f"the bot is not in {review_channel}", _INVITE),
    ]


def _failed(name: str, error: SlipmarkError, remedy: str) -> DoctorCheck:
    if isinstance(error, SlackRefusedError | SlackSetupError):
        return DoctorCheck(name, "failed", f"Slack said {error.code}", remedy)
    return DoctorCheck(name, "failed", str(error), "Check the network and SLACK_API_URL.")
