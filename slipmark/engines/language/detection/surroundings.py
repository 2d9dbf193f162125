"""What belongs to a decision in the rest of its message."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from slipmark.engines.language.detection import cues, lists
from slipmark.engines.language.detection.parts import Detection, is_part
from slipmark.engines.language.detection.passages import Passage
from slipmark.engines.language.detection.scores import LABELLED
from slipmark.engines.language.detection.statements import tidy

_MOST_REMARKS = 12


def with_surroundings(
    text: str, said: Sequence[Passage], found: Mapping[int, Detection]
) -> Iterator[Detection]:
    """Yield each decision, by position, with its quote, what it introduces and what follows it."""
    covered = 0
    for at, following in pairwise([*sorted(found), len(said)]):
        passage, detection = said[at], found[at]
        if passage.start < covered:
            continue
        remarks = said[at + 1 : following]
        end, block = passage.end, lists.introduced(text, passage.start, passage.end)
        if block and lists.is_lead_in(passage.text):
            covered = end = block.end
            remarks = [each for each in said[at + 1 :] if each.start >= end and is_part(each.text)]
            whole = tidy(f"{detection.statement}: {block.one_line}") or detection.statement
            detection = replace(detection, statement=whole, details=block.text)
        elif block and not any(is_part(each.text) for each in remarks):
            has_decisions = following < len(said) and said[following].start < block.end
            detection = detection if has_decisions else replace(detection, details=block.text)
        if len(found) == 1:
            remarks = [*remarks, *(each for each in said[:at] if is_part(each.text))]
        texts = tuple(each.text for each in remarks[:_MOST_REMARKS] if not each.is_question)
        yield replace(detection, quote=text[passage.start : end], remarks=texts)


def bare_block(text: str) -> Detection | None:
    """Return the table or code that follows "Decision:" and no other words."""
    label = cues.HEADING.match(text)
    block = label and lists.introduced(text, 0, label.end())
    if not block or not (block.text.startswith("```") or " | " in block.text.partition("\n")[0]):
        return None
    statement = None if cues.BULLET.match(block.text) else tidy(block.one_line)
    return (
        Detection(statement, text[: block.end], LABELLED, details=block.text) if statement else None
    )
