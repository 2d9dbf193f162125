"""Every call to Slack's Web API, with its failures sorted into "later" and "no"."""

import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from http.client import HTTPException
from typing import Any

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.web import SlackResponse
from slack_sdk.webhook import WebhookClient

from slipmark.errors import SlipmarkError, UnavailableError

Json = dict[str, Any]

TIMEOUT_SECONDS = 10
PAGE = 200

_JSON_BODIES = ("chat.", "views.")
_PASSING_FAULTS = {"internal_error", "fatal_error", "service_unavailable", "request_timeout"}
# An operator can mend these, and the work should still be there when they have.
_SETUP_FAULTS = {"invalid_auth", "not_authed", "token_revoked", "account_inactive", "missing_scope"}


class SlackRefusedError(SlipmarkError):
    """Slack said no, and would say it again."""

    def __init__(self, method: str, code: str) -> None:
        super().__init__(f"Slack refused {method}: {code}")
        self.code = code


class SlackSetupError(UnavailableError):
    def __init__(self, method: str, code: str) -> None:
        super().__init__(f"Slack refused {method}: {code}; run `slipmark doctor`")
        self.code = code


class RateLimitedError(UnavailableError):
    """The call certainly had no effect."""


@dataclass(frozen=True)
class Identity:
    user: str
    team: str
    team_name: str
    url: str
    scopes: frozenset[str] | None

    def permalink(self, channel: str, ts: str, thread_ts: str | None = None) -> str:
        link = f"{self.url.rstrip('/')}/archives/{channel}/p{ts.replace('.', '')}"
        in_thread = thread_ts and thread_ts != ts
        return f"{link}?thread_ts={thread_ts}&cid={channel}" if in_thread else link


class Slack:
    def __init__(self, token: str, api_url: str | None) -> None:
        # The SDK's own retry resends after a reset, which can post a message twice.
        self.client = WebClient(
            token,
            base_url=(api_url or WebClient.BASE_URL).rstrip("/") + "/",
            timeout=TIMEOUT_SECONDS,
            retry_handlers=[],
        )
        self._resting_until: dict[str, float] = {}

    def identify(self) -> Identity:
        reply = self._request("auth.test", {})
        scopes = _header(reply.headers, "x-oauth-scopes")
        return Identity(
            user=reply["user_id"],
            team=reply["team_id"],
            team_name=reply.get("team") or reply["team_id"],
            url=reply.get("url") or "https://slack.com/",
            scopes=frozenset(scopes.replace(" ", "").split(",")) if scopes else None,
        )

    def call(self, method: str, **parameters: Any) -> Json:
        data = self._request(method, parameters).data
        if not isinstance(data, dict):
            raise UnavailableError(f"Slack's answer to {method} was not JSON")
        return data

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
            raise UnavailableError(f"Slack did not take a reply ({type(error).__name__})") from None
        if reply.status_code == 429:
            raise _rate_limited("a reply", _retry_after(reply.headers))
        if reply.status_code >= 500:
            raise UnavailableError(f"Slack did not take a reply (HTTP {reply.status_code})")
        if reply.status_code != 200:
            too_long = "msg_blocks_too_long" in reply.body
            code = "msg_blocks_too_long" if too_long else f"HTTP {reply.status_code}"
            raise SlackRefusedError("a reply", code)

    def _request(self, method: str, parameters: Json) -> SlackResponse:
        # Slack limits posts for each channel, and everything else for each method.
        limit = method + (parameters["channel"] if method == "chat.postMessage" else "")
        rest = self._resting_until.get(limit, 0) - time.monotonic()
        if rest > 0:
            raise _rate_limited(method, rest)
        arguments = {name: value for name, value in parameters.items() if value is not None}
        try:
            if method.startswith(_JSON_BODIES):
                return self.client.api_call(method, json=arguments)
            return self.client.api_call(method, params=arguments)
        except (OSError, HTTPException) as error:
            raise UnavailableError(f"Slack did not answer {method} ({error})") from None
        except SlackApiError as error:
            failure = _failure(method, error.response)
        if isinstance(failure, RateLimitedError):
            self._resting_until[limit] = time.monotonic() + (failure.retry_after or 0)
        raise failure


def _failure(method: str, response: Any) -> SlipmarkError:
    status = getattr(response, "status_code", 500)
    data = getattr(response, "data", None)
    code = str(data.get("error")) if isinstance(data, dict) else ""
    if status == 429 or code in ("ratelimited", "rate_limited"):
        return _rate_limited(method, _retry_after(response.headers))
    # For a body that is not JSON the SDK makes up an "error" that quotes it.
    if status >= 500 or code in _PASSING_FAULTS or not code.isidentifier():
        return UnavailableError(f"Slack failed {method} (HTTP {status})")
    if code in _SETUP_FAULTS:
        return SlackSetupError(method, code)
    return SlackRefusedError(method, code)


def _rate_limited(what: str, seconds: float) -> RateLimitedError:
    return RateLimitedError(f"Slack asked us to wait before {what}", retry_after=seconds)


def _retry_after(headers: Mapping[str, Any]) -> float:
    seconds = _header(headers, "retry-after") or ""
    return max(1, int(seconds)) if seconds.isdecimal() else 5


def _header(headers: Mapping[str, Any], name: str) -> str | None:
    return next((str(value) for key, value in headers.items() if key.lower() == name), None)
