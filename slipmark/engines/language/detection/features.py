"""What the model sees of one sentence: its wording, its neighbours and its thread."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

from slipmark.engines.language.detection import cues
from slipmark.engines.language.detection.passages import Passage, clauses
from slipmark.engines.language.detection.tags import TaggedSentence
from slipmark.engines.language.detection.thread import Thread, kind_of

Features = dict[str, float]

# A set phrase such as "we've decided to", with nothing that weakens it.
OUTRIGHT = "f outright"
CLAUSE = "m clause"

_OPENERS = frozenset({"FILL", "NAME", "EMOJI", "THANKS", ",", ":", "!", "so", "and", "well"})
# The marks whose meaning depends on what came before.
_ANSWERS = frozenset(
    {"AGREE", "GO", "FILL", "LETS", "WEWILL", "GOWITH", "ITIS", "CLOSE", "DECIDED", "CHANGE"}
    | {"RULE", "CHANGES", "CHANGING", "IWILL", "VOTE", "WONT", "THANKS", "I", "YOU"}
)
# Marks that undo whatever follows them, and those that undo what came before too.
_DOUBTS = frozenset({"HEDGE", "IF", "OPEN", "PAST", "SOCIAL"})
_DISTANCES = _DOUBTS | {"THEY", "OPINION", "PROPOSE", "SHOULD", "ASK", "YOU", "IWILL", "MAYI"}
_COMMITMENTS = frozenset(
    {"DECIDED", "CLOSE", "GO", "GOWITH", "HENCE", "START", "ITIS", "LETS", "WEWILL", "WEARE"}
    | {"CHANGES", "CHANGED", "RULE", "WONT", "WILL"}
)
_WE = frozenset({"we", "we're", "we'll", "we've", "we'd", "our", "let's"})
_VOICES = {
    "I": "I",
    "MAYI": "I",
    "YOU": "you",
    "CODE": "code",
    "_code": "programming",
    "EXPLAIN": "explaining",
    "_work": "work",
    "DATE": "work",
}
_MOST_HEARD = 12
_RAMBLING = 22  # words in a sentence


def features(said: Sequence[Passage], at: int, speaker: str, thread: Thread) -> Iterator[Features]:
    """For a sentence, then for each clause of a long one, where an aside may drown a decision."""
    yield _features(said, at, speaker, thread)
    if parts := clauses(said[at]):
        apart = [*said[max(0, at - 2) : at], *parts, *said[at + 1 : at + 3]]
        for part in range(len(parts)):
            yield _features(apart, min(at, 2) + part, speaker, thread) | {CLAUSE: 1.0}


def _features(said: Sequence[Passage], at: int, speaker: str, thread: Thread) -> Features:
    """A name's first letter is its family. A family with many members counts each for less."""
    marked = said[at].marked
    families = {
        "w": _wording(marked),
        "o": _outline(marked),
        "m": _marks(said[at]),
        "f": (*_firmness(said[at]), *_acceptance(marked, thread)),
        "p": (f"{first} {second}" for first, second in combinations(marked.marks[:12], 2)),
        "n": _neighbours(said, at),
        "t": _setting(marked, speaker, thread),
        "r": _register(said, thread),
    }
    found: Features = {}
    for family, members in families.items():
        names = dict.fromkeys(members)
        share = 1.0 if family in "mfr" else min(1.0, (4 / max(len(names), 1)) ** 0.35)
        found |= dict.fromkeys(map(f"{family} ".__add__, names), share)
    return found


def _runs(parts: Sequence[str], longest: int) -> Iterator[str]:
    padded = ("^", *parts, "$")
    yield from parts
    for length in range(2, longest + 1):
        yield from map(" ".join, zip(*(padded[at:] for at in range(length)), strict=False))


def _wording(marked: TaggedSentence) -> Iterator[str]:
    yield from _runs(marked.words, 3 if marked.language in ("zh", "ja") else 2)
    if marked.language in ("tr", "es"):
        # These languages put person and tense at the end of the verb.
        yield from (f"-{word[-n:]}" for word in marked.words for n in (3, 5) if len(word) > n + 1)


def _core(marked: TaggedSentence) -> list[str]:
    """The outline from its first telling word, with each run of subject matter as one part."""
    core: list[str] = []
    for part in marked.outline:
        if (core or part not in _OPENERS) and not (core and part == core[-1] == "_"):
            core.append(part)
    return core


def _outline(marked: TaggedSentence) -> Iterator[str]:
    core = _core(marked)
    yield from _runs(core, 3)
    telling = [part for part in core if part.isupper() or part in ("we", "will", "then", ":")]
    yield from (f"~{run}" for run in _runs(telling, 3) if " " in run)


def _marks(passage: Passage) -> Iterator[str]:
    marked = passage.marked
    yield from marked.marks
    yield f"is {kind_of(passage)}"
    yield from (f"topic {part}" for part in marked.outline if part in ("_code", "_work"))
    yield f"language {marked.language}"
    yield f"names {min(marked.substance.bit_length(), 5)}"
    yield f"starts {next(iter(_core(marked)), '')}"
    if cues.labelled(passage.text):
        yield "labelled"
    elif cues.stated(passage.text):
        yield "stated"


def _firmness(passage: Passage) -> Iterator[str]:
    """Each word of commitment, as said outright or as doubted, and what it commits to."""
    outline = passage.marked.outline
    doubted = passage.marked.has(*_DOUBTS)
    for at, part in enumerate(outline):
        if part not in _COMMITMENTS:
            continue
        if not _DISTANCES.isdisjoint(outline[:at]) or "I" in outline[max(0, at - 2) : at]:
            yield "distanced"
        elif "I" in outline[at + 1 : at + 3] or "IWILL" in outline[at + 1 : at + 3]:
            yield f"own {part}"
        elif doubted:
            yield f"doubted {part}"
        else:
            yield f"firm {part}"
            verb = next((each for each in outline[at + 1 : at + 4] if each.isupper()), "_")
            yield f"firm {part} {verb}"
            outright = part in ("DECIDED", "HENCE", "GOWITH") and verb != "CHORE"
            corrected = " ".join(passage.marked.words)
            if outright and (cues.stated(passage.text) or cues.stated(corrected)):
                yield "outright"


def _acceptance(marked: TaggedSentence, thread: Thread) -> Iterator[str]:
    """A go-ahead for something that was proposed for the team, and that still stands."""
    if thread.matter is None or thread.kind != "proposal" or thread.is_errand or thread.opposed:
        return
    if marked.has("GO", "DECIDED", "CLOSE", "ITIS") and not marked.has(*_DOUBTS):
        voices = _voices(thread.matter.marked)
        if "we" in voices or voices.isdisjoint({"I", "you"}):
            yield "accepts"
            yield "accepts for us" if "we" in voices else f"accepts in {marked.language}"


def _neighbours(said: Sequence[Passage], at: int) -> Iterator[str]:
    for side, others in (("before", said[max(0, at - 2) : at]), ("after", said[at + 1 : at + 3])):
        for other in others:
            yield from (f"{side} {mark}" for mark in other.marked.marks)
            if other.is_question:
                yield f"{side} ?"
    yield f"among {min(len(said), 4)}"


def _setting(marked: TaggedSentence, speaker: str, thread: Thread) -> Iterator[str]:
    whose = "own" if thread.raised_by == speaker else "other's"
    kind = "errand" if thread.is_errand else thread.kind
    facts = [kind, f"{whose} {kind}"]
    if backers := min(len(thread.backers - {speaker}), 2):
        facts.append(f"backed {backers}")
    if thread.votes > 1:
        facts.append("voted")
    if thread.opposed:
        facts.append("opposed")
    size = "bare" if marked.substance == 0 else "short" if marked.substance < 3 else "full"
    for fact in facts:
        yield f"{fact} & {size}"
        yield from (f"{fact} & {mark}" for mark in marked.marks if mark in _ANSWERS)
    if thread.matter and size != "full":
        yield from (f"{size} on {mark}" for mark in thread.matter.marked.marks)
    if thread.latest and thread.latest[-1].is_question:
        yield f"answers & {size}"
    if thread.matter:
        matter = thread.matter.marked
        yield from (f"{size} for {voice}" for voice in _voices(matter))
        if size != "full" and _subjects(marked) & _subjects(matter):
            yield f"echoes {kind}"
            yield f"echoes {kind} & {size} & ends {marked.outline[-1]}"


def _subjects(marked: TaggedSentence) -> set[str]:
    return set(marked.words).difference(marked.outline)


def _voices(marked: TaggedSentence) -> set[str]:
    """Who and what a sentence is about."""
    voices = set(filter(None, map(_VOICES.get, marked.outline)))
    return voices | {"we"} if _WE.intersection(marked.words) else voices


def _manner(passage: Passage) -> Iterator[str]:
    """Signs of a chaired meeting or a rambling talk, where most go-aheads settle nothing."""
    marked = passage.marked
    yield from (part for part in ("AGENDA", "LINK", "HEDGE") if marked.has(part))
    if marked.language == "en" and len(marked.words) > _RAMBLING:
        yield "rambling"
    if marked.words[1:2] == (":",) and marked.outline[0] in ("_", "#"):
        yield "addressing"


def _register(said: Sequence[Passage], thread: Thread) -> Iterator[str]:
    """A team settling its work, or one person helping another, where advice sounds like a rule."""
    for where, passages in (("here", said[:_MOST_HEARD]), ("earlier", thread.heard)):
        counts = Counter(voice for each in passages for voice in _voices(each.marked))
        if where == "earlier":
            counts.update(manner for each in passages for manner in _manner(each))
        for voice, count in counts.items():
            yield from (f"{where} {voice} {least}" for least in (1, 2, 4) if count >= least)
