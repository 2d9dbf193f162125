"""Where a conversation stands: what is on the table, who put it there, and how it was met."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from slipmark.engines.language.detection import cues
from slipmark.engines.language.detection.passages import Message, Passage, passages

MOST_MESSAGES = 8
_MOST_PASSAGES = 8
_MOST_HEARD = 4
_LONGEST = 2_000

Kind = Literal["nothing", "remark", "question", "choice", "proposal", "announcement"]
_RANK: tuple[Kind, ...] = ("nothing", "remark", "question", "choice", "proposal", "announcement")


@dataclass
class Thread:
    """`matter` is the latest proposal; failing that a question, and failing that a remark."""

    kind: Kind = "nothing"
    matter: Passage | None = None
    raised_by: str | None = None
    distance: int = 0
    # Since the matter was raised:
    backers: set[str] = field(default_factory=set)
    opposed: bool = False
    # In all of the messages:
    votes: int = 0
    latest: Sequence[Passage] = ()
    heard: list[Passage] = field(default_factory=list)

    @property
    def is_errand(self) -> bool:
        """Whether the matter is lunch, a call or a look at the logs: agreed to, but no decision."""
        if self.matter is None or self.kind == "announcement":
            return False
        marked = self.matter.marked
        lasting = marked.has("CHANGE", "CHANGING", "GOWITH", "HENCE", "RULE")
        return marked.has("SOCIAL") or (marked.has("CHORE", "IWILL", "SOON") and not lasting)


def read_thread(context: Sequence[Message]) -> Thread:
    thread = Thread()
    backers: set[str] = set()
    opposed = False
    for distance, message in enumerate(reversed(context[-MOST_MESSAGES:])):
        said = _read(message.text[:_LONGEST])
        if not said:
            continue
        thread.latest = thread.latest or said
        if distance < _MOST_HEARD:
            thread.heard += said
        thread.votes += any(each.marked.has("VOTE", "ABSTAIN") for each in said)
        matter = max(reversed(said), key=lambda each: _RANK.index(kind_of(each)))
        kind = kind_of(matter)
        if thread.kind != "proposal" and _RANK.index(kind) > _RANK.index(thread.kind):
            thread.kind, thread.matter, thread.raised_by = kind, matter, message.user
            thread.distance, thread.backers, thread.opposed = distance, set(backers), opposed
        if _objects(said[0]):
            # An objection that others have since talked past no longer stands.
            opposed = opposed or not backers
        elif _assents(said[0]):
            backers.add(message.user)
    if thread.kind != "proposal":
        thread.backers = backers
    elif thread.matter and cues.CALL_FOR_OBJECTIONS.search(thread.matter.text):
        # Here "no" is assent, and "yes" is not.
        replies = context[len(context) - thread.distance :]
        thread.backers = {each.user for each in replies if cues.NO_OBJECTION.match(each.text)}
        thread.opposed = thread.opposed and len(thread.backers) < len(replies)
    return thread


# A message is the context of the next several, and reading it is most of their cost.
@lru_cache(maxsize=512)
def _read(text: str) -> tuple[Passage, ...]:
    return tuple(passages(text, _MOST_PASSAGES))


def kind_of(passage: Passage) -> Kind:
    marked = passage.marked
    if not marked.substance and not marked.has("CHANGE", "SOCIAL", "CHORE", "AGENDA"):
        return "nothing"
    if passage.listed or cues.labelled(passage.text):
        return "announcement"
    if passage.is_question and cues.ALTERNATIVE.search(passage.text):
        return "choice"
    if cues.PROPOSAL.match(passage.text) or marked.has("PROPOSE", "LETS", "SHOULD"):
        return "proposal"
    if passage.is_question:
        # "Drop IE11?" proposes; "Who dropped IE11?" does not.
        acts = marked.has("CHANGE", "CHANGING", "GOWITH") and marked.outline[0] != "ASK"
        return "proposal" if acts else "question"
    if _assents(passage) and marked.substance < 4:
        return "nothing"
    wishes = marked.has("OPINION") and marked.has("CHANGE", "GOWITH")
    return "proposal" if wishes else "remark"


def _assents(passage: Passage) -> bool:
    marked = passage.marked
    return marked.has("VOTE") or bool({"AGREE", "GO"} & set(marked.outline[:4]))


def _objects(passage: Passage) -> bool:
    return bool(cues.OBJECTION.match(passage.text)) or "OBJECT" in passage.marked.outline[:2]
