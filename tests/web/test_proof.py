import json
from dataclasses import replace
from datetime import timedelta
from hashlib import sha256
from urllib.parse import urlsplit

import httpx2
import pytest
from click.testing import CliRunner

from slipmark.cli import cli
from slipmark.ledger.admin import erasure
from slipmark.ledger.pulls import merges, overrides, requests, runs
from slipmark.ledger.pulls.merges import NewCommit
from slipmark.ledger.pulls.model import Failure, PullCheck, Review
from slipmark.ledger.pulls.runs import Provenance
from slipmark.mcp_server.server import http_transport
from slipmark.web import proof
from slipmark.web.app import create_app
from slipmark.web.auth import Authenticator, api_of
from slipmark.workflows.pulls.repos import Repo, Repos
from tests.ledger.pulls.sample import ADMIN, PULL, failure, need, override, record
from tests.ledger.team import BEN, Team
from tests.web.hosting import hosting
from tests.workflows.pulls.server import serving

ZEYNEP = replace(BEN, name="Zeynep Işık")
MARKUP = '<script>alert(1)</script>"><img src=x>{{7*7}}'


@pytest.fixture
def team(tmp_path):
    team = Team(tmp_path / "home")
    with team.ledger:
        yield team


@pytest.fixture
def repos():
    return Repos(configured={"acme/open": Repo(private=False)})


@pytest.fixture
def http(team, repos):
    authenticator = Authenticator(team.ledger, (), None)
    routes = [proof.route(team.ledger, repos, authenticator)]
    app = create_app(team.ledger, authenticator, http_transport(api_of, "1", 1), None, routes)
    with hosting(app) as url, httpx2.Client(base_url=url, trust_env=False, timeout=60) as client:
        yield client


def said(http, run):
    reply = http.get(run.page)
    assert reply.status_code == 200
    return " ".join(reply.text.partition("<body>")[2].split())


def public_run(team):
    check = PullCheck(
        repo="acme/open", number=1, commit="a" * 40, base=None, trigger="push", ledger_size=1
    )
    return runs.record_run(team.ledger, check, Provenance("server", at_head=True, private=False))


def review(proof="claimed", by="reviewer", **more):
    return Review(by=by, verdict="pass", kind="agent", proof=proof, paths=["a.py"], **more)


def test_a_private_run_needs_its_whole_link_and_a_wrong_one_tells_nothing(team, http):
    run, other = record(team), record(team)
    bare = run.page.rpartition("/")[0]
    wrong = [
        bare,
        run.page[:-1],
        f"{run.page}/more",
        f"{bare}/{other.secret}",
        f"{bare}/é",
        f"{bare}/receipt.json",
        run.page.replace("acme/api", "acme/open"),
        "/r/acme/api/runs/99",
    ]
    replies = [http.get(each) for each in wrong]
    assert {(each.status_code, each.text) for each in replies} == {(404, replies[-1].text)}
    for malformed in ("/r/", "/r/acme/api/runs/" + "9" * 30, "/r/acme/api/runs/x"):
        assert http.get(malformed).status_code == 404
    assert http.get(run.page, headers={"Host": "elsewhere.test"}).is_client_error
    headers = http.get(run.page).headers
    assert (headers["referrer-policy"], headers["cache-control"]) == ("no-referrer", "no-store")
    assert "noindex" in headers["x-robots-tag"]
    assert "default-src 'none'" in headers["content-security-policy"]


def test_a_public_page_closes_when_its_repository_turns_private(team, http, repos):
    run = public_run(team)
    assert "✓ Passed" in said(http, run)
    repos.configured["acme/open"] = Repo()
    assert http.get(run.page).status_code == 404


def test_it_shows_failures_with_hashes_and_a_report_that_disagrees(team, http):
    found = failure(rule="auth", role="security", message="It changed.", remedy="slipmark attest")
    page = said(http, record(team, found, claimed="passed"))
    for words in ("✕ Refused", "a.py", "1" * 64, "auth", "security", "slipmark attest"):
        assert words in page
    assert "The uploaded report disagrees" in page
    assert "disagrees" not in said(http, record(team, found, claimed="refused"))


def test_it_tells_signed_verdicts_from_claimed_ones(team, http):
    claimed = said(http, record(team, reviews=[review(hashes={"a.py": "5" * 64}, holds=False)]))
    assert all(words in claimed for words in (">Claimed<", "5" * 64, "Not valid"))
    assert ">Signed<" not in claimed
    signed = said(http, record(team, reviews=[review("signed", signer="ci@acme.test")]))
    assert all(words in signed for words in (">Signed<", "ci@acme.test"))
    assert ">Claimed<" not in signed


def test_an_approver_keeps_the_name_that_they_had_even_once_they_take_it_back(team, http):
    record(team, failure(), needs=[need()])
    requests.decide(team.ledger, ZEYNEP, ADMIN, 1, approve=True)
    run = record(team, needs=[need()], reviews=[review("slack", BEN.id, request=1)])
    requests.decide(team.ledger, replace(BEN, name="Renamed"), ADMIN, 1, approve=False)
    page = said(http, run)
    assert all(words in page for words in ("Zeynep Işık", "Approved in Slack", "1" * 64))
    assert page.count("Renamed") == page.count("Denied by <bdi>Renamed") == 1


def test_an_override_is_followed_to_its_lapse(team, http):
    first = record(team, failure())
    override(team, ZEYNEP, reason="The site is down")
    assert all(w in said(http, first) for w in ("! Overridden", "The site is down", "In force"))
    second = record(team, failure(digit="2"))
    assert all(w in said(http, first) for w in ("! Overridden", "Lapsed", "A newer run exists"))
    assert second.secret not in said(http, first)
    assert all(words in said(http, second) for words in ("✕ Refused", "It lapsed on"))
    assert "The site is down" not in said(http, record(team, failure(digit="3")))


def test_a_revoked_or_expired_override_no_longer_excuses_the_run(team, http):
    run = record(team, failure())
    override(team)
    overrides.revoke(team.ledger, ZEYNEP, ADMIN, PULL)
    assert all(words in said(http, run) for words in ("✕ Refused", "Zeynep Işık</bdi> revoked"))
    override(team, expires_at=team.now + timedelta(hours=1))
    team.wait(hours=2)
    assert all(words in said(http, run) for words in ("✕ Refused", "It expired on"))


def test_a_merged_run_keeps_the_state_in_which_it_was_merged(team, http):
    run = record(team, failure())
    override(team, expires_at=team.now + timedelta(hours=1))
    merges.record_landing(team.ledger, NewCommit(PULL.repo, "d" * 40, team.now, 7, run.commit))
    team.wait(days=1)
    assert all(words in said(http, run) for words in ("! Overridden", "Merged", "Expired"))


def test_a_late_upload_says_that_it_sets_no_state(team, http):
    record(team, failure())
    override(team)
    page = said(http, record(team, failure(), at_head=False))
    assert all(words in page for words in ("✕ Refused", "was not the pull request’s head"))


def test_a_decision_that_turned_private_is_not_named(team, http):
    decision = team.propose("db: Use Postgres")
    team.approve(decision)
    stale = Failure(status="decision_superseded", bound_to="1", decision=1, message="Cites D-1.")
    run = record(team, stale, decisions=[1], reviews=[review(decisions=[1])])
    assert "D-1" in said(http, run)
    assert "Postgres" not in said(http, run)
    team.hide("C1")
    assert "D-1" not in said(http, run)
    assert "Cites" not in http.get(f"{run.page}/receipt.json").text


def test_the_receipt_verifies_offline_before_and_after_an_erasure(team, http, tmp_path):
    run = record(team, failure(message="Wombat"), title="Wombat")
    given = override(team, replace(BEN, name="Wombat"), reason="Wombat")
    key, file = said(http, run).split("--key ")[1].split("<")[0], tmp_path / "run.json"

    def check(text):
        file.write_text(text)
        arguments = ["ledger", "check-receipt", str(file), "--key", key, "--json"]
        return json.loads(CliRunner().invoke(cli, arguments).output)

    receipt = http.get(f"{run.page}/receipt.json").text
    assert [e["kind"] for e in check(receipt)["entries"]] == ["run.recorded", "override.granted"]
    assert not check(receipt.replace("Wombat", "Badger"))["ok"]
    for seq in (run.seq, given.seq):
        erasure.erase(team.ledger, erasure.of_entry(team.ledger, seq), "Asked for")
    receipt = http.get(f"{run.page}/receipt.json").text
    assert check(receipt)["ok"]
    assert "Wombat" not in receipt + said(http, run)
    assert "have been erased" in said(http, run)


def test_in_a_browser_text_stays_text_and_fits_a_phone(team, http, browser):
    found = failure("x" * 300 + MARKUP, rule=MARKUP, message=MARKUP, remedy=MARKUP)
    run = record(team, found, title=MARKUP, author=MARKUP, reviews=[review(by=MARKUP)])
    override(team, replace(BEN, name=MARKUP), reason=MARKUP)
    page = browser.new_page(viewport={"width": 340, "height": 700}, color_scheme="dark")
    page.goto(str(http.base_url.join(run.page)))
    assert page.locator("script, img").count() == 0
    assert page.locator("blockquote").inner_text() == MARKUP
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 21, 27)"
    with page.expect_download() as download:
        page.get_by_text("Download the receipt").click()
    assert len(json.loads(download.value.path().read_text())) == 2

    older, newer = public_run(team), public_run(team)
    for ending in ("", "/"):
        page.goto(str(http.base_url.join(older.page + ending)))
        page.get_by_role("link", name=f"Run {newer.id}").click()
        assert page.url.endswith(newer.page)


def test_the_link_of_a_real_upload_shows_the_hash_that_was_reviewed(tmp_path):
    with serving(None, tmp_path, bot=False) as server:
        server.project.write("src/app.py", "print(2)\n")
        server.project.attest("src/app.py")
        url = server.post(server.project.push(), ok=True).json()["url"]
        page = httpx2.get(server.http.base_url.join(urlsplit(url).path), trust_env=False).text
    assert "✓ Passed" in page
    assert sha256(b"print(2)\n").hexdigest() in page
