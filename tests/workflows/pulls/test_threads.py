"""A pull request's life in Slack, from a real repository."""

import json
from datetime import timedelta

from slipmark.ledger.pulls import merges
from slipmark.ledger.pulls.merges import NewCommit
from slipmark.seed.slack import text_of
from slipmark.workflows.pulls.forge import Description, PlainGit
from tests.bot.team import ANA, AURORA, BEN, CAI, ENG, POSTGRES, REVIEW, SECRET
from tests.workflows.pulls.server import ADMIN, PUBLIC_URL, PULL
from tests.workflows.pulls.test_advice import run_printed

AUTH = {"name": "auth", "paths": ["src/auth.py"], "role": "security", "approvers": ["S1"]}


class ByAda(PlainGit):
    def describe(self, pull, repo):
        return Description(
            title="HashSet<Type> <!channel> <https://example.com|Fix>", author="Ada-L"
        )


def override(server, user=ADMIN, reason="The outage cannot wait", **more):
    server.team.click(user, server.thread()[0], "Override")
    return server.team.submit(user, reason=reason, **more)


def test_a_thread_whose_channel_was_archived_starts_again_in_the_review_channel(serve):
    server = serve()
    server.push(app="print(2)")
    server.team.slack.channel(REVIEW).archived = True
    ledger = server.team.ledger
    ledger.rules = ledger.rules.model_copy(update={"review_channel": "#eng"})
    server.push(app="print(3)")
    assert server.pull().channel == ENG
    assert "Refused" in text_of(server.thread()[0])


def test_a_refusal_is_overridden_with_a_reason_and_that_lapses_on_the_next_change(serve):
    server = serve()
    assert server.push(other="1") == "passed"
    assert server.team.posts(REVIEW) == []

    assert server.push(app="print(2)") == "refused"
    assert server.push(app="print(3)") == "refused"
    (top,) = server.thread()
    for part in ("acme/api#7", "Refused", "src/app.py", "slipmark attest --by reviewer"):
        assert part in text_of(top)

    assert "reason" in override(server, reason=" ")
    assert server.team.submit(ADMIN, reason="The outage cannot wait") is None
    assert server.push(other="2") == "overridden"
    assert "The outage cannot wait" in text_of(server.thread()[0])

    assert server.push(app="print(4)") == "refused"
    server.project.attest("src/app.py")
    assert server.push() == "passed"
    top, *news = map(text_of, server.thread())
    assert "Passed" in top
    assert [
        next(w for w in ("Overridden", "lapsed", "Refused", "Passes") if w in each) for each in news
    ] == ["Overridden", "lapsed", "Refused", "Passes"]
    assert (
        len(
            [
                each
                for each in server.team.posts(REVIEW)
                if each.get("thread_ts", each["ts"]) == each["ts"]
            ]
        )
        == 1
    )


def test_only_admins_and_overriders_may_and_never_the_author(serve):
    server = serve(overriders=["S1"], forge=ByAda(), people={"ada-l": ADMIN})
    slack, team = server.team.slack, server.team
    slack.add_usergroup("S1", [CAI])
    server.push(app="print(2)")
    for user, why in ((BEN, "Only workspace admins"), (ADMIN, "You are the author")):
        team.click(user, server.thread()[0], "Override")
        assert (slack.modal(user), why in team.whispered(user)) == (None, True)
    assert override(server, CAI) is None
    assert server.pull().overrides[0].name == "Cai"
    team.click(BEN, server.thread()[0], "Revoke override")
    assert server.pull().state == "overridden"
    team.click(CAI, server.thread()[0], "Revoke override")
    assert server.pull().state == "refused"
    posted = team.everything_posted(REVIEW)
    assert "HashSet&lt;Type&gt; &lt;!channel&gt;" in posted
    assert "<!channel>" not in posted


def test_a_stale_form_is_refused_and_an_override_expires(serve):
    server = serve()
    server.push(app="print(2)")
    server.team.click(ADMIN, server.thread()[0], "Override")
    server.push(app="print(3)")
    assert "has changed since" in server.team.submit(ADMIN, reason="Fine")["reason"]
    assert override(server, expiry="1") is None
    server.team.ahead = timedelta(minutes=61)
    assert server.pull().state == "refused"
    server.team.slack.wait_for(lambda: "has expired" in text_of(server.thread()[-1]))


def test_an_approvers_check_is_a_verdict_on_those_bytes_and_a_committed_human_is_not(serve):
    server = serve(rules=[AUTH])
    slack, team = server.team.slack, server.team
    slack.add_usergroup("S1", [CAI])
    server.project.write("src/auth.py", "ALLOW = []\n")
    server.project.attest("src/auth.py", "--kind", "human", by="security")
    assert server.push() == "refused"
    top, card = server.thread()
    assert "*Must sign* @S1\nas security" in text_of(top)
    assert server.pull().requests[0].files[0].sha256[:12] in text_of(card)

    for user in (ADMIN, BEN):
        slack.react(user, REVIEW, card["ts"])
    team.say(CAI, REVIEW, "LGTM", thread_ts=top["ts"])
    assert server.pull().state == "refused"
    assert "A reply does not count as approval" in team.whispered(CAI)
    slack.react(CAI, REVIEW, card["ts"])
    assert server.pull().state == "passed"
    assert [(each.by, each.proof) for each in server.pull().run.reviews] == [
        (CAI, "slack"),
        ("security", "claimed"),
    ]
    assert server.push(other="1") == "passed"

    server.project.write("src/auth.py", "ALLOW = ['*']\n")
    server.project.attest("src/auth.py", "--kind", "human", by="security")
    assert server.push() == "refused"
    assert "Lapsed" in text_of(server.thread()[1])
    team.click(CAI, card, "Approve")
    assert server.pull().state == "refused"


def test_removing_the_check_takes_an_approval_back(serve):
    server = serve(rules=[AUTH])
    slack = server.team.slack
    slack.add_usergroup("S1", [BEN, CAI])
    server.push(auth="1")
    card = server.thread()[1]["ts"]
    states = []
    for act, user in [
        (slack.react, CAI),
        (slack.react, BEN),
        (slack.unreact, BEN),
        (slack.unreact, CAI),
    ]:
        act(user, REVIEW, card)
        states.append(server.pull().state)
    assert states == ["passed", "passed", "passed", "refused"]
    (again,) = (each for each in server.thread() if "Approval needed" in text_of(each))
    server.team.click(BEN, again, "Deny")
    assert f"*Denied by* @{BEN}" in text_of(server.thread()[0])
    with server.team.ledger.reading() as db:
        *_, last = merges.rule_changes(db, server.team.ledger.clock())
    assert last.facts["rules"][merges.GROUPS] == {"S1": [BEN, CAI]}


def test_the_command_in_the_thread_fixes_every_file_of_its_cause(serve):
    server = serve(rules=[{"paths": ["src/**"], "role": "qa"}])
    assert server.push(one="1", two="2") == "refused"
    run_printed(server)
    assert server.push() == "passed"


def test_a_link_under_a_rule_is_refused_without_promising_a_card(serve):
    server = serve(rules=[AUTH])
    (server.project.folder / "src/auth.py").symlink_to("nowhere")
    assert server.push() == "refused"
    (top,) = server.thread()
    assert "Only a plain file" in text_of(top)


def test_a_merge_that_the_gate_refused_is_told(serve):
    server = serve()
    server.push(app="print(2)")
    ledger, head = server.team.ledger, server.pull().run.commit
    merges.record_landing(ledger, NewCommit(PULL.repo, head, ledger.clock(), PULL.number, head))
    top, news = map(text_of, server.thread())
    assert all("Merged while refused" in each for each in (top, news))
    assert "merged while refused" in server.project.slipmark("status", str(PULL)).stdout


def test_a_new_decision_about_its_files_refuses_a_pull_request_that_had_passed(serve):
    server = serve(policy={"decisions": {"require": True}})
    server.team.ratified(POSTGRES)
    assert server.push(app="print(2)") == "refused"
    server.project.attest("src/app.py")
    assert server.push() == "passed"
    for paths, state in (("src/**", "refused"), ("db/**", "passed")):
        server.team.command(ANA, f"scope D-1 {paths}")
        server.team.slack.wait_for(lambda s=state: server.pull().state == s, timeout=60)
    assert "its files now come under D-1" in text_of(server.thread()[-2])


def test_one_rules_approver_does_not_answer_for_another_rule(serve):
    rules = [
        {"name": name, "paths": ["src/**"], "approvers": [user]}
        for name, user in (("a", ANA), ("b", BEN))
    ]
    server = serve(rules=rules)
    server.push(auth="1")
    _, first, second = server.thread()
    server.team.click(ANA, first, "Approve")
    assert [each.rule for each in server.pull().run.failures] == ["b"]
    server.team.click(BEN, second, "Approve")
    assert server.pull().state == "passed"
    server.team.click(BEN, server.thread()[2], "Deny")
    assert server.pull().state == "refused"


def test_a_changed_instruction_file_is_approved_in_slack(serve):
    server = serve(policy={"context": {"requireRecorded": False}})
    server.project.write("AGENTS.md", "Run the tests.\n")
    server.project.attest("AGENTS.md", "--kind", "human", by="ana")
    server.project.attest("src/app.py")
    assert server.push() == "refused"
    server.team.click(ADMIN, server.thread()[1], "Approve")
    assert server.pull().state == "passed"


def test_a_reversed_decision_refuses_the_pull_request_although_no_byte_changed(serve):
    server = serve()
    server.team.ratified(POSTGRES)
    server.project.write("db/1.sql", "CREATE TABLE a ();\n")
    server.project.attest("db/1.sql", "--decision", "D-1")
    assert server.push() == "passed"
    server.team.ratified(AURORA)
    server.team.slack.wait_for(lambda: server.pull().state == "refused")
    top = text_of(server.thread()[0])
    assert "relied on D-1, which no longer binds; D-2 replaced it" in top
    assert "Aurora" not in server.pull().run.model_dump_json()
    override(server)
    server.project.write("db/1.sql", "DROP TABLE a;\n")
    assert server.push() == "refused"


def test_the_command_the_slash_command_and_home_agree_and_keep_a_private_route_private(serve):
    server = serve(channel="#secret", rules=[{**AUTH, "approvers": [BEN]}], overriders=[ANA])
    server.push(auth="1")
    ran = server.project.slipmark("status", "Acme/API#7", "--json")
    status = json.loads(ran.stdout)
    assert (ran.exit_code, status["state"], status["waiting_for"]) == (1, "refused", ["A-1"])
    assert status["proof_url"] == PUBLIC_URL + server.pull().run.page
    assert server.pull().channel == SECRET
    assert "Refused" in server.team.command(ANA, f"status {PULL}", ENG)
    for name in (f"`{PULL}`", "<https://github.com/acme/api/pull/7/files>"):
        assert "Refused" in server.team.command(ANA, f"status {name}", ENG)
    assert "No run of" in server.team.command(CAI, f"status {PULL}", ENG)
    assert "Blocked pull requests" in server.team.home(ANA)
    assert "Approvals waiting" not in server.team.home(ANA)
    assert "Approvals waiting for you" in server.team.home(BEN)
    override(server, ANA)
    assert "Recent overrides" in server.team.home(BEN)
    assert "acme/api" not in server.team.home(CAI)


def test_a_deleted_or_unanswered_top_message_gives_one_new_thread(serve):
    server = serve()
    server.team.slack.fail("chat.postMessage", "lost_reply")
    server.push(app="print(2)")
    override(server)
    first = server.pull().thread_ts
    assert len(server.team.posts(REVIEW)) == 2
    server.team.slack.delete(REVIEW, first)
    assert server.pull().thread_ts != first
    assert "Overridden" in text_of(server.thread()[0])


def test_a_thread_in_an_archived_channel_starts_again_where_the_repository_now_goes(serve):
    server = serve(rules=[{**AUTH, "approvers": [BEN]}])
    team, repos = server.team, server.checker.repos.configured
    server.push(auth="1")
    team.slack.channel(REVIEW).archived = True
    repos[PULL.repo] = repos[PULL.repo].model_copy(update={"channel": "#eng"})
    server.push(other="1")
    assert server.pull().channel == ENG
    team.click(BEN, server.thread()[1], "Approve")
    assert server.pull().state == "passed"


def test_very_many_failures_still_fit_slack(serve):
    server = serve(
        policy={"coverage": {"mode": "diff", "base": "origin/main"}},
        rules=[{"paths": ["src/**"], "human": True}],
    )
    assert server.push(**{f"{'a&b_' * 40}{n}": "1" for n in range(300)}) == "refused"
    assert override(server) is None
    assert server.pull().state == "overridden"
    assert "Approvals waiting" in server.team.home(ADMIN)
