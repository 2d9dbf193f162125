// A list of messages, with their reactions, threads and hover tools.

import { drawBlock } from "./blocks.js";
import { button, confirmed, h, isSend, sync } from "./dom.js";
import { act, go, nameOf, store } from "./store.js";
import { date, emoji, mrkdwn, typed } from "./text.js";

const QUICK_REACTIONS = ["white_check_mark", "x", "+1"];
const BADGES = { bot: "App", guest: "Guest", outsider: "External" };
const AVATAR_COLOURS = 6;

export const isReply = (message) => message.thread_ts && message.thread_ts !== message.ts;

export const repliesTo = (conversation, ts) =>
  conversation.messages.filter((message) => isReply(message) && message.thread_ts === ts);

export const isNew = (message) => !store.seen.has(message.ts) && message.user !== store.world.me;

export function drawMessages(list, conversation, messages, { inThread }) {
  const where = [store.world.me, conversation.id, inThread && store.thread].join();
  const follows = list.scrollHeight - list.scrollTop - list.clientHeight < 80;
  const own = (last) => last && !store.seen.has(last.ts) && (last.user ?? last.to) === store.world.me;
  const ordered = messages.toSorted((a, b) => a.ts.localeCompare(b.ts, "en", { numeric: true }));
  const jumps = follows || list.dataset.where !== where || own(ordered.at(-1));
  sync(
    list,
    ordered.map((message) => {
      const replies = inThread ? [] : repliesTo(conversation, message.ts);
      const thread = {
        count: replies.length,
        fresh: message.ts !== store.thread && replies.some(isNew),
        open: !inThread && message.ts === store.thread,
        last: replies.at(-1)?.user ?? store.world.bot,
      };
      const editing = store.editing?.ts === message.ts && store.editing.inThread === inThread;
      const draw = () => drawMessage(message, thread, { editing, inThread });
      return [[where, message, thread, editing], draw];
    }),
  );
  messages.forEach((message) => store.seen.add(message.ts));
  list.dataset.where = where;
  if (jumps) list.scrollTop = list.scrollHeight;
}

function drawMessage(message, thread, { editing, inThread }) {
  const place = { channel: message.channel, ts: message.ts };
  const user = message.is_ephemeral ? store.world.bot : message.user;
  const name = user ? nameOf(user) : (message.username ?? "An app");
  const badge = message.bot_id ? BADGES.bot : BADGES[store.world.users[user]?.kind];
  const edited = message.edited && !message.bot_id && h("small", {}, " (edited)");
  const body = message.blocks?.length
    ? h("div.blocks", {}, message.blocks.map((block) => drawBlock(place, block)))
    : h("div.text", {}, mrkdwn(message.text), edited);
  const today = new Date(message.ts * 1000).toDateString() === new Date().toDateString();
  const live = !message.is_ephemeral && message.subtype !== "tombstone";
  return h(
    `article.${message.is_ephemeral ? "ephemeral" : ""}.${thread.open ? "open" : ""}`,
    { "aria-label": `Message from ${name}`, "data-ts": message.ts },
    avatar(user, name),
    h(
      "div.body",
      {},
      message.is_ephemeral && h("small", {}, "Only visible to you"),
      h(
        "div.byline",
        {},
        h("strong", {}, name),
        badge && h("span.badge", {}, badge),
        h("time", {}, date(message.ts, today ? "{time}" : "{date_short}")),
      ),
      editing ? editor(place) : body,
      message.reactions && h("div.reactions", {}, message.reactions.map((r) => tally(message, r))),
      thread.count > 0 && threadLink(message, thread),
    ),
    live && !editing && tools(place, message, inThread),
  );
}

function avatar(user, name) {
  const index = Object.keys(store.world.users).indexOf(user);
  const colour = user === store.world.bot ? "bot" : `colour-${Math.abs(index) % AVATAR_COLOURS}`;
  return h(`div.avatar.${colour}`, { "aria-hidden": "true" }, [...name][0]);
}

function toggle(message, name, classes, label, ...children) {
  const reactors = message.reactions?.find((each) => each.name === name)?.users ?? [];
  const mine = reactors.includes(store.world.me);
  const { channel, ts } = message;
  const attributes = {
    "aria-label": label,
    "aria-pressed": String(mine),
    title: reactors.map(nameOf).join(", "),
    onclick: () => act({ do: "react", channel, ts, name, on: !mine }),
  };
  return button(classes, attributes, emoji(name), ...children);
}

const tally = (message, { name, count }) => toggle(message, name, "tally", null, ` ${count}`);

function threadLink(message, { count, fresh, last }) {
  return button(
    "thread-link",
    { onclick: () => go({ thread: message.ts }) },
    avatar(last, nameOf(last)),
    count === 1 ? "1 reply" : `${count} replies`,
    fresh && h("span.new", {}, "New"),
  );
}

function tools(place, message, inThread) {
  const tool = (label, text, onclick) =>
    button("quiet", { "aria-label": label, title: label, onclick }, text);
  const edit = () => {
    go({ editing: { ts: message.ts, inThread, text: typed(message.text) } });
    document.getElementById("editor").focus();
  };
  const remove = async () => {
    const question = { title: "Delete message", body: "This cannot be undone.", style: "danger" };
    if (await confirmed({ ...question, yes: "Delete", no: "Cancel" })) {
      await act({ do: "delete", ...place });
    }
  };
  return h(
    "div.tools",
    { role: "toolbar", "aria-label": "Message actions" },
    QUICK_REACTIONS.map((name) => toggle(message, name, "quiet", `React with ${emoji(name)}`)),
    !inThread && tool("Reply in thread", "💬", () => go({ thread: message.ts })),
    tool("Record as decision", "Record as decision", () => act({ do: "shortcut", ...place })),
    message.user === store.world.me && [
      tool("Edit message", "✏️", edit),
      tool("Delete message", "🗑️", remove),
    ],
  );
}

function editor(place) {
  const input = h("textarea", { id: "editor", "aria-label": "Edited message", rows: 2 });
  const stop = () => go({ editing: null });
  const save = async () => (await act({ do: "edit", ...place, text: input.value })) && stop();
  input.value = store.editing.text;
  input.oninput = () => (store.editing.text = input.value);
  input.onkeydown = (event) => {
    if (event.key === "Escape") stop();
    if (!isSend(event)) return;
    event.preventDefault();
    save();
  };
  const buttons = [button("", { onclick: stop }, "Cancel"), button("primary", { onclick: save }, "Save")];
  return h("div.blocks", {}, input, h("div.actions", {}, buttons));
}
