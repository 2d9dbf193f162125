import pytest

NOTES = """# Platform sync

Date: 2026-03-12
Attendees: Ana, Ben

## Discussion

Ben showed the new dashboards. Latency is flat since Monday.

## Decisions

- Use SQS for the shipment events queue, because Kafka is too much to operate
- Deploys are frozen until 18 December
- Logs are kept for 30 days

## Action items

- Ana to write the migration plan
- Ben will book a room
"""
TEXT = NOTES.replace("# Platform", "Platform").replace("## ", "").replace("\n- ", "\n• ")
TEAMS = """WEBVTT

NOTE we decided to ignore this comment

1
00:00:01.000 --> 00:00:04.000
<v Ana Diaz>How about we use Redis</v>

00:00:04.000 --> 00:00:06.000
<v Ana Diaz>for the R&amp;D session cache?</v>

00:00:07.000 --> 00:00:09.000
<v Ben>OK, let's do that.</v>

00:00:10.000 --> 00:00:12.000
<v Ana Diaz>Great. Who wants lunch?</v>
"""
ZOOM = TEAMS.replace("<v Ana Diaz>", "Ana Diaz: ").replace("<v Ben>", "Ben: ").replace("</v>", "")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("2026-03-12.md", NOTES),
        ("notes.txt", TEXT),
        ("n.txt", "\ufeff" + TEXT.replace("\n", "\r\n")),
    ],
    ids=["markdown", "text", "windows"],
)
def test_notes_give_a_proposal_for_each_decision_once(run, tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert "Imported 3 proposals." in run("import", tmp_path / name).out
    found = sorted(run("decisions", "--json").json, key=lambda each: each["id"])
    assert [each["statement"] for each in found] == [
        "Use SQS for the shipment events queue",
        "Deploys are frozen until 18 December",
        "Logs are kept for 30 days",
    ]
    assert found[0]["reason"] == "Kafka is too much to operate"
    assert {(each["status"], each["expires_at"], each["proposed_at"][:10]) for each in found} == {
        ("proposed", None, "2026-03-12")
    }
    assert run("import", tmp_path / name, "--json").json["added"] == 0


@pytest.mark.parametrize("text", [TEAMS, ZOOM], ids=["voice tags", "names"])
def test_a_transcript_is_read_as_a_conversation(run, tmp_path, text):
    (tmp_path / "call.vtt").write_text(text)
    run("import", tmp_path / "call.vtt")
    [found] = run("decisions", "--json").json
    assert (found["statement"], found["author"]) == ("Use Redis for the R&D session cache", "Ben")


def test_a_folder_of_meetings_is_read_and_never_binds(run, tmp_path):
    (folder := tmp_path / "past").mkdir()
    for name, text in {"2026-03-12.md": NOTES, "call.vtt": ZOOM, "README.md": "# Hello"}.items():
        (folder / name).write_text(text)
    assert "--status does not apply" in run("import", folder, "--status", "settled").err
    report = run("import", folder, "--json").json
    assert (report["added"], report["skipped"][0]["places"]) == (4, ["README.md"])


@pytest.mark.parametrize(
    "listed",
    [
        "Decisions:\n    1. Use Terraform\n    2. Drop support for Node 18\nOpen:\n    - Kafka?",
        "| Decision | Owner |\n|-|-|\n| Use Terraform | Ana |\n| Drop support for Node 18 | Ben |",
    ],
    ids=["indented", "table"],
)
def test_decisions_may_be_indented_or_in_a_table(run, tmp_path, listed):
    (tmp_path / "n.md").write_text(f"Weekly meeting\n\nPresent: Ana, Ben\n\n{listed}\n")
    run("import", tmp_path / "n.md")
    found = {each["statement"] for each in run("decisions", "--json").json}
    assert found == {"Use Terraform", "Drop support for Node 18"}


def test_a_huge_transcript_is_refused(run, tmp_path):
    (tmp_path / "call.vtt").write_text(TEAMS * 8_000)
    assert "over 2 MB" in run("import", tmp_path / "call.vtt").err
