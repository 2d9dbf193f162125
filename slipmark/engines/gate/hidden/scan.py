"""Finds hidden content in one file, from its bytes alone."""

import time
from collections.abc import Iterator, Mapping

from slipmark.engines.gate.hidden.characters import invisible_characters, padding
from slipmark.engines.gate.hidden.findings import Finding
from slipmark.engines.gate.hidden.formats import decode, shown_as
from slipmark.engines.gate.hidden.markdown import check_markdown

__all__ = ["MAX_BYTES", "MAX_FINDINGS", "Finding", "scan", "scan_all"]

MAX_BYTES = 512 * 1024
MAX_FINDINGS = 50
SECONDS_IN_ALL = 60


def scan_all(files: Mapping[str, bytes]) -> dict[str, list[Finding]]:
    deadline = time.thread_time() + SECONDS_IN_ALL
    late = Finding(1, f"not reached in {SECONDS_IN_ALL} seconds; change fewer files at once")
    return {
        path: scan(path, content) if time.thread_time() < deadline else [late]
        for path, content in files.items()
    }


def scan(path: str, content: bytes) -> list[Finding]:
    """Up to MAX_FINDINGS findings, by line. What cannot be checked is itself a finding."""
    findings: set[Finding] = set()
    for finding in _findings(path, content):
        findings.add(finding)
        if len(findings) == MAX_FINDINGS:
            break
    return sorted(findings)


def _findings(path: str, content: bytes) -> Iterator[Finding]:
    if len(content) > MAX_BYTES:
        yield Finding(1, f"over {MAX_BYTES // 1024} KiB, a size too large to review")
        return
    try:
        text = decode(content)
    except UnicodeDecodeError as error:
        yield Finding(content.count(b"\n", 0, error.start) + 1, "not UTF-8 text")
        return
    yield from invisible_characters(text)
    yield from padding(text)
    match shown_as(path):
        case "markdown":
            yield from check_markdown(text)
        case "other markup":
            yield Finding(1, "a format that can hide text when displayed; use plain Markdown")
