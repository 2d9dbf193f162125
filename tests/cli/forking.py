"""A command in a process of its own, forked from one that has already done the slow imports."""

import multiprocessing
import os
import subprocess
import sys

import pytest

from slipmark.__main__ import main

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["pytest", "slipmark.cli.admin.serve", "slipmark.app.server", "slipmark.bot.service"]
)


class ForkedCommand:
    """Offers what tests use of `subprocess.Popen`. Standard error goes to the file `log`."""

    def __init__(self, arguments, env, cwd, log, patches):
        self._process = _CONTEXT.Process(target=_run, args=(arguments, env, cwd, log, patches))
        self._process.start()
        self.pid = self._process.pid
        self.kill, self.terminate = self._process.kill, self._process.terminate

    def send_signal(self, number):
        os.kill(self.pid, number)

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("slipmark", timeout)
        return self.poll()


def _run(arguments, env, cwd, log, patches):
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    with log.open("w") as stderr:
        os.dup2(stderr.fileno(), sys.stderr.fileno())
    for name, value in patches:
        pytest.MonkeyPatch().setattr(name, value)
    sys.argv = ["slipmark", *arguments]
    main()
