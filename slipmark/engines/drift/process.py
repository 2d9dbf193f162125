"""Running someone else's command, so that it can neither hang us, flood us nor outlive us."""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from slipmark.util.processes import end_group

OUTPUT_BYTES = 16 * 2**20
_STDERR_SHOWN = 300
_GLANCE_SECONDS = 0.05
_DRAIN_SECONDS = 1


@dataclass(frozen=True)
class ProcessResult:
    """`code` is None, and `cut_short` says why, if it never started or had to be stopped."""

    code: int | None
    stdout: str = ""
    stderr: str = ""
    cut_short: str | None = None

    @property
    def fault(self) -> str | None:
        if self.code == 0:
            return None
        how = self.cut_short or f"exited with code {self.code}"
        if self.code is not None and self.code < 0:
            how = f"was killed by signal {-self.code}"
        said = self.stderr.strip()
        if len(said) > 2 * _STDERR_SHOWN:
            # Node names the error first, and Python last.
            said = f"{said[:_STDERR_SHOWN]} … {said[-_STDERR_SHOWN:]}"
        return f"{how}: {said}" if said else f"{how}."


class _Reader(threading.Thread):
    def __init__(self, pipe: IO[bytes] | None) -> None:
        super().__init__(daemon=True)
        self._pipe = pipe
        self.content = bytearray()
        self.start()

    def run(self) -> None:
        if self._pipe:
            with self._pipe:
                while not self.flooded and (chunk := self._pipe.read(2**16)):
                    self.content += chunk

    @property
    def flooded(self) -> bool:
        return len(self.content) > OUTPUT_BYTES


def run(
    command: str | Sequence[str],
    folder: Path,
    seconds: float,
    *,
    stdin: str = "",
    environment: Mapping[str, str] | None = None,
    stop: threading.Event | None = None,
    quiet: bool = False,
) -> ProcessResult:
    """A string goes through the shell. With `quiet`, output is discarded and has no limit."""
    output = subprocess.DEVNULL if quiet else subprocess.PIPE
    with tempfile.TemporaryFile() as given:
        given.write(stdin.encode(errors="replace"))
        given.seek(0)
        try:
            process = subprocess.Popen(
                command,
                shell=isinstance(command, str),
                cwd=folder,
                # Cached bytecode would dirty the checkout, and go stale between quick checkouts.
                env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1", **(environment or {})},
                stdin=given,
                stdout=output,
                stderr=output,
                bufsize=0,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            return ProcessResult(None, cut_short=f"could not start ({error})")
    try:
        readers = [_Reader(process.stdout), _Reader(process.stderr)]
        cut_short = _watch(process, readers, seconds, stop or threading.Event())
    finally:
        end_group(process)
    stdout, stderr = (reader.content.decode(errors="replace") for reader in readers)
    return ProcessResult(None if cut_short else process.returncode, stdout, stderr, cut_short)


def _watch(
    process: "subprocess.Popen[bytes]",
    readers: list[_Reader],
    seconds: float,
    stop: threading.Event,
) -> str | None:
    deadline = time.monotonic() + seconds
    while process.poll() is None and not any(reader.flooded for reader in readers):
        if stop.is_set():
            return "was interrupted"
        if time.monotonic() > deadline:
            return f"timed out: it was stopped at its time limit of {seconds:g} s"
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GLANCE_SECONDS)
    # Something left in the background may hold the pipes open for ever.
    for reader in readers:
        if any(each.flooded for each in readers):
            break
        reader.join(_DRAIN_SECONDS)
    if any(reader.flooded for reader in readers):
        return f"printed more than the output limit of {OUTPUT_BYTES // 2**20} MiB and was stopped"
    return None
