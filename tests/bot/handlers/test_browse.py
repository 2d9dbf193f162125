"""Lists and single decisions by command, mention and direct message, and App Home's filters."""

import re
from datetime import UTC, datetime, timedelta

from slipmark.bot.views.home_controls import CHANNEL, OWNER, PERIOD, SEARCH, STATUS
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.seed.slack import blockkit, forms, text_of
from tests.bot.team import ANA, BEN, CAI, ENG, GUEST, MIXED, OPS, SECRET


def load(team, *more):
    now, long_ago = datetime.now(UTC), datetime(2020, 3, 5, tzinfo=UTC)
    rows = [
        {"statement": "The database is MySQL", "at": long_ago, "key": "1"},
        {"statement": "The database is Postgres", "at": long_ago, "key": "2", "replaces": ["1"]},
        {"statement": "The database is Aurora", "replaces": ["2"], "owner": BEN},
        {"statement": "Pager duty rotates weekly", "channel": OPS, "by": CAI},
        {"statement": "Backups go to tape", "channel": OPS, "at": long_ago, "owner": "ben"},
        {"statement": "Invoices are sent as PDF", "status": "proposed"},
        {"statement": "We acquire Initech", "channel": SECRET},
        {"statement": "Everyone gets a pony", "status": "rejected"},
        *more,
    ]
    usual = {"place": "row", "status": "settled", "channel": ENG, "at": now - timedelta(seconds=5)}
    import_decisions(team.ledger, [ImportRow(**usual | each) for each in rows], "test")
    team.settle()


def listed(text):
    return sorted(map(int, re.findall(r"\*D-(\d+)  ·", text)))


def by_every_route(team, user, text):
    dm = team.slack.dm(user)
    team.say(user, dm, text)
    ts = team.say(user, ENG, f"<@UBOT> {text}")
    (mention,) = [each for each in team.posts(ENG) if each.get("thread_ts") == ts]
    return {team.command(user, text), text_of(team.posts(dm)[-1]), text_of(mention)}


def choose(team, user, control, value):
    team.click(user, team.slack.home(user), control, value=value)
    return text_of(team.slack.home(user))


def entered(team, user):
    """Return what each of App Home's controls shows."""
    view = team.slack.home(user)
    state = forms.state_of(view, view["state"]["values"])["values"].values()
    return {name: [*each.values()][-1] for block in state for name, each in block.items()}


def test_a_command_a_mention_and_a_direct_message_list_the_same(team):
    load(team)
    for text, expected in {
        "list binding": [3, 4, 5],
        "List Waiting": [6],
        "what has the team decided?": [3, 4, 5],
        "what have we decided lately?": [3, 4],
        f"what did <#{OPS}|ops> decide this year?": [4],
        "what did #Ops decide in March 2020?": [5],
        f"list <@{BEN}>": [3, 5],
        "list @ben": [3, 5],
        "mine": [4],
    }.items():
        (reply,) = by_every_route(team, CAI, text)
        assert listed(reply) == expected, text
    assert len(team.decisions()) == 8
    assert "since reversed: 2" in team.command(CAI, "what did we decide in 2020?")
    assert "no binding decisions in #COPS on 1 Jan 2001" in team.command(
        CAI, f"list binding <#{OPS}> 2001-01-01"
    )


def test_a_decision_is_shown_by_its_number_however_it_is_written(team):
    load(team)
    (reply,) = by_every_route(team, CAI, "show d3")
    assert "D-3 is binding" in reply
    replaced = team.command(CAI, "D1")
    assert re.search(r"(?s)D-1 does not bind.*MySQL.*D-3 is binding.*\*D-1\*, D-2, D-3", replaced)
    assert re.search(r"(?s)D-8 does not bind.*pony", team.command(CAI, "d-8"))
    assert "Invoices" in team.command(CAI, "D6")
    hidden, missing = team.command(CAI, "D7"), team.command(CAI, "D9")
    assert hidden.replace("D-7", "D-9") == missing
    assert "no D-9 that you can see" in missing


def test_a_topic_is_still_a_topic_and_an_unknown_filter_is_named(team):
    load(team)
    assert "D-3 is binding" in team.command(CAI, "what did we decide about the database?")
    (reply,) = by_every_route(team, CAI, "list bananas")
    assert '"bananas" is not a filter' in reply
    assert "no decisions from #nowhere" in team.command(CAI, "list #nowhere")


def test_a_list_in_a_channel_has_nothing_that_its_readers_may_not_see(team):
    load(team)
    for text in ("what has the team decided?", f"list <#{SECRET}>", "list #secret", "D7"):
        team.say(ANA, ENG, f"<@UBOT> {text}")
        assert "Initech" in team.whispered(ANA)
    team.say(ANA, MIXED, "<@UBOT> list binding #ops")
    assert team.posts(ENG) == team.posts(MIXED) == []
    assert listed(team.command(GUEST, "list all", MIXED)) == []
    assert team.command(CAI, "list #secret") == team.command(CAI, "list #nope").replace(
        "nope", "secret"
    )
    assert listed(team.command(CAI, f"list all <#{SECRET}>")) == []


def test_home_filters_combine_page_and_clear(team):
    load(team, *({"statement": f"Alert {n} pages someone", "channel": OPS} for n in range(9)))
    team.home(CAI)
    assert "Binding decisions (11)" in choose(team, CAI, CHANNEL, OPS)
    assert listed(choose(team, CAI, "Next", None)) == [4, 5, 9]
    assert listed(choose(team, CAI, OWNER, BEN)) == [5]
    assert "None match" in choose(team, CAI, PERIOD, "this year")
    assert "What binds" in choose(team, CAI, "Clear filters", None)
    shown = entered(team, CAI)
    assert (shown[CHANNEL], shown[OWNER], shown[PERIOD]["value"]) == (None, None, "any time")
    assert listed(choose(team, CAI, STATUS, "reversed")) == [1, 2]
    choose(team, CAI, STATUS, "all")
    assert "Initech" not in choose(team, CAI, CHANNEL, SECRET)


def test_a_search_obeys_the_filters_and_clearing_it_empties_the_box(team):
    load(team)
    team.home(CAI)
    team.slack.enter(CAI, team.slack.home(CAI), SEARCH, "database")
    team.settle()
    assert listed(text_of(team.slack.home(CAI))) == [1, 2, 3]
    assert listed(choose(team, CAI, STATUS, "superseded")) == [1, 2]
    assert entered(team, CAI)[SEARCH] == "database"
    choose(team, CAI, "Clear search", None)
    assert entered(team, CAI)[SEARCH] is None
    team.slack.enter(CAI, team.slack.home(CAI), SEARCH, "d2")
    team.settle()
    assert listed(text_of(team.slack.home(CAI))) == [2]


def test_home_shows_a_chain_of_replacements_and_goes_back(team):
    load(team)
    team.home(CAI)
    choose(team, CAI, CHANNEL, ENG)
    chain = choose(team, CAI, "Show chain", None)
    assert re.search(r"(?s)MySQL.*replaced by \*D-2.*Postgres.*replaced by \*D-3.*Aurora", chain)
    assert listed(choose(team, CAI, "Back", None)) == [3]


def test_the_chart_counts_what_each_viewer_sees_and_survives_a_refusal(team, monkeypatch):
    load(team)

    def totals(user):
        rows = re.findall(r"^(?:Made|Reversed): (.*)", team.home(user), re.MULTILINE)
        return [sum(map(int, re.findall(r"\d+", row))) for row in rows]

    assert (totals(ANA), totals(CAI), totals(GUEST)) == ([3, 1], [2, 1], [])
    monkeypatch.delitem(blockkit.BLOCKS, "data_visualization")
    assert re.search(r"█+░+ 2 made, 1 reversed", team.home(CAI))
    assert len(team.slack.rejections) == 1
    team.slack.rejections.clear()
