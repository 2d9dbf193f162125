"""What an erasure does to a pull request's thread and to requests' cards."""

from slipmark.ledger.access import Actor
from slipmark.ledger.admin import erasure
from slipmark.ledger.pulls import requests
from slipmark.ledger.pulls.model import File
from slipmark.seed.slack import text_of
from slipmark.workflows.pulls.forge import Description, PlainGit
from tests.bot.team import AURORA, BEN, POSTGRES, REVIEW
from tests.ledger.admin.test_erasure import files_holding
from tests.workflows.pulls.server import ADMIN


class ByWombat(PlainGit):
    def describe(self, pull, repo):
        return Description(title="Numbat's fix", author="wombat")


def erase(team, person):
    erasure.erase(team.ledger, erasure.of_person(team.ledger, person), "Asked for")
    team.settle()


def test_reasons_titles_and_names_leave_the_thread_and_its_story_stays(serve):
    server = serve(forge=ByWombat())
    team = server.team
    for change in ("print(2)", "print(3)"):
        server.push(app=change)
        team.click(ADMIN, server.thread()[0], "Override")
        team.submit(ADMIN, reason="The quokka cannot wait")
    before = list(map(text_of, server.thread()))
    assert sum("quokka" in each for each in before) == 3
    assert "quokka" in team.home(BEN)

    erase(team, ADMIN)
    after = list(map(text_of, server.thread()))
    assert after == [each.replace("The quokka cannot wait", "(erased)") for each in before]
    assert "quokka" not in team.everything_posted(REVIEW) + text_of(team.slack.home(BEN))

    erase(team, "Wombat")
    for word in ("quokka", "numbat", "wombat"):
        assert word not in team.everything_posted(REVIEW).lower()
        assert files_holding(team.ledger.home, word) == []
    assert server.pull().state == "overridden"


def test_an_erased_decision_leaves_the_thread_that_quoted_it(serve):
    server = serve()
    team = server.team
    team.ratified(POSTGRES)
    server.project.write("db/1.sql", "1")
    server.project.attest("db/1.sql", "--decision", "D-1")
    server.push(app="print(2)")
    team.ratified(AURORA)
    team.slack.wait_for(lambda: "Aurora" in text_of(server.thread()[-1]))
    assert "Aurora" in text_of(server.thread()[0])
    erasure.erase(team.ledger, erasure.of_decision(team.ledger, 2), "Asked for")
    assert "Aurora" not in "".join(map(text_of, server.thread()))


def test_an_agents_request_loses_its_words_with_its_owner(serve):
    team = serve(overriders=[BEN]).team
    agent = Actor("token:9", "agent", name="Numbat", owner=BEN)
    requests.ask(team.ledger, agent, "Deploy the quokka", [File(path="a.sql", sha256="1" * 64)])
    team.settle()
    assert "quokka" in team.everything_posted(REVIEW)
    erase(team, BEN)
    (card,) = team.posts(REVIEW)
    assert card["text"] == "A-1 approval needed: (erased)"
    assert not {"quokka", "Numbat"} & set(text_of(card).split())
