from itertools import permutations

from benchmarks.matching_cases import DATA, Company
from slipmark.engines.language.choices import clashes, may_clash, read_claim
from slipmark.engines.language.words import terms


def test_no_clash_is_lost_by_leaving_a_statement_unread():
    clashing = skipped = 0
    for path in sorted(DATA.glob("*.json"))[:10]:
        texts = [row["statement"] for row in Company(path).decisions]
        texts += ["Use .NET for billing", "Use Go for billing", "Use Java for billing in the US"]
        read = [(text, read_claim(text), frozenset(terms(text))) for text in texts]
        for (_, ours, _), (text, theirs, held) in permutations(read, 2):
            clash = clashes(ours, theirs) or clashes(theirs, ours)
            possible = may_clash(ours, text, held)
            assert possible or not clash, text
            clashing, skipped = clashing + clash, skipped + (not possible)
    assert skipped > 10 * clashing > 0
