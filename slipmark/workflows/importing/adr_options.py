"""The options that a decision record weighs, and which of them it turned down."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from slipmark.engines.language.words import sentences
from slipmark.ledger import limits
from slipmark.ledger.decisions.parts import RuledOut
from slipmark.workflows.importing.adr_sections import LABEL, OPTION, VERDICT, lists_options
from slipmark.workflows.importing.outline import Block, Outline, Section
from slipmark.workflows.importing.source import clip

_MOST = 60  # options are compared in pairs
_SAME = 0.85
_NUMBERED = re.compile(rf"({LABEL})(?:[.):]|(?<=[0-9][a-z])) +(.*)", re.DOTALL)
_MARK = re.compile(
    r" ?(?:[(\[]|[–—-] |^)(?:(?P<yes>chosen|selected|accepted|preferred|recommended|adopted)"
    r"|rejected|not chosen|discarded)(?: option)?(?:[)\]]|$|: )|(?P<tick>✅)|❌",
    re.IGNORECASE,
)
_SIDE = re.compile(
    r"\W*(?:(?P<good>good|pros?|advantages?|benefits?|strengths?|positives?|bon|gut|bueno|bom|iyi"
    r"|avantages|vorteile|ventajas)|(?P<bad>bad|cons?|disadvantages?|drawbacks?|weaknesses"
    r"|downsides?|negatives?|(?:why |reasons? )?rejected|why not|reasons?(?: for reject\w+)?"
    r"|mauvais|schlecht|malo|ruim|kötü|inconvénients|nachteile|desventajas)"
    r"|neutral|description|summary|trade.?offs|decision|verdict|status|examples?|notes?)"
    r"(?:,? (?:because|parce que|car|weil|da|porque|çünkü)\b:?| ?[:,|]|$) ?",
    re.IGNORECASE,
)
_OBJECTION = re.compile(
    r"\b(?:but|however|yet|because|rejected|not|no|too|lacks?|requires?|hard(?:er)?|complex\w*)\b",
    re.IGNORECASE,
)
_ONLY_REFUSED = re.compile(r"alternati|rejected|discarded|other|why not|not taken|verworfen", re.I)
_INTRODUCES = re.compile(r"(?i)\b(?:alternat\w+|another|other|instead|consider\w*|could|might)\b")
_NAME_ENDS = re.compile(r": | [–—-] |(?<=[a-z)]{2})\. |, (?:but|which|because)\b| because ")
_VERB = re.compile(
    r"(?:(?:continue|keep|stay|stick|go|switch|move|migrate|rely) (?:to use|using|with|to|on)"
    r"|use of|use|using|adopt|choose|why not(?: use)?) (?:(?:an?|the) )?",
    re.IGNORECASE,
)
_NO_OPTION = re.compile(
    r"none|n/a|tbd|do nothing.*|(?:keep the )?status quo|no changes?|others?|[\W\d]*", re.I
)
_TERM = re.compile(r"(?<=[a-z,] )[A-Z][\w.+#-]*[\w+#](?: [A-Z]\w+)*|\b[A-Z][a-z]*[A-Z0-9][\w-]+")
_REFUSAL = re.compile(
    r"\b(?:instead of|rather than|over|in place of|not|never|no longer|from|replac(?:e|es|ing))\b"
    r".*?(?=[,;:]|\. | (?:to|with|by|and use) |$)",
    re.IGNORECASE,
)
_FILLER = frozenset(("a", "an", "the", "use", "using", "of", "to", "for", "in", "as", "and"))


@dataclass
class Option:
    """`verdict` is written beside the option; `refused` is implied by the heading of its list."""

    text: str
    label: str | None = None
    blocks: list[Block] = field(default_factory=list)
    verdict: bool | None = None
    refused: bool = False
    name: str = ""
    is_prose: bool = False
    is_item: bool = False

    def arguments(self, side: str) -> list[str]:
        """Return what is said for it ("good") or against it ("bad")."""
        found, current = [], None
        for block in self.blocks:
            if labelled := _SIDE.match(block.flat):
                said = block.flat[labelled.end() :]
                current = None if said else labelled.lastgroup
                found += [said] if said and labelled.lastgroup == side else []
            elif current == side:
                found.append(block.flat)
        return found


def options_in(record: Outline, familiar: Collection[str]) -> list[Option]:
    """Return each option once, though a record may list it and then discuss it.

    `familiar` has the words that many of the team's records use, which name no alternative.
    """
    options: list[Option] = []
    for found in _mentions(record):
        for position, new in enumerate(found, start=1):
            if new.is_prose:
                term = _new_term(new, record, familiar)
                if not (term or new.is_item or _INTRODUCES.search(new.text[:80])):
                    continue
                new.name = term or new.name
            same = _same_option(new, options)
            if same:
                same.blocks += new.blocks
                same.verdict = new.verdict if same.verdict is None else same.verdict
                same.label = new.label or same.label
            elif len(options) < _MOST and (new.text or new.blocks):
                is_first_list = not options or options[0] is found[0]
                if is_first_list and not any(OPTION.match(f"Option {e.label}") for e in found[-1:]):
                    new.label = new.label or str(position)
                options.append(new)
    return options


def named_in(decided: str, options: Sequence[Option]) -> list[Option]:
    """Return the options that a decision names, in full or in nearly the same words."""
    quoted = re.findall(r'["“]([^"”]+)["”]', decided)
    for said in ([decided], quoted):
        best = [max(options, key=lambda o: _likeness(o, each)) for each in said if options]
        if alike := [o for o, each in zip(best, said, strict=False) if _likeness(o, each) > _SAME]:
            return alike
    words = _words(_REFUSAL.sub(" ", decided))
    shares = [len(_words(o.name) & words) / (len(_words(o.name)) or 1) for o in options]
    most = max(shares, default=0)
    # Options that share their opening words are told apart by the rest.
    is_clear = most >= 0.6 or (most >= 0.3 and sorted([0.0, *shares])[-2] <= most / 2)
    return [each for each, share in zip(options, shares, strict=True) if is_clear and share == most]


def ruled_out(options: Sequence[Option], chosen: Sequence[Option], decided: str) -> list[RuledOut]:
    """Return the options that lost. If the winner is unknown, only those known to have lost."""
    adopted = f" {_REFUSAL.sub(' ', decided).casefold()} "
    lost = [
        each
        for each in options
        if not any(each is winner or each.name == winner.name for winner in chosen)
        and (chosen or each.refused or each.verdict is False)
        and not _NO_OPTION.fullmatch(each.name)
        and f" {each.name.casefold()} " not in adopted
    ]
    return [
        RuledOut(name=clip(each.name, limits.OPTION), why=_why_not(each), inferred=True)
        for each in lost
    ]


def _why_not(option: Option) -> str | None:
    said = option.arguments("bad")
    if not said:
        rest = option.text.partition(option.name)[2] if option.name in option.text else ""
        ends = _NAME_ENDS.search(rest[:12])
        texts = [rest[ends.end() :] if ends else option.text * (len(rest.split()) > 8)]
        texts += [b.flat for b in option.blocks if b.kind != "code" and not _SIDE.match(b.flat)]
        texts += [b.flat[m.end() :] for b in option.blocks if (m := VERDICT.match(b.flat))]
        every = [each for text in texts for each in sentences(text.lstrip(" .:,"))]
        first = next((i for i, each in enumerate(every) if _OBJECTION.search(each)), 0)
        said = [] if option.arguments("good") and not first else every[first:]
    return clip(joined(said), limits.OPTION_WHY) or None


def joined(points: Sequence[str]) -> str:
    """Return a list's items as one line."""
    ended = (each if each.endswith((":", ".", "?")) else f"{each.rstrip(',;')};" for each in points)
    return " ".join(ended).rstrip(";:")


def _mentions(record: Outline) -> Iterator[list[Option]]:
    """Yield the options of each list, table or run of headings."""
    children: dict[int, list[Section]] = {}
    for section in record.sections:
        children.setdefault(id(section.parent), []).append(section)

    def text_of(section: Section) -> list[Block]:
        blocks = list(section.blocks)
        for child in children.get(id(section), []):
            blocks += [Block("paragraph", child.heading, ""), *text_of(child)]
        return blocks

    lists = [each for each in record.sections if lists_options(record, each)][:_MOST]
    for section in lists:
        beneath = [
            each
            for each in children.get(id(section), [])[:_MOST]
            if not (_SIDE.match(each.name) or OPTION.match(each.heading) or each in lists)
        ]
        found = _listed(section.blocks, prose=not children.get(id(section)))
        if re.match(r"(?i)why not (?!other|the )\w", section.name):
            found = [_option(section.name, text_of(section))]
        for each in beneath:
            # A heading such as "Languages" may only group the options that are listed under it.
            labelled = all(_NUMBERED.match(b.text) or b.number for b in each.blocks)
            is_group = labelled and len(each.blocks) > 1 and len(each.name.split()) == 1
            found += _listed(each.blocks) if is_group else []
            found += [] if is_group else [_option(each.heading, text_of(each))]
        for option in found:
            option.refused = bool(_ONLY_REFUSED.search(section.name))
            option.is_prose &= option.refused
        yield found
    headed = [each for each in record.sections[2:] if OPTION.match(each.heading)][:_MOST]
    yield [_option(each.heading, text_of(each)) for each in headed]


def _listed(blocks: Sequence[Block], *, prose: bool = False) -> list[Option]:
    if rows := [block.flat.split(" | ") for block in blocks if block.kind == "row"]:
        return _tabled(rows)
    starts = [b for b in blocks if b.kind == "paragraph" and _is_heading(b)]
    items = [b for b in blocks if b.kind == "item" and b.depth == 1 and not _SIDE.match(b.flat)]
    opening = blocks[0].flat if blocks and blocks[0].kind == "paragraph" else ""
    # After a paragraph that describes one alternative, a list gives its flaws.
    announces = not opening or (len(sentences(opening)) == 1 and blocks[1:2] == items[:1])
    if not starts and prose and not (items and announces):
        paragraphs = [b for b in blocks if b.kind == "paragraph"]
        starts = [b for b in paragraphs if b is blocks[0] or _INTRODUCES.search(b.flat[:60])]
    starts = (starts or items)[:_MOST]
    found: list[Option] = []
    begins = set(map(id, starts))
    for block in blocks:
        if id(block) in begins:
            found.append(_option(block.flat, [], block.bold, block.number))
            found[-1].is_prose = prose and not block.bold and len(found[-1].name.split()) > 6
            found[-1].is_item = block.kind == "item"
        elif found and (block.depth or starts[0].kind == "paragraph"):
            found[-1].blocks.append(block)
    return found


def _tabled(rows: list[list[str]]) -> list[Option]:
    head, *body = rows
    if not re.search(r"(?i)option|alternative|approach|solution|name|tool|candidate", head[0]):
        return []
    found = []
    for name, *cells in body[:_MOST]:
        pairs = zip(head[1:], cells, strict=False)
        said = [f"{title}: {cell}" if _SIDE.match(title) else cell for title, cell in pairs]
        found.append(_option(name, [Block("row", each, "") for each in said]))
    return found


def _is_heading(block: Block) -> bool:
    return bool(OPTION.match(block.flat) or (block.bold and not _SIDE.match(block.bold)))


def _new_term(option: Option, record: Outline, familiar: Collection[str]) -> str | None:
    """Return a product's name in the first sentence, if only the alternatives mention it."""
    rest = " ".join(
        each
        for section in record.sections
        if not (lists_options(record, section) or re.match(r"(?i)references|links", section.name))
        for each in [section.heading, *(block.text for block in section.blocks)]
    ).casefold()
    terms: list[str] = _TERM.findall(sentences(option.text)[0])
    new = (term for term in terms if term.split()[-1].casefold() not in familiar)
    return next((term for term in new if term.casefold() not in rest and len(term) > 3), None)


def _option(text: str, blocks: list[Block], bold: str = "", number: str = "") -> Option:
    mark = _MARK.search(text[:200])
    verdict = bool(mark["yes"] or mark["tick"]) if mark else None
    if verdict is None and any(VERDICT.match(block.text) for block in blocks):
        verdict = False
    label, text = _without_label(_MARK.sub("", text, count=1).strip())
    name = _without_label(_MARK.sub("", bold))[1] or text or (blocks[0].flat if blocks else "")
    name = _NAME_ENDS.split(name, maxsplit=1)[0]
    if (verb := _VERB.match(name)) and name[verb.end() :]:
        name = name[verb.end() :]
    name = re.sub(r"(?<=\w) \([^()]{12,}\)\W*$", "", name).strip(' .,:;?"“”')
    return Option(text.rstrip("."), label or number or None, blocks, verdict, name=name)


def _without_label(text: str) -> tuple[str | None, str]:
    found = OPTION.match(text) or _NUMBERED.match(text)
    return (found[1].lower(), found[2]) if found else (None, text)


def _same_option(new: Option, options: Sequence[Option]) -> Option | None:
    best = max(options, key=lambda each: _likeness(each, new.text), default=None)
    if best and _likeness(best, new.text) == 1:
        return best
    if new.label:
        return next((each for each in options if each.label == new.label), None)
    waiting = [each for each in options if not each.blocks] if new.blocks else []
    best = max(waiting, key=lambda each: _likeness(each, new.text), default=None)
    is_within = best and (
        _words(new.name) <= _words(best.text) or _words(best.name) <= _words(new.text)
    )
    return best if best and (is_within or _likeness(best, new.text) > 0.7) else None


def _likeness(option: Option, text: str) -> float:
    said = text[:150].casefold().strip(' ."“”')
    spellings = {option.text[:150].casefold(), option.name[:150].casefold()}
    return max(SequenceMatcher(None, each, said).ratio() for each in spellings)


def _words(text: str) -> set[str]:
    return {word[:6] for word in re.findall(r"\w+", text.casefold()) if word not in _FILLER}
