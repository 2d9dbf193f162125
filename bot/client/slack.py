"""Every call to Slack's Web API, with its failures sorted into "later" and "no"."""

import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from http.client import HTTPException
from typing import Any

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.web import SlackResponse
from slack_sdk.webhook import WebhookClient

from slipmark.bot.client.budget import Budget, Clock, Priority, RateLimitedError
from slipmark.bot.client.channel_ids import ChannelIds
from slipmark.errors import SlipmarkError, UnavailableError

Json = dict[str, Any]

TIMEOUT_SECONDS = 10
OPTIONAL_TIMEOUT_SECONDS = 1
OPTIONAL_PAUSE_SECONDS = 30
PAGE = 999
SYSTEM_USERS = ("USLACKBOT", "USLACK")

_JSON_BODIES = ("chat.", "views.")
_PASSING_FAULTS = {
    "external_channel_migrating",
    "fatal_error",
    "fetch_members_failed",
    "internal_error",
    "org_login_required",
    "request_timeout",
    "service_unavailable",
    "team_added_to_org",
    "update_failed",
}
_TOKEN_FAULTS = {
    "accesslimited",
    "account_inactive",
    "invalid_auth",
    "not_authed",
    "token_expired",
    "token_revoked",
}
# An operator can fix these, and the work should still be there when they have.
_SETUP_FAULTS = {*_TOKEN_FAULTS, "ekm_access_denied", "missing_scope"}


class SlackRefusedError(SlipmarkError):
    """Slack said no, and would say it again."""

    def __init__(self, method: str, code: str) -> None:
        super().__init__(f"Slack refused {method}: {code}")
        self.code = code


class SlackSetupError(UnavailableError):
    def __init__(self, method: str, code: str) -> None:
        super().__init__(f"Slack refused {method}: {code}; run `slipmark doctor`")
        self.code = code


@dataclass(frozen=True)
class Identity:
    user: str
    team: str
    team_name: str
    url: str
    scopes: frozenset[str] | None
    enterprise: str | None = None

    def permalink(self, channel: str, ts: str, thread_ts: str | None = None) -> str:
        link = f"{self.url.rstrip('/')}/archives/{channel}/p{ts.replace('.', '')}"
        in_thread = thread_ts and thread_ts != ts
        return f"{link}?thread_ts={thread_ts}&cid={channel}" if in_thread else link


class Slack:
    """Every call has a `priority`, by default a person's. `token_fault` is set while none works."""

    def __init__(self, token: str, api_url: str | None, clock: Clock | None = None) -> None:
        url = (api_url or WebClient.BASE_URL).rstrip("/") + "/"
        # The SDK's own retry resends after a reset, which can post a message twice.
        self.client, self._impatient_client = (
            WebClient(token, base_url=url, timeout=seconds, retry_handlers=[])
            for seconds in (TIMEOUT_SECONDS, OPTIONAL_TIMEOUT_SECONDS)
        )
        self.clock = clock or Clock()
        self.channel_ids = ChannelIds()
        self.token_fault: str | None = None
        self._budget = Budget(self.clock)
        self._slow_until = 0.0

    def identify(self) -> Identity:
        reply = self._request("auth.test", {}, "person")
        scopes = _header(reply.headers, "x-oauth-scopes")
        return Identity(
            user=reply["user_id"],
            team=reply["team_id"],
            team_name=reply.get("team") or reply["team_id"],
            url=reply.get("url") or "https://slack.com/",
            scopes=frozenset(scopes.replace(" ", "").split(",")) if scopes else None,
            enterprise=reply.get("enterprise_id"),
        )

    def call(self, method: str, *, priority: Priority = "person", **parameters: Any) -> Json:
        data = self._request(method, parameters, priority).data
        if not isinstance(data, dict):
            raise UnavailableError(f"Slack's answer to {method} was not JSON")
        restored: Json = self.channel_ids.restore(data)
        return restored

    def pages(
        self,
        method: str,
        key: str,
        *,
        retry_until: threading.Event | None = None,
        **parameters: Any,
    ) -> Iterator[Any]:
        """Yield every item of a listing. Rate limits are waited out until `retry_until` is set."""
        cursor = None
        while True:
            reply = self.call_with_retry(
                method, retry_until, limit=PAGE, cursor=cursor, **parameters
            )
            yield from reply.get(key) or ()
            cursor = (reply.get("response_metadata") or {}).get("next_cursor")
            if not cursor:
                return

    def call_with_retry(
        self, method: str, retry_until: threading.Event | None, **parameters: Any
    ) -> Json:
        while True:
            if retry_until and retry_until.is_set():
                raise UnavailableError("the server is stopping", retry_after=0.1)
            try:
                return self.call(method, **parameters)
            except RateLimitedError as error:
                if retry_until is None:
                    raise
                retry_until.wait(error.retry_after)

    def respond(self, url: str, message: Json) -> None:
        """Answer a command or a click through its response URL."""
        try:
            reply = WebhookClient(url, timeout=TIMEOUT_SECONDS, retry_handlers=[]).send_dict(
                message
            )
        except (OSError, HTTPException) as error:
            raise UnavailableError(
                f"Slack did not accept a reply ({type(error).__name__})"
            ) from None
        if reply.status_code == 429:
            raise RateLimitedError("a reply", _retry_after(reply.headers))
        if reply.status_code >= 500:
            raise UnavailableError(f"Slack did not accept a reply (HTTP {reply.status_code})")
        if reply.status_code != 200:
            too_long = "msg_blocks_too_long" in reply.body
            code = "msg_blocks_too_long" if too_long else f"HTTP {reply.status_code}"
            raise SlackRefusedError("a reply", code)

    def _request(self, method: str, parameters: Json, priority: Priority) -> SlackResponse:
        if priority == "optional" and self.clock.now() < self._slow_until:
            raise UnavailableError(f"Slack is too slow for {method} to be worth waiting for")
        arguments = {name: value for name, value in parameters.items() if value is not None}
        if "channel" in arguments:
            arguments["channel"] = self.channel_ids.current(arguments["channel"])
        client = self._impatient_client if priority == "optional" else self.client
        with self._budget.spending(method, arguments.get("channel"), priority):
            try:
                if method.startswith(_JSON_BODIES):
                    response = client.api_call(method, json=arguments)
                else:
                    response = client.api_call(method, params=arguments)
            except (OSError, HTTPException) as error:
                self._slow_until = self.clock.now() + OPTIONAL_PAUSE_SECONDS
                raise UnavailableError(f"Slack did not answer {method} ({error})") from None
            except SlackApiError as error:
                failure = _failure(method, error.response)
                if isinstance(failure, SlackSetupError) and failure.code in _TOKEN_FAULTS:
                    self.token_fault = failure.code
                raise failure from None
        self.token_fault = None
        return response


def _failure(method: str, response: Any) -> SlipmarkError:
    status = getattr(response, "status_code", 500)
    data = getattr(response, "data", None)
    code = str(data.get("error")) if isinstance(data, dict) else ""
    if status == 429 or code in ("ratelimited", "rate_limited"):
        return RateLimitedError(method, _retry_after(response.headers))
    # For a body that is not JSON the SDK makes up an "error" that quotes it.
    if status >= 500 or code in _PASSING_FAULTS or not code.isidentifier():
        return UnavailableError(f"Slack failed {method} (HTTP {status})")
    if code in _SETUP_FAULTS:
        return SlackSetupError(method, code)
    return SlackRefusedError(method, code)


def _retry_after(headers: Mapping[str, Any]) -> float:
    seconds = _header(headers, "retry-after") or ""
    return max(1, int(seconds)) if seconds.isdecimal() else 5


def _header(headers: Mapping[str, Any], name: str) -> str | None:
    return next((str(value) for key, value in headers.items() if key.lower() == name), None)
