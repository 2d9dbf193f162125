"""A second opinion from GitHub's own renderer: every word of the source must reach the page."""

import html
import json
import re
import time
import urllib.error
import urllib.request
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from html.parser import HTMLParser
from http.client import HTTPException
from typing import Literal
from urllib.parse import unquote

from slipmark.engines.gate.hidden.characters import PICTOGRAPH
from slipmark.engines.gate.hidden.findings import Finding
from slipmark.engines.gate.hidden.formats import (
    BEGIN_MARKER,
    END_MARKER,
    LANGUAGES,
    decode,
    shown_as,
)
from slipmark.engines.gate.hidden.scan import MAX_BYTES, MAX_FINDINGS
from slipmark.errors import UnavailableError

SECONDS_EACH = 15
SECONDS_IN_ALL = 60
_MAX_PAGE_BYTES = 32 * 1024 * 1024

_WORD = re.compile(r"[^\W_]+")
_SHORTCODE = re.compile(r":[a-z0-9_+-]{1,60}:")
_LIST_MARKS = re.compile(r"^(?:[ \t>]|[-+*][ \t]|\d{1,9}[.)](?!\S))++(?:\[[xX]\](?!\S))?")
_FENCE = re.compile(r"(?:`{3,}+|~{3,}+)\s*+(\S+)\s*")


@dataclass
class Rendering:
    findings: dict[str, list[Finding]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def check_rendering(
    files: Mapping[str, bytes],
    mode: Literal["auto", "require", "off"],
    environment: Mapping[str, str],
) -> Rendering:
    """Files leave the machine only in GitHub Actions. There, one that cannot be checked fails."""
    sources = _markdown_sources(files)
    if mode == "off" or not sources:
        return Rendering()
    token = environment.get("SLIPMARK_GITHUB_TOKEN") or environment.get("GITHUB_TOKEN")
    if environment.get("GITHUB_ACTIONS") != "true":
        if mode == "auto":
            return Rendering(notes=["GitHub's renderer was not consulted: this is not Actions."])
        return _unchecked(sources, "the policy requires that, which only GitHub Actions can do")
    if not token:
        return _unchecked(sources, "there is no token; set SLIPMARK_GITHUB_TOKEN or GITHUB_TOKEN")
    api = environment.get("GITHUB_API_URL") or "https://api.github.com"
    deadline = time.monotonic() + SECONDS_IN_ALL
    rendering = Rendering()
    for path, source in sources.items():
        try:
            findings = missing_words(source, _render(source, api, token, deadline))
        except UnavailableError as error:
            findings = [_not_checked(f"{error}; run the job again")]
        if findings:
            rendering.findings[path] = findings
    return rendering


def missing_words(source: str, rendered: str) -> list[Finding]:
    page = _Page()
    page.feed(rendered)
    page.close()
    shown = _plain("".join(page.parts))
    lines = [_plain(_without_syntax(line)) for line in source.split("\n")]
    written = "\n".join(lines)

    missing = Counter(_WORD.findall(written)) - Counter(_WORD.findall(shown))
    replaced = Counter(_SHORTCODE.findall(written)) - Counter(_SHORTCODE.findall(shown))
    new_emoji = len(re.findall(PICTOGRAPH, shown)) - len(re.findall(PICTOGRAPH, written))
    if replaced.total() <= page.emoji_images + new_emoji:
        missing -= Counter(_WORD.findall(" ".join(replaced.elements())))

    # A word that is shown nowhere marks the line better than one that is only shown too seldom.
    telling = missing.keys() - set(_WORD.findall(shown)) or missing.keys()
    findings = []
    for number, line in enumerate(lines, start=1):
        if words := [word[:40] for word in _WORD.findall(line) if word in telling]:
            findings.append(Finding(number, f"words that GitHub hides: {' '.join(words[:8])}"))
    return findings[:MAX_FINDINGS]


def _markdown_sources(files: Mapping[str, bytes]) -> dict[str, str]:
    sources = {}
    for path, content in files.items():
        if shown_as(path) == "markdown" and content.strip() and len(content) <= MAX_BYTES:
            try:
                sources[path] = decode(content)
            except UnicodeDecodeError:
                continue  # the scan refuses it, as it does one that is too large
    return sources


def _not_checked(reason: str) -> Finding:
    return Finding(1, f"not checked against GitHub's renderer: {reason}")


def _unchecked(sources: Mapping[str, str], reason: str) -> Rendering:
    return Rendering({path: [_not_checked(reason)] for path in sources})


def _render(source: str, api: str, token: str, deadline: float) -> str:
    seconds = min(SECONDS_EACH, deadline - time.monotonic())
    if seconds <= 0:
        raise UnavailableError(f"the {SECONDS_IN_ALL} seconds for all files ran out")
    try:
        request = urllib.request.Request(
            f"{api.rstrip('/')}/markdown",
            json.dumps({"text": source, "mode": "markdown"}).encode(),
            {"Content-Type": "application/json", "User-Agent": "slipmark"},
        )
        request.add_unredirected_header("Authorization", f"Bearer {token.strip()}")
        with urllib.request.urlopen(request, timeout=seconds) as response:
            page: bytes = response.read(_MAX_PAGE_BYTES)
    except urllib.error.HTTPError as error:
        error.close()
        raise UnavailableError(f"the API answered {error.code}") from error
    except (OSError, HTTPException, ValueError) as error:
        # The error's own text could quote the token.
        raise UnavailableError(f"the API did not answer ({type(error).__name__})") from error
    return page.decode(errors="replace")


def _without_syntax(line: str) -> str:
    line = _LIST_MARKS.sub("", line.replace(BEGIN_MARKER, " ").replace(END_MARKER, " "))
    fence = _FENCE.fullmatch(line)
    return "" if fence and fence[1].lower() in LANGUAGES else line


def _plain(text: str) -> str:
    # Python refuses to read a number of thousands of digits.
    return unquote(html.unescape(re.sub(r"&#(?=\d{9})", " ", text))).casefold()


class _Page(HTMLParser):
    """Collects what a reader can see: the text, and where the links lead."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.emoji_images = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        classes = (attributes.get("class") or "").split()
        self.handle_endtag(tag)
        if tag == "a" and "anchor" not in classes:
            self.parts.append(f"{attributes.get('href') or ''} ")
        self.emoji_images += tag == "img" and "emoji" in classes

    def handle_endtag(self, tag: str) -> None:
        # Syntax colouring puts spans inside words.
        if tag != "span":
            self.parts.append(" ")

    def handle_data(self, data: str) -> None:
        self.parts.append(data)
