"""Running `slipmark` in a process forked from one that has already done the slow imports."""

import atexit
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

_ADDRESS = "FORK_SERVER_ADDRESS"
_HERE = Path(__file__).parent


def start_fork_server():
    """Start one server for this process and for its workers, which inherit the address."""
    if _ADDRESS in os.environ:
        return
    stack = ExitStack()
    atexit.register(stack.close)
    os.environ[_ADDRESS] = f"{stack.enter_context(TemporaryDirectory())}/socket"
    with socket.create_server(os.environ[_ADDRESS], family=socket.AF_UNIX) as listener:
        descriptor = listener.fileno()
        command = [sys.executable, "-P", _HERE / "fork_server.py", str(descriptor)]
        stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[descriptor]))


def forked_command():
    """Return the start of a command line, or None outside a test run."""
    address = os.environ.get(_ADDRESS)
    return address and [sys.executable, "-IS", str(_HERE / "fork_client.py"), address]


class ForkedProcess(subprocess.Popen):
    def kill(self):
        """Kill the forked process, so that it is dead once `wait` returns."""
        self.send_signal(signal.SIGUSR1)
