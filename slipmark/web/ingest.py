"""Takes in a run, under a bearer token or GitHub's OIDC token."""

import asyncio
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from slipmark.errors import InputError, RefusedError
from slipmark.ledger import limits
from slipmark.ledger.log import entries
from slipmark.ledger.pulls import pull_queries
from slipmark.ledger.pulls.model import PullRef, Run, short_hash
from slipmark.ledger.store import Ledger
from slipmark.web.api import read_json
from slipmark.web.auth import Authenticator, bearer_secret, error_response
from slipmark.web.oidc import OidcVerifier, Workflow
from slipmark.web.wire import (
    API_PREFIX,
    UPLOAD,
    UPLOAD_BYTES,
    Uploaded,
    UploadRequest,
    looks_like_jwt,
)
from slipmark.workflows.pulls.checker import Checker, Upload
from slipmark.workflows.service.local_ledger import LocalLedger


@dataclass(frozen=True)
class UploadHandler:
    ledger: Ledger
    checker: Checker
    authenticator: Authenticator
    oidc: OidcVerifier
    _repo_locks: WeakValueDictionary[str, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    def route(self) -> Route:
        return Route(API_PREFIX + UPLOAD.path, self._ingest, methods=[UPLOAD.method])

    async def _ingest(self, request: Request) -> Response:
        try:
            # The caller is known before a byte of the body is read.
            caller = await run_in_threadpool(self._admit, request.headers)
            upload = _upload(caller, UploadRequest.parse(await read_json(request, UPLOAD_BYTES)))
            # Waiting here takes no thread, so a slow remote cannot use up those of every request.
            async with self._repo_locks.setdefault(upload.repo, asyncio.Lock()):
                answer = await run_in_threadpool(self._check, upload)
        except ClientDisconnect:
            return Response(status_code=400)
        except Exception as error:
            return error_response(error)
        return JSONResponse(answer.model_dump(mode="json"), UPLOAD.status)

    def _admit(self, headers: Headers) -> LocalLedger | Workflow:
        self.authenticator.check_host(headers)
        if looks_like_jwt(secret := bearer_secret(headers)):
            workflow = self.oidc.verify(secret)
            self.checker.repos.require(workflow.repo)
            return workflow
        api = self.authenticator.admit(headers)
        api.require("upload")
        return api

    def _check(self, upload: Upload) -> Uploaded:
        run = self.checker.check_upload(upload)
        with self.ledger.reading() as db:
            pull = pull_queries.find_pull(
                db, PullRef(run.repo, run.number or 0), self.ledger.clock()
            )
            entry_hash = entries.head_at(db, run.seq).hash
        overrides = pull.overrides if pull and run.at_head else []
        return Uploaded(
            run_id=run.id,
            seq=run.seq,
            entry_hash=entry_hash,
            url=self.authenticator.server_url + run.page,
            state=pull_queries.state_of(run, overrides),
            note=_note(run),
        )


def _upload(caller: LocalLedger | Workflow, body: UploadRequest) -> Upload:
    ok = body.report.get("ok")
    if not isinstance(ok, bool):
        raise InputError("`report.ok` must be true or false; send what `verify --json` prints.")
    if isinstance(caller, Workflow):
        same_repo = (body.repo or caller.repo).lower() == caller.repo
        if not same_repo or body.pr not in (None, caller.number):
            raise RefusedError(
                "The OIDC token is for another repository or pull request; leave out --repo "
                "and --pr, which come from the token."
            )
        repo, number, commit, by = caller.repo, caller.number, caller.commit, "oidc"
        once = body.upload_id or caller.run
    else:
        if not (body.repo and body.commit and caller.token):
            raise InputError("Send `repo` and `commit`, and for a pull request `pr`.")
        caller.require_repo(limits.repo(body.repo))
        repo, number, commit = body.repo.lower(), body.pr, body.commit
        by, once = f"token:{caller.token.id}", body.upload_id or ""
    origin = short_hash([by, repo, number, commit, once]) if once.strip(".") else None
    return Upload(repo, number, commit, by, origin, "passed" if ok else "refused", body.head)


def _note(run: Run) -> str | None:
    notes = []
    if run.disagrees:
        found = "passes" if run.passed else "is refused"
        notes.append(f"The report said {run.claimed}, but by the server's own check it {found}.")
    if run.number and not run.at_head:
        notes.append("This commit is not the pull request's head, so its state is unchanged.")
    return " ".join(notes) or None
