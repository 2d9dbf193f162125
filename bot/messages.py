"""Messages: a decision gets a card, a question an answer, a typed approval the button."""

from bot import grammar, questions, reactions, sending
from bot.offers import offer_button
from bot.pulls import acts
from bot.slack import Json
from bot.threads import Threads, is_from_a_person, thread_of
from bot.views.answers import refusal
from bot.views.blocks import Message, notice
from bot.workspace import Workspace
from engines.errors import InputError
from engines.language import consulting, detection
from ledger import cards, decisions, proposals
from ledger.access import EVERYTHING, Actor
from ledger.decisions import Via
from ledger.log.queues import Job
from ledger.proposals import Draft, Proposed
from ledger.pulls import news, reading, requests

MESSAGE, EDIT, MISSED_EDIT, DELETION = "message", "edit", "missed_edit", "deletion"
MOST_CARDS = 10

# The detector is no person: what it proposes is attributed to the message's author.
_DETECTOR = "detector"


def handle_message(workspace: Workspace, threads: Threads, job: Job) -> None:
    message, channel = job.payload, job.payload["channel"]
    if is_direct(message):
        questions.answer_directly(workspace, message)
        return
    earlier = threads.before(channel, message)
    addressed, text = workspace.addressed(message["text"])
    subcommand, statement = grammar.parse(text) if addressed else (None, "")
    if subcommand == "decide" and statement:
        _decide(workspace, message, statement)
    elif detection.is_assent(text) and _offer(workspace, message):
        pass
    elif not _detect(workspace, message, earlier) and addressed:
        questions.answer_in_channel(workspace, message, text)


def handle_edit(workspace: Workspace, threads: Threads, job: Job) -> None:
    message, channel = job.payload, job.payload["channel"]
    threads.forget(channel, message["ts"])
    with workspace.ledger.reading() as db:
        is_source = bool(decisions.from_message(db, EVERYTHING, channel, message["ts"]))
    if not is_source and is_from_a_person(message):
        _detect(workspace, message, [], edited=True)
    # A missed edit is queued for a message with no decision, so any that it has now quotes it.
    elif is_source and job.topic != MISSED_EDIT:
        proposals.record_message_change(workspace.ledger, channel, message["ts"], "edited")


def handle_deletion(workspace: Workspace, threads: Threads, job: Job) -> None:
    channel, ts, ledger = job.payload["channel"], job.payload["ts"], workspace.ledger
    threads.forget(channel, ts)
    proposals.record_message_change(ledger, channel, ts, "deleted")
    with ledger.writing() as tx:
        if card := cards.at(tx.db, channel, ts):
            cards.refresh(tx, card.decision)
        if pull := reading.in_thread(tx.db, channel, ts):
            news.changed(tx, pull)
        if request := requests.on_card(tx.db, channel, ts):
            news.redraw_request(tx, request.id, request.pull)


def is_direct(message: Json) -> bool:
    return message.get("channel_type") == "im" or message["channel"].startswith("D")


def propose_from(
    workspace: Workspace,
    actor: str,
    message: Json,
    statement: str,
    quote: str,
    via: Via,
    *,
    origin: str | None = None,
    confidence: float | None = None,
) -> Proposed:
    """Propose a decision that quotes a message."""
    channel, ts, thread = message["channel"], message["ts"], thread_of(message)
    draft = Draft(
        statement,
        via,
        origin=origin and f"slack:{channel}:{ts}:{origin}",
        channel=channel,
        quote=quote,
        permalink=workspace.identity.permalink(channel, ts, thread),
        message_ts=ts,
        thread_ts=thread,
        author=message.get("user"),
        confidence=confidence,
    )
    audience = workspace.directory.audience(channel)
    return proposals.propose(workspace.ledger, Actor(actor, "bot", audience), draft)


def already_there(proposed: Proposed) -> str:
    return f"That is already {proposed.decision.status}, as {proposed.decision.ref}."


def _detect(workspace: Workspace, message: Json, earlier: list[Json], edited: bool = False) -> bool:
    said = [detection.Message(m["user"], workspace.plain(m["text"])) for m in (*earlier, message)]
    threshold = workspace.settings.sensitivity.threshold(message["channel"])
    found = consulting.detect(workspace.ledger.hosted, said[-1], said[:-1], threshold)
    for position, each in enumerate(found[:MOST_CARDS]):
        propose_from(
            workspace,
            _DETECTOR,
            message,
            each.statement,
            each.quote,
            "detector",
            origin=str(position),
            confidence=each.score,
        )
    if len(found) > MOST_CARDS:
        _tell(workspace, message, _TOO_MANY)
    # A ✅ from before an edit was given to other words.
    if found and not edited:
        reactions.take_up_early(workspace, message["channel"], message["ts"])
    return bool(found)


_TOO_MANY = (
    f"I made cards for the first {MOST_CARDS} decisions in that message. "
    "Post the rest in another one."
)


def _decide(workspace: Workspace, message: Json, text: str) -> None:
    try:
        user = message["user"]
        proposed = propose_from(workspace, user, message, text, text, "command", origin="0")
    except InputError as error:
        _whisper(workspace, message, refusal(error))
        return
    if proposed.decision.message_ts != message["ts"]:
        _tell(workspace, message, already_there(proposed))


def _offer(workspace: Workspace, message: Json) -> bool:
    channel, thread = message["channel"], thread_of(message)
    if thread is None:
        return False
    user, key, why = message["user"], f"{channel}:{message['ts']}", "Words alone bind nothing."
    with workspace.ledger.reading() as db:
        carded = [card.decision for card in cards.in_thread(db, channel, thread)]
    if carded:
        offer_button(
            workspace, key, workspace.directory.actor(user), carded, (channel, thread), why
        )
    return acts.offer_in_thread(workspace, key, user, channel, thread, why) or bool(carded)


def _tell(workspace: Workspace, message: Json, text: str) -> None:
    _whisper(workspace, message, notice(text))


def _whisper(workspace: Workspace, message: Json, reply: Message) -> None:
    channel = message["channel"]
    key = f"notice:{channel}:{message['ts']}"
    sending.whisper(workspace, key, message["user"], channel, thread_of(message), reply)
