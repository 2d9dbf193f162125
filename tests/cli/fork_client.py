"""Stands in for `slipmark`, and has `fork_server.py` run the command. Takes its address first."""

import marshal
import os
import signal
import socket
import sys

# SIGKILL cannot be passed on. After SIGUSR1, this process ends only once the command is dead.
SIGNALS = {
    signal.SIGINT: signal.SIGINT,
    signal.SIGTERM: signal.SIGTERM,
    signal.SIGUSR1: signal.SIGKILL,
}

if __name__ == "__main__":
    server = socket.socket(socket.AF_UNIX)
    server.connect(sys.argv[1])
    request = marshal.dumps((sys.argv[2:], dict(os.environ), os.getcwd()))  # noqa: PTH109
    socket.send_fds(server, [b"%8d" % len(request)], [0, 1, 2])
    server.sendall(request)
    for number in SIGNALS:
        signal.signal(number, lambda number, _: server.send(bytes([SIGNALS[number]])))
    code = int(server.recv(8))
    if code < 0:
        if -code in SIGNALS:
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    sys.exit(code)
