"""Uploads to a real `slipmark serve`, eight at a time, beside a bare fetch and checkout."""

import json
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2

from benchmarks.figures import Figure
from benchmarks.part import Run
from benchmarks.processes import serving
from slipmark.ledger import tokens
from slipmark.ledger.audit.verify import verify
from slipmark.ledger.pulls import pull_queries
from slipmark.ledger.store import Ledger
from tests.workflows.pulls.server import REPO, Project

UPLOADS = 400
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


def upload_all(url: str, token: str, heads: dict[int, str], count: int) -> Counter[int]:
    """Some are sent twice at once, as after a lost answer. Returns the answers' statuses."""
    sent = sorted([*range(count), *range(0, count, RESENT_EVERY)])
    headers = {"Authorization": f"Bearer {token}"}

    def upload(serial: int) -> int:
        number = serial % len(heads) + 1
        body = {"repo": REPO, "pr": number, "commit": heads[number], "upload_id": str(serial)}
        return http.post("/api/ingest", json=body | {"report": {"ok": True}}).status_code

    with (
        httpx2.Client(base_url=url, headers=headers, trust_env=False, timeout=120) as http,
        ThreadPoolExecutor(AT_A_TIME) as pool,
    ):
        return Counter(pool.map(upload, sent))


def _measure(folder: Path, pulls: int) -> Figure:
    count = pulls * UPLOADS // PULLS
    project, home = Project(folder / "api"), folder / "home"
    heads = {n: project.push(n, app=f"print({n % 2})\n") for n in range(1, pulls + 1)}
    with Ledger(home, create=True) as ledger:
        token = tokens.create(ledger, "ci", ["upload"])
    (home / "slipmark.toml").write_text(
        f'[repos."{REPO}"]\nurl = {json.dumps(str(project.remote))}'
    )
    baseline = bare_git(project, heads)
    with serving(home, SLIPMARK_EMBEDDING_MODEL="none") as (url, _):
        started = time.perf_counter()
        statuses = upload_all(url, token, heads, count)
        each = (time.perf_counter() - started) / count
    with Ledger(home) as ledger:
        with ledger.reading() as db:
            recorded = Counter(run.number for run in pull_queries.runs(db, "1"))
        intact = verify(ledger).ok
    if not intact or set(statuses) != {201} or recorded != dict.fromkeys(heads, count // pulls):
        raise RuntimeError(
            f"uploads were not each recorded once: {intact=} {statuses=} {recorded=}"
        )
    work = f"each of {count:,} uploads"
    return Figure(work, 1000 * each, "ms", ("a fetch and checkout", 1000 * baseline))


def measure(run: Run) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        yield _measure(Path(folder), run.size(PULLS, 2))
