"""Checks the Slack side of a set-up, and says how to fix each part."""

from slipmark.bot.client.settings import ADDED_SCOPE, SCOPES, BotSettings
from slipmark.bot.client.slack import Identity, Json, Slack, SlackRefusedError, SlackSetupError
from slipmark.bot.client.visibility import BOTH_KINDS
from slipmark.errors import InputError, SlipmarkError, UnavailableError
from slipmark.workflows.checks import DoctorCheck
from slipmark.workflows.pulls.repos import Repos

BOT_TOKEN_REMEDY = "Copy the Bot User OAuth Token (xoxb-) from your Slack app's Install App page."
APP_TOKEN_REMEDY = (
    "Under your Slack app's Basic Information, generate an app-level token (xapp-) with the "
    "scope connections:write."
)
REINSTALL = "Paste manifest.yaml into your Slack app's App Manifest page, then reinstall the app."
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
        check_scopes(identity),
        *_check_channels(slack, review_channel, settings.repos),
        *(_check_group(slack, group) for group in settings.repos.groups()),
    ]


def _check_app_token(settings: BotSettings) -> DoctorCheck:
    try:
        Slack(settings.app_token, settings.api_url).call("apps.connections.open")
    except SlipmarkError as error:
        return _failed("app token", error, APP_TOKEN_REMEDY)
    return DoctorCheck("app token", "ok", "Socket Mode is available")


def check_scopes(identity: Identity) -> DoctorCheck:
    if identity.scopes is None:
        return DoctorCheck("scopes", "warning", "Slack did not list them", REINSTALL)
    missing = sorted(set(SCOPES) - identity.scopes)
    if missing == [ADDED_SCOPE]:
        # Slack does not list an app's events, so the scope that came with them stands for them.
        detail = (
            f"the app works, but is from an older manifest. Reinstalling adds {ADDED_SCOPE}, to "
            "recognise group DMs; channel_deleted and group_deleted, so that a deleted public "
            "channel's decisions stay visible; channel_id_changed, so that a channel keeps its "
            "decisions when Slack changes its id; and channel_unshared, tokens_revoked and "
            "app_uninstalled, to notice those at once"
        )
        return DoctorCheck("scopes", "warning", detail, REINSTALL)
    if missing:
        return DoctorCheck("scopes", "failed", f"missing {', '.join(missing)}", REINSTALL)
    return DoctorCheck("scopes", "ok", f"all {len(SCOPES)} are granted")


def _check_group(slack: Slack, group: str) -> DoctorCheck:
    remedy = "In Slack, open the user group and choose Copy group ID, then fix slipmark.toml."
    try:
        members = slack.call("usergroups.users.list", usergroup=group)["users"]
    except SlipmarkError as error:
        return _failed(f"user group {group}", error, remedy)
    return DoctorCheck(
        f"user group {group}", "ok" if members else "warning", f"members: {len(members)}"
    )


def _check_channels(slack: Slack, review_channel: str | None, repos: Repos) -> list[DoctorCheck]:
    try:
        joined: list[Json] = list(slack.pages("users.conversations", "channels", types=BOTH_KINDS))
    except SlipmarkError as error:
        return [_failed("channels", error, "Fix the scopes first.")]
    checks = [
        DoctorCheck("channels", "ok", f"watching {len(joined)}")
        if joined
        else DoctorCheck("channels", "warning", "the bot is not in any channel", _INVITE)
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
