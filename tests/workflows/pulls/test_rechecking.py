"""Re-checks of different repositories run side by side."""

import queue
import threading
from types import SimpleNamespace

from ledger.pulls import news
from ledger.pulls.model import PullRef
from ledger.store import Ledger
from workflows.pulls.repos import Repos
from workflows.pulls.service import rechecking


def test_a_hanging_remote_holds_back_only_its_own_repository(tmp_path):
    begun, answers = queue.Queue(), threading.Event()

    def check(job):
        begun.put(job.key.removeprefix("recheck:"))
        if job.payload["repo"] == "acme/api":
            answers.wait(60)

    hanging = [PullRef("acme/api", number) for number in range(1, 21)]
    others = [PullRef("acme/api-docs", 1), PullRef("acme/api-docs", 2)]
    with Ledger(tmp_path, create=True) as ledger:
        with ledger.writing() as tx:
            for pull in hanging + others:
                news.recheck(tx, pull, "push")
        with rechecking(ledger, SimpleNamespace(repos=Repos(), handle_recheck=check)):
            meanwhile = {begun.get(timeout=10) for _ in range(3)}
            answers.set()
            afterwards = [begun.get(timeout=10) for _ in hanging[1:]]
    assert meanwhile == set(map(str, [hanging[0], *others]))
    assert afterwards == list(map(str, hanging[1:]))
    assert begun.empty()
