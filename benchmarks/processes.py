"""Runs and times Slipmark as its users do: as a command, and as a server."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

SLIPMARK = str(Path(sys.executable).with_name("slipmark"))
START_SECONDS = 120
# The unit of ru_maxrss differs.
RSS_PER_MEGABYTE = 1 << (20 if sys.platform == "darwin" else 10)


class Usage(NamedTuple):
    """Seconds of CPU (children included) and by the clock, and the largest process's memory.

    On Linux, `megabytes` is never less than the caller's own peak.
    """

    cpu: float
    clock: float
    megabytes: float


def environment(home: Path, **settings: str) -> dict[str, str]:
    return os.environ | {"SLIPMARK_HOME": str(home)} | settings


def timed(command: Sequence[str | Path], folder: Path, variables: Mapping[str, str]) -> Usage:
    """Run a command to its end, and raise if it fails."""
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    clock = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Usage(used.ru_utime + used.ru_stime, clock, used.ru_maxrss / RSS_PER_MEGABYTE)


@contextmanager
def serving(home: Path, **settings: str) -> Iterator[tuple[str, int]]:
    """Run `slipmark serve`, and yield its address and process id. Errors include its log."""
    log, deadline = home / "serve.log", time.monotonic() + START_SECONDS
    command, variables = [SLIPMARK, "serve", "--port", "0"], environment(home, **settings)
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=variables, cwd=home, stderr=output) as server,
    ):
        try:
            while not (found := re.search(r"listening on (\S+) ", log.read_text())):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError("`slipmark serve` did not start")
                time.sleep(0.05)
            yield found[1], server.pid
        except Exception as error:
            error.add_note(f"The server's log ends:\n{log.read_text()[-3_000:]}")
            raise
        finally:
            server.kill()


def megabytes(pid: int) -> float:
    """Return the resident memory of a process and its children."""
    listing = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,rss="], text=True)
    rows = (line.split() for line in listing.splitlines())
    return sum(int(rss) for *ids, rss in rows if str(pid) in ids) / 1024
