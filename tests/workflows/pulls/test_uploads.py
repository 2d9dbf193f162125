"""The server believes no upload."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from slipmark.ledger import tokens
from slipmark.ledger.log import entries
from slipmark.ledger.pulls import pull_queries
from slipmark.web.wire import UPLOAD_BYTES
from tests.web.hosting import bearer, hosting
from tests.workflows.pulls.server import PUBLIC_URL, REPO


def size(server):
    with server.team.ledger.reading() as db:
        return entries.head(db).size


def test_upload_runs_the_gate_and_tells_the_job_where_the_proof_is(serve, tmp_path):
    server = serve(bot=False)
    server.project.push(app="print(2)")
    output = tmp_path / "output"
    ran = server.project.slipmark("upload", "--repo", REPO, "--pr", "7", GITHUB_OUTPUT=str(output))
    assert ran.exit_code == 0
    assert "Slipmark Cloud: recorded as run 1, refused." in ran.stdout
    assert output.read_text() == f"proof-url={PUBLIC_URL}{server.pull().run.page}\n"
    for flags, code in (([], 0), (["--strict"], 1)):
        ran = server.project.slipmark("upload", "--repo", "acme/other", "--pr", "7", *flags)
        assert (ran.exit_code, "does not check acme/other" in ran.stderr) == (code, True)


@pytest.mark.parametrize("token", ["", "slipmark_revoked"])
def test_an_upload_without_a_good_token_is_reported_and_fails_only_if_strict(serve, token):
    server = serve(bot=False)
    before = size(server)
    for flags, code in (([], 0), (["--strict"], 1)):
        ran = server.project.slipmark(
            "upload", "--repo", REPO, "--pr", "7", *flags, SLIPMARK_TOKEN=token
        )
        assert (ran.exit_code, "the run was not recorded" in ran.stderr) == (code, True)
    assert size(server) == before


def test_a_forged_report_and_a_branchs_own_policy_change_nothing(serve):
    server = serve(bot=False, policy={"coverage": {"mode": "diff", "base": "origin/main"}})
    (server.project.folder / ".slipmark/policy.json").unlink()
    reply = server.post(server.project.push(new="1"), ok=True).json()
    assert (reply["state"], server.pull().run.disagrees) == ("refused", True)
    assert "The report said passed" in reply["note"]
    assert [each.status for each in server.pull().run.failures] == ["uncovered"]


def test_a_late_run_and_another_pull_requests_green_commit_change_nothing(serve):
    server = serve(bot=False)
    project = server.project
    green = project.push(other="1")
    server.push(app="print(2)")
    project.git("checkout", "-q", project.main)
    foreign = project.push(8, other="2")
    assert "not the pull request's head" in server.post(green, ok=True).json()["note"]
    before = size(server)
    assert server.post(foreign, ok=True).status_code == 409
    assert server.post(foreign, ok=True, number=9).status_code == 404
    assert (size(server), server.pull().state) == (before, "refused")


def test_a_trial_merge_stands_for_its_head(serve):
    server = serve(bot=False)
    project = server.project
    head = project.push(app="print(2)")
    merge = project.git("commit-tree", "-p", project.main, "-p", head, "-m", "Merge", "HEAD^{tree}")
    assert server.post(merge).status_code == 409
    assert server.post(merge, head=head).status_code == 201
    project.git("push", "-q", project.remote, f"{merge}:refs/pull/7/merge")
    assert server.post(merge).status_code == 201
    assert (server.pull().run.id, server.pull().run.commit) == (2, head)


def test_a_base_that_cannot_be_read_refuses_and_nothing_in_a_repository_is_run(serve, tmp_path):
    server = serve(bot=False)
    project = server.project
    project.write(".slipmark/policy.json", "{")
    project.push(ref="refs/heads/main")
    project.write(".gitattributes", "* filter=lfs diff=x\n")
    project.write("sitecustomize.py", f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert server.push() == "refused"
    (failure,) = server.pull().run.failures
    assert failure.status == "unverifiable"
    assert str(tmp_path) not in failure.message
    assert not (tmp_path / "ran").exists()


def test_a_wrong_token_or_body_changes_nothing(serve):
    server = serve(bot=False)
    ledger, commit = server.team.ledger, server.project.push()
    reader, other = (
        tokens.create(ledger, "r"),
        tokens.create(ledger, "o", ["upload"], repos=["a/b"]),
    )
    before = size(server)
    for secret, code in (("slm_wrong", 401), (reader, 403), (other, 409)):
        assert server.post(commit, headers=bearer(secret)).status_code == code
    for body in ({"commit": "--upload-pack=x"}, {"repo": "../x/y"}, {"report": {}}, {"pr": -1}):
        assert server.post(**{"commit": commit, **body}).status_code == 400
    assert server.post(commit, attestations="x" * UPLOAD_BYTES).status_code == 413
    assert size(server) == before


def test_the_locks_of_a_killed_git_block_no_later_run(serve):
    server = serve(bot=False)
    server.push(other="1")
    copy = server.team.ledger.home / "repos/acme+api/.git"
    for name in ("index", "refs/pull/7/head"):
        (copy / f"{name}.lock").touch()
    assert server.push(app="print(2)") == "refused"


def test_uploads_eight_at_a_time_are_each_recorded_once(serve):
    server = serve(bot=False)
    commit = server.project.push()
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda n: server.post(commit, upload_id=str(n // 2)), range(48)))
    assert sorted({reply.json()["run_id"] for reply in replies}) == list(range(1, 25))
    with server.team.ledger.reading() as db:
        assert len(list(pull_queries.runs(db, "1"))) == 24


class Issuer:
    """GitHub's token service, on loopback."""

    def __init__(self):
        self.fetches, self.claims, self.url = 0, {}, ""
        self.rotate()

    def rotate(self):
        self.key, self.kid = rsa.generate_private_key(65537, 2048), str(time.time())

    def token(self, key=None, **claims):
        usual = {"iss": self.url, "aud": "slipmark", "exp": time.time() + 60, "repository": REPO}
        usual |= {"ref": "refs/pull/7/merge", "run_id": "1", "run_attempt": "1"}
        return jwt.encode(usual | self.claims | claims, key or self.key, "RS256", {"kid": self.kid})

    def app(self):
        def keys(request):
            self.fetches += 1
            public = jwt.algorithms.RSAAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
            return JSONResponse({"keys": [public | {"kid": self.kid}]})

        def mint(request):
            return JSONResponse({"value": self.token(aud=request.query_params["audience"])})

        where = Route(
            "/.well-known/openid-configuration",
            lambda _: JSONResponse({"jwks_uri": f"{self.url}/keys"}),
        )
        return Starlette(routes=[where, Route("/keys", keys), Route("/mint", mint)])


@pytest.fixture
def issuer():
    issuer = Issuer()
    with hosting(issuer.app()) as issuer.url:
        yield issuer


def test_under_oidc_the_token_names_the_repository_and_the_pull_request(serve, issuer):
    server = serve(bot=False, issuer=issuer.url)
    issuer.claims = {"sha": server.project.push(app="print(2)")}
    job = {"ACTIONS_ID_TOKEN_REQUEST_URL": f"{issuer.url}/mint?v=1", "SLIPMARK_TOKEN": ""}
    job["ACTIONS_ID_TOKEN_REQUEST_TOKEN"] = "job"
    ran = server.project.slipmark("upload", "--strict", "--json", **job)
    assert ran.stderr == ""
    assert (ran.exit_code, json.loads(ran.stdout)["state"], server.pull().run.by) == (
        0,
        "refused",
        "oidc",
    )


def test_an_expired_or_foreign_oidc_token_changes_nothing(serve, issuer):
    server = serve(bot=False, issuer=issuer.url)
    commit = issuer.claims["sha"] = server.project.push()
    before, unsigned = (
        size(server),
        jwt.encode({"iss": issuer.url}, None, "none", {"kid": issuer.kid}),
    )
    for token, code in [
        (issuer.token(exp=time.time() - 120), 401),
        (issuer.token(aud="other"), 401),
        (issuer.token(iss=issuer.url + "/other"), 401),
        (issuer.token(key=Issuer().key), 401),
        (unsigned, 401),
        (issuer.token(repository="acme/fork"), 409),
        (issuer.token(ref="refs/pull/8/merge"), 409),
    ]:
        assert server.post(commit, headers=bearer(token)).status_code == code
    assert size(server) == before


def test_oidc_keys_are_cached_and_rotated(serve, issuer, monkeypatch):
    server = serve(bot=False, issuer=issuer.url)
    commit = issuer.claims["sha"] = server.project.push()
    codes = [server.post(commit, headers=bearer(issuer.token())).status_code for _ in range(2)]
    assert (codes, issuer.fetches, server.pull().run.id) == ([201, 201], 1, 1)
    issuer.rotate()
    monkeypatch.setattr("slipmark.web.oidc.RETRY_SECONDS", 0)
    assert server.post(commit, headers=bearer(issuer.token())).status_code == 201
    assert issuer.fetches == 2
