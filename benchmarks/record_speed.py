"""Times `is_binding` among 5,000 whole decision records, as `matching_speed` does for sentences."""

from collections.abc import Iterator
from functools import partial

from benchmarks.figures import Figure
from benchmarks.matching_speed import company_questions, milliseconds
from benchmarks.part import Run
from benchmarks.record_crowd import RECORDS, questions, records_ledger
from slipmark.engines.language.embedding import load_embedder
from slipmark.engines.language.matching import Matcher
from slipmark.ledger.access import PUBLIC
from slipmark.ledger.decisions.binding import is_binding


def measure(run: Run) -> Iterator[Figure]:
    embedder, count = load_embedder(), run.size(RECORDS)
    asked = [text for text, _ in questions(run.size(100), count)] + company_questions(run)
    with records_ledger(Matcher(embedder), count, run.cache) as ledger:
        embedding, taken = milliseconds(asked, embedder.encode, partial(is_binding, ledger, PUBLIC))
    work = f"`is_binding` among {count:,} whole records"
    yield Figure(work, taken, "ms", ("embedding the question", embedding), most=8, row=2)
