"""Set phrases: the labels that announce a decision, and those to cut from its statement.

Each pattern is anchored or has bounded gaps, so that matching takes linear time.
"""

import re
from collections.abc import Sequence


def cue(pattern: str) -> re.Pattern[str]:
    """Compile a pattern that ignores case, and takes either kind of apostrophe."""
    either = re.sub(r"(\\.)|(\[(?:\\.|[^\]])*\])|'", _either_apostrophe, pattern)
    return re.compile(either, re.IGNORECASE)


def _either_apostrophe(found: re.Match[str]) -> str:
    escaped, character_class = found.groups()
    return escaped or (character_class.replace("'", "’'") if character_class else "['’]")


BULLET = re.compile(
    r"(?:[-*•◦▪–✅✔☑]\ufe0f?|\(?\d{1,2}[.)]|\d\ufe0f?\u20e3"
    r"|:(?:one|two|three|four|five|six|seven|eight|nine|white_check_mark):)\s+|・"
)
_EMOJI = r":[\w+-]{1,40}:"
_PLAIN_FILLER = (
    r"(?:ok(?:ay)?|alright|all right|so|yes|yeah|yep|and|then|also|hi|hey|hello|thanks|fyi|psa"
    r"|heads[ -]up|sounds good|for the record|to confirm|vale|bueno|tamam|@[\w.-]{1,40})"
)
# These can also start a statement: "All hands moves to Thursday".
_DOUBLE_FILLER = (
    r"(?:right|well|great|cool|good|fine|sure|team|folks|guys|all|everyone|update|reminder"
    r"|perfect|gut)"
)
_FILLER = rf"(?:{_PLAIN_FILLER}|{_DOUBLE_FILLER})"
_GREETING = (
    rf"(?:{_PLAIN_FILLER}(?![\w-])"
    rf"|{_DOUBLE_FILLER}(?=[*_]?[,:.!]| [^\w\s]| (?:we|let's|so|then|I|decision)\b))"
)
_OPEN = rf"(?:[\W_]{{0,6}}(?:{_GREETING}|{_EMOJI})){{0,5}}[^\w\"“`]{{0,6}}_?"
_NO_TOPIC = r"(?:(?!\b(?:about|regarding|re|on)\b)[^,:]){0,60}?"
_LABEL = (
    r"(?:(?:the |our |my )?(?:final |team |key )?decisions?(?: made| taken)?|final call|decided"
    r"|agreed(?=[*_]?:)|(?:it's|it is|that's) (?:decided|settled|agreed|official)"
    r"|(?:最终|最終)?(?:决定|決定)(?:事项|事項)?|结论|結論|(?:son |nihai )?karar(?:ımız)?"
    r"|decisi[oó]n(?:es)?(?: final)?|decidido|entscheidung(?:en)?|beschluss|beschlossen)"
)
_WHAT = r"(?P<what>.+)"
_AS_SAID = r"\g<what>"
_WE_HAVE = (
    r"(?:we|the team)(?:'ve| have| has)?(?: (?:talked|discussed|met|synced)\b[^,]{0,40}? and)?"
    r"(?: all| now| finally| just| also){0,2}"
)
_PREAMBLE = (
    r"(?:(?:after|following|per|as|based on|given)\b[^,]{1,80}, |[^,]{1,80}, (?:but|so|and) )?"
)
_CHANGE = r"(?:standardi[sz]ing on|switching|migrating|adopting|dropping|sticking with|replacing)"

_OPENING = cue(_OPEN)
HEADING = cue(
    rf"{_OPEN}(?:(?:a few |some |two |three |four |\d |today's )?{_LABEL}"
    r"|(?:here's |here is )?(?:what )?we(?:'ve| have)? (?:decided|agreed)(?: on| to)?)"
    r"(?: (?:from|of|for|in|at) [^:]{1,60}| today)?[*_]?[:：][*_]?"
)
# Between the decisions that follow a heading on its own line.
NEXT_ITEM = cue(r"(?:^|[,;]? (?:and )?)\(?[1-9][.)] |[;；] ?")
_AGREED = cue(rf"(?:^|[:,–—-] )(?:{_WE_HAVE} )?(?:decided|agreed)(?: to| that| on|:) {_WHAT}")
AND_ANOTHER = cue(r",? and (?:also )?(?=we(?:'re|'ll|'ve| are| will| also)\b)")

# Each is a pattern for the start of a sentence, and the wording of its statement.
_LABELLED = (
    (cue(rf"{_LABEL}[*_]?(?! ?{_EMOJI})(?: ?[:：]| [-–—] | ?—){_WHAT}"), _AS_SAID),
    (cue(rf"(?:the|our) (?:final )?decision is(?: to| that|:) {_WHAT}"), _AS_SAID),
    (cue(rf"(?:final call|final decision|decided|it's decided), {_WHAT}"), _AS_SAID),
)
_STATED = (
    (cue(rf"{_PREAMBLE}{_WE_HAVE} (?:decided|agreed) not to {_WHAT}"), r"Do not \g<what>"),
    (cue(rf"{_PREAMBLE}{_WE_HAVE} decided against {_WHAT}"), r"Decided against \g<what>"),
    (cue(rf"{_PREAMBLE}{_WE_HAVE} (?:decided|agreed|settled) on {_WHAT}"), r"Go with \g<what>"),
    (cue(rf"{_PREAMBLE}{_WE_HAVE} (?:decided|agreed)(?: to| that|:| (?=we\b)){_WHAT}"), _AS_SAID),
    (
        cue(rf"{_PREAMBLE}(?:we're going|we are going|we'll go|we will go|let's go) with {_WHAT}"),
        r"Go with \g<what>",
    ),
    (cue(rf"{_PREAMBLE}(?P<what>we(?:'re| are) (?:officially )?{_CHANGE} .+)"), _AS_SAID),
    (cue(rf"(?:from now on|going forward|effective immediately),? (?!I\b){_WHAT}"), _AS_SAID),
    (
        cue(
            r"(?!I\b)(?P<what>.{10,300}) (?:from now on|going forward|effective immediately)[.!]?$"
        ),
        _AS_SAID,
    ),
    (cue(rf"(?:我们|我們|团队)(?:已经|已|最终|一致)?(?:决定|決定)了?{_WHAT}"), _AS_SAID),
    (
        cue(r"(?P<what>.+(?:ことに(?:し|なり)|に決(?:定し|め|まり))ました)"),
        _AS_SAID,
    ),
    (cue(r"(?P<what>.+ karar (?:verdik|verildi|aldık))\b"), _AS_SAID),
    (cue(rf"(?:hemos (?:decidido|acordado)|decidimos|acordamos)(?: que)? {_WHAT}"), _AS_SAID),
    (
        cue(rf"(?:a partir de ahora|de ahora en adelante|ab sofort gilt:|bundan sonra),? {_WHAT}"),
        _AS_SAID,
    ),
    (cue(r"(?P<what>wir haben (?:uns )?(?:entschieden|beschlossen|geeinigt)[,:] .+)"), _AS_SAID),
    (
        cue(r"(?P<what>wir haben uns (?:für|gegen|auf) .{1,200} (?:entschieden|geeinigt))"),
        _AS_SAID,
    ),
)

SWITCH = cue(
    rf"{_OPEN}we(?:'re| are|'ll| will)(?: be)? (?:switch|mov|migrat|chang)(?:e|ing)? "
    r"(?:[\w-]+ ){0,4}?(?:from|off(?: of)?) (?:\S+ ){1,4}to \S+(?: (?!and\b|but\b|I\b)\S+){0,8}?"
    r"(?:$|, | because | since )"
)
QUESTION = cue(r"[?？][\s!*_)]{0,4}(?::[\w+-]{1,30}:|[^\w\s])?$|¿|[吗嗎][。]?$|[すた]か。?$")
HEDGE = cue(
    r"\b(?:maybe|perhaps|probably|possibly|might|tentative(?:ly)?|not sure|leaning|tbd|tbc"
    r"|I (?:think|guess|thought|believe|hope|suppose|assume)|hopefully|just kidding|jk"
    r"|hypothetically|belki|sanırım|quizás?|tal vez|creo que|vielleicht|noch nicht)\b"
    r"|可能|也许|或许|还没|尚未|かもしれ|たぶん|未定"
)
# What follows a cue without saying what was decided.
EMPTY = cue(
    r"(?:(?:(?:let's |we'll |we )?(?:do|go with) )?(?:that|this|it|them)(?: one| then| for now)?"
    r"|(?:agreed|confirmed|aligned|decided|signed off) (?:with|by|in|at)(?: [\w'@]+){1,3}"
    r"|that's (?:the|our|how we|what we)(?:[ '][\w']+){1,3}|let's make (?:that|the|this) change"
    r"|yes|no|ok|done|thanks|nothing|none|pending|disagree|n/a)$"
)
UNDECIDED = cue(
    r"(?:(?:nothing|none|pending|n/a)\W*$|not? (?:decision|yet|decided|made)"
    r"|nothing (?:yet|so far)|none (?:yet|so far)"
    r"|still (?:open|pending|undecided)|undecided|to be (?:made|decided)|up to you"
    r"|we (?:have not|haven't|did not|didn't) (?:yet )?(?:decided?|agreed?))\b"
)
SUBJECT = cue(
    r"^(?:let's |we(?:'ll| will)? (?=(?:move|use|go|switch|adopt|keep|drop|ship|migrate|stay"
    r"|stick|replace|standardi[sz]e|deploy|run|build|freeze|stop)\b))"
)

PROPOSAL = cue(
    rf"{_OPEN}(?:[^,?]{{1,120}}(?:,| [-–—]) (?:so )?)??"
    r"(?:(?:(?:my )?(?:proposal|suggestion|recommendation|vote)(?: is(?: to| that)?| [-–—])?"
    r"|proposed|idea|motion|strawman|vorschlag|propuesta|öneri|önerim|#proposal):?"
    r"|(?:I'm |I was )?thinking (?:we(?: could| should)?|of|about)|could(?= just)"
    r"|maybe (?:better )?(?:we(?: should| could)?|to)|(?:proposing|suggest|recommend)(?: we| to)?"
    r"|I'd (?:rather|prefer)(?: we| to)?(?! not\b)(?! .{1,80} than )"
    r"|(?:wdyt|what do you think) (?:about|of)"
    r"|thoughts on|(?:one option|another option|the plan|plan|easiest) (?:is|would be) to"
    r"|(?:can I get|requesting|need) (?:a yes|approval|sign-?off|an ok) (?:on|to|for)"
    r"|anyone (?:against|opposed to|(?:mind|object) if we)"
    r"|(?:imo|imho|I think|I reckon) we (?:should|need to)|we ought to|do we|(?:do you )?want to"
    r"|my preference (?:is|would be) to|it(?:'d| would| might) (?:be \w+|make sense) to"
    r"|(?:are we|is everyone|everyone) (?:ok(?:ay)?|good|fine|happy)(?: with| to)?"
    r"|any concerns (?:with|about)|ich finde,|lasst? uns|wir (?:könnten|sollten)|können wir"
    r"|creo que|pod(?:r[ií]a|e)mos|deber[ií]amos|bence"
    r"|I(?:'d| would)? (?:like to )?(?:propose|suggest|vote|recommend|say|move)"
    r"(?: that)?(?: we| to)?"
    r"|(?:I think |maybe )?we (?:should|could)|(?:should|shall|could|can) (?:we|I)"
    r"|(?:how|what) about(?: we)?|what if we|why don't we|why not|let's|I(?:'d like| want) to"
    r"|(?:is it |are we |are you |everyone )?(?:ok(?:ay)?|good) (?:to|if (?:we|I))|do we want to"
    r"|any objections? (?:to|if (?:we|I))|propongo(?: que)?|sugiero(?: que)?|y si|qué tal si"
    rf"|ich schlage vor,?(?: dass)?|sollen wir|wollen wir)(?: just)? {_WHAT}"
)
_INVITATION = cue(
    r"(?:[,.]| [-–—]) (?:ok(?:ay)?|thoughts|wdyt|agreed|right|sounds? good|any objections?)\?$"
    r"|^(?:我?建议|我?提议|要不要?|不如|我觉得|能不能|咱们)|吧[？。]?$| (?:derim|m[ıiuü]\??)$"
    r"|[，,]?(?:怎么样|如何|可以吗|行吗|好吗)？?$"
    r"|(?:のは|は)?(?:どう|いかが)(?:ですか|でしょうか?)?[？。?]?$|[?？]+$"
)
ALTERNATIVE = cue(r"\b(?:or(?! not)|vs|oder|yoksa)\b| o |还是|どちら|どっち|それとも")
OBJECTION = cue(
    r"no(?! \w)\b|no (?:way|thanks|we|I|it|that|too|please)\b"
    r"|(?:nope|nah|-1|I disagree|I'd rather|let's not|don't(?! see why| mind))\b"
)
# Weaker than an objection, but it too waits for an answer.
DOUBT = cue(
    r"n't\b|\b(?:too \w+|but|not|no|worr\w+|concern\w*|risk\w*|against|disagree|overkill|break\w*"
    r"|would|\w+'ll \w+ (?:the|our|us)|seems|expensive|nervous|s[ck]eptical|doubt|rather|lose"
    r"|hurt|problem|what about|what happens)\b|^-1"
)
CONCESSION = cue(
    r"\b(?:fair (?:enough|point)|convinced|sold|persuaded|withdraw\w*|no (?:more |further )?"
    r"(?:objections?|concerns)|(?:I'm|I am) (?:in|on board|good|fine|ok(?:ay)?|happy)|on board"
    r"|(?:fine|ok(?:ay)?|good) (?:by|with) me|works for me|agreed?|you're right|in that case"
    r"|go (?:ahead|for it)|let's (?:do|go)|do it|ship it|sounds good|that works|makes sense"
    r"|I can live with"
    r"|(?:fine|ok|okay|yes),? then|then (?:fine|yes|ok))\b|\+1|👍|^(?:\w+,? )?(?:fine|fair)\b"
)
STILL_OPPOSED = cue(
    r"[?？]|\b(?:but|still|though|however|unless|if|first|later|tomorrow|let me|never mind|forget"
    r"|(?:not|n't) (?:\w+ )?(?:convinced|sold|agree|do|on board)|instead|leave it|drop (?:it"
    r"|the idea))\b"
)
CALL_FOR_OBJECTIONS = cue(
    r"\bany ?(?:one |body )?(?:objections?|object|against|opposed|mind|concerns|reason not)\b"
)
NO_OBJECTION = cue(
    r"(?:no(?:ne|pe)?|nah|not (?:at all|from me|here)|fine|all good|\+1)"
    r"(?: objections?| concerns)?(?: here| (?:from|by|with) me)?\W*$"
)
ACCEPTANCE = cue(
    r"(?:(?:ok(?:ay)?|so|then|yes|yeah|yep|alright) ){0,3}"
    r"(?:let's (?:do|go with) (?:that|it|this)|do (?:it|that)|go ahead|go for it)"
    r"(?: then)?(?: and(?= I)| (?=but\b))\s*"
)
REFUSAL = cue(
    r"^\W*(?:no|nope|nein|hayır)\b(?! objection| one)|\b(?:rejected|denied|declined|fails|failed"
    r"|let's not|(?:not|won't|n't) (?:going to |be )?do(?:ing)?|abgelehnt|rechazado)\b"
    r"|見送|却下|不做"
)
PROVISO = cue(r"(?:but|as long as|provided|starting|just|only|aber|pero|ama)\b")
REASON = cue(r"(?:it's|that's|it is|that is|makes|worth|seems|sounds|no reason|good|nice)\b")
WINNER = cue(
    r"(?:(?:ok(?:ay)?|so|then|alright) )*"
    r"(?:going with (?P<taken>.+)|(?P<what>[^,]{1,80}) it is(?:,? then)?[\W_]*"
    r"|(?P<named>[^\s,]{1,30}(?: [^\s,]{1,30})?) then[\W_]*)"
)
OPTION = cue(r"\b(?:with|option) ([a-d1-4])[.!]?$")
# How a decision was reached or is announced, ahead of what it is.
_LEAD = cue(
    rf"(?:{_GREETING}[,:! ]{{1,3}}(?:[-–—] )?){{0,4}}(?:"
    r"(?:(?:I|we)(?:'ve| have)? )?(?:just )?"
    r"(?:(?:talked|spoke|synced|chatted|checked|met|discussed)"
    rf" (?:to|with|w/|it)|got out of){_NO_TOPIC}(?:, (?:and )?| and (?=we\b|the\b))"
    rf"|(?:as (?:discussed|agreed|per)|after (?:a lot of|much|some|talking)){_NO_TOPIC}, "
    r"|(?:long story short|to be clear|in that case|in the end|weighed both),? (?:and )?"
    r"|(?:that's unanimous|seems we're agreed), "
    r"|(?:\w+ ){0,2}(?:outcome|takeaway|verdict|conclusion|recap|summary|notes?|tl;?dr|decision"
    r"|new (?:policy|rule|process)|change of plans?|closing this(?: thread)? out|locking this in)"
    rf"(?: (?:from|of){_NO_TOPIC})?(?:: | -> )"
    r"|(?:the )?(?:conclusion|consensus|plan) is (?:that|to) )?"
)
_EMOJI_AT_END = cue(
    r"(?<!\buse)(?<!\bwith)(?<! )"
    rf"(?:\s*[\u2600-\u27bf\U0001f300-\U0001faff]\ufe0f?|\s{_EMOJI}){{1,6}}$"
)
# A proposal's grammar, and a statement's in its place.
_RECAST = (
    (cue(r"^I'd rather (?:we )?(.{1,80}?) than "), r"\1 rather than "),
    (cue(r"^I(?:'d| would) (?:just )?(?=go |use |pick |keep |move |drop |switch |stick )"), ""),
    (cue(r"しませんか$"), "する"),
    (cue(r"ませんか$"), "ます"),
    (cue(r"したいのですが$"), "する"),
    (cue(r"と思(?:います|う)。?$"), ""),
    (cue(r"(?<=[^aeıioöuü\W])sak$"), "alım"),
    (cue(r"(?<=[^aeıioöuü\W])sek$"), "elim"),
    (cue(r"(?<=[aıou])sak$"), "yalım"),
    (cue(r"(?<=[eiöü])sek$"), "yelim"),
)
# A statement with one of these leans on what was said before it.
POINTER = cue(
    r"^(?:\w+ ){1,2}(?:it|that|this|them)(?: one)?(?:$|,| (?:to|for|as|in|on|then|until|out|off)\b)"
    r"|\b(?:option \w|the (?:first|second|third|former|latter)(?: one| option|$)"
    r"|(?:your|this|that|\w+'s) (?:plan|proposal|approach|suggestion|idea|version))\b"
)
ASSENT = cue(
    rf"(?:{_FILLER}[\s,.!]{{1,3}}){{0,3}}[*_]?(?:(?:I )?(?:approved?|agreed?)|lgtm|sgtm|\+1|ship it"
    r"|(?:looks|sounds) good(?: to me)?|go ahead|go for it|ratified|signed off|works for me"
    r"|fine by me|👍|✅|:\+1:|:thumbsup:|:white_check_mark:|:shipit:"
    r"|同意|批准|承認(?:します)?|onaylandı|onaylıyorum|aprobado|de acuerdo|genehmigt|einverstanden)"
    r"(?: (?:this|it|by me|from me))?(?:[^\w\s]|_|$|\s+(?:[^\w\s]|thanks|$))"
)
RESERVATION = cue(
    r"[?？]|n't\b|\b(?:not|never|but|if|unless|once|when|after|except|pending|though|however)\b"
)


def labelled(sentence: str) -> str | None:
    """What follows a label such as "Decision:"."""
    return _worded(sentence, _LABELLED)


def stated(sentence: str) -> str | None:
    """What follows a phrase such as "we've decided to"."""
    return _worded(sentence, _STATED)


def agreed(sentence: str) -> str | None:
    """What follows "we agreed to", wherever a clause starts with it."""
    found = _AGREED.search(sentence)
    return found["what"] if found else None


def proposed(sentence: str) -> str:
    """A proposal without the words that make it one."""
    found = PROPOSAL.match(sentence)
    worded = _INVITATION.sub("", found["what"] if found else sentence)
    for asking, stating in _RECAST:
        worded = asking.sub(stating, worded)
    return worded


def bare(sentence: str) -> str:
    """A sentence without its greeting, its account of who talked to whom, or its emoji."""
    lead = _LEAD.match(sentence)
    return _EMOJI_AT_END.sub("", sentence[lead.end() if lead else 0 :]) or sentence


def _worded(sentence: str, patterns: Sequence[tuple[re.Pattern[str], str]]) -> str | None:
    start = _OPENING.match(sentence)
    rest = sentence[start.end() :] if start else sentence
    for pattern, wording in patterns:
        if cue := pattern.match(rest):
            return cue.expand(wording)
    return None
