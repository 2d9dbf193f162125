from concurrent.futures import Future
from functools import partial
from queue import Queue

from slipmark.bot.inbound import event_writer
from slipmark.bot.inbound.event_writer import EventWriter, ReceivedEvent


def test_waiting_events_share_a_commit_and_a_bad_one_costs_no_other(team, caplog):
    workspace = team.bot.context
    database = workspace.ledger.database

    def acknowledge(ts, answer):
        with database.reading() as db:
            stored = db.execute("SELECT 1 FROM inbox WHERE key = ?", (f"message:C1:{ts}",))
            answer.set_result(bool(stored.fetchone()))

    def pile_up(stamps):
        writer, answers = EventWriter(workspace), {ts: Future() for ts in stamps}
        for ts, answer in answers.items():
            event = {"type": "message", "channel": "C1", "user": "U1", "text": "hi", "ts": ts}
            writer.take(ReceivedEvent(event, partial(acknowledge, ts, answer)))
        writer.start()
        answers[stamps[-1]].result(30)
        writer.stop()
        writer.join()
        return {ts: answer.result() for ts, answer in answers.items() if answer.done()}

    stamps, before = [f"{number}.0" for number in range(100, 200)], database.commits
    assert pile_up(stamps) == dict.fromkeys(stamps, True)
    assert database.commits - before < 50
    assert pile_up(["1.0", "not a time", "2.0"]) == {"1.0": True, "2.0": True}
    assert "ValueError in storing an event" in caplog.text
    caplog.clear()


def test_events_wait_to_share_a_commit_only_after_a_burst(team, monkeypatch):
    monkeypatch.setattr(event_writer, "BURST_COMMITS", 3)
    monkeypatch.setattr(event_writer, "SHARING_SECONDS", 1000)
    writer, steps = EventWriter(team.bot.context), Queue()
    monkeypatch.setattr(writer._stopping, "wait", lambda seconds: steps.put("pause"))
    writer.start()
    seen = []
    for number in range(4):
        event = {"type": "message", "channel": "C1", "user": "U1", "ts": f"{number + 1}.0"}
        writer.take(ReceivedEvent(event, partial(steps.put, "stored")))
        seen.append(steps.get(timeout=30))
    seen.append(steps.get(timeout=30))
    writer.stop()
    writer.join()
    assert seen == ["stored"] * 4 + ["pause"]
