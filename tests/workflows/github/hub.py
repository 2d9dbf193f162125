"""A GitHub on loopback, written from its REST documentation, over real git repositories."""

import json
import os
import re
import secrets
import subprocess
import time
from base64 import b64decode
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.loopback import running
from tests.needs import ROOT

TOKEN, APP_ID, API = "ghp_loopback0123456789", "41", "/api/v3"
MANIFEST = json.loads((ROOT / "github-app.json").read_text())


@cache
def app_key():
    return rsa.generate_private_key(65537, 2048)


def app_pem():
    form = serialization.PrivateFormat.TraditionalOpenSSL
    plain = serialization.NoEncryption()
    return app_key().private_bytes(serialization.Encoding.PEM, form, plain).decode()


class RefusalError(Exception):
    def __init__(self, status, message, **headers):
        self.answer = status, {"message": message}, headers


class Hosted:
    """One repository. Its methods are what people do on GitHub."""

    def __init__(self, hub, name, project):
        self.hub, self.name, self.project, self.private = hub, name, project, True
        self.pulls, self.activity, self.statuses, self.check_runs = {}, [], [], []
        self.log("branch_creation", project.main, hub.now(-timedelta(days=1)))

    def git(self, *arguments):
        return self.project.git("--git-dir", self.project.remote, *arguments)

    def log(self, kind, commit, at=None, by="pusher"):
        event = {"id": len(self.activity) + 1, "ref": "refs/heads/main", "after": commit}
        more = {"activity_type": kind, "timestamp": at or self.hub.now(), "actor": {"login": by}}
        self.activity.append(event | more)

    def propose(self, number, commit=None, base="main", author="octocat", **files):
        """Open a pull request or push to it. As from a fork, no branch here has its head."""
        if commit:
            self.git("update-ref", f"refs/pull/{number}/head", commit)
        else:
            start = self.pulls[number]["head"]["sha"] if number in self.pulls else self.project.main
            self.project.git("checkout", "-q", "--detach", start)
            commit = self.project.push(number, **files)
        self.pulls[number] = {
            "number": number,
            "state": "open",
            "title": f"Change {number}",
            "user": {"login": author},
            "head": {"ref": "main", "sha": commit},
            "base": {"ref": base, "sha": self.project.main},
            "updated_at": self.hub.now(),
            "merged_at": None,
            "merge_commit_sha": None,
        }
        return commit

    def close(self, number):
        self.pulls[number] |= {"state": "closed", "updated_at": self.hub.now()}

    def merge(self, number, *, squash=False):
        head, tip = self.pulls[number]["head"]["sha"], self.git("rev-parse", "main")
        parents = ("-p", tip) if squash else ("-p", tip, "-p", head)
        tree = self.git("merge-tree", "--write-tree", tip, head)
        commit = self.git("commit-tree", tree, *parents, "-m", f"Merge {number}")
        self.git("update-ref", "refs/heads/main", commit)
        merged = {"merged_at": self.hub.now(), "merged_by": {"login": "merger"}}
        self.pulls[number] |= merged | {"merge_commit_sha": commit}
        self.close(number)
        self.log("pr_merge", commit, by="merger")
        return commit

    def enqueue(self, number, behind=None):
        """Make the merge queue's commit, on the default branch or on the entry ahead of it."""
        head, base = self.pulls[number]["head"]["sha"], behind or self.git("rev-parse", "main")
        tree = self.git("merge-tree", "--write-tree", base, head)
        commit = self.git("commit-tree", tree, "-p", base, "-p", head, "-m", f"Merge {number}")
        self.git("update-ref", f"refs/heads/gh-readonly-queue/main/pr-{number}-{base}", commit)
        return commit

    def push(self, **files):
        self.project.git("fetch", "-q", self.project.remote, "main")
        self.project.git("checkout", "-q", "--detach", "FETCH_HEAD")
        commit = self.project.push(ref="refs/heads/main", **files)
        self.log("push", commit)
        return commit

    def reset(self, commit, kind="force_push"):
        self.git("update-ref", "refs/heads/main", commit)
        self.log(kind, commit)

    def check(self, commit):
        """The state, title and link that a reader sees on a commit."""
        for run in self.check_runs[::-1]:
            if run["head_sha"] == commit and run["name"] == "Slipmark policy":
                return run["conclusion"] or "pending", run["output"]["title"], run["details_url"]
        for each in self.statuses[::-1]:
            if each["sha"] == commit and each["context"] == "Slipmark policy":
                return each["state"], each["description"], each["target_url"]
        return None, None, None

    def described(self):
        about = {"full_name": self.name, "default_branch": "main", "private": self.private}
        return about | {"archived": False, "permissions": {"push": self.hub.may_push}}

    def answer(self, method, path, query, body, need):
        for verb, pattern, permission, respond in (
            ("GET", "", "metadata", self.described),
            ("GET", "/pulls", "pull_requests", lambda: self._listed(query)),
            ("GET", r"/pulls/(\d+)", "pull_requests", lambda n: self.pulls.get(int(n))),
            ("GET", "/activity", "contents", lambda: self.activity[::-1]),
            ("GET", "/git/ref/heads/(.+)", "contents", self._reference),
            ("GET", "/git/matching-refs/(.+)", "contents", self._matching),
            ("GET", r"/git/commits/(\w+)", "contents", self._commit),
            ("GET", r"/commits/(\w+)/statuses", "statuses", self._statuses),
            ("GET", r"/commits/(\w+)/check-runs", "checks", self._latest_run),
            ("POST", r"/statuses/(\w+)", "statuses", lambda sha: self._add_status(sha, body)),
            ("POST", "/check-runs", "checks", lambda: self._add_run(body)),
        ):
            if verb == method and (found := re.fullmatch(pattern, path)):
                need(permission, "read" if verb == "GET" else "write")
                return respond(*found.groups())
        return None

    def _listed(self, query):
        order = "updated_at" if query.get("sort") == "updated" else "number"
        chosen = [p for p in self.pulls.values() if p["state"] == query.get("state", "open")]
        chosen.sort(key=lambda each: each[order], reverse=True)
        return [{key: each[key] for key in each if key != "merged_by"} for each in chosen]

    def _reference(self, branch):
        sha = self.git("for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")
        return {"object": {"sha": sha}} if sha else None

    def _matching(self, prefix):
        listed = self.git("for-each-ref", "--format=%(refname) %(objectname)", f"refs/{prefix}")
        pairs = map(str.split, listed.splitlines())
        return [{"ref": ref, "object": {"sha": sha}} for ref, sha in pairs]

    def _commit(self, sha):
        return {"sha": sha, "message": self.git("log", "-1", "--format=%B", sha)}

    def _statuses(self, sha):
        return [each for each in self.statuses[::-1] if each["sha"] == sha]

    def _latest_run(self, sha):
        return {"check_runs": [each for each in self.check_runs if each["head_sha"] == sha][-1:]}

    def _add_status(self, sha, body):
        known = body["state"] in ("error", "failure", "pending", "success")
        if not known or len(body["description"]) > 140:
            raise RefusalError(422, "Validation Failed")
        self.statuses.append(body | {"sha": sha, "id": len(self.statuses) + 1})
        return self.statuses[-1]

    def _add_run(self, body):
        whole = (body["status"] == "completed") == ("conclusion" in body)
        if not whole or len(body["output"]["summary"].encode()) > 65_535:
            raise RefusalError(422, "Validation Failed")
        if len(body["output"].get("annotations", ())) > 50:
            raise RefusalError(422, "Validation Failed")
        defaults = {"conclusion": None, "details_url": MANIFEST["url"]}
        self.check_runs.append(defaults | body | {"id": len(self.check_runs) + 1})
        return self.check_runs[-1]


class Hub(ThreadingHTTPServer):
    """`calls` holds each request's method, path and status. `faults` are answered first."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.site = f"http://127.0.0.1:{self.server_port}"
        self.url = self.site + API
        self.repos, self.calls, self.faults, self.issued = {}, [], [], []
        self.permissions, self.may_push = dict(MANIFEST["default_permissions"]), True
        self.page_size, self.remaining, self.down, self.git_moved_to = 100, 5000, False, None
        self.ahead = timedelta()

    def now(self, offset=timedelta()):
        return f"{datetime.now(UTC) + self.ahead + offset:%Y-%m-%dT%H:%M:%SZ}"

    def host(self, name, project):
        self.repos[name] = Hosted(self, name, project)
        return self.repos[name]

    def answer(self, method, path, query, body, secret):
        if self.faults:
            raise self.faults.pop(0)
        if self.down:
            raise RefusalError(503, "Service Unavailable")
        if path.endswith(("/installation", "/access_tokens")):
            return self._as_app(method, path, secret)
        if secret not in (TOKEN, *self.issued):
            raise RefusalError(401, "Bad credentials")
        if not self.remaining:
            raise RefusalError(403, "API rate limit exceeded")

        def need(permission, level):
            if secret == TOKEN and permission == "checks":
                raise RefusalError(403, "You must authenticate via a GitHub App.")
            if secret != TOKEN and self.permissions.get(permission) not in (level, "write"):
                raise RefusalError(403, "Resource not accessible by integration")

        everything = [each.described() for each in self.repos.values()]
        if path == "/installation/repositories" and secret != TOKEN:
            return {"total_count": len(everything), "repositories": everything}
        if path == "/orgs/acme/repos":
            return everything
        found = re.fullmatch("/repos/([^/]+/[^/]+)(.*)", path)
        repo = found and self.repos.get(found[1])
        return repo.answer(method, found[2], query, body, need) if repo else None

    def _as_app(self, method, path, secret):
        try:
            claims = jwt.decode(secret, app_key().public_key(), ["RS256"], issuer=APP_ID)
        except jwt.InvalidTokenError:
            raise RefusalError(401, "A JSON web token could not be decoded") from None
        if claims["exp"] > time.time() + 600:
            raise RefusalError(401, "'Expiration time' claim ('exp') is too far in the future")
        if (method, path) == ("POST", "/app/installations/7/access_tokens"):
            self.issued.append("ghs_" + secrets.token_hex(18))
            return {"token": self.issued[-1], "expires_at": self.now(timedelta(hours=1))}
        places = ["/orgs/acme", *(f"/repos/{name}" for name in self.repos)]
        if path.removesuffix("/installation") in places:
            return {"id": 7, "app_id": int(APP_ID), "permissions": self.permissions}
        return None


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        serve = self._api if url.path.startswith(API) else self._git
        status, content, headers = serve(url, body)
        self.server.calls.append((self.command, url.path, status))
        with suppress(OSError):
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(content)}).items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()
            self.wfile.write(content)

    def do_POST(self):
        self.do_GET()

    def _api(self, url, body):
        hub, query = self.server, dict(parse_qsl(url.query))
        secret = self.headers.get("Authorization", "").removeprefix("Bearer ")
        status, headers = 200 if self.command == "GET" else 201, {}
        try:
            path = unquote(url.path.removeprefix(API))
            value = hub.answer(self.command, path, query, json.loads(body or "{}"), secret)
            if value is None:
                raise RefusalError(404, "Not Found")
        except RefusalError as refusal:
            status, value, headers = refusal.answer
        if isinstance(value, list):
            size, page = (
                min(int(query.get("per_page", 30)), hub.page_size),
                int(query.get("page", 1)),
            )
            if len(value) > size * page:
                following = f"{hub.site}{url.path}?{urlencode(query | {'page': page + 1})}"
                headers["Link"] = f'<{following}>; rel="next"'
            value = value[size * (page - 1) : size * page]
        content = json.dumps(value).encode()
        if status == 200:
            headers["ETag"] = f'W/"{sha256(content).hexdigest()}"'
            if self.headers["If-None-Match"] == headers["ETag"]:
                status, content = 304, b""
        if status in (200, 201):
            hub.remaining -= 1
        limit = {
            "X-RateLimit-Remaining": hub.remaining,
            "X-RateLimit-Reset": int(time.time()) + 900,
        }
        return status, content, limit | headers

    def _git(self, url, body):
        hub, (name, _, rest) = self.server, url.path[1:].partition(".git/")
        if hub.git_moved_to:
            return 301, b"", {"Location": hub.git_moved_to + self.path}
        basic = self.headers.get("Authorization", "").removeprefix("Basic ")
        secret = b64decode(basic).decode().partition(":")[2]
        if secret not in (TOKEN, *hub.issued) or name not in hub.repos:
            return 401, b"", {"WWW-Authenticate": 'Basic realm="GitHub"'}
        environment = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(hub.repos[name].project.remote),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": "/" + rest,
            "QUERY_STRING": url.query,
        }
        done = subprocess.run(
            ["git", "http-backend"], input=body, env=environment, capture_output=True, check=False
        )
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200")[:3]), content, headers

    def log_message(self, *_):
        pass


def running_hub():
    return running(Hub())
