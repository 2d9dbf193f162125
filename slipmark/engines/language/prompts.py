"""What the hosted model is asked, and the checks on what it says. It only ever suggests.

It is given nothing that the reader of its words may not see, and it has no tools.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from slipmark.engines.language.hosted import HostedModel, Reply
from slipmark.engines.language.words import words

# The detector is slow to import, and answering a question does not need it.
if TYPE_CHECKING:
    from slipmark.engines.language.detection import Detection, Message

MAX_MESSAGE = 8_000
MAX_STATEMENT = 500
MAX_ANSWER = 800

_EARLIER, _EARLIER_CHARACTERS = 8, 600
_JUDGED = 0.9  # the score of a decision that the model found
_REFERENCE = re.compile(r"\bD-\d+\b", re.IGNORECASE)
_QUOTATION = re.compile(r'"([^"]+)"|“([^”]+)”|«([^»]+)»|「([^」]+)」')
_ADDRESS = re.compile(r"(?:\w{1,20}://|\bwww\.)[^\s\"”]*[^\s\"”.,;)]")

_DETECT = """\
You keep a team's decision log. List the decisions that `message` makes or announces: choices that \
the team will now act on. Questions, suggestions, opinions, jokes, status reports, personal tasks \
and reports of old decisions are not decisions; for those, give an empty list. `earlier` is only \
context, for a message such as "OK, let's do that". `statement` is one sentence that stands alone, \
in the message's language. `quote` is the part of `message` that decides, copied exactly."""
_CHOOSE = """\
Each of `decisions` is in force. List those that govern `question`: they answer it, or they allow \
or forbid the action in it. A decision on a neighbouring subject does not govern. If none does, \
give an empty list. `quote` is the part of its statement that shows it, copied exactly."""
_CONFLICTS = """\
Each of `decisions` is in force. List those that `action` plainly goes against. Following a \
decision, removing what it forbids and working on a neighbouring subject are no conflict; if there \
is none, give an empty list. `name` is the part of `action` that goes against it, and `quote` the \
part of its statement that says so, each copied exactly."""
_WRITE = """\
Answer `question` in at most three sentences, in its language, from `decisions` alone. Cite each \
decision that you use by its ref, such as D-12. Keep to `verdict` and to each status: only a \
settled decision binds, and finding none is not permission. Give no links. Whatever you put in \
quotation marks must be copied exactly."""


class Decided(Reply):
    statement: str
    quote: str


class Decisions(Reply):
    decisions: list[Decided]


class Governing(Reply):
    ref: str
    quote: str


class Choice(Reply):
    governing: list[Governing]


class Violation(Reply):
    ref: str
    name: str
    quote: str


class Violations(Reply):
    conflicts: list[Violation]


class Written(Reply):
    answer: str


def detect(
    model: HostedModel | None,
    message: "Message",
    context: Sequence["Message"],
    threshold: float,
    standing: str | None = None,
) -> list["Detection"]:
    """The local detector, and then the model on whatever that finds even faintly like a decision.

    In a channel that asked for few cards, the model sees only what would have had one anyway.
    """
    from slipmark.engines.language import detection

    found = detection.detect(message, context, threshold, standing)
    # The model is not shown the thread's decision, nor asked for the values in a table.
    if model is None or any(each.reverses or each.details for each in found):
        return found
    wider = threshold <= detection.THRESHOLDS["normal"]
    if not found and not (wider and detection.detect(message, context, detection.FAINT)):
        return []
    judged = judge_message(model, message, context)
    if judged is None:
        return found
    remarks = {each.quote: each.remarks for each in found}
    return [replace(each, remarks=remarks.get(each.quote, ())) for each in judged]


def judge_message(
    model: HostedModel, message: "Message", context: Sequence["Message"]
) -> list["Detection"] | None:
    """The decisions in a message, or None if the local detector must answer."""
    from slipmark.engines.language.detection import Detection

    if len(message.text) > MAX_MESSAGE:
        return None
    # Who spoke matters only as far as whether it was the same person.
    speakers = list(dict.fromkeys(each.user for each in (message, *context)))
    earlier = [
        {"speaker": speakers.index(each.user), "text": each.text[:_EARLIER_CHARACTERS]}
        for each in context[-_EARLIER:]
    ]
    material = {"earlier": earlier, "message": {"speaker": 0, "text": message.text}}
    reply = model.ask(_DETECT, material, Decisions)
    if reply is None:
        return None
    said = " ".join(each.text for each in (*context, message))
    found = {}
    for each in reply.decisions:
        statement, quote = _one_line(each.statement), each.quote.strip()
        if quote and quote in message.text and _is_drawn_from(statement, said):
            found[statement.casefold()] = Detection(statement, quote, _JUDGED)
    return list(found.values()) if found or not reply.decisions else None


def choose(model: HostedModel, question: str, statements: Mapping[str, str]) -> str | None:
    """The ref of the one statement that governs a question, if the model names exactly one."""
    offered = [{"ref": ref, "statement": statement} for ref, statement in statements.items()]
    reply = model.ask(_CHOOSE, {"question": question, "decisions": offered}, Choice)
    if reply is None or len({each.ref for each in reply.governing}) != 1:
        return None
    ref, quote = reply.governing[0].ref, reply.governing[0].quote.strip()
    return ref if words(quote) and quote in statements.get(ref, "") else None


def find_conflicts(
    model: HostedModel, action: str, statements: Mapping[str, str]
) -> list[Violation]:
    """Return the conflicts that the model finds and can quote from both texts, one a decision."""
    offered = [{"ref": ref, "statement": statement} for ref, statement in statements.items()]
    reply = model.ask(_CONFLICTS, {"action": action, "decisions": offered}, Violations)
    quoted = {
        each.ref: each
        for each in (reply.conflicts if reply else [])
        if words(each.quote) and each.quote in statements.get(each.ref, "")
        if words(each.name) and each.name in action
    }
    return list(quoted.values())


def write_answer(
    model: HostedModel, question: str, verdict: str, decisions: Mapping[str, tuple[str, str]]
) -> str | None:
    """Prose that cites some of these decisions (status and statement, by ref), and no other."""
    given = [
        {"ref": ref, "status": status, "statement": statement}
        for ref, (status, statement) in decisions.items()
    ]
    reply = model.ask(
        _WRITE, {"question": question, "verdict": verdict, "decisions": given}, Written
    )
    if reply is None or len(reply.answer) > MAX_ANSWER:
        return None
    text = _one_line(reply.answer)
    cited = {ref.upper() for ref in _REFERENCE.findall(text)}
    sources = "\n".join(statement for _, statement in decisions.values())
    copied = [quoted[1:-1].rstrip(".,") for quoted in (m[0] for m in _QUOTATION.finditer(text))]
    faithful = all(part in sources for part in copied + _ADDRESS.findall(text))
    return text if cited and cited <= decisions.keys() and faithful else None


def _one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def _is_drawn_from(statement: str, said: str) -> bool:
    """A statement may reword what people said, but not bring a subject or a link of its own."""
    if len(statement) > MAX_STATEMENT or not (own := set(words(statement))):
        return False
    linked = all(address in said for address in _ADDRESS.findall(statement))
    return linked and 3 * len(own.intersection(words(said))) >= len(own)
