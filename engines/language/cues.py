"""The phrases by which people announce, propose, doubt and accept a decision.

Each pattern is anchored or has bounded gaps, so that matching takes linear time.
"""

import re


def _cue(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace("'", "['’]"), re.IGNORECASE)


_EMOJI = r":[\w+-]{1,40}:"
_FILLER = (
    r"(?:ok(?:ay)?|alright|all right|right|so|well|great|cool|good|yes|yeah|yep|fine|sure|and"
    r"|then|also|team|folks|all|everyone|hi|hey|thanks|fyi|update|heads[ -]up|reminder|perfect"
    r"|sounds good|for the record|to confirm|vale|bueno|tamam|gut|@[\w.-]{1,40})"
)
_OPEN = rf"(?:[\W_]{{0,6}}(?:{_FILLER}\b|{_EMOJI})){{0,5}}[^\w\"“`]{{0,6}}_?"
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

OPENING = _cue(_OPEN)
HEADING = _cue(rf"{_OPEN}{_LABEL}(?: (?:from|of|for|in) [^:]{{1,60}}| today)?[*_]?[:：][*_]?")

# Each is a pattern for the start of a sentence, and the wording of its statement.
LABELLED = (
    (_cue(rf"{_LABEL}[*_]?(?! ?{_EMOJI})(?: ?[:：]| [-–—] | ?—){_WHAT}"), _AS_SAID),
    (_cue(rf"(?:the|our) (?:final )?decision is(?: to| that|:) {_WHAT}"), _AS_SAID),
    (_cue(rf"(?:final call|final decision|decided|it's decided), {_WHAT}"), _AS_SAID),
)
STATED = (
    (_cue(rf"{_PREAMBLE}{_WE_HAVE} (?:decided|agreed) not to {_WHAT}"), r"Do not \g<what>"),
    (_cue(rf"{_PREAMBLE}{_WE_HAVE} decided against {_WHAT}"), r"Decided against \g<what>"),
    (_cue(rf"{_PREAMBLE}{_WE_HAVE} (?:decided|agreed|settled) on {_WHAT}"), r"Go with \g<what>"),
    (_cue(rf"{_PREAMBLE}{_WE_HAVE} (?:decided|agreed)(?: to| that|:| (?=we\b)){_WHAT}"), _AS_SAID),
    (
        _cue(rf"{_PREAMBLE}(?:we're going|we are going|we'll go|we will go|let's go) with {_WHAT}"),
        r"Go with \g<what>",
    ),
    (_cue(rf"{_PREAMBLE}(?P<what>we(?:'re| are) (?:officially )?{_CHANGE} .+)"), _AS_SAID),
    (_cue(rf"(?:from now on|going forward|effective immediately),? (?!I\b){_WHAT}"), _AS_SAID),
    (
        _cue(
            r"(?!I\b)(?P<what>.{10,300}) (?:from now on|going forward|effective immediately)[.!]?$"
        ),
        _AS_SAID,
    ),
    (_cue(rf"(?:我们|我們|团队)(?:已经|已|最终|一致)?(?:决定|決定)了?{_WHAT}"), _AS_SAID),
    (
        _cue(r"(?P<what>.+(?:ことに(?:し|なり)|に決(?:定し|め|まり))ました)"),
        _AS_SAID,
    ),
    (_cue(r"(?P<what>.+ karar (?:verdik|verildi|aldık))\b"), _AS_SAID),
    (_cue(rf"(?:hemos (?:decidido|acordado)|decidimos|acordamos)(?: que)? {_WHAT}"), _AS_SAID),
    (
        _cue(rf"(?:a partir de ahora|de ahora en adelante|ab sofort gilt:|bundan sonra),? {_WHAT}"),
        _AS_SAID,
    ),
    (_cue(r"(?P<what>wir haben (?:uns )?(?:entschieden|beschlossen|geeinigt)[,:] .+)"), _AS_SAID),
    (
        _cue(r"(?P<what>wir haben uns (?:für|gegen|auf) .{1,200} (?:entschieden|geeinigt))"),
        _AS_SAID,
    ),
)

QUESTION = _cue(r"[?？][\s!*_)]{0,4}(?::[\w+-]{1,30}:|[^\w\s])?$|¿|[吗嗎][。]?$|[すた]か。?$")
HEDGE = _cue(
    r"\b(?:maybe|perhaps|probably|possibly|might|tentative(?:ly)?|not sure|leaning|tbd|tbc"
    r"|I (?:think|guess|thought|believe|hope|suppose|assume)|hopefully|just kidding|jk"
    r"|hypothetically|belki|sanırım|quizás?|tal vez|creo que|vielleicht|noch nicht)\b"
    r"|可能|也许|或许|还没|尚未|かもしれ|たぶん|未定"
)
CONDITION = _cue(
    r"\b(?:if|unless|assuming|provided that|depending on|si|falls|wenn|eğer)\b|如果|もし"
)
# What follows a cue without saying what was decided.
EMPTY = _cue(
    r"(?:(?:(?:let's |we'll |we )?(?:do|go with) )?(?:that|this|it|them)(?: one| then| for now)?"
    r"|yes|no|ok|done|thanks|nothing|none|pending|disagree|n/a)$"
    r"|(?:not? (?:decision|yet|decided|made)|nothing (?:yet|so far)|none (?:yet|so far)"
    r"|still (?:open|pending|undecided)|undecided|to be (?:made|decided)|up to you"
    r"|we (?:have not|haven't|did not|didn't) (?:yet )?(?:decided?|agreed?))\b"
)
SUBJECT = _cue(
    r"^(?:let's |we(?:'ll| will)? (?=(?:move|use|go|switch|adopt|keep|drop|ship|migrate|stay"
    r"|stick|replace|standardi[sz]e|deploy|run|build|freeze|stop)\b))"
)

PROPOSAL = _cue(
    rf"{_OPEN}(?:proposal:|suggestion:|I(?:'d)? (?:propose|suggest|vote)(?: that)?(?: we| to)?"
    r"|(?:I think |maybe )?we (?:should|could)|(?:should|shall|could|can) we|(?:how|what) about we"
    rf"|what if we|why don't we|let's)(?: just)? {_WHAT}"
)
OBJECTION = _cue(r"(?:no|nope|nah|-1|I disagree|I'd rather|let's not|don't)\b(?! objection)")
CLOSING = _cue(
    rf"{_OPEN}(?:agreed\W{{1,3}})?(?:let's (?:do|go with) (?:that|it|this)"
    r"|we'll (?:do|go with) that|(?:that's|it's) (?:decided|settled)|decided|make it so)"
    r"(?: then)?[\W_]{0,6}"
)
ASSENT = _cue(
    rf"(?:{_FILLER}[\s,.!]{{1,3}}){{0,3}}[*_]?(?:(?:I )?(?:approved?|agreed?)|lgtm|sgtm|\+1|ship it"
    r"|(?:looks|sounds) good(?: to me)?|go ahead|go for it|ratified|signed off|works for me"
    r"|fine by me|👍|✅|:\+1:|:thumbsup:|:white_check_mark:|:shipit:"
    r"|同意|批准|承認(?:します)?|onaylandı|onaylıyorum|aprobado|de acuerdo|genehmigt|einverstanden)"
    r"(?: (?:this|it|by me|from me))?(?:[^\w\s]|_|$|\s+(?:[^\w\s]|thanks|$))"
)
RESERVATION = _cue(
    r"[?？]|n't\b|\b(?:not|never|but|if|unless|once|when|after|except|pending|though|however)\b"
)
