"""Meeting notes and WebVTT transcripts. The detector reads them, and they give only proposals."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from html import unescape
from pathlib import Path

from slipmark.engines.language import detection
from slipmark.engines.language.detection import Message
from slipmark.errors import InputError
from slipmark.ledger import limits
from slipmark.ledger.decisions.imports import ImportRow
from slipmark.ledger.decisions.parts import RuledOut
from slipmark.util.decoding import encoding_of
from slipmark.workflows.importing import web_links
from slipmark.workflows.importing.dates import parse_date
from slipmark.workflows.importing.outline import Section, outline
from slipmark.workflows.importing.source import Options, Source, at_place, clip, decode_document

NAME = "meeting notes"
SUFFIXES = (".md", ".markdown", ".txt", ".vtt")
FILE_BYTES = 2 * 1024 * 1024  # a day of speech is under half of this
PROPOSALS = 5_000

_HEAD_BYTES = 65_536
_CONTEXT = 10  # messages
_TURN = 400  # characters, after which a speaker's next sentence starts a new message
_LIST = 10  # items to a message
_MEETING = re.compile(
    r"(?<![a-z])(?:meeting|minutes|stand-?up|retro|(?:weekly|daily|team)[ _-](?:sync|call|notes))"
    r"(?![a-z])",
    re.IGNORECASE,
)
_MINUTES = re.compile(
    r"^\W*(?:attendees|attendance|participants|present|agenda|action items)\W*?(?::|$)",
    re.IGNORECASE | re.MULTILINE,
)
_RECORD = re.compile(r"^\W*(?:status|consequences|decision outcome)\W*?(?:[:|]|$)", re.I | re.M)
_SPEAKER = re.compile(r"(?:\[?[\d:]{4,8}\]? )?([^\W\d][\w.'’-]*(?: [\w.'’()/-]+){0,3}): +(?=\S)")
_NO_SPEAKER = re.compile(
    r"(?i)\b(?:decision|decided|agreed|action|note|todo|owner|reason|why|date|topic|outcome|status"
    r"|question|proposal|resolved|result|summary|update|next|we)s?\b"
)
_BULLET = re.compile(r"^(?:[-*]|[0-9]{1,2}[.)]) +")
_VOICE = re.compile(r"<v(?:\.[^ >]*)? ([^<>]+)>")
_TAG = re.compile(r"<[^<>]*>")
_DAY = re.compile(
    r"\d{4}-\d\d-\d\d|\d\d? [A-Z][a-z]{2,8},? \d{4}|[A-Z][a-z]{2,8} \d\d?, \d{4}"
    r"|\d\d?[./]\d\d?[./]\d{4}"
)


def recognises(name: str, content: bytes) -> bool:
    """Return whether a file is plainly a transcript or the notes of a meeting."""
    head = content[:_HEAD_BYTES].decode(encoding_of(content), errors="replace").replace("\r", "\n")
    if _is_transcript(head):
        return True
    title = head.strip().partition("\n")[0][:200]
    return bool(_MEETING.search(f"{name} {title}") or _MINUTES.search(head)) and not (
        (_RECORD.search(head) and not _MINUTES.search(head)) or re.match(r"(?i)adr|0\d+-", name)
    )


def read(root: Path, files: Iterable[tuple[Path, bytes]], options: Options) -> Source:
    """Return a proposal for each decision that the files state. They are beneath `root`."""
    source, link_to = Source(NAME), web_links.linker(root)
    known: set[str | None] = set()
    for file, content in files:
        name = file.relative_to(root).as_posix()
        if len(content) > FILE_BYTES:
            raise InputError(
                f"{name} is over {FILE_BYTES // 2**20} MB; keep one meeting to a file."
            )
        with at_place(name):
            text = decode_document(content, options.encoding, source.notes)
        rows = list(_rows(name, text, link_to(file), _day(name, text, options)))
        if not rows:
            source.skip(name, "no decision was found")
        for row in rows:
            source.rows += [] if row.identity in known else [row]
            known.add(row.identity)
        if len(source.rows) > PROPOSALS:
            raise InputError(f"It would make over {PROPOSALS:,} proposals; import fewer meetings.")
    return source


def _rows(name: str, text: str, link: str, day: datetime | None) -> Iterator[ImportRow]:
    talks = [_turns(text)] if _is_transcript(text) else _topics(text)
    found = (
        (message.user, each)
        for talk in talks
        for at, message in enumerate(talk)
        for each in detection.detect(message, talk[max(at - _CONTEXT, 0) : at])
    )
    for number, (speaker, each) in enumerate(found, start=1):
        parts = detection.parts_of(each, None)  # without a time, no expiry is inferred
        yield ImportRow(
            place=f"{name}, decision {number}",
            statement=clip(parts.statement, limits.STATEMENT),
            key=f"{name}#{number}",
            # Still the same after the file is renamed or added to.
            identity=f"meeting {day and day.date()} {each.statement.casefold()}",
            at=day,
            by=clip(speaker, limits.NAME) or None,
            permalink=link,
            quote=each.quote[: limits.QUOTE],
            reason=parts.reason and clip(parts.reason, limits.REASON),
            ruled_out=[
                RuledOut(
                    name=clip(option.name, limits.OPTION),
                    why=option.why and clip(option.why, limits.OPTION_WHY),
                    inferred=True,
                )
                for option in parts.ruled_out[: limits.OPTIONS]
            ],
            details=parts.details and parts.details[: limits.DETAILS],
            owner=parts.owner and clip(parts.owner, limits.NAME),
        )


def _day(name: str, text: str, options: Options) -> datetime | None:
    """Return the date in the file's name, its title or a line "Date: …"."""
    head = text[:2_000].strip()
    dated = re.findall(r"(?im)^\W*(?:date\b.*|[\w ,./-]{8,20})$", head)[:2]
    for spelling in _DAY.findall(" | ".join([name, head.partition("\n")[0], *dated])):
        with suppress(InputError):
            if (day := parse_date(spelling, options.dates)).year in limits.YEARS:
                return day
    return None


def _is_transcript(text: str) -> bool:
    return text.lstrip("\ufeff \n").startswith("WEBVTT")


def _turns(transcript: str) -> list[Message]:
    """Return what each speaker said in turn. A cue may end in the middle of a sentence."""
    cues: list[tuple[str | None, str]] = []
    for block in re.split(r"\n[ \t]*\n", transcript):
        timing = re.search(r"-->.*\n", block)
        if timing and not block.lstrip().startswith("NOTE"):
            pieces = ["", *_VOICE.split(block[timing.end() :])]
            for voice, marked in zip(pieces[::2], pieces[1::2], strict=True):
                if said := " ".join(unescape(_TAG.sub("", marked)).split()):
                    cues.append((unescape(voice).strip() or None, said))
    turns: list[Message] = []
    speaker, previous = "", ""
    for named, cue in cues:
        label = None if named else _speaker_of(cue)
        speaker = named or (label[1] if label else speaker)
        said = cue[label.end() :] if label else cue
        last = turns[-1] if turns and turns[-1].user == speaker else None
        ended = previous.endswith((".", "?", "!"))
        if last and len(last.text) < (_TURN * bool(speaker) if ended else 3 * _TURN):
            turns[-1] = Message(speaker, last.text if said == previous else f"{last.text} {said}")
        else:
            turns.append(Message(speaker, said[: limits.QUOTE]))
        previous = said
    return turns


def _speaker_of(line: str) -> re.Match[str] | None:
    label = _SPEAKER.match(line)
    return label if label and not _NO_SPEAKER.search(label[1]) else None


def _topics(notes: str) -> list[list[Message]]:
    """Return each section of the notes as a conversation of its own."""
    sections = outline(re.sub(r"(?m)^([ \t]*)[•◦▪]\s*", r"\1- ", notes)).sections
    labels = (_speaker_of(line.lstrip("-* ").replace("*", "")) for line in notes.splitlines())
    counts = Counter(label[1] for label in labels if label)
    is_dialogue = len(counts) > 1 and counts.most_common(1)[0][1] > 1
    return [list(_messages(each, list(counts) if is_dialogue else [])) for each in sections]


def _tabled(section: Section) -> Iterator[Message]:
    """Yield the cells of a table's column of decisions."""
    column = None
    for block in section.blocks:
        cells = block.flat.split(" | ")
        if block.kind != "row":
            column = None
        elif column is None:
            headings = [cell.lower().rstrip("s") for cell in cells]
            column = headings.index("decision") if "decision" in headings else None
        elif column < len(cells):
            yield Message("", f"Decision: {cells[column][: limits.QUOTE]}")


def _messages(section: Section, speakers: Sequence[str]) -> Iterator[Message]:
    """Yield each paragraph, and each list together with the line or heading that introduces it."""
    heading = f"{section.name}:" if section.name and not section.heading.endswith("?") else ""
    lead, items = heading, list[str]()
    decides = bool(re.search(r"(?i)\b(?:decisions?|decided|agreed|resolutions?)\b", heading))
    if section.heading.endswith("?") or re.match(r"(?i)decision: ", section.heading):
        yield Message("", section.heading)
    yield from _tabled(section)
    for block in (each for each in section.blocks if each.kind != "row"):
        for line in re.sub(r"\n(?=[a-z(])", " ", block.text).splitlines():
            said = line.strip()[: limits.QUOTE]
            label = _speaker_of(said)
            spoken = label if label and label[1] in speakers else None
            is_item = block.kind == "item" or decides or bool(_BULLET.match(said))
            is_item = is_item and not spoken and not (said.endswith(":") and not block.depth)
            if items and (not is_item or (len(items) >= _LIST and block.depth < 2)):
                yield Message("", "\n".join([lead, *items]).strip())
                lead, items = lead if is_item else heading, []
            if spoken:
                yield Message(spoken[1], said[spoken.end() :])
            elif is_item:
                items.append(f"{'    ' * (block.depth - 1)}- {_BULLET.sub('', said)}")
            elif said.endswith(":") or (len(said.split()) < 4 and said[-1:].isalpha()):
                lead = f"{said.rstrip(':')}:"
            elif said:
                yield Message("", said)
    if items:
        yield Message("", "\n".join([lead, *items]).strip())
