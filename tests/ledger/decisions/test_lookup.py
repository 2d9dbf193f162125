from slipmark.ledger.access import PUBLIC
from slipmark.ledger.decisions import lookup
from slipmark.ledger.decisions.filters import DecisionFilter
from slipmark.ledger.decisions.imports import ImportRow, import_decisions


def test_a_search_pages_through_every_visible_decision_that_holds_its_words(matching):
    def load(count, wording, **row):
        rows = [ImportRow("", wording.format(number), **row) for number in range(count)]
        import_decisions(matching.ledger, rows, "operator")

    def found(statuses=()):
        wanted = DecisionFilter(statuses=statuses)
        pages = (
            lookup.search(matching.ledger, PUBLIC, "billing", wanted, limit=25, offset=start)
            for start in range(0, 200, 25)
        )
        return [each.id for page in pages for each in page]

    load(80, "Billing job {} runs at night", status="settled", channel="C1")
    load(5, "Drop billing report {}", status="rejected", channel="C1")
    load(5, "Billing moves to vendor {}", status="settled", channel="CSECRET")
    load(5, "Paint meeting room {} green", status="settled", channel="C1")
    assert sorted(found()) == list(range(1, 86))
    assert sorted(found(["rejected"])) == list(range(81, 86))
