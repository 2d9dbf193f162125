"""Sending a run to the team's server."""

import json
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import httpx2

import slipmark
from slipmark.client.remote import RemoteLedger
from slipmark.config.settings import Settings, TeamServer
from slipmark.engines.gate.policy.report import Report
from slipmark.errors import InputError, UnavailableError
from slipmark.web.wire import OIDC_AUDIENCE, UPLOAD_BYTES, Uploaded

TRIES = 3


@dataclass(frozen=True)
class Subject:
    """Under OIDC the token says the first three. `head` is the one that a trial merge merges."""

    repo: str | None
    number: int | None
    commit: str | None
    head: str | None


def server_for(settings: Settings, environment: Mapping[str, str]) -> TeamServer:
    """The team's server, with the token that is set or else one from GitHub Actions."""
    url = settings.upload_url
    if settings.text("SLIPMARK_TOKEN") or "ACTIONS_ID_TOKEN_REQUEST_URL" not in environment:
        return TeamServer(url, settings.token)
    return TeamServer(url, _oidc_token(environment))


def send(server: TeamServer, report: Report, subject: Subject) -> Uploaded:
    """A resend carries the same id, so the server records it once."""
    body: dict[str, Any] = {
        "report": report.as_json(),
        "attestations": [{"file": r.name, "attestation": r.document} for r in report.records],
        "client_version": slipmark.version(),
        "repo": subject.repo,
        "pr": subject.number,
        "commit": subject.commit,
        "head": subject.head,
        "upload_id": uuid4().hex,
    }
    if len(json.dumps(body)) > UPLOAD_BYTES:
        body |= {"report": {"ok": report.ok, "checked": report.checked}, "attestations": []}
    with closing(RemoteLedger(server)) as api:
        for attempt in range(1, TRIES):
            try:
                return api.upload(body)
            except UnavailableError as error:
                time.sleep(min(error.retry_after or attempt, 15))
        return api.upload(body)


def _oidc_token(environment: Mapping[str, str]) -> str:
    bearer = environment.get("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "")
    try:
        url = httpx2.URL(environment["ACTIONS_ID_TOKEN_REQUEST_URL"])
        reply = httpx2.get(
            url.copy_merge_params({"audience": OIDC_AUDIENCE}),
            headers={"Authorization": f"Bearer {bearer}"},
            timeout=30,
        )
        return str(reply.raise_for_status().json()["value"])
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"GitHub gave no OIDC token ({type(error).__name__}); give the job `id-token: write`, "
            "or set SLIPMARK_TOKEN"
        ) from None
