"""Hands a notice to a service. No error quotes an address or an answer: either may be secret.

UnavailableError means that a later try may work; any other error, that this message never will.
"""

import json
import smtplib
import ssl
from collections.abc import Mapping
from contextlib import closing, suppress
from datetime import UTC, datetime
from email.message import EmailMessage
from urllib.parse import unquote, urlsplit

import httpx2

from slipmark.errors import SlipmarkError, UnavailableError
from slipmark.workflows.alerts import formats
from slipmark.workflows.alerts.formats import Json
from slipmark.workflows.alerts.notices import Notice
from slipmark.workflows.alerts.targets import SMTP_PORTS, Target

SECONDS = 15
UNTIL_MENDED = 300  # between tries that can only work once someone has changed a setting
LONGEST_WAIT = 3_600

_BAD_MESSAGE = (400, 413, 422)
_CHAT = {"teams": formats.teams, "discord": formats.discord, "google_chat": formats.google_chat}


class InDoubtError(UnavailableError):
    """The mail server may have taken the message before it fell silent."""


def send(target: Target, notice: Notice, identity: str) -> None:
    """To any target but Slack. `identity` is the same on every try."""
    if target.type == "email":
        _mail(target, formats.email(notice, target, identity))
    elif target.type == "webhook":
        _post_signed(target, json.dumps(formats.webhook(notice)), identity)
    elif target.type == "pagerduty":
        if notice.tone == "failing" or notice.event == "test":
            post(target, formats.pagerduty(notice, target, resolve=False))
        if notice.tone != "failing":
            post(target, formats.pagerduty(notice, target, resolve=True))
    else:
        post(target, _CHAT[target.type](notice, target))


def post(target: Target, message: Json) -> None:
    _post(target, json.dumps(message, ensure_ascii=False), {})


def _post_signed(target: Target, body: str, identity: str) -> None:
    from standardwebhooks.webhooks import Webhook

    name, now = f"msg_{identity}", datetime.now(UTC)
    headers = {
        "webhook-id": name,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(target.secret.get_secret_value()).sign(name, now, body),
    }
    _post(target, body, headers)


def _post(target: Target, body: str, headers: Mapping[str, str]) -> None:
    headers = {"Content-Type": "application/json; charset=utf-8", **headers}
    try:
        # The answer's body is never read, so an endless one costs nothing.
        with httpx2.stream(
            "POST", _url(target), content=body.encode(), headers=headers, timeout=SECONDS
        ) as response:
            status, wait = response.status_code, response.headers.get("retry-after", "")
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise UnavailableError(
            f"it did not answer ({type(error).__name__}); check its `url` and the network"
        ) from None
    if 200 <= status < 300:
        return
    if status == 410:
        raise SlipmarkError("it answered 410, so it is gone; remove the target or change its `url`")
    if status in _BAD_MESSAGE:
        raise SlipmarkError(f"it answered {status}; check its `type`, `url` and `secret`")
    if status in (408, 429) or status >= 500:
        raise UnavailableError(f"it answered {status}; try again later", retry_after=_seconds(wait))
    raise UnavailableError(
        f"it answered {status}; check its `url` and `secret`", retry_after=UNTIL_MENDED
    )


def _url(target: Target) -> httpx2.URL:
    url = httpx2.URL(target.address)
    # Without this, Discord answers 204 even for a message that it did not save.
    return url.copy_set_param("wait", "true") if target.type == "discord" else url


def _seconds(retry_after: str) -> float | None:
    try:
        seconds = float(retry_after)
    except ValueError:
        return None
    return min(seconds, LONGEST_WAIT) if seconds > 0 else None


def _mail(target: Target, message: EmailMessage) -> None:
    with closing(_connect(target)) as smtp:
        try:
            refused = smtp.send_message(message, target.sender, target.to)
        except smtplib.SMTPRecipientsRefused as error:
            refused = error.recipients
        except smtplib.SMTPResponseException as error:
            cause = f"the mail server answered {error.smtp_code}; check `sender` and `url`"
            if error.smtp_code < 500:
                raise UnavailableError(cause) from None
            if isinstance(error, smtplib.SMTPSenderRefused):
                raise UnavailableError(cause, retry_after=UNTIL_MENDED) from None
            raise SlipmarkError(cause) from None
        except OSError:
            raise InDoubtError(
                "the mail server stopped responding; check whether the mail arrived"
            ) from None
        with suppress(OSError):
            smtp.quit()
    if refused:
        cause = f"the mail server refused {len(refused)} of {len(target.to)} addresses; check `to`"
        # Another try would repeat it for those who have it.
        later = refused.keys() == set(target.to) and any(code < 500 for code, _ in refused.values())
        raise UnavailableError(cause) if later else SlipmarkError(cause)


def _connect(target: Target) -> smtplib.SMTP:
    smtp: smtplib.SMTP | None = None
    parts = urlsplit(target.address)
    host, port = str(parts.hostname), parts.port or SMTP_PORTS[parts.scheme]
    try:
        if parts.scheme == "smtps":
            smtp = smtplib.SMTP_SSL(host, port, timeout=SECONDS, context=_verifying())
        else:
            smtp = smtplib.SMTP(host, port, timeout=SECONDS)
        if parts.scheme == "smtp":
            smtp.starttls(context=_verifying())
        if parts.username:
            password = target.secret.get_secret_value() or unquote(parts.password or "")
            smtp.login(unquote(parts.username), password)
    except (OSError, UnicodeError) as error:
        if smtp:
            smtp.close()
        raise _why_not(error) from None
    return smtp


def _verifying() -> ssl.SSLContext:
    # Left to itself, smtplib accepts any certificate.
    return ssl.create_default_context()


def _why_not(error: Exception) -> UnavailableError:
    if isinstance(error, smtplib.SMTPAuthenticationError | UnicodeError):
        cause = "the mail server refused the login; check the user in `url`, and `secret`"
    elif isinstance(error, smtplib.SMTPNotSupportedError):
        cause = (
            "the mail server offers no STARTTLS, or no login; start `url` with smtps://, or with "
            "smtp+plain:// for a relay that you trust"
        )
    elif isinstance(error, ssl.SSLCertVerificationError):
        cause = "the mail server's certificate is not trusted; name its authority in SSL_CERT_FILE"
    else:
        return UnavailableError(
            f"the mail server did not answer ({type(error).__name__}); check `url` and the network"
        )
    return UnavailableError(cause, retry_after=UNTIL_MENDED)
