"""Tells whether a planned action brings in a name, leaves it behind or only asks about it."""

import re

from slipmark.engines.conflicts.names import mentions, tokens

_ASKING = re.compile(
    r"\s*(?:why|what|which|who|when did|where|how|is|are|was|were|did|does|do (?:we|i)|can|could"
    r"|should|may|tell me|explain|describe|compare|summari[sz]e|investigate|find out"
    r"|(?:audit|check|document|research) (?:the|our|if|whether|why|how|what)"
    r"|read (?:about|up)|look (?:at|into)|write (?:up|a note|down))\b",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.;!?])\s+|\n")
# What follows one of these is being left behind, until one of _ARRIVING.
_LEAVING = re.compile(
    r"\b(?:remov|delet|drop|uninstall|deprecat|retir|decommission|disabl|ditch|purg|strip|replac"
    r"|swap|migrat|mov|switch|convert|port|rewrit|avoid|stop|eliminat|sunset|ban|reject|revert)"
    r"(?:e|es|ed|ing|s|p?ed|p?ing|al|ion|ement)?\b"
    r"|\b(?:(?:rip|tear|phase|clean|shut|turn|take|wind)\w* (?:out|down|up|off)|rid of|away from"
    r"|off|instead of|rather than|in place of|not|no|never|without|don['’]t)\b",
    re.IGNORECASE,
)
_ARRIVING = re.compile(
    r"\b(?:to|onto|into|with|by|in favou?r of|so|because|but)\b|:"
    r"|,(?= (?!and |or )(?-i:[a-z]+) )|->|→"
    r"|\b(?:and|then) (?!the\b|its\b)(?=(?-i:[a-z]+) )",
    re.IGNORECASE,
)
_WEAKLY_ARRIVING = re.compile(r"\b(?:on|in|using|as|for)\b", re.IGNORECASE)
_LEFT = re.compile(
    r"[\w.]* *(?:->|→|=>)|(?: \w+)? (?:out\b|removal|migration to|deprecation|clean-?up"
    r"|(?:is|was) (?:no longer|deprecated|gone|removed|replaced))",
    re.IGNORECASE,
)


def brings_in(action: str, name: str) -> bool:
    """Return whether the action names this as something that it uses or adds."""
    if len(tokens(action)) <= len(tokens(name)):
        return False
    return any(
        not is_leaving(sentence, *found.span())
        for sentence in statements(action)
        for found in mentions(sentence, name)
    )


def is_plan(action: str) -> bool:
    """Return whether a topic says what someone will do, and is no keyword or question."""
    return any(len(tokens(each)) > 2 for each in statements(action))


def arriving(action: str) -> str:
    """Return the words of an action, without those that it leaves behind or asks about."""
    return " ".join(
        word[0]
        for sentence in statements(action)
        for word in re.finditer(r"\S+", sentence)
        if not is_leaving(sentence, *word.span())
    )


def statements(action: str) -> list[str]:
    """Return the sentences of an action that are not questions."""
    sentences = _SENTENCE_END.split(action)
    return [each for each in sentences if not each.endswith("?") and not _ASKING.match(each)]


def is_leaving(sentence: str, start: int, end: int) -> bool:
    """Return whether the sentence removes, or moves away from, what it names at this span."""
    source = sentence.endswith(" from ", 0, start) and re.match(r"(?: \S+)? to ", sentence[end:])
    if source or _LEFT.match(sentence, end):
        return True
    cues = list(_LEAVING.finditer(sentence, max(0, start - 200), start))
    if not cues:
        return False
    between = sentence[cues[-1].end() : start]
    # "Swap Kafka for SQS" and "rewrite it in Go" name what arrives after a small word.
    if cues[-1][0].lower().startswith(("swap", "rewrit")) and _WEAKLY_ARRIVING.search(between):
        return False
    return not _ARRIVING.search(between.rpartition(" from ")[2])
