"""The checks behind a verdict: those that we run and witness, and those that are only claimed."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import IO, Any, NamedTuple

from slipmark.errors import InputError
from slipmark.util.processes import end_group

SECONDS = 1_800
OUTPUT_BYTES = 256 * 2**20
TAIL_LINES = 20
NOT_RUN, SIGNALLED, TIMED_OUT = 127, 128, 124

_TAIL_BYTES = 4_096
_WATCH_SECONDS = 0.1


class CheckResult(NamedTuple):
    """`check` is as the record stores it; `tail` is the end of the output, and is not recorded."""

    check: dict[str, Any]
    tail: list[str]


class CheckFailedError(InputError):
    def __init__(self, message: str, tail: list[str]) -> None:
        super().__init__(message)
        self.tail = tail


def parse_claim(text: str) -> tuple[str, int]:
    command, _, code = text.rpartition("=")
    if not command.strip() or not re.fullmatch(r"-?[0-9]{1,10}", code.strip()):
        raise InputError(f'write --check as COMMAND=EXIT_CODE, like "npm test=0", not {text!r}')
    return command.strip(), int(code)


def run_check(
    command: str, root: Path, environment: Mapping[str, str], seconds: float
) -> CheckResult:
    started = time.monotonic()
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        try:
            process = subprocess.Popen(
                command,
                shell=True,
                cwd=root,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            code, remark = NOT_RUN, f"it could not start: {error}"
        else:
            code, remark = _wait(process, (out, err), started + seconds)
        hashed, tail = sha256(), []
        for stream in (out, err):
            size = min(stream.seek(0, os.SEEK_END), OUTPUT_BYTES)
            stream.seek(0)
            while stream.tell() < size and (piece := stream.read(2**20)):
                hashed.update(piece)
            stream.seek(max(0, size - _TAIL_BYTES))
            tail += stream.read(_TAIL_BYTES).decode(errors="replace").splitlines()[-TAIL_LINES:]
    check = {
        "command": command,
        "exitCode": code,
        "outputSha256": hashed.hexdigest(),
        "durationMs": round((time.monotonic() - started) * 1000),
        "witnessed": True,
    }
    return CheckResult(check, [*tail, f"({remark})"] if remark else tail)


def _wait(
    process: "subprocess.Popen[bytes]", streams: tuple[IO[bytes], ...], deadline: float
) -> tuple[int, str]:
    try:
        while True:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_WATCH_SECONDS)
            if sum(os.fstat(each.fileno()).st_size for each in streams) > OUTPUT_BYTES:
                return NOT_RUN, f"stopped after {OUTPUT_BYTES >> 20} MB of output"
            if process.returncode is not None:
                return (SIGNALLED if process.returncode < 0 else process.returncode), ""
            if time.monotonic() > deadline:
                return TIMED_OUT, "stopped at the time limit; --timeout raises it"
    finally:
        if process.returncode is None:
            end_group(process)
