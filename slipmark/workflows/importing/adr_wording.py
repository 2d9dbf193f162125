"""What a decision record decided, in a statement that stands alone."""

import re
from collections.abc import Iterator, Sequence

from slipmark.engines.language.words import sentences
from slipmark.ledger import limits
from slipmark.workflows.importing.outline import Block, Outline
from slipmark.workflows.importing.source import clip

_HEADINGS = (
    r"decision outcomes?|(?:the |our |final |architectur\w+ )?decisions?(?: made| taken)?"
    r"|decisi[oó]n|décision|decisão|entscheidung|karar|决定|决策|決定(?:事項)?",
    r"decisions?(?: (?:and|&) .*| ?[(/].*)|(?:chosen|selected) (?:option|solution|approach)",
    r"outcome|resolution|conclusion|proposal|(?:proposed )?(?:solution|decision)|recommendation",
)
_ENOUGH, _LONGEST = 100, 500
_CHOSEN = re.compile(
    r"(?:the )?(?:chosen|selected) (?:option|alternative|solution)(s?)(?: is| are)? ?:? *", re.I
)
_BECAUSE = re.compile(r"[,.]? \b(?:because|since)\b[:,]? ?", re.IGNORECASE)
_LABEL = r"(?:[0-9]{1,2}[a-z]?|[a-z][0-9]{1,2}|(?-i:[A-Z]))"
_OPTION = re.compile(rf"(?:option|alternative) #?({_LABEL})\b[ :.)–—-]*(.*)", re.I | re.S)
_LABELS = re.compile(
    rf"(?:\boptions? |^)#?({_LABEL}(?:(?:[,/&+] ?| )(?:and |& )?(?:option )?{_LABEL}\b)*)(?![\w'])",
    re.IGNORECASE,
)
_QUOTED = re.compile(r'["“]([^"”]*)["”](?=\W*$|\.? [A-Z])')
_BUILDS_ON = re.compile(rf"(?:as|like|extend|same as) (?:option )?({_LABEL})\b", re.IGNORECASE)
_Y_STATEMENT = re.compile(r"\bwe (?:have )?decided\b.*", re.IGNORECASE)


def decision_blocks(record: Outline) -> list[Block]:
    for heading in _HEADINGS:
        for sections in record.named(heading):
            parts = [s for s in sections if not re.search("onsequence|river", s.heading)]
            blocks = [block for each in parts for block in each.blocks if block.text]
            if blocks and (sections[0].level > 1 or sections[0] is not record.sections[1]):
                return blocks
    # Without such a section, a line may say it: "Decision: …", or a Y-statement.
    for block in (block for section in record.sections for block in section.blocks):
        text = _flat(block.text)
        labelled = re.search(r"^decision ?[:|] *(.+)", block.text, re.I | re.M | re.S)
        said = labelled[1] if labelled else (found := _Y_STATEMENT.search(text)) and found[0]
        if said and block.kind != "code":
            return [Block("paragraph", said, "")]
    return []


def wording(record: Outline, title: str) -> tuple[str, str | None]:
    """The statement, and the reason if the record gives it in the same breath."""
    blocks = decision_blocks(record)
    start = next((i for i, block in enumerate(blocks) if _CHOSEN.match(block.text)), None)
    options = dict(_options(record))
    decided, reason = _opening(blocks[start or 0 :], one=start is not None), ""
    if start is not None:
        decided = _CHOSEN.sub("", decided, count=1)
    if start is not None or _OPTION.match(decided):
        decided, reason = [*_BECAUSE.split(decided, maxsplit=1), ""][:2]
        if not _QUOTED.match(decided):
            decided = re.split(
                r"(?<=[\w\"”)]{2}\.|[ ][0-9]\.) (?=(?:This|These|The|It)\b)", decided
            )[0]
    if quoted := _QUOTED.match(decided):
        decided = quoted[1]
    decided = _spelt_out(decided, options).strip(" .,:;")
    if decided.casefold() in title.casefold():
        statement = title
    elif decided.casefold().startswith(title.casefold()):
        statement = decided
    else:
        statement = f"{title}{'' if title.endswith('?') else ':'} {decided}"
    return clip(statement, _LONGEST + 200), clip(reason.strip(), limits.REASON) or None


def _opening(blocks: Sequence[Block], *, one: bool) -> str:
    """The first sentences, with whatever list they introduce. `one` stops after the first."""
    text = ""
    for before, block in zip([None, *blocks], blocks, strict=False):
        listed = before is not None and before.kind == block.kind != "paragraph"
        introduced = not text or text.endswith((":", "because"))
        if not (listed or introduced) and (one or len(text) >= _ENOUGH or block.kind == "code"):
            break
        text = f"{text.rstrip('.;,')}; " if listed else f"{text} "
        text = (text + _flat(block.text).replace(" | ", " ")).strip()
        if len(text) > _LONGEST:
            break
    if len(text) <= _LONGEST:
        return text
    whole = ""
    for sentence in sentences(text):
        if len(whole) + len(sentence) > _LONGEST:
            break
        whole += f"{sentence} "
    return whole.strip() if len(whole) >= _ENOUGH else clip(text, _LONGEST)


def _options(record: Outline) -> Iterator[tuple[str, str]]:
    """Each option's words by its label. Later ones win, so the list of options comes last."""
    listed = [
        block.text
        for sections in record.named(r"(?:considered )?(?:options|alternatives)(?: considered)?")
        for section in sections
        for block in section.blocks
        if block.kind == "item"
    ]
    headings = [section.heading for section in record.sections]
    if not any(map(_OPTION.match, listed + headings)):
        yield from ((str(number), _flat(text)) for number, text in enumerate(listed, start=1))
    for text in listed + headings:
        if (option := _OPTION.match(text)) and option[2]:
            yield option[1].lower(), _flat(option[2]).rstrip(".")


def _spelt_out(decided: str, options: dict[str, str]) -> str:
    """ "Option 2" says nothing without the record, so it becomes that option's words."""

    def words(mention: re.Match[str]) -> str:
        labels = re.findall(rf"\b{_LABEL}\b", mention[1], re.IGNORECASE)
        rest = decided[mention.end() :]
        if re.match(r" ?[:–—-] ?\w", rest) and len(labels) == 1:
            return "\0"  # its words follow
        is_bare = not mention[0].lower().startswith("option")
        if (is_bare and len(labels) == 1 and rest[:1] == " ") or not labels:
            return mention[0]
        if not all(label.lower() in options for label in labels):
            return mention[0]
        return "; ".join(_with_its_base(options[label.lower()], options) for label in labels)

    return re.sub(r"\0 ?(?:[:–—-] ?)?", "", _LABELS.sub(words, decided))


def _with_its_base(option: str, options: dict[str, str]) -> str:
    """For an option such as "As option 1, but …"."""
    base = _BUILDS_ON.match(option)
    if not base or base[1].lower() not in options:
        return option
    return f"{option[: base.end()]} ({options[base[1].lower()]}){option[base.end() :]}"


def _flat(text: str) -> str:
    return " ".join(text.split())
