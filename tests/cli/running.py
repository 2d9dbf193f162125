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
from tests.cli.forking import ForkedCommand

COMMAND = [sys.executable, "-m", "slipmark"]


def environment(home, **settings):
    inherited = {name: value for name, value in os.environ.items() if name not in SETTINGS}
    return inherited | {"SLIPMARK_HOME": str(home), "SLIPMARK_EMBEDDING_MODEL": "none"} | settings


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@dataclass
class Served:
    process: subprocess.Popen | ForkedCommand
    log: Path
    url: str = ""


@contextmanager
def serving(home, command=None, patches=(), port=0, **settings):
    """Run `slipmark serve`. Pass a `command` to start a new interpreter, which takes seconds.

    Without one, `patches` are pairs of a dotted name and the value to give it in the server.
    """
    log = home.parent / f"{home.name}.log"
    arguments = ["serve", "--port", str(port)]
    place = {"env": environment(home, **settings), "cwd": home.parent}
    with log.open("w") as stderr:
        if command:
            process = subprocess.Popen([*command, *arguments], stderr=stderr, **place)
        else:
            process = ForkedCommand(arguments, log=log, patches=patches, **place)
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
