"""What a decision record decided and why, with a statement that stands alone."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from slipmark.engines.language.detection import read_parts
from slipmark.engines.language.words import sentences
from slipmark.ledger import limits
from slipmark.ledger.decisions.parts import RuledOut
from slipmark.workflows.importing import adr_options, adr_sections
from slipmark.workflows.importing.adr_options import Option, joined
from slipmark.workflows.importing.adr_sections import LABEL, OPTION, OPTION_WORD
from slipmark.workflows.importing.outline import Block, Outline
from slipmark.workflows.importing.source import clip

_ENOUGH, _LONGEST, _REASON = 100, 500, 600
_NEAR = 8
_SEARCHED = 40  # blocks of the decision's section
_CHOSEN = re.compile(
    r"(?:(?:the )?(?:chosen|selected) (?:option|alternative|solution|approach)s?(?: is| are)?"
    r"|(?:option|solution) (?:choisie|retenue)|(?:aus)?gewählte (?:option|alternative|lösung)"
    r"|opci[oó]n (?:elegida|escogida|seleccionada)|opção (?:escolhida|selecionada)"
    r"|seçilen seçenek|(?:选择|选定|选中|所选)的?(?:选项|方案)"
    r"|(?:選択|採用)(?:した|された)(?:選択肢|オプション|案)) ?[:：]? *",
    re.IGNORECASE,
)
_BECAUSE = re.compile(
    r"[,.]? (?:(?:because|since|for the following reasons|parce que|weil|porque|ya que|çünkü)\b"
    r"|parce qu['’])[:,]? ?|, (?:car|da|denn|pois) |[，、。,] ?(?:因为|なぜなら|理由[は：:]?)",
    re.IGNORECASE,
)
_SEE_BELOW = re.compile(r"(?:it )?comes? out be\w+\W*(?:see below\W*)?", re.IGNORECASE)
_LABELS = re.compile(
    rf"(?:\b{OPTION_WORD}s? |^)#?({LABEL}(?:(?:[,/&+] ?| )(?:and |& )?(?:option )?{LABEL}\b)*)"
    r"(?![\w'])",
    re.IGNORECASE,
)
_QUOTED = re.compile(r'["“«„「] ?([^"”»「」“]*?) ?["”»“」](?=\W*$|\.? [A-Z])')
_BUILDS_ON = re.compile(rf"(?:as|like|extend|same as) (?:option )?({LABEL})\b", re.IGNORECASE)

_CHOOSES = re.compile(
    r"\b(?:we|i|the team)(?:'ll|’ll|'ve| have| has| are| therefore| thus| now| hereby)* "
    r"(?:will|shall|should|must|decided?|cho[os]+en?|agreed?|adopt\w*|opt\w*|select\w*|propose"
    r"|would|can adopt|need to (?!define what|understand|decide)|going to|use|recommend"
    r"|using|settled|picked)\b|\bwe['’]ll\b|\bdecision (?:is|was)\b"
    r"|\b(?:is|was|been) (?:decided|chosen|selected|agreed|proposed)\b"
    r"|^(?:use|adopt|implement|introduce|create|add|provide|replace|migrate|move|switch|upgrade"
    r"|store|keep|remove|drop|deprecate|disable|enable|define|allow|rely|build|run|deploy|serve"
    r"|set up|enforce|require|make|stop|do not|don't|never|always|split|write|publish|host|accept)"
    r" (?!of\b|is\b|are\b|cases?\b)",
    re.IGNORECASE,
)
_PRESCRIBES = re.compile(
    r"^(?!this\b|it\b|these\b|that\b|they\b|if\b|when\b).*?\b(?:will|shall|must|should|uses"
    r"|(?:is|are) (?:now |always )?(?:stored|served|used|kept|written|built|hosted|deployed))\b",
    re.IGNORECASE,
)
_PREAMBLE = re.compile(
    r"^(?:note\b|nb\b|see\b|for (?:instance|example)|background"
    r"|as (?:\w+ ){0,4}(?:above|below|earlier|explain|describ"
    r"|discuss|mention|not|stat)|this (?:section|document|adr|record|decision) (?:only )?(?:describ"
    r"|explain|cover|appl|concern|outlin|discuss|is (?:about|limited|scoped)|does not)"
    r"|[\"“].*[\"”]\W*$)"
    r"|\b(?:purposes? of this|refers? to|we mean|(?:is|are) defined as|the term|(?:out of|in) scope"
    r"|scope of this|currently|today|so far|historically|according to"
    r"|we (?:will )?(?:first |have )?(?:considered|evaluated|compared|looked at|describe|discuss"
    r"|call|refer|revisit|review this)|(?:was|were|we) rejected)\b|\?$",
    re.IGNORECASE,
)
_PROBLEM = re.compile(
    r"\b(?:however|but|yet|needs?|wants?|problems?|issues?|cannot|not|no|lacks?|slow\w*|costly"
    r"|expensive|hard|difficult|risks?|because|in order to|leads? to)\b",
    re.IGNORECASE,
)
_REFERS_BACK = re.compile(r"(?i)\b(?:it|this|that|them|these|those|the (?:latter|former))\b")


@dataclass(frozen=True)
class Wording:
    """`found` is false if the record states no decision, so that the title stands for it."""

    statement: str
    reason: str | None
    ruled_out: list[RuledOut]
    found: bool


def wording(record: Outline, title: str, familiar: Collection[str] = ()) -> Wording:
    """Return what a record chose, why, and what it turned down."""
    options = adr_options.options_in(record, familiar)
    blocks = adr_sections.decision_blocks(record)[:_SEARCHED]
    chosen = [each for each in options if each.verdict]
    decided, reason = _decided(blocks)
    by_label: list[Option] = []
    decided = _spelt_out(decided, options, by_label).strip(" .,:;。")
    decided = decided or "; ".join(each.text for each in chosen)
    chosen = by_label or chosen
    for said in (decided, title):
        chosen = chosen or adr_options.named_in(said, options)
    if decided.casefold() in title.casefold():
        statement = title
    elif decided.casefold().startswith(title.casefold()):
        statement = decided
    else:
        statement = f"{title}{'' if title.endswith('?') else ':'} {decided}"
    reason = _SEE_BELOW.sub("", reason.strip(), count=1) or _reason(record, blocks, chosen)
    lost = adr_options.ruled_out(options, chosen, decided) + _replaced(title, decided)
    return Wording(
        clip(statement, _LONGEST + 200),
        clip(reason, limits.REASON) or None,
        list({each.name.casefold(): each for each in reversed(lost)}.values())[::-1][
            : limits.OPTIONS
        ],
        found=bool(decided),
    )


def _decided(blocks: Sequence[Block]) -> tuple[str, str]:
    """Return the choice, and the reason if it is given in the same breath."""
    start = next((i for i, block in enumerate(blocks) if _CHOSEN.match(block.text)), None)
    if start is not None:
        decided = _CHOSEN.sub("", _opening(blocks[start:], one=True), count=1)
    elif blocks and OPTION.match(blocks[0].text):
        decided = _opening(blocks, one=False)
    else:
        return _in_prose(blocks)
    decided, reason = [*_BECAUSE.split(decided, maxsplit=1), ""][:2]
    if quoted := _QUOTED.match(decided):
        return quoted[1], reason
    ends = r"(?<=[\w\"”)]{2}\.|[ ][0-9]\.) (?=(?:This|These|The|It|In)\b)"
    return re.split(ends, decided)[0], reason


def _in_prose(blocks: Sequence[Block]) -> tuple[str, str]:
    """Start at the first sentence that decides something, past any scope or background."""
    split = [sentences(b.flat[:5_000]) if b.kind != "code" else [] for b in blocks]
    places = [
        (i, j)
        for i, each in enumerate(split)
        for j, sentence in enumerate(each)
        if not _is_preamble(sentence)
    ]
    places = [(i, j) for i, j in places if not blocks[i].quote or _CHOOSES.search(split[i][j])] or (
        places
    )
    if not places:
        return "", ""
    # Further down, a section goes into details that do not stand for the whole.
    places = [(i, j) for i, j in places if i < places[0][0] + _NEAR]
    choice = next(((i, j) for i, j in places if _CHOOSES.search(split[i][j])), None)
    rule = next(((i, j) for i, j in places if _PRESCRIBES.match(split[i][j])), None)
    i, j = min(filter(None, [choice, rule]), default=places[0])
    is_a_name = places[0] == (0, 0) and len(split[0][0].split()) <= 4
    if is_a_name or (blocks[i].kind == "item" and blocks[places[0][0]].kind == "item"):
        i, j = places[0]
    elif (i, j - 1) in places and _REFERS_BACK.search(" ".join(split[i][j].split()[:6])):
        j -= 1
    rest = [replace(blocks[i], text=" ".join(split[i][j:])), *blocks[i + 1 :]]
    decided = _opening(rest, one=False)
    if choice and (sentence := split[choice[0]][choice[1]]).rstrip(".:") not in decided:
        near = choice[0] <= i + 1 and not sentence.endswith(":")
        decided = f"{decided} {sentence}" if near else decided
    listed = re.split(r",? (?:for the following reasons|because): ", decided, maxsplit=1)
    return listed[0], "".join(listed[1:])


def _is_preamble(sentence: str) -> bool:
    found, chooses = _PREAMBLE.search(sentence), _CHOOSES.search(sentence)
    if not found or not chooses:
        return bool(found)
    # "As described above, we will use WebP" decides; "we will use the term tenant" does not.
    return bool(re.search(r"(?i)the term|\bwe\b|\?|purpose|^[\"“]", found[0]))


def _opening(blocks: Sequence[Block], *, one: bool) -> str:
    """Return the first sentences, with any list that they introduce. `one` takes one paragraph."""
    text = ""
    for before, block in zip([None, *blocks], blocks, strict=False):
        listed = before is not None and before.kind == block.kind != "paragraph"
        introduced = not text or text.endswith((":", "because"))
        is_aside = block.kind == "code" or _is_preamble(block.flat[:200])
        introduced |= one and block.kind == "item" and not _BECAUSE.search(text)
        if not (listed or introduced) and (one or len(text) >= _ENOUGH or is_aside):
            break
        text = f"{text.rstrip('.;,')}; " if listed and not text.endswith(":") else f"{text} "
        text = (text + block.flat.replace(" | ", " ")).strip()
        if len(text) > _LONGEST:
            break
    return _whole_sentences(text, _LONGEST)


def _whole_sentences(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    whole = ""
    for sentence in sentences(text):
        if len(whole) + len(sentence) > limit:
            break
        whole += f"{sentence} "
    return whole.strip() if len(whole) >= _ENOUGH else clip(text, limit)


def _reason(record: Outline, decision: Sequence[Block], chosen: Sequence[Option]) -> str:
    """Return the best account of why: a rationale, the winner's merits, or else the problem."""
    context = _sentences_of(adr_sections.general_blocks(record, adr_sections.CONTEXT))
    explained = (each for each in _sentences_of(decision[:3]) if " because " in each)
    said = (
        _sentences_of(adr_sections.general_blocks(record, adr_sections.REASON))
        or [point for each in chosen for point in each.arguments("good")]
        or [each for each in explained if not (_SEE_BELOW.search(each) or _is_preamble(each))]
        or [each for each in context if _PROBLEM.search(each) and not each.endswith(":")]
        or context
    )
    return _whole_sentences(joined(said[:20]), _REASON)


def _sentences_of(blocks: Sequence[Block]) -> list[str]:
    prose = (block for block in blocks[:_SEARCHED] if block.kind in ("paragraph", "item"))
    return [each for block in prose for each in sentences(block.flat[:5_000])]


def _replaced(title: str, decided: str) -> list[RuledOut]:
    """Return the products that the decision itself bans or replaces, as in "X instead of Y"."""
    return [
        RuledOut(name=each.name, why=each.why and clip(each.why, limits.OPTION_WHY), inferred=True)
        for text in (title, decided)
        for each in read_parts(text, None).ruled_out
        if each.name != each.name.lower() and len(each.name) <= 40
    ]


def _spelt_out(decided: str, options: Sequence[Option], chosen: list[Option]) -> str:
    """Replace "Option 2" with that option's words, and add the option to `chosen`."""
    by_label = {each.label: each for each in reversed(options)}

    def words(mention: re.Match[str]) -> str:
        labels = re.findall(rf"\b{LABEL}\b", mention[1], re.IGNORECASE)
        rest = decided[mention.end() :]
        is_bare = mention.start(1) - mention.start() < 2
        if is_bare and len(labels) == 1 and re.match(r" \w|\.\w", rest):
            return mention[0]
        named = [by_label[label.lower()] for label in labels if label.lower() in by_label]
        if not re.search(r"(?i)(?:not|than|of|over|reject\w*) $", decided[: mention.start()]):
            bases = (_BUILDS_ON.match(each.text) for each in named)
            chosen.extend(
                named + [by_label[b[1].lower()] for b in bases if b and b[1].lower() in by_label]
            )
        if re.match(r" ?[:–—-] ?\w", rest) and len(labels) == 1:
            return "\0"  # its words follow
        if not labels or len(named) < len(labels):
            return mention[0]
        return "; ".join(_with_its_base(each.text or each.name, by_label) for each in named)

    return re.sub(r"\0 ?(?:[:–—-] ?)?", "", _LABELS.sub(words, decided))


def _with_its_base(option: str, by_label: dict[str | None, Option]) -> str:
    """Spell out the first option in one such as "As option 1, but …"."""
    base = _BUILDS_ON.match(option)
    if not base or base[1].lower() not in by_label:
        return option
    return f"{option[: base.end()]} ({by_label[base[1].lower()].text}){option[base.end() :]}"
