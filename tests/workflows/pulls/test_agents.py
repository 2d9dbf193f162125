"""An agent asks a person, and asks the server about a pull request."""

from hashlib import sha256

from slipmark.seed.slack import text_of
from slipmark.workflows.service.quotas import PER_MINUTE
from tests.bot.team import BEN, CAI, REVIEW
from tests.mcp_server.clients import over_http, over_stdio
from tests.workflows.pulls.server import PULL


def test_an_approval_covers_the_bytes_on_its_card(serve, monkeypatch):
    server = serve()
    team, project = server.team, server.project
    team.require(REVIEW, approvers=[BEN])
    server.push(app="print(2)")
    monkeypatch.chdir(project.folder)
    with over_stdio(project.folder / "none", **project.settings) as agent:
        assert agent.ask("pull_request_status", pull=str(PULL))["state"] == "refused"
        for path in ("../outside", "missing.py"):
            agent.refusal("request_approval", summary="Deploy", subjects=[path])
        asked = agent.ask("request_approval", summary="Deploy <!here>", subjects=["./src/app.py"])
        team.settle()
        card = team.posts(REVIEW)[-1]
        assert f"{sha256(b'print(2)').hexdigest()[:12]}  src/app.py" in text_of(card)
        assert "<!here>" not in team.everything_posted(REVIEW)
        statuses = []
        for user in (CAI, BEN):
            team.slack.react(user, REVIEW, card["ts"])
            team.settle()
            statuses.append(agent.ask("approval_status", id=asked["id"])["status"])
        project.write("src/app.py", "print(3)")
        statuses.append(agent.ask("approval_status", id=asked["id"])["status"])
    assert statuses == ["pending", "approved", "lapsed"]
    team.settle()
    assert "Lapsed" in text_of(team.posts(REVIEW)[-1])


def test_over_http_an_agent_gives_the_hashes_and_is_rate_limited(serve):
    server = serve()
    settings, files = server.project.settings, [{"path": "a.sql", "sha256": "1" * 64}]
    with over_http(settings["SLIPMARK_URL"], settings["SLIPMARK_TOKEN"]) as agent:
        assert "{path, sha256}" in agent.refusal("request_approval", summary="Go", subjects=["a"])
        for _ in range(PER_MINUTE["requests for approval"]):
            asked = agent.ask("request_approval", summary="Go", subjects=files)
        assert "a minute" in agent.refusal("request_approval", summary="Go", subjects=files)
        server.team.settle()
        (card,) = server.team.posts(REVIEW)
        server.team.click(BEN, card, "Deny")
        assert agent.ask("approval_status", id=asked["id"])["status"] == "denied"
