"""Ending a child together with whatever it started."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Any


def end_group(process: "subprocess.Popen[Any]") -> None:
    """It must have been started with `start_new_session`."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
