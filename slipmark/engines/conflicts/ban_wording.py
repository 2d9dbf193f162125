"""The English phrases that ban a thing: those that come before its name, and those after it."""

import re

USING = (
    r"us(?:e|ing)|add(?:ing)?|adopt(?:ing)?|install(?:ing)?(?: with)?|introduc(?:e|ing)"
    r"|import(?:ing)?|(?:pull|bring)(?:ing|s)? in|(?:depend|rely|build)(?:ing|s)? on"
    r"|pay(?:ing)? for|(?:go|going|stick|sticking) with|(?:mov|switch|migrat)(?:e|ing)? to"
    r"|renew(?:ing)?|run(?:ning)?"
)
# When negated these also ban a product, but they take ordinary words as objects too.
_WANTING = (
    r"(?:want|need|do|support|allow|accept|permit|pick|buy|keep|ship|deploy|bundl|includ|writ|tak"
    r"|choos|provision|approv|evaluat|consider|maintain|bring|get|hav)(?:p?ing|e?s?)"
    r"|(?:reach|opt|sign\w* up)(?:ing|e?s)? for|(?:go|going) (?:for|back to)|spin(?:ning)? up"
    r"|set(?:ting)? up|tak(?:e|ing) on|roll(?:ing)? out|(?:be )?(?:written|built|hosted) (?:in|on)"
)
_NEGATION = (
    r"(?:\bnot|\bnever|n['’]t|\bcannot|\bno longer|\bstop(?:s|ped|ping)?|\bquit|\bavoid"
    r"|\bno(?: \w+ (?:should|may|can|will))?"
    r"|\b(?:nobody|no one|nothing)(?: should| may| can| new)?)"
    r"(?: (?:going|allowed|want|plan|planning) to| to| be| ever)?"
)
_ENDING = (
    r"(?:(?:drop|scrap|swap)p?|bann?|sunsett?|cancell?|forbidd?|quitt?|ditch|reject|abandon|kill"
    r"|retir|deprecat|remov|replac|supersed|decommission|discontinu|prohibit|disallow"
    r"|eliminat|uninstall|veto|dump|ax)(?:e|e?s|ed|ing)?|ended|ending|leaving|left"
    r"|(?:rul|phas|ripp?|tear|cutt?|swapp?)(?:e|e?s|ed|ing)? out|(?:shut|wind)\w* down"
    r"|(?:turn|switch)\w* off"
    r"|turn\w* down|g[ia]v\w* up(?: on)?|pass(?:ed|ing) on|t[ao]\w* over from"
    r"|(?:sa\w+ no|goodbye) to|clear of|rid of|done with|away from"
)
_VERB = (
    rf"\b(?<!not )(?<!n['’]t )(?<!never )(?:{_ENDING})"
    rf"|{_NEGATION} (?:{_WANTING})(?! (?:\S+ ){{1,2}}(?:without|to be|down|up|off)\b)"
)
_BEFORE = (
    r"\b(?:no(?-i: new| more)?|not|never|neither|instead of|rather than|in place of|avoid"
    r"|off(?: of)?|(?:decid|vot|advis|rul|recommend|we['’]re|are|is)\w* against)"
    r"|(?:(?<=,)|\bbut) without|\b(?:and|but|,) (?:not|never) (?:in|on|with|via|through)"
    r"|\bkeep(?=(?: \S+){1,3} out\b)"
    r"|\b(?:mov|switch|migrat|chang|go)\w* (?:\S+ ){0,5}?from(?= (?:\S+ ){1,3}to )"
    r"|\b(?:pick|cho+s|prefer|favou?r|go\w* with|went with)\w* (?:\S+ ){1,3}?over"
    r"|\b(?:wins?|won) over|\bbeats?"
)
# After a `strong` phrase, even a lower-case word is the name of a tool. A `verb` may be about
# something of the product's, as in "drop Postgres columns".
BAN_BEFORE = re.compile(
    r"(?=\b\S|n['’]t|(?<=,))"  # where any phrase can start, which saves trying each one
    rf"(?:(?P<strong>{_NEGATION} (?:{USING})s?)|(?P<verb>{_VERB})|{_BEFORE}) ",
    re.IGNORECASE,
)

_ENDED = (
    r"banned|forbidden|prohibited|disallowed|deprecated|rejected|vetoed|retired|dropped|replaced"
    r"|superseded|removed|cancell?ed|frozen|abandoned|discontinued|decommissioned|sunset|scrapped"
    r"|ditched|gone|dead|legacy|history"
    r"|(?:ruled|phased|ripped|swapped) out|out\b(?! of)|(?:shut|wound|turned) down"
    r"|going away|on (?:its|their|the) way out|off[- ]limits|off the table|end[- ]of[- ]life"
    r"|a no\b|overkill|too (?:expensive|costly|slow|heavy|complex|much|flaky|risky)"
)
_WANTED = (
    r"allowed|permitted|approved|supported|welcome|wanted|needed|an option|coming back|happening"
    r"|(?:to )?be (?:used|added|adopted|introduced|imported|installed|renewed)|used|being renewed"
)
_IS = r"(?:is|are|was|were|ha(?:s|ve) been|will be|gets?|got|stays?|remains?)"
_MODAL = r"(?:is|are|was|were|must|should|may|can|will|wo|shall)"
BAN_AFTER = re.compile(
    rf" (?:{_IS}(?: (?:now|being|also|still|both|all|officially|hereby|\w+ed and))* (?:{_ENDED})"
    rf"|{_MODAL}(?: ?not|n?['’]t| never| no longer) (?:{_WANTED})"
    r"|(?:stays?|(?:is|are) kept) out\b|(?:ha(?:s|ve)|needs?) to go\b(?! \w+ )|must go\b(?! \w+ )"
    r"|go(?:es)? away|(?:gets?|takes?) no new|do(?:es)?(?: not|n['’]t) (?:get|take) (?:any )?new"
    r"|did(?: not|n['’]t) (?:make the cut|work out)|lost out)"
    r"(?! (?:after|within|when|if|once|every|during|before|unless)\b)"
)

NEGATIVE = re.compile(
    rf"\b(?:not|never|no|cannot|nothing|nobody|stopped|{_ENDING})\b|n['’]t\b", re.IGNORECASE
)
# A negative clause with one of these says how to use a product, and does not ban it.
LIMITS_A_USE = re.compile(
    r"\b(?:without|except|only|unless|until|during|after|before|when|if|than|directly|manual\w*"
    r"|by hand|bypass\w*|skip\w*|disabl\w*|optional|expos\w*|public\w*|restart\w*|upgrad\w*"
    r"|chang\w*|edit\w*|touch\w*|shar\w*|hold\w*|contain\w*|stor\w*|sees?|pii|data|secrets?"
    r"|keys?|tokens?|passwords?|credentials?|customers?|users?|source of truth|fail\w*|yet"
    rf"|from|\w+days?|calls?|hits?|talks?|{_ENDED})\b",
    re.IGNORECASE,
)
