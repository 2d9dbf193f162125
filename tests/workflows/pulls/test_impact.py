"""What the server tells Slack of the code that a replacement leaves on a default branch."""

from contextlib import ExitStack, contextmanager

import pytest

from slipmark.ledger.admin import erasure
from slipmark.ledger.decisions import impact
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.ledger.search.index import SearchIndex
from slipmark.seed.slack import text_of
from slipmark.workflows.github.polling import Poller
from slipmark.workflows.impact.tracking import tracking_impact
from tests.bot.team import ANA, AURORA, BEN, CAI, ENG, GUEST, MIXED, OPS, POSTGRES, SECRET
from tests.ledger.admin.test_erasure import files_holding
from tests.ledger.team import BySubject
from tests.workflows.pulls.server import PUBLIC_URL, REPO

USE = "import psycopg\n"
HEADING = "Code left to change"


class Tracked:
    def __init__(self, server):
        self.server, self.team = server, server.team

    def push(self, **files):
        self.server.project.push(ref="refs/heads/main", **files)
        Poller(self.team.ledger, self.server.checker, None, REPO, PUBLIC_URL).poll()

    @contextmanager
    def running(self):
        with tracking_impact(self.team.ledger, self.server.checker):
            yield

    def wait_for(self, *counts):
        """Wait until these are the counts that are kept, and Slack has been told."""

        def kept():
            with self.team.ledger.reading() as db:
                return tuple(each.files for each in impact.stored(db)) == counts

        self.team.slack.wait_for(kept, timeout=30)
        self.team.settle()

    def posts(self, channel=OPS):
        return [each for each in self.team.posts(channel) if " leaves " in each["text"]]


@pytest.fixture
def track(serve):
    """Starts a server whose repository has two files that use Postgres."""
    with ExitStack() as stack:

        def track(channel="#ops"):
            tracked = Tracked(serve(channel=channel))
            tracked.push(orders=USE, store="import os\n" + USE)
            tracked.stop = stack.close
            stack.enter_context(tracked.running())
            return tracked

        yield track


def reverse(tracked, channel=ENG):
    tracked.team.ratified(POSTGRES, channel)
    tracked.team.ratified(AURORA, channel)
    tracked.wait_for(2)


def test_it_is_posted_once_and_the_count_follows_the_default_branch(track):
    tracked = track()
    team = tracked.team
    reverse(tracked)
    (post,) = tracked.posts()
    for words in ("D-2 leaves 2 files to change in acme/api", "src/store.py:2", "impact D-2"):
        assert words in text_of(post)
    for shown in (team.card_text(2), team.home(CAI)):
        assert "2 files left to change in acme/api" in shown
        assert "src/orders.py:1, src/store.py:2" in shown
    assert HEADING not in team.home(GUEST)

    tracked.server.push(in_a_pull_request=USE)
    tracked.server.project.git("reset", "-q", "--hard", "HEAD~")
    tracked.push(orders="import boto3\n")
    tracked.wait_for(1)
    assert "1 file left to change in acme/api" in team.card_text(2)
    assert "orders" not in team.home(CAI)

    tracked.stop()
    with tracked.running():
        tracked.push(**{f"<!channel> *{n}*": USE for n in range(6)})
        tracked.wait_for(7)
        assert "and 4 more" in team.card_text(2)
        assert "<!channel>" not in team.everything_posted(ENG)
        tracked.server.project.git("rm", "-qr", "src")
        tracked.push()
        tracked.wait_for()
    assert "left" not in team.card_text(2)
    assert HEADING not in team.home(CAI)
    assert tracked.posts() == [post]


def test_a_recorded_replacement_is_posted_and_its_count_goes_when_it_is_undone(track):
    tracked = track()
    team = tracked.team
    rows = [
        ImportRow("a test", f"Use {name} for billing", status="settled")
        for name in ("Postgres", "DynamoDB")
    ]
    import_decisions(team.ledger, rows, "operator")
    team.command(BEN, "replace D-1 D-2")
    tracked.wait_for(2)
    assert len(tracked.posts()) == 1
    assert HEADING in team.home(BEN)
    team.click(BEN, team.slack.home(BEN), "Undo")
    tracked.wait_for()
    assert HEADING not in team.home(BEN)


def test_an_unresolved_pair_is_posted_only_once_it_is_resolved(track):
    tracked = track()
    team = tracked.team
    team.ledger._index = SearchIndex(team.ledger.database, BySubject(None))
    for number, words in enumerate(("db: use Postgres", "db? use DynamoDB"), start=1):
        team.slack.command(ANA, ENG, f"decide {words}")
        team.settle()
        team.react(BEN, number)
    assert (team.decision(1).maybe_reversed, tracked.posts()) == (True, [])
    team.click(BEN, 2, "Approve and replace D-1")
    tracked.wait_for(2)
    assert len(tracked.posts()) == 1


@pytest.mark.parametrize("ending", ["unreacted", "retired", "erased"])
def test_the_count_goes_with_the_replacement(track, ending):
    tracked = track()
    team = tracked.team
    reverse(tracked)
    if ending == "unreacted":
        team.unreact(BEN, 2)
    elif ending == "retired":
        team.command(BEN, "retire D-2 we closed billing")
    else:
        erasure.erase(team.ledger, erasure.of_decision(team.ledger, 2), "Asked for")
    assert HEADING not in team.home(CAI)
    tracked.wait_for()
    assert "acme/api" not in team.card_text(2)
    if ending == "erased":
        team.slack.wait_for(lambda: "Aurora" not in team.everything_posted(OPS))
        assert files_holding(team.ledger.home, "aurora") == []


def test_a_repository_whose_channel_turns_private_leaves_public_cards(track):
    tracked = track()
    team = tracked.team
    reverse(tracked)
    team.slack.leave(CAI, OPS)
    team.slack.set_private(OPS, True)
    team.slack.wait_for(lambda: "acme/api" not in team.card_text(2))
    assert "acme/api" not in team.home(CAI)
    assert "2 files left to change in acme/api" in team.home(ANA)


def test_a_private_repository_is_told_in_its_own_channel_only(track):
    tracked = track("#secret")
    reverse(tracked)
    assert len(tracked.posts(SECRET)) == 1
    assert "acme/api" not in tracked.team.everything_posted(ENG) + tracked.team.home(CAI)


@pytest.mark.parametrize(("decided_in", "channel"), [(SECRET, OPS), (ENG, MIXED)])
def test_a_decision_is_not_named_to_readers_who_cannot_see_it(track, decided_in, channel):
    tracked = track(channel)
    team = tracked.team
    reverse(tracked, decided_in)
    assert team.posts(channel) == []
    assert "2 files left" in team.card_text(2)
    assert (HEADING in team.home(CAI)) == (decided_in == ENG)


def test_imported_replacements_are_counted_and_never_posted(track):
    tracked = track()
    rows = []
    for n in range(5):
        old = ImportRow("a test", f"Use Postgres for app {n}", status="superseded", key=f"old{n}")
        new = f"Use DynamoDB for app {n}"
        rows += [old, ImportRow("a test", new, status="settled", replaces=[f"old{n}"])]
    import_decisions(tracked.team.ledger, rows, "operator")
    tracked.wait_for(*[2] * 5)
    assert tracked.posts() == []
    assert "Also D-4 (2 files), D-2 (2 files)." in tracked.team.home(CAI)
