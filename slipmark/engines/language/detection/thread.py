"""Where a conversation stands: what is on the table, who put it there, and how it was met."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

from slipmark.engines.language.detection import cues
from slipmark.engines.language.detection.passages import Message, Passage, passages
from slipmark.engines.language.detection.rewording import terse_choice
from slipmark.engines.language.detection.ruled_out import is_product

MOST_MESSAGES = 8
_MOST_PASSAGES = 8
_MOST_HEARD = 4
_LONGEST = 2_000
_LONGEST_CONCESSION = 200
_ASKING = ("what", "what's", "which", "when", "where", "who", "how")
_CHOOSING = cues.cue(
    r"\b(?:which(?! (?:\w+ ){1,3}(?:is|are|was|did|does|has) (?:the|it|this|that)\b)|should|shall"
    r"|(?:do|are|will) we (?!have|got|know)|or|vs|how (?:many|much|long|often)|preferences?)\b"
)
_SUPPORT = cues.cue(r"\b(?:always|easily|still|also|those|them|for that)\b")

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
    doubters: set[str] = field(default_factory=set)  # who raised a doubt, and were answered
    # What was said before the matter, latest first, and what led up to it in its own message.
    earlier: list[Passage] = field(default_factory=list)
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


class _Reading(NamedTuple):
    """What a message says, whatever came before it."""

    said: tuple[Passage, ...]
    matter: Passage
    kind: Kind
    votes: bool
    objects: bool
    assents: bool
    doubts: bool


def read_thread(context: Sequence[Message]) -> Thread:
    thread = Thread()
    backers: set[str] = set()
    doubters: set[str] = set()
    opposed = False
    context = context[-MOST_MESSAGES:]
    kinds = _kinds(context)
    for distance, message in enumerate(reversed(context)):
        if (reading := _read(message.text[:_LONGEST])) is None:
            continue
        said, matter = reading.said, reading.matter
        thread.latest = thread.latest or said
        if distance < _MOST_HEARD:
            thread.heard += said
        thread.votes += reading.votes
        kind = kinds[-1 - distance]
        if thread.kind != "proposal" and _RANK.index(kind) > _RANK.index(thread.kind):
            thread.kind, thread.matter, thread.raised_by = kind, matter, message.user
            thread.distance, thread.backers, thread.opposed = distance, set(backers), opposed
            thread.doubters = doubters - {message.user}
            thread.earlier = list(reversed(said[: said.index(matter)]))
        else:
            thread.earlier += reversed(said)
        if reading.objects:
            # An objection that others have since talked past no longer stands.
            opposed = opposed or not backers
        elif reading.assents:
            backers.add(message.user)
        if message.user != context[-1].user and reading.doubts:
            doubters.add(message.user)
    if thread.kind != "proposal":
        thread.backers = backers
    elif thread.matter and cues.CALL_FOR_OBJECTIONS.search(thread.matter.text):
        # Here "no" is assent, and "yes" is not.
        replies = context[len(context) - thread.distance :]
        thread.backers = {each.user for each in replies if cues.NO_OBJECTION.match(each.text)}
        thread.opposed = thread.opposed and len(thread.backers) < len(replies)
    return thread


def concedes(message: Message, thread: Thread) -> bool:
    """Return whether someone who doubted the proposal, and was answered, now agrees to it."""
    if thread.kind != "proposal" or thread.is_errand or message.user not in thread.doubters:
        return False
    if thread.matter is None or thread.matter.marked.has("YOU", "MAYI", "_code", "CODE"):
        return False
    text = message.text
    if len(text) > _LONGEST_CONCESSION or cues.HEDGE.search(text.replace("I thought", "")):
        return False
    return bool(cues.CONCESSION.search(text)) and not cues.STILL_OPPOSED.search(text)


def _kinds(context: Sequence[Message]) -> list[Kind]:
    """Return what each message is, given the ones before it."""
    kinds: list[Kind] = []
    proposer, asker, doubted = None, None, False
    for message in context:
        if (reading := _read(message.text[:_LONGEST])) is None:
            kinds.append("nothing")
            continue
        matter, kind = reading.matter, reading.kind
        if proposer and message.user != proposer and reading.doubts:
            doubted = True
        if kind == "proposal" and doubted and not _is_alternative(matter):
            kind = "remark"
        # A bare "trivy" answers "Which scanner?", and "60?" counters "Let's make it 30".
        answers = asker not in (None, message.user) or (doubted and kind == "question")
        if answers and kind in ("remark", "question") and _is_bare_name(matter):
            kind = "proposal"
        if kind == "proposal":
            proposer, asker, doubted = message.user, None, False
        elif not proposer and asks_the_team(matter):
            asker = message.user
        kinds.append(kind)
    return kinds


def asks_the_team(passage: Passage) -> bool:
    """Return whether a sentence asks for a choice, and not for help or a fact."""
    marked = passage.marked
    if not passage.is_question or marked.has("SOCIAL", "MAYI", "I", "YOU"):
        return False
    return marked.language != "en" or bool(_CHOOSING.search(passage.text))


def _is_alternative(proposal: Passage) -> bool:
    """Tell "What about SQS?" from "We can always buy more", which defends the first proposal."""
    found = cues.PROPOSAL.match(proposal.text)
    return bool(found) and not _SUPPORT.search(proposal.text.rpartition(", ")[2])


def _is_bare_name(passage: Passage) -> bool:
    marked = passage.marked
    choice = terse_choice(passage.text)
    if choice and choice.new != passage.text.rstrip(".") and is_product(choice.new):
        return True
    return 0 < marked.substance == len(marked.words) - passage.is_question < 3


def _doubts(said: Sequence[Passage]) -> bool:
    doubt = any(cues.DOUBT.search(each.text) or each.marked.has("OBJECT") for each in said)
    return (doubt and not cues.NO_OBJECTION.match(said[0].text)) or _objects(said[0])


# A message is the context of the next several, and reading it is most of their cost.
@lru_cache(maxsize=512)
def _read(text: str) -> _Reading | None:
    said = tuple(passages(text, _MOST_PASSAGES))
    if not said:
        return None
    kinds = [(each, kind_of(each)) for each in reversed(said)]
    matter, kind = max(kinds, key=lambda each: _RANK.index(each[1]))
    votes = any(each.marked.has("VOTE", "ABSTAIN") for each in said)
    return _Reading(said, matter, kind, votes, _objects(said[0]), _assents(said[0]), _doubts(said))


def kind_of(passage: Passage) -> Kind:
    marked = passage.marked
    if not marked.substance and not marked.has("CHANGE", "SOCIAL", "CHORE", "AGENDA"):
        return "nothing"
    if passage.listed or cues.labelled(passage.text):
        return "announcement"
    if passage.is_question and cues.ALTERNATIVE.search(passage.text):
        return "choice"
    if is_open_question(passage):
        return "question"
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


def is_open_question(passage: Passage) -> bool:
    """Return whether a sentence asks what, which or when, so that "yes" does not answer it."""
    opening = passage.is_question and any(word in _ASKING for word in passage.marked.words[:1])
    return opening and not cues.PROPOSAL.match(passage.text)


def _assents(passage: Passage) -> bool:
    marked = passage.marked
    return marked.has("VOTE") or bool({"AGREE", "GO"} & set(marked.outline[:4]))


def _objects(passage: Passage) -> bool:
    return bool(cues.OBJECTION.match(passage.text)) or "OBJECT" in passage.marked.outline[:2]
