import json
import time
import zipfile

import pytest

from slipmark.seed.slack import Sandbox
from tests.bot.team import ANA, AURORA, BEN, CAI, ENG, POSTGRES, SECRET, Team, populate
from tests.needs import shared

OLD = 1_600_000_000


def said(second, text, user="U1", **more):
    return {"type": "message", "ts": f"{OLD + second}.000100", "user": user, "text": text} | more


EXPORT = {
    "channels.json": [{"id": "C1", "name": "技術"}, {"id": "C2", "name": "büro"}],
    "groups.json": [{"id": "G1", "name": "board"}],
    "users.json": [{"id": "U1", "name": "ana"}],
    "技術/2020-09-13.json": [
        said(0, "How about we use Redis for the session cache?"),
        said(1, "Decision: nobody works on Fridays", "USLACKBOT"),
        said(2, "Decision: bots run the company", None),
        said(3, "lunch is here", "U404"),
    ],
    "技術/2020-09-14.json": [said(90_000, "OK, let's do that", "U404", thread_ts=f"{OLD}.000100")],
    "技術/canvas_in_the_conversation.json": {},
    "büro/2020-09-13.json": [
        said(5, "Decision: <@U1> owns the plan at <https://files.slack.com/plan?t=xoxe-12-ab>"),
        said(6, "Decision: use Redis for the session cache"),
        {"ts": "soon", "user": "U1", "text": 3},
    ],
    "board/2020-09-13.json": [said(7, "Decision: we sell the Leeds office")],
    "D1/2020-09-13.json": [said(8, "Decision: we both resign in May")],
}


def zipped(path, files, prefix=""):
    """As Slack does it, 技術 is in UTF-8 without the flag that says so."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(prefix + name.replace("技術", "@@@@@@"), json.dumps(content))
    path.write_bytes(path.read_bytes().replace(b"@@@@@@/", "技術/".encode()))
    return path


def unpacked(path, files):
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(json.dumps(content))
    return path


@pytest.mark.parametrize("pack", [zipped, unpacked])
@pytest.mark.parametrize("with_top", [True, False])
def test_every_workspace_of_a_grid_export_is_read(run, tmp_path, pack, with_top):
    files = {"org_users.json": [{"id": "U1", "name": "ana"}]}
    folders = {"teams/north/": "Postgres", "teams/south/": "Terraform", "": "Figma"}
    for number, (root, tool) in enumerate(list(folders.items())[: 2 + with_top]):
        files[f"{root}channels.json"] = [{"id": f"C{number}", "name": "general"}]
        files[f"{root}general/2020-09-13.json"] = [said(number, f"Decision: we use {tool}")]
    report = run("import", pack(tmp_path / "export", files), "--json").json
    assert (report["added"], report["skipped"], report["notes"]) == (2 + with_top, [], [])


def test_a_small_zip_that_would_fill_the_memory_is_refused(run, tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("channels.json", "[" + "{}," * 3_000_000 + "{}]")
    ran = run("import", tmp_path / "export.zip")
    assert "channels.json: It has over 5,000,000 JSON values" in ran.err


@pytest.mark.parametrize("pack", [zipped, unpacked, lambda *a: zipped(*a, "My export/")])
def test_an_export_gives_proposals_once(run, home, tmp_path, pack):
    path = pack(tmp_path / "export", EXPORT)
    rehearsed = run("import", path, "--dry-run", "--json").json
    assert not home.exists()
    report = run("import", path, "--workspace", "acme", "--json").json
    assert report == rehearsed | {"dry_run": False}
    assert (report["added"], report["already_present"]) == (3, 1)
    assert "missing from users.json: 2. Messages without an author: 1" in report["notes"][0]
    found = run("decisions", "--json").json
    assert {(each["status"], each["channel"]) for each in found} == {("proposed", "C2")}
    assert found[-1]["permalink"] == f"https://acme.slack.com/archives/C2/p{OLD + 5}000100"
    assert "@ana" in found[-1]["statement"]
    everything = run("decisions", "--all-channels", "--json").out
    assert [word in everything for word in ("Leeds", "resign", "xoxe")] == [True, False, False]
    assert run("import", path, "--json").json["added"] == 0


def test_a_channel_whose_sensitivity_is_off_gives_nothing(run, home, tmp_path):
    home.mkdir()
    (home / "slipmark.toml").write_text("[channels.C2]\nsensitivity = 'off'\n")
    report = run("import", zipped(tmp_path / "export", EXPORT), "--json").json
    assert any("`sensitivity` to off" in each["reason"] for each in report["skipped"])
    assert {each["channel"] for each in run("decisions", "--json").json} == {"C1"}


def test_neither_an_erased_message_nor_its_repeat_comes_back(run, tmp_path):
    day = [said(second, "Decision: we sell the Leeds office") for second in (0, 1)]
    path = zipped(
        tmp_path / "x", {"channels.json": [{"id": "C1", "name": "a"}], "a/2020-09-13.json": day}
    )
    run("import", path)
    assert run("ledger", "redact", "D-1", "--reason", "confidential").code == 0
    assert run("import", path, "--json").json["added"] == 0


def test_old_proposals_that_compete_are_contested(run, tmp_path):
    day = [said(0, POSTGRES), said(1, AURORA)]
    files = {"channels.json": [{"id": "C1", "name": "a"}], "a/2020-09-13.json": day}
    run("import", zipped(tmp_path / "x", files))
    found = run("decisions", "--status", "contested", "--json").json
    assert sorted(each["rivals"] for each in found) == [[1], [2]]


def test_a_thread_is_joined_across_days(run, tmp_path):
    run("import", zipped(tmp_path / "x", EXPORT), "--channel", "技術", "--since", "2020-09-14")
    [found] = run("decisions", "--json").json
    assert ("Redis" in found["statement"], found["thread_ts"]) == (True, f"{OLD}.000100")


@pytest.mark.parametrize(
    ("files", "told"),
    [
        ({"users.json": []}, "no channels.json"),
        (EXPORT | {"board/2020-09-13.json": {}}, "board/2020-09-13.json is damaged"),
        (EXPORT | {"board/2020-09-13.json": " " * 11_000_000}, "more tightly"),
    ],
    ids=["no channels", "damaged", "bomb"],
)
def test_a_bad_export_is_refused(run, home, tmp_path, files, told):
    assert told in run("import", zipped(tmp_path / "x", files)).error
    assert not home.exists()


@pytest.mark.parametrize("name", ["langchain-2023", "viewer-2016"])
def test_real_exports_are_read(run, name):
    report = run("import", shared(f"data/slack/exports/{name}.zip"), "--json").json
    assert "messages that state no decision" in [each["reason"] for each in report["skipped"]]


@pytest.fixture
def team(home, monkeypatch):
    monkeypatch.setattr("slipmark.bot.inbound.connection.PING_SECONDS", 0.3)
    with Sandbox() as slack:
        populate(slack)
        monkeypatch.setenv("SLACK_BOT_TOKEN", slack.bot_token)
        monkeypatch.setenv("SLACK_API_URL", slack.api_url)
        team = Team(slack, home)
        yield team
        team.stop()
        team.ledger.close()
        assert slack.rejections == []


def test_a_backfill_waits_in_app_home_and_posts_nothing(run, team, tmp_path):
    slack = team.slack
    root = slack.say(ANA, ENG, "Which datastore, then?", ts=f"{OLD}.000100")
    slack.say(BEN, ENG, AURORA, thread_ts=root, ts=f"{OLD + 1}.000100")
    slack.say(ANA, SECRET, "Decision: we sell the Leeds office", ts=f"{OLD}.000200")
    team.start()
    postgres = team.ratified(POSTGRES)
    slack.fail("conversations.replies")
    started = time.monotonic()
    report = run("backfill", "#eng", "--json").json
    assert time.monotonic() - started >= 1, "Retry-After was not honoured"
    assert (report["added"], report["already_present"]) == (1, 1)
    assert run("backfill", SECRET, "--since", "90d", "--json").json["added"] == 0
    assert run("backfill", SECRET, "--json").json["added"] == 1

    home = team.home(CAI)
    assert f"Would replace D-{postgres}" in home
    assert ("Said on" in home, "Leeds" in home, "Leeds" in team.home(ANA)) == (True, False, True)
    team.click(CAI, slack.home(CAI), f"Approve and replace D-{postgres}")
    assert team.status(postgres) == "superseded"
    assert (len(team.posts(ENG)), team.posts(SECRET)) == (1, [])

    files = {
        "channels.json": [{"id": ENG, "name": "eng"}],
        "eng/2020-09-13.json": slack.messages(ENG),
    }
    report = run("import", zipped(tmp_path / "x", files), "--json").json
    assert (report["added"], report["already_present"]) == (0, 2)
    assert "/invite" in run("backfill", "elsewhere").error
    assert run("ledger", "verify").code == 0
