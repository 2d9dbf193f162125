"""Reads past chat for the proposer: a live channel through the Web API, or an export."""

import threading
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache

from slipmark.bot.backfill.proposer import BackfillProposer
from slipmark.bot.client import markup
from slipmark.bot.client.budget import Priority
from slipmark.bot.client.settings import Sensitivities
from slipmark.bot.client.slack import Identity, Json, Slack, SlackRefusedError
from slipmark.errors import InputError
from slipmark.ledger.search.index import Progress
from slipmark.ledger.slack import channels
from slipmark.ledger.store import Ledger
from slipmark.workflows.importing import slack_export
from slipmark.workflows.importing.slack_export import Channel, Export

NAME = "Slack channel"
THREAD_AGE_SECONDS = 30 * 24 * 3600  # how long before the period a thread may have begun


class Backfill:
    """Reads a channel's history, one call at a time. Waits out rate limits until `stopping`."""

    def __init__(
        self,
        slack: Slack,
        sensitivity: Sensitivities,
        priority: Priority = "person",
        stopping: threading.Event | None = None,
    ) -> None:
        self._slack = slack
        self._sensitivity = sensitivity
        self._priority = priority
        self._retry_until = stopping or threading.Event()
        self.identity = slack.identify()

    def find(self, name_or_id: str) -> Channel:
        types = "public_channel,private_channel"
        for info in self._pages("users.conversations", "channels", types=types):
            if name_or_id == info["id"] or name_or_id.lstrip("#").lower() == info["name"]:
                return Channel(info["id"], info["name"], info.get("is_private") is not False)
        raise InputError(
            f"the bot is not in {name_or_id}; type `/invite @Slipmark` there, and try again"
        )

    def read(
        self, channel: Channel, since: datetime | None, progress: Progress
    ) -> BackfillProposer:
        user_name, channel_name = cache(self._user_name), cache(self._channel_name)
        history = BackfillProposer(
            NAME,
            lambda text: markup.decode(text, user_name, channel_name),
            self.identity.permalink,
            self._sensitivity,
            since,
        )
        history.read(channel.id, self._messages(channel.id, since, progress))
        return history

    def _messages(self, channel: str, since: datetime | None, progress: Progress) -> Iterator[Json]:
        start = since.timestamp() if since else 0
        # History lists only roots, so older ones are read too: a reply may hang under any.
        oldest = f"{max(start - THREAD_AGE_SECONDS, 0):.6f}"
        roots = list(
            self._pages("conversations.history", "messages", channel=channel, oldest=oldest)
        )
        threads = [each["ts"] for each in roots if float(each.get("latest_reply") or -1) >= start]
        yield from roots
        for done, root in enumerate(threads, start=1):
            with suppress(SlackRefusedError):  # deleted since it was listed
                replies = self._pages("conversations.replies", "messages", channel=channel, ts=root)
                yield from (each for each in replies if each["ts"] != root)
            progress(done, len(threads))

    def _pages(self, method: str, key: str, **query: str) -> Iterator[Json]:
        return self._slack.pages(
            method, key, priority=self._priority, retry_until=self._retry_until, **query
        )

    def _call(self, method: str, **query: str) -> Json:
        return self._slack.call_with_retry(
            method, self._retry_until, priority=self._priority, **query
        )

    def _user_name(self, user: str) -> str:
        try:
            info = self._call("users.info", user=user)["user"]
        except SlackRefusedError:
            return user
        return slack_export.display_name(info)

    def _channel_name(self, channel: str) -> str:
        with suppress(SlackRefusedError):
            reply = self._call("conversations.info", channel=channel)
            if reply["channel"].get("is_private") is False:
                return str(reply["channel"]["name"])
        return channel


def read_export(
    export: Export,
    only: Collection[str],
    since: datetime | None,
    workspace_url: str,
    sensitivity: Sensitivities,
    progress: Progress,
) -> BackfillProposer:
    """`only` names the channels to read; none means all."""
    people = export.people()
    public = {each.id: each.name for each in export.channels if not each.private}
    history = BackfillProposer(
        slack_export.NAME,
        lambda text: markup.decode(text, lambda u: people.get(u, u), lambda c: public.get(c, c)),
        Identity("", "", "", workspace_url, None).permalink,
        sensitivity,
        since,
    )
    authors: Counter[str] = Counter()

    def counting(messages: Iterator[Json]) -> Iterator[Json]:
        for message in messages:
            authors[str(message.get("user") or "")] += 1
            yield message

    chosen = _chosen(export, only)
    for done, channel in enumerate(chosen, start=1):
        history.read(channel.id, counting(export.messages(channel)))
        progress(done, len(chosen))
    if others := export.other_folders():
        history.skipped["folders of direct messages or unlisted channels"] = len(others)
    unknown = authors.keys() - people.keys() - {""}
    if unknown or authors[""]:
        history.notes.append(
            f"Unknown authors, missing from users.json: {len(unknown):,}. "
            f"Messages without an author: {authors['']:,}."
        )
    return history


def record_channels(ledger: Ledger, exported: list[Channel], history: BackfillProposer) -> None:
    """An export may be old, so it can hide a known channel but never publish one."""
    used = {draft.channel for draft in history.drafts}
    for channel in (each for each in exported if each.id in used):
        with ledger.reading() as db:
            known = channels.is_known(db, channel.id)
        if channel.private or not known:
            name = None if known else channel.name
            channels.record_channel(ledger, channel.id, private=channel.private, name=name)


def _chosen(export: Export, only: Collection[str]) -> list[Channel]:
    wanted = {name.lstrip("#") for name in only}
    chosen = [each for each in export.channels if not wanted or wanted & {each.id, each.name}]
    if missing := wanted - {name for each in chosen for name in (each.id, each.name)}:
        raise InputError(f"It has no channel {min(missing)}; see its channels.json.")
    return chosen
