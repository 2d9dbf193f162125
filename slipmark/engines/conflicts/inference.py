"""Infers what a decision chose and what it ruled out from its English wording."""

import re
from collections.abc import Iterator
from functools import lru_cache

from slipmark.engines.conflicts.ban_wording import (
    BAN_AFTER,
    BAN_BEFORE,
    LIMITS_A_USE,
    NEGATIVE,
    USING,
)
from slipmark.engines.conflicts.names import (
    OTHER_REGIONS,
    REGION,
    is_distinctive,
    is_product,
    mentions,
    name_key,
)

LONGEST_STATEMENT = 2_000

_CHOSEN = re.compile(
    rf"(?:\b(?P<strong>(?:{USING})s?|standardi[sz]\w+ on|chose|choose|picked)"
    r"|\b(?:on|in|to|via|with|through|by|is|are|be)|:) "
    r"|^(?=(?:\S+ ){1,2}(?:is (?:our|the)|handles|it is|replaces)\b)",
    re.IGNORECASE,
)
_PRODUCT_SHAPE = re.compile(r"[A-Z]+[a-z]+(?:[A-Z\d ]|$)|@|[a-z]+\.[a-z]{2}")
# What may follow a name without narrowing its ban.
_OUTRIGHT = re.compile(
    r"(?: (?:dependenc|librar|packag|imag|cluster|contract|subscription|sdk|runner)\w*)?"
    r"(?: ?(?:[,;:.!()—–]|- |$)| (?:n?or|and|but|because|since|as|so"
    r"|anywhere|any ?more|again|altogether|entirely|at all|from now|going forward)\b"
    r"| (?:for|with|to) [A-Z`])"
)
_CLAUSE_START = re.compile(r"[.;:] | [-–—] |, (?:and|but) | (?:so|that|because|since|while|but) ")
_CLAUSE = re.compile(r"[.;:,] | [-–—] | (?:and|but|so|because|since|while|now that) ")
_VERB_FOLLOWS = re.compile(
    r"(?: (?:or|nor) \S+)* (?:is|are|was|were|ha[sv]e?|do|did|must|should|may|can|will|won|never)"
)
_LONGEST_SUBJECT = 5  # words
_LONGEST_CONTRAST = 250  # characters
_COMMON_NOUN = re.compile(r"[A-Z][a-z]+(?:s|ing|tion|ment)")
_EXCLUSIVE = re.compile(r"\b(?:only|all|every\w*|other regions?|any\w* else|outside)\b", re.I)
_WORD = re.compile(r"`[^`]{1,80}`|@?\w+(?:[-./]\w+)*[+#]*|[^\s*_\"“”]")
_SKIPPED = {"the", "a", "an", "any", "our", "all", "new", "both", "either", "plain", "using"}
_JOINING = {",", "or", "and", "nor", "like", "such", "as", "(", "e.g", "including"}
_ENDING = set(
    """for in on to at from with by of is are was were be will should must can may because since
    so but if when unless until anywhere anymore again altogether entirely too it we they them this
    that there here use uses no not only now then anything similar whatever""".split()  # noqa: SIM905
)
_NOT_NAMES = re.compile(
    r"(?:mon|tues|wednes|thurs|fri|satur|sun)days?|january|february|march|april|may|june|july"
    r"|august|september|october|november|december|q[1-4]|d-\d+|prs?|ci|api|pii|i|we|[\d\W].*",
    re.IGNORECASE,
)


@lru_cache(maxsize=20_000)
def banned_by(statement: str, *, certain: bool = False) -> list[str]:
    """Return the names that a statement bans, drops or chooses something else over.

    With `certain`, return only those that are fit for a card, where ratifying lets them refuse.
    """
    banned = _banned(statement) + ([] if certain else _contrasted(statement))
    if (regions := REGION.findall(statement)) and _EXCLUSIVE.search(statement) and not banned:
        return [OTHER_REGIONS + " or ".join(dict.fromkeys(regions))]
    if certain:
        banned = [each for each in banned if _is_banned_outright(each, banned, statement)]
    return list({name_key(each): each for each in banned}.values())


def displaced_by(statement: str, replaced: str, *, certain: bool = False) -> list[str]:
    """Return the choice of a replaced statement, if the statement that replaced it gives it up."""
    before = choices(replaced)
    keys = {name_key(each) for each in before}
    main = [each for each in before[:1] if not certain or _is_plainly_a_product(each)]
    if main and name_key(main[0]) in map(name_key, _banned(statement)):
        return main
    # Only a new choice displaces an old one: a new retention period keeps the old log store.
    if all(name_key(each) in keys for each in choices(statement)):
        return []
    return [each for each in main if not mentions(statement, each)]


def _is_plainly_a_product(name: str) -> bool:
    """Return false for an acronym or a phrase such as "third-party", unless we know it."""
    return is_product(name) or bool(_PRODUCT_SHAPE.match(name))


def _is_banned_outright(name: str, banned: list[str], statement: str) -> bool:
    """Return false for a ban on one use, such as "no Redis snapshots" or "no Kafka in tests"."""
    places = mentions(statement, name)
    if len(places) != 1:
        return False
    others = "|".join(map(re.escape, banned))
    rest = statement[places[0].end() :].lstrip("`")
    rest = re.sub(rf"^(?:,? (?:(?:n?or|and) )?`?(?:{others})`?)*", "", rest)
    outright = _is_plainly_a_product(name) or f"`{name}`" in statement
    verdict = BAN_AFTER.match(rest)
    return outright and bool(_OUTRIGHT.match(rest[verdict.end() :] if verdict else rest))


def choices(statement: str) -> list[str]:
    """Return the names of what a statement chooses, the main one first."""
    statement = statement[:LONGEST_STATEMENT]
    banned = {name_key(each) for each in _banned(statement) + _contrasted(statement)}
    cues = sorted(_CHOSEN.finditer(statement), key=lambda cue: not cue["strong"])
    found = [name for cue in cues for name in _names_after(cue, statement)]
    if (opening := re.match(r"(\S+(?: \S+)??) for ", statement)) and is_product(opening[1]):
        found.insert(0, opening[1])
    return list(dict.fromkeys(each for each in found if name_key(each) not in banned))


def _banned(statement: str) -> list[str]:
    statement = statement[:LONGEST_STATEMENT]
    found = []
    for cue in BAN_BEFORE.finditer(statement):
        contrast = statement[: cue.start()].endswith(", ") and cue[0].lower() == "not "
        tooling = contrast and bool(re.search(r"\buses? ", statement[: cue.start()], re.I))
        names = _names_after(cue, statement, tooling)
        # A well-known product has many things of its own to drop; a project's class has few.
        doubtful = cue["verb"] and names and is_product(names[-1])
        if not doubtful or _stands_alone(names[-1], statement[cue.end() :]):
            found += names
    for cue in BAN_AFTER.finditer(statement):
        found += _subject(statement[: cue.start()])
    return found


def _contrasted(statement: str) -> list[str]:
    """Return the products in a negative clause, if another clause names one approvingly.

    People word a ban in more ways than any list covers, but mostly beside what to use instead.
    """
    # In a longer text, two clauses seldom make one contrast.
    clauses = _CLAUSE.split(statement) if len(statement) <= _LONGEST_CONTRAST else []
    negative = [each for each in clauses if len(NEGATIVE.findall(each)) == 1]
    if not negative:
        return []
    approving = (each for each in clauses if not NEGATIVE.search(each))
    chosen = {name_key(name) for each in approving for name in _names_in(each)}
    return [
        name
        for each in negative
        if chosen and not LIMITS_A_USE.search(each)
        for name in _names_in(each)
        if is_product(name) or not _COMMON_NOUN.fullmatch(name)
        if name_key(name) not in chosen and _is_whole_subject_or_object(name, each)
    ]


def _names_in(clause: str) -> Iterator[str]:
    """Yield the products that a clause names anywhere. An unknown one shows by its capitals."""
    words, position = _WORD.findall(clause.rstrip(".!?")), 0
    while position < len(words):
        word = words[position]
        name = _name(words[position : position + 3], strong=False)
        # An ordinary word, like "requests", names a product only with a capital.
        known = name and is_product(name) and (word != word.lower() or is_distinctive(name))
        opening = not position and not _VERB_FOLLOWS.match(clause, len(name or ""))
        if name and (known or (_PRODUCT_SHAPE.match(name) and not opening)):
            yield name
        position += len(name.split()) if name else 1


def _is_whole_subject_or_object(name: str, clause: str) -> bool:
    before, _, after = clause.partition(name)
    if NEGATIVE.search(after):
        return len(before.split()) <= 2 and bool(_VERB_FOLLOWS.match(after))
    return _stands_alone(name, clause) and not re.search(r"\b(?:to|from|for|than) $", before)


def _subject(start: str) -> list[str]:
    """Return the names that a clause ends with, which are the subject of what follows."""
    clause = _CLAUSE_START.split(start)[-1].rpartition(", ")[2]
    # In "tests use Playwright and Cypress is out", the last "and" starts the clause.
    for subject in (clause, clause.rpartition(" and ")[2]):
        words = subject.split()
        names = list(_names(subject, strong=False)) if len(words) <= _LONGEST_SUBJECT else []
        if names and _OUTRIGHT.match(subject.partition(names[-1])[2].lstrip("`")):
            # Any word has a capital at the start of a sentence.
            return [name for name in names if is_product(name) or not _COMMON_NOUN.fullmatch(name)]
    return []


def _stands_alone(name: str, text: str) -> bool:
    """Return false if the name only describes a noun, as in "Kafka messages"."""
    rest = text.partition(name)[2].lstrip("`")
    following = "".join(rest.lower().split()[:1])
    return bool(_OUTRIGHT.match(rest)) or following in _ENDING or following in ("out", "like")


def _names_after(cue: re.Match[str], statement: str, strong: bool = False) -> list[str]:
    return list(_names(statement[cue.end() : cue.end() + 200], strong or bool(cue["strong"])))


def _names(text: str, strong: bool) -> Iterator[str]:
    """Yield the names in the list that `text` starts with, such as "DynamoDB or MongoDB"."""
    item: list[str] = []
    after_comma: list[str] = []
    joiner, listing = "", False
    for word in [*_WORD.findall(text), "."]:
        lower = word.lower()
        ends = lower in _ENDING or not (word[0].isalnum() or word[0] in "`@,(")
        if (word if word == "New" else lower) in _SKIPPED and not item:
            continue
        if not ends and lower not in _JOINING:
            item.append(word)
            continue
        name = _name(item, strong if not joiner else listing and joiner in ("or", "nor"))
        # After a comma or "and" a new clause may start: "no Kafka, SQS is enough".
        if lower in ("is", "are", "will", "only") and joiner in (",", "and"):
            return
        if joiner == "," and name:
            after_comma.append(name)
        elif name:
            yield from (*after_comma, name)
            after_comma = []
        if ends or (item and not name and joiner):
            return
        item, joiner, listing = [], lower, bool(name)


def _name(item: list[str], strong: bool) -> str | None:
    """Return the name that a phrase starts with: "Debian" for "Debian slim bases"."""
    for length in (3, 2):
        if len(item) >= length and is_product(" ".join(item[:length])):
            return " ".join(item[:length])
    run: list[str] = []
    for word in item[:3]:
        if not (_looks_like_a_name(word) or is_product(word) or (run and word[0].isdigit())):
            break
        run.append(word.strip("`"))
    if not run and strong and len(item) == 1 and not _NOT_NAMES.fullmatch(item[0]):
        return item[0]
    return " ".join(run) or None


def _looks_like_a_name(word: str) -> bool:
    shaped = word != word.lower() or re.search(r"[-./\d]", word)
    return word[0] in "`@" or bool(shaped and not _NOT_NAMES.fullmatch(word))
