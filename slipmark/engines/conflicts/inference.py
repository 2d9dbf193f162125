"""Infers what a decision chose and what it ruled out from its English wording."""

import re
from collections.abc import Iterator

from slipmark.engines.conflicts.names import OTHER_REGIONS, REGION, is_product, mentions, name_key

LONGEST_STATEMENT = 2_000

_USING = (
    r"us(?:e|ing)|add(?:ing)?|adopt(?:ing)?|install(?:ing)?(?: with)?|introduc(?:e|ing)"
    r"|import(?:ing)?|(?:pull|bring)(?:ing)? in|(?:depend|rely|build)(?:ing)? on|pay(?:ing)? for"
    r"|(?:go|going|stick|sticking) with|(?:mov|switch)(?:e|ing)? to|renew(?:ing)?|run(?:ning)?"
)
# After one of these, even a lower-case word is the name of a tool.
_STRONG_BAN = (
    rf"(?:\bnot|\bnever|n['’]t|\bno longer|\bstop(?:ped|ping)?|\bno(?: \w+ (?:should|may))?"
    rf"|\bnobody(?: should| may)?|\bavoid)(?: going to| be)? (?:{_USING})s?"
)
_BAN = (
    r"\b(?:no(?: new| more)?|not|never|neither|instead of|rather than|in place of|avoid"
    r"|(?:away from|off(?: of)?|against|done with|rid of|rul(?:e|ed|es|ing) out|phas\w+ out)"
    r"|(?<!not )(?<!n['’]t )(?<!never )"
    r"(?:(?:drop|scrap|swap)p?|bann?|sunsett?|ditch|reject|abandon|kill"
    r"|retir|deprecat|remov|replac)(?:e|e?s|ed|ing)?)"
    r"|\b(?:mov|switch|migrat|chang|go)\w* (?:\S+ ){0,5}?from(?= (?:\S+ ){1,3}to )"
    r"|\b(?:pick|cho+s|prefer|go\w* with)\w* (?:\S+ ){1,3}?over"
)
_BANNED = re.compile(rf"(?:(?P<strong>{_STRONG_BAN})|{_BAN}) ", re.IGNORECASE)
_BANNED_AFTER = re.compile(
    r" (?:is|are|was|were|(?:is|are) being|ha(?:s|ve) been|(?:must|should|may)(?= not| never))"
    r"(?: now)? (?:banned|forbidden|deprecated|out\b(?! of)|rejected|ruled out|retired|dropped"
    r"|replaced|off[- ]limits|(?:not|never|no longer) (?:allowed|(?:to )?be used|used|an option))"
)
_CHOSEN = re.compile(
    rf"(?:\b(?P<strong>(?:{_USING})s?|standardi[sz]\w+ on|chose|choose|picked)"
    r"|\b(?:on|in|to|via|with|through|by|is|are|be)|:) "
    r"|^(?=(?:\S+ ){1,2}(?:is (?:our|the)|handles|it is|replaces)\b)",
    re.IGNORECASE,
)
_PRODUCT_SHAPE = re.compile(r"[A-Z]+[a-z]+(?:[A-Z\d ]|$)|@|[a-z]+\.[a-z]{2}")
# What may follow a name without narrowing its ban.
_OUTRIGHT = re.compile(
    r"(?: (?:dependenc|librar|packag|imag|cluster)\w*)?"
    r"(?: ?(?:[,;:.!()—–]|- |$)| (?:n?or|and|but|because|since|as|so|is|are|was|were|ha(?:s|ve)"
    r"|must|should|anywhere|any ?more|again|altogether|entirely|at all|from now|going forward)\b"
    r"| (?:for|with|to) [A-Z`])"
)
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


def banned_by(statement: str, *, certain: bool = False) -> list[str]:
    """Return the names that a statement bans, drops or chooses something else over.

    With `certain`, return only those that are fit for a card, where ratifying lets them refuse.
    """
    banned = _banned(statement)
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
    return outright and bool(_OUTRIGHT.match(rest))


def choices(statement: str) -> list[str]:
    """Return the names of what a statement chooses, the main one first."""
    statement = statement[:LONGEST_STATEMENT]
    banned = {name_key(each) for each in _banned(statement)}
    cues = sorted(_CHOSEN.finditer(statement), key=lambda cue: not cue["strong"])
    found = [name for cue in cues for name in _names_after(cue, statement)]
    if (opening := re.match(r"(\S+(?: \S+)??) for ", statement)) and is_product(opening[1]):
        found.insert(0, opening[1])
    return list(dict.fromkeys(each for each in found if name_key(each) not in banned))


def _banned(statement: str) -> list[str]:
    statement = statement[:LONGEST_STATEMENT]
    found = []
    for cue in _BANNED.finditer(statement):
        contrast = statement[: cue.start()].endswith(", ") and cue[0].lower() == "not "
        tooling = contrast and bool(re.search(r"\buses? ", statement[: cue.start()], re.I))
        found += _names_after(cue, statement, tooling)
    for cue in _BANNED_AFTER.finditer(statement):
        subject = re.split(r"[.;:] |, (?:so|and|but) ", statement[: cue.start()])[-1]
        last = subject.rpartition(", ")[2]
        found += _names(last, strong=False) if len(last.split()) <= 4 else []
    return found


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
