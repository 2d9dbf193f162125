"""One decision record, in the templates of adr-tools, MADR and log4brains and their kin."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath

from slipmark.workflows.importing.outline import Outline
from slipmark.workflows.importing.statuses import PARTLY, SUPERSEDED, is_step, read_status

STATUS = r"(?:current |decision |adr )?status|state|estado|statut|durum|状态|ステータス"
DATE = r"(?:decision )?date|decided(?: on)?|created|datum|fecha"
PEOPLE = r"deciders?|decision makers?|authors?|owners?"

_NUMBER = re.compile(r"(?:[a-z]{1,5}[-_ ]?)?0*([0-9]{1,6}[a-z]?)(?![a-z0-9])", re.IGNORECASE)
# After a longer prefix only a padded number counts, or "upgrade-to-java-21" would have one.
_PREFIXED = (
    r"((?:[a-z][a-z0-9]{0,19}[-_]){1,5}?)(?:(?<=adr[-_])|(?=0[0-9]|[0-9]{3}[-_]))0*([0-9]{1,6})"
)
_SERIES = re.compile(rf"{_PREFIXED}(?![a-z0-9])", re.IGNORECASE)
_DATED = re.compile(r"((?:19|20)[0-9]{2})-?([01][0-9])-?([0-3][0-9])(?![0-9])")
_TITLE_NUMBER = re.compile(
    r"\[?(?:(?:ADR?|MADR|decision(?: record)?|architecture decision record)[ #:_-]*"
    r"[0-9]+[a-z]?\b\]?[ .:)|–—-]*|[0-9]+[a-z]?\]?(?:\. | ?[:)–—] ?| - )|0[0-9]+[ -]|ADR: )",
    re.IGNORECASE,
)
_FIELD = re.compile(r"\W*([^\W\d][\w -]{0,30}?) ?[:：|] *(.+)")
_FORWARD = (
    r"super[sc]e+des?|replaces|obsoletes|overrides|overrules|revokes|reverses|reverts|deprecates"
    r"|cancels|retires|invalidates|subsumes|supplants|ersetzt(?! durch)|remplace(?! par)|reemplaza"
)
_BACKWARD = (
    rf"{SUPERSEDED}|(?:revoked|reversed|reverted|deprecated|cancell?ed|retired)(?= by)"
    r"|(?:deprecated|retired|obsolete) in favou?r of|(?:ersetzt|abgelöst) durch|remplacée? par"
    r"|(?:reemplazad|sustituid|substituíd)[oa] por"
)
_VERB = re.compile(
    rf"\b(?:(?P<backward>(?:{_BACKWARD})\b(?:[ ,]+(?:on|in)[ 0-9-]+)?(?:[ _-](?:by|with))?)"
    rf"|(?P<forward>{_FORWARD})\b|amend(?:s|ed)|extend(?:s|ed)|relate[sd]|refine[sd]|see also"
    r"|comple(?:ment|te)(?:s|e?d)|clarifie[sd]|requires|depends on|builds on)"
    r"[ :|]*",
    re.IGNORECASE,
)
_ABOUT_ITSELF = re.compile(
    r"\W*(?:(?:note|update|warning)\W+)?"
    r"(?:(?:this|it) (?:(?:adr|architecture|decision|record|document|proposal|one) )*)?"
    r"(?:(?:is|was|has been) )?(?:now |fully |partly |partially |in part )?",
    re.IGNORECASE,
)
_PASSIVE = re.compile(r"\b(?:is|are|was|were|be|been)\b", re.IGNORECASE)
_REFERENCE = re.compile(
    r"\[[^\]]{0,300}\]\([^)]{0,500}\)|\[?\bM?ADR?[ #_-]*[0-9]+[a-z]?\b|[\w./-]{1,200}\.md\b"
    rf"|\b[0-9]{{8}}-[\w-]+|(?<![\w/-]){_PREFIXED}\b",
    re.IGNORECASE,
)
_BARE = re.compile(
    r"(?:(?:decision |record |[\[#\"', &]|and )*[0-9]{1,6}[a-z]?\b(?!-[0-9]))+", re.I
)


@dataclass(frozen=True)
class Claim:
    """That this record replaces another or, if not `forward`, is replaced by it."""

    reference: str
    forward: bool
    partly: bool


@dataclass(frozen=True)
class Record:
    path: PurePosixPath
    outline: Outline
    text: str

    @property
    def name(self) -> str:
        """A record may be a folder with a README."""
        is_index = self.path.stem.lower() in ("readme", "index")
        return self.path.parent.name if is_index else self.path.stem

    @property
    def number(self) -> str | None:
        return None if _DATED.match(self.name) else number_in(self.name)

    @property
    def series(self) -> str:
        """What stands before the number. A folder may number several series apart."""
        return series_in(self.name)

    @property
    def subject(self) -> str:
        """The title without a project's prefix, such as "ACME-ADR-0001: "."""
        prefix = _SERIES.match(self.title)
        rest = self.title[prefix.end() :].lstrip(" :.–—-") if prefix and self.number else ""
        return rest if prefix and rest and prefix[2] == self.number else self.title

    @property
    def date_in_name(self) -> str | None:
        found = _DATED.match(self.name)
        return "-".join(found.groups()) if found else None

    @property
    def title(self) -> str:
        headings = [each for each in self.outline.sections[1:2] if each.level <= 2]
        # Nygard's template has a section called Title, and some fill it in rather than rename it.
        titles = [
            block.text
            for sections in self.outline.named("title")
            for block in sections[0].blocks[:1]
            if not _FIELD.match(block.text) or _TITLE_NUMBER.match(block.text)
        ]
        titles += [each.heading for each in headings if each.level == 1] + self._front("title")
        titles += [each.heading for each in headings if each.level == 2]
        for text in titles:
            prefix = _TITLE_NUMBER.match(text := text.strip("\"' "))
            title = " ".join(text[prefix.end() if prefix else 0 :].split()).rstrip(".")
            if title and not re.fullmatch(
                rf"{STATUS}|context.*|decision(?: outcome)?|considered .*", title, re.IGNORECASE
            ):
                return title[:200]
        return re.sub(r"^(?:adr)?[\d\W_]+", "", re.sub(r"[-_]+", " ", self.name)).capitalize()

    def field(self, names: str) -> list[str]:
        """The lines of a field, from front matter, a labelled line, a table or its own section."""
        labelled = [value for name, value in self._labelled() if re.fullmatch(names, name, re.I)]
        own = [
            line
            for sections in self.outline.named(names)
            for block in sections[0].blocks
            for line in _unwrapped(block.linked)
        ]
        # An unticked box is a choice that was not made.
        lines = (re.sub(r"^\[[xX]\]", "", line) for line in self._front(names) + labelled + own)
        return [line.strip("\"' ") for line in lines if line.strip("\"' ") and line[:3] != "[ ]"]

    def stated_claims(self) -> Iterator[Claim]:
        for line in self.field(STATUS):
            found = _VERB.search(line[:2_000])
            lead = line[: found.start()] if found else ""
            # In "The old job is replaced by [X]", it is not the record that was replaced.
            is_own = _ABOUT_ITSELF.fullmatch(lead) or read_status(lead) or not _PASSIVE.search(lead)
            if is_own or re.search(r"(?i)\bthis (?:adr|decision|record)", lead):
                yield from _claims_in(line, stated=True)
        for verb, names in (("supersedes", _FORWARD), ("superseded by", f"(?:{_BACKWARD}) ?by")):
            for value in self.field(names):
                yield from _claims_in(f"{verb} {value}", stated=True)

    def unexplained_references(self) -> Iterator[tuple[str, str]]:
        """Yield each status line that points somewhere without a known verb, and its reference."""
        for line in self.field(STATUS):
            found = _REFERENCE.search(line[:2_000])
            if found and found.start() and not _VERB.search(line[: found.start()]):
                yield line, found[0]

    def claims(self) -> Iterator[Claim]:
        """Also those in its prose, where a sentence is about the record itself."""
        yield from self.stated_claims()
        for section in self.outline.sections:
            for block in section.blocks:
                joined = re.sub(r"\n(?=[a-z\[])", " ", block.linked)
                for line in re.split(r"\n|(?<=[a-z)]\.) (?=This)", joined):
                    verb_at = _VERB.search(line[:100])
                    if verb_at and _ABOUT_ITSELF.fullmatch(line[: verb_at.start()]):
                        yield from _claims_in(line, stated=False)

    def _front(self, names: str) -> list[str]:
        return [
            each
            for name, value in self.outline.front.items()
            if re.fullmatch(names, re.sub("[-_]", " ", name), re.IGNORECASE)
            for each in (value if isinstance(value, list) else [value])
            if isinstance(each, str)
        ]

    def _labelled(self) -> Iterator[tuple[str, str]]:
        sections = self.outline.sections
        lines = [section.heading for section in sections[2:] if section.level <= 3][:4]
        about = [each[0] for each in self.outline.named(r"meta ?data|(?:document )?info\w*|header")]
        for section in sections[:2] + about + [each[0] for each in self.outline.named(STATUS)]:
            rows = [block.linked.split(" | ") for block in section.blocks if block.kind == "row"]
            if len(rows) == 2 and len(rows[0]) > 2:
                yield from zip(*rows, strict=False)
            else:
                lines += [line for block in section.blocks for line in block.linked.splitlines()]
        for line in lines:
            for part in re.split(r" [|·•] (?=[\w ]{1,20}:)", line[:2_000]):
                if found := _FIELD.match(part):
                    yield re.sub("[-_]", " ", found[1]), found[2]


def number_in(text: str) -> str | None:
    if prefixed := _SERIES.match(text.lstrip("[# ")):
        return prefixed[2]
    found = _NUMBER.match(text.lstrip("[# "))
    return found[1].lower() if found else None


def series_in(text: str) -> str:
    found = _SERIES.match(text.lstrip("[# "))
    return found[1].lower() if found else ""


def _unwrapped(paragraph: str) -> list[str]:
    """Return a paragraph's lines, with those that only continue a sentence joined to it."""
    lines: list[str] = []
    for line in paragraph.splitlines()[:1_000]:
        ended = bool(lines) and (is_step(lines[-1]) or lines[-1].endswith((".", ")")))
        stands_alone = is_step(line) or _VERB.match(line) or _FIELD.match(line)
        begins = (ended and is_step(line)) or (not line[:1].islower() and ended and stands_alone)
        if not lines or begins or (_FIELD.match(line) and line[:1].isupper()):
            lines.append(line)
        else:
            lines[-1] = f"{lines[-1]} {line}"[:2_000]
    return lines


def _claims_in(line: str, *, stated: bool) -> Iterator[Claim]:
    """In prose only a link or "ADR-3" is a reference; where it is `stated`, a number is too."""
    line = line[:2_000]
    hidden = _REFERENCE.sub(lambda link: "_" * len(link[0]), line)  # a title may contain a verb
    partly = bool(PARTLY.search(hidden))
    for verb, following in pairwise([*_VERB.finditer(hidden), None]):
        if not verb or not verb.lastgroup:
            continue
        rest = line[verb.end() : following.start() if following else None]
        forward = verb.lastgroup == "forward"
        references = [found[0] for found in _REFERENCE.finditer(rest)]
        bare = _BARE.match(rest) if stated and not _REFERENCE.match(rest) else None
        if bare and not references:
            references = re.findall(r"[0-9]+[a-z]?\b", bare[0])
        # "Supersedes the retry rule of ADR-3" leaves the rest of that record standing.
        lead = re.split(r"[\[0-9]|\bM?ADR?\b|\bADR", rest, maxsplit=1, flags=re.I)[0]
        whole = re.fullmatch(r"\W*(?:(?:the|decision|record|earlier|previous|in)\W+)*", lead, re.I)
        for reference in references:
            yield Claim(
                reference, forward, partly or (forward and not whole and not _REFERENCE.match(rest))
            )
