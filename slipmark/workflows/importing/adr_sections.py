"""Finds the parts of a decision record by their headings: the decision, the options, the reason."""

import re
from collections.abc import Iterator

from slipmark.workflows.importing.outline import Block, Outline, Section

LABEL = r"(?:[0-9]{1,2}[a-z]?|[a-z][0-9]{1,2}|(?-i:[IVX]{2,4}|[A-Z]))"
OPTION_WORD = r"(?:option|alternative|approach|solution|opci[oó]n|opção|seçenek|variante)"
OPTION = re.compile(rf"{OPTION_WORD} #?({LABEL})\b[ :.)–—-]*(.*)", re.IGNORECASE | re.DOTALL)
VERDICT = re.compile(
    r"\W*(?:(?:decision|status|verdict|outcome)\W+)?(?:rejected|deferred|declined|discarded"
    r"|dismissed|ruled out|not (?:chosen|selected|adopted|pursued))\b(?! (?:the|\w+ing)\b)",
    re.IGNORECASE,
)
REASON = (
    r"(?:decision )?(?:rationale|justification|reason(?:s|ing)?|arguments?)(?: for .*)?"
    r"|why(?! not)(?: .*)?|begründung|justificaci[oó]n|justificativa|gerekçe|理由"
)
CONTEXT = (
    r"(?:decision )?context.*|problem.*|background.*|motivation|issue|kontext.*|bağlam.*"
    r"|背景.*|上下文.*|コンテキスト.*"
)

_DECISION = (
    r"decision outcomes?|(?:the |our |final |architectur\w+ )?decisions?(?: made| taken)?"
    r"|(?:(?:résultat|issue) de la |resultado d[ea] (?:la )?)?"
    r"(?:decisi[oó]n|décision|decisão)(?: prise| finale?| tomada)?"
    r"|(?:ergebnis der )?entscheidung(?:sergebnis)?|karar(?:ın)?(?: sonucu)?"
    r"|(?:决定|决策|(?:意思)?決定)(?:事項|内容|の?結果|结果)?",
    r"decisions?(?: (?:and|&) .*| ?[(/].*)|(?:chosen|selected) (?:option|solution|approach)"
    r"|(?:option|solution) (?:choisie|retenue)",
)
_LIKE_A_DECISION = (
    r"outcome|resolution|conclusion|proposal|(?:proposed )?(?:solution|decision)|recommendation"
    r"|ergebnis|résultat|resultado|sonuç|结论|結論",
    r"what(?: (?:we|was) decided)?|proposed (?:design|approach|changes?)",
)
_OPTIONS = re.compile(
    r"(?:(?:the|other|some|possible|potential|available|proposed|considered|rejected|discarded"
    r"|evaluated|explored|design|solution|decision|evaluation of|comparison of|analysis of"
    r"|pros (?:and|&) cons of|autres|otras|outras|betrachtete|erwogene|verworfene|değerlendirilen"
    r"|avantages et inconvénients des|vor- und nachteile der|pros y contras de las) )*"
    r"(?:options?|alternatives?|approaches|solutions|candidates|choices|optionen|alternativen"
    r"|opciones|opções|alternativas|seçenekler|alternatifler)"
    r"(?: (?:considered|rejected|evaluated|explored|analysis|comparison|discussed|envisagées"
    r"|considérées|étudiées|consideradas|(?:and|we|that|not|to|for|\() ?.*|[a-z]+(?:ions|es)))*"
    r"|pros (?:and|&) cons|considered|rejected(?: ideas)?|why not.*|roads? not taken"
    r"|.{0,8}(?:选项|選択肢|备选方案|代替案).{0,8}",
    re.IGNORECASE,
)
_ASIDE = re.compile(
    rf".*(?:cons[eé](?:qu|cu)|konsequenz|driver).*|{REASON}|pros|cons|confirmation|validation"
    r"|(?:out of )?scope|non.goals|background|context|definitions?|terminology|glossary",
    re.IGNORECASE,
)
_GENERAL = re.compile(
    rf"{CONTEXT}|status\b.*|summary|abstract|overview|details|meta ?data|tl;dr|record|title",
    re.IGNORECASE,
)
_LABELLED = re.compile(r"^decision ?[:|] *(.+)", re.IGNORECASE | re.MULTILINE | re.DOTALL)
_Y_STATEMENT = re.compile(r"\bwe (?:have )?decided\b.*", re.IGNORECASE)


def decision_blocks(record: Outline) -> list[Block]:
    """Return the text that states the decision, without what is said about other options."""
    return (
        _under(record, _DECISION)
        or _said(record, labelled=True)
        or _under(record, _LIKE_A_DECISION)
        or _said(record, labelled=False)
    )


def lists_options(record: Outline, section: Section) -> bool:
    """Return whether a section's heading introduces options or alternatives."""
    is_one = OPTION.match(section.heading)
    return not (is_one or _is_title(record, section)) and bool(_OPTIONS.fullmatch(section.name))


def general_blocks(record: Outline, heading: str) -> list[Block]:
    """Return the text of the first section so headed that is not about one of the options."""
    for sections in record.named(heading):
        about = [*_parents(record, sections[0]), sections[0]]
        if not _is_title(record, sections[0]) and not any(_about_options(record, s) for s in about):
            kept = (each for each in sections if not _within(record, each, sections[0]))
            if blocks := [block for each in kept for block in each.blocks if block.text]:
                return blocks
    return []


def _under(record: Outline, headings: tuple[str, ...]) -> list[Block]:
    for heading in headings:
        for first, *rest in record.named(heading):
            if _is_title(record, first) or not _speaks_for_the_record(record, first):
                continue
            blocks = [*first.blocks, *_beneath(record, first, rest)]
            blocks = [block for block in blocks if block.text]
            if blocks and not (_parents(record, first) and VERDICT.match(blocks[0].text)):
                return blocks
    return []


def _beneath(record: Outline, top: Section, sections: list[Section]) -> Iterator[Block]:
    options = [each for each in sections if OPTION.match(each.heading)]
    if len(options) == 1 and not top.blocks:  # the only option under "Decision" is the chosen one
        yield Block("paragraph", f"Chosen option: {options[0].heading}", "")
    for section in sections:
        is_aside = any(_ASIDE.fullmatch(each.name) for each in _path(record, section, top))
        is_refused = any(VERDICT.match(block.text) for block in section.blocks)
        if not (is_aside or is_refused or _within(record, section, top)):
            yield from section.blocks


def _said(record: Outline, *, labelled: bool) -> list[Block]:
    """Find a line "Decision: …", or else a Y-statement, outside any section on one option."""
    for section in record.sections:
        is_top = section.level == 0 or _is_title(record, section)
        if is_top or all(_GENERAL.fullmatch(s.name) for s in [*_parents(record, section), section]):
            for block in section.blocks:
                pattern, text = (_LABELLED, block.text) if labelled else (_Y_STATEMENT, block.flat)
                found = pattern.search(text) if block.kind != "code" and block.depth < 2 else None
                if found and not VERDICT.match(said := found[found.lastindex or 0]):
                    return [Block("paragraph", said, "")]
    return []


def _speaks_for_the_record(record: Outline, section: Section) -> bool:
    """A heading such as "Decision" beneath one option gives the verdict on that option only."""
    parents = _parents(record, section)
    if len(parents) == 1 and lists_options(record, parents[0]):
        siblings = [each for each in record.sections if each.parent is parents[0]]
        return len(siblings) > 2 and [each.name for each in siblings].count(section.name) == 1
    return all(
        _GENERAL.fullmatch(each.name) or re.fullmatch(_DECISION[0], each.name, re.IGNORECASE)
        for each in parents
    )


def _within(record: Outline, section: Section, top: Section) -> bool:
    return any(_about_options(record, each) for each in _path(record, section, top))


def _about_options(record: Outline, section: Section) -> bool:
    heading = section.heading
    is_refused = re.search(r"(?i)\b(?:rejected|not chosen)\b", heading)
    return bool(is_refused or OPTION.match(heading) or lists_options(record, section))


def _path(record: Outline, section: Section, top: Section) -> list[Section]:
    """Return the section and those above it, as far as `top` and without it."""
    return [each for each in [*_parents(record, section), section] if each.level > top.level]


def _parents(record: Outline, section: Section) -> list[Section]:
    parent = section.parent
    if parent is None or _is_title(record, parent):
        return []
    return [*_parents(record, parent), parent]


def _is_title(record: Outline, section: Section) -> bool:
    if section.parent is not None or section.level == 0:
        return False
    top = (each for each in record.sections[1:] if each.parent is None)
    is_first = next(top) is section
    return is_first and (section.level == 1 or (next(top, None) is None and section.level < 4))
