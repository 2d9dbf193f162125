"""Uploads to a real `slipmark serve`, eight at a time, beside a bare fetch and checkout."""

import json
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2

from slipmark.ledger import tokens
from slipmark.ledger.audit.verify import verify
from slipmark.ledger.pulls import pull_queries
from slipmark.ledger.store import Ledger
from tests.cli.running import serving
from tests.workflows.pulls.server import REPO, Project

UPLOADS = 1_000
AT_A_TIME = 8
PULLS = 50
RESENT_EVERY = 10


def bare_git(project: Project, heads: dict[int, str]) -> float:
    """Seconds to fetch and check out one pull request."""
    started = time.perf_counter()
    for number, head in heads.items():
        project.git("fetch", "-q", project.remote, f"refs/pull/{number}/head")
        project.git("checkout", "-q", "--detach", head)
    return (time.perf_counter() - started) / len(heads)


def upload_all(url: str, token: str, heads: dict[int, str]) -> Counter[int]:
    """Some are sent twice at once, as after a lost answer. Returns the answers' statuses."""
    sent = sorted([*range(UPLOADS), *range(0, UPLOADS, RESENT_EVERY)])
    headers = {"Authorization": f"Bearer {token}"}

    def upload(serial: int) -> int:
        number = serial % PULLS + 1
        body = {"repo": REPO, "pr": number, "commit": heads[number], "upload_id": str(serial)}
        return http.post("/api/ingest", json=body | {"report": {"ok": True}}).status_code

    with (
        httpx2.Client(base_url=url, headers=headers, trust_env=False, timeout=120) as http,
        ThreadPoolExecutor(AT_A_TIME) as pool,
    ):
        return Counter(pool.map(upload, sent))


def main(folder: Path) -> bool:
    project, home = Project(folder / "api"), folder / "home"
    heads = {n: project.push(n, app=f"print({n % 2})\n") for n in range(1, PULLS + 1)}
    with Ledger(home, create=True) as ledger:
        token = tokens.create(ledger, "ci", ["upload"])
    (home / "slipmark.toml").write_text(
        f'[repos."{REPO}"]\nurl = {json.dumps(str(project.remote))}'
    )
    baseline = bare_git(project, heads)
    with serving(home) as served:
        started = time.perf_counter()
        statuses = upload_all(served.url, token, heads)
        each = (time.perf_counter() - started) / UPLOADS
    with Ledger(home) as ledger:
        with ledger.reading() as db:
            recorded = Counter(run.number for run in pull_queries.runs(db, "1"))
        intact = verify(ledger).ok
    print(f"answers by status: {dict(statuses)}")
    print(f"{UPLOADS:,} uploads, {recorded.total():,} runs, ledger intact: {intact}")
    print(f"{each * 1000:.0f} ms each, {each / baseline:.1f} times a fetch and checkout")
    return intact and set(statuses) == {201} and recorded == dict.fromkeys(heads, UPLOADS // PULLS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if main(Path(scratch)) else 1)
