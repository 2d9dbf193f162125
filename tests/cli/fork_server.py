"""Imports Slipmark once, then forks a process for each command that `fork_client.py` sends.

It takes a listening socket's descriptor, and ends when its standard input closes.
"""

import atexit
import gc
import json
import marshal
import os
import select
import signal
import socket
import sys
import threading
from contextlib import suppress
from functools import cache
from importlib import import_module
from pkgutil import resolve_name


@cache
def load():
    """Do the slow part of starting. A run that sends no command never pays for it."""
    gc.disable()
    from slipmark import cli
    from slipmark.engines.language import detection

    for name in ("app.server", "bot.service", "client.remote", "seed.demo"):
        import_module(f"slipmark.{name}")
    for group in cli.COMMANDS.values():
        for command in group.values():
            resolve_name(f"slipmark.cli.{command.target}")
    detection.detect(detection.Message("U1", "Decision: we compile each pattern once"))
    gc.freeze()
    gc.enable()


def next_client(listener):
    """Return a connection, in a process that was forked for it."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
        load()
        client, _ = listener.accept()
        if not os.fork():
            listener.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return client
        client.close()
    os._exit(0)


def supervise(client, pid):
    """Pass on the client's signals, and tell it how the command ended."""

    def pass_on_signals():
        with suppress(OSError):
            while number := client.recv(1):
                os.kill(pid, number[0])
            os.kill(pid, signal.SIGKILL)

    threading.Thread(target=pass_on_signals).start()
    with suppress(OSError):
        client.sendall(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def take_over(streams, arguments, environment, folder):
    """Give this process the client's standard streams, arguments, environment and folder."""
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.stdin = os.fdopen(0, closefd=False)
    sys.stdout = os.fdopen(1, "w", buffering=1, closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    sys.argv = ["slipmark", *arguments]
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name, value in json.loads(os.environ.pop("FORK_PATCHES", "[]")):
        owner, _, attribute = name.rpartition(".")
        getattr(resolve_name(owner), attribute)  # a misspelt name must not pass
        setattr(resolve_name(owner), attribute, value)


def skip_teardown(codes):
    """End with the code, if there is one. Freeing every module takes longer than most commands."""
    for code in codes:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)


if __name__ == "__main__":
    exit_codes = []
    # Registered first, so it runs after the command's threads and its own exit handlers.
    atexit.register(skip_teardown, exit_codes)
    client = next_client(socket.socket(fileno=int(sys.argv[1])))
    size, streams, _, _ = socket.recv_fds(client, 8, 3)
    request = marshal.loads(client.recv(int(size), socket.MSG_WAITALL))
    if pid := os.fork():
        for stream in streams:
            os.close(stream)
        supervise(client, pid)
    client.close()
    take_over(streams, *request)
    try:
        resolve_name("slipmark.__main__:main")()
    except SystemExit as stop:
        exit_codes.append(stop.code or 0)
        raise
