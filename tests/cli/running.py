"""Slipmark as its users run it: a subprocess with an environment of its own."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from slipmark.config.variables import SETTINGS
from tests.cli.forking import ForkedProcess, forked_command

COMMAND = [sys.executable, "-m", "slipmark"]
# Seconds quicker. Use COMMAND to test imports, start-up, terminals or the process's own id.
FORKED = forked_command() or COMMAND


def environment(home, **settings):
    inherited = {name: value for name, value in os.environ.items() if name not in SETTINGS}
    return inherited | {"SLIPMARK_HOME": str(home), "SLIPMARK_EMBEDDING_MODEL": "none"} | settings


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@dataclass
class Served:
    process: subprocess.Popen
    log: Path
    url: str = ""


@contextmanager
def serving(home, command=FORKED, patches=(), port=0, **settings):
    """Run `slipmark serve`. `patches` pairs dotted names with their values in a forked server."""
    log = home.parent / f"{home.name}.log"
    with log.open("w") as stderr:
        process = (ForkedProcess if command is FORKED else subprocess.Popen)(
            [*command, "serve", "--port", str(port)],
            env=environment(home, FORK_PATCHES=json.dumps(patches), **settings),
            cwd=home.parent,
            stderr=stderr,
        )
    try:
        deadline = time.monotonic() + 60
        while not (found := re.search(r"listening on (\S+) ", log.read_text())):
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.02)
        yield Served(process, log, found[1])
    finally:
        process.kill()
        process.wait()
