// The page as a whole: the sidebar, the open channel and thread, and the guide.

import { openLink } from "./blocks.js";
import { composer } from "./composer.js";
import { $, button, h, sync, toast } from "./dom.js";
import { drawMessages, isNew, isReply, repliesTo } from "./messages.js";
import { act, channelOf, go, nameOf, poll, refresh, store } from "./store.js";
import { mrkdwn } from "./text.js";
import { drawHome, drawModal } from "./views.js";

const pointComposer = composer($("#composer"));
const pointReplier = composer($("#replier"));
const noticed = new Set();
let started = false;

function draw() {
  const { world } = store;
  if (!world.me) return toast("Nobody is in this workspace yet.");
  if (!started) start();
  if (!channelOf(store.channel)) Object.assign(store, { channel: world.channels[0].id, thread: null });
  const conversation = channelOf(store.channel);
  noticeReplies(conversation);
  drawThread(conversation);
  drawMain(conversation);
  drawSidebar();
  drawModal();
}

function start() {
  started = true;
  const { channels, guide, can_ask: canAsk } = store.world;
  for (const message of channels.flatMap((conversation) => conversation.messages)) store.seen.add(message.ts);
  $("#panel").hidden = !guide.length && !canAsk;
  $("#guide").hidden = !guide.length;
  $("#guide ol").append(...guide.map((step) => h("li", {}, mrkdwn(step))));
  $("#ask").hidden = !canAsk;
  Object.assign(store, destination(location.href));
}

// The app answers in threads, so its new replies open theirs, unless a reply is being written.
function noticeReplies(conversation) {
  for (const message of store.world.channels.flatMap((each) => each.messages)) {
    const fromApp = message.user === store.world.bot || message.is_ephemeral;
    const news = fromApp && isReply(message) && isNew(message) && !noticed.has(message.ts);
    const busy = store.atHome || store.editing || (store.thread && $("#replier textarea").value);
    if (news && message.channel === conversation.id && !busy) store.thread = message.thread_ts;
    noticed.add(message.ts);
  }
}

function drawMain(conversation) {
  const bot = nameOf(store.world.bot);
  const title = conversation.is_im ? bot : channelLabel(conversation);
  $("#title").textContent = store.atHome ? bot : title;
  $("#subtitle").textContent = store.atHome ? "App Home" : describe(conversation);
  $("#home").hidden = !store.atHome;
  $("#messages").hidden = $("#composer").hidden = store.atHome;
  if (store.atHome) return drawHome();
  const roots = conversation.messages.filter((m) => !isReply(m) || m.subtype === "thread_broadcast");
  drawMessages($("#messages"), conversation, roots, { inThread: false });
  $("#composer textarea").placeholder = `Message ${title}`;
  pointComposer({ channel: conversation.id, thread_ts: null });
}

const channelLabel = (conversation) => (conversation.is_private ? `🔒 ${conversation.name}` : `#${conversation.name}`);

function describe(conversation) {
  if (conversation.is_im) return "Direct message";
  const notes = [conversation.is_private && "Private", conversation.is_shared && "Shared with another company"];
  return [...notes, !conversation.is_member && "The app is not in this channel"].filter(Boolean).join(" · ");
}

function drawThread(conversation) {
  const parent = conversation.messages.find((message) => message.ts === store.thread);
  $("#thread").hidden = !parent || store.atHome;
  if ($("#thread").hidden) return;
  drawMessages($("#replies"), conversation, [parent, ...repliesTo(conversation, parent.ts)], { inThread: true });
  pointReplier({ channel: conversation.id, thread_ts: parent.ts });
}

function drawSidebar() {
  const { channels, connected, me, people, users } = store.world;
  const person = (id) => {
    const { name, kind } = users[id];
    const label = ["guest", "outsider"].includes(kind) ? `${name} (${kind})` : name;
    return [[id, label], () => new Option(label, id)];
  };
  sync($("#person"), people.map(person));
  $("#person").value = people.includes(store.user) ? store.user : me;
  const entry = (conversation, label) => {
    const current = !store.atHome && conversation.id === store.channel;
    return navigation(label, current, conversation.messages.filter(isNew).length, () => {
      go({ channel: conversation.id, thread: null, atHome: false, editing: null });
      if (conversation.is_im) act({ do: "open", tab: "messages" });
    }, conversation.id);
  };
  const shared = channels.filter((conversation) => !conversation.is_im);
  sync($("#channels"), shared.map((conversation) => entry(conversation, channelLabel(conversation))));
  sync($("#app"), [
    navigation("App Home", store.atHome, 0, openHome),
    entry(channels.find((conversation) => conversation.is_im), "Direct message"),
  ]);
  $("#connection").textContent = connected ? "The app is connected" : "The app is not connected";
  $("#connection").classList.toggle("connected", connected);
}

function navigation(label, current, unread, onclick, id) {
  const attributes = { "aria-label": label, "aria-current": current && "page", onclick };
  const count = unread > 0 && h("span.new", {}, String(unread));
  return [[id, label, current, unread], () => button("", attributes, h("span", {}, label), count)];
}

function openHome() {
  go({ atHome: true });
  act({ do: "open", tab: "home" });
}

// Where a permalink leads, if it is one and this person can see it.
function destination(url) {
  const [, channel, seconds, fraction] = url.match(/\/archives\/(\w+)(?:\/p(\d+)(\d{6}))?/) ?? [];
  if (!channel) return {};
  const message = channelOf(channel)?.messages.find((m) => m.ts === `${seconds}.${fraction}`);
  if (seconds && !message) toast("That message is deleted, or in a channel that you cannot see.");
  if (!channelOf(channel)) return {};
  return { channel, thread: message?.thread_ts ?? message?.ts, atHome: false };
}

$("#person").onchange = async ({ target }) => {
  sessionStorage.setItem("user", target.value);
  const inDirect = channelOf(store.channel).is_im;
  Object.assign(store, { user: target.value, editing: null });
  await refresh();
  if (inDirect) go({ channel: store.world.channels.find((conversation) => conversation.is_im).id });
  if (store.atHome) openHome();
};

$("#close-thread").onclick = () => go({ thread: null });

$("#ask").onsubmit = async (event) => {
  event.preventDefault();
  $("#answer").textContent = "Asking…";
  const result = await act({ do: "ask", text: $("#question").value });
  $("#answer").textContent = result?.answer ?? "";
  $("#answer").scrollIntoView({ block: "nearest" });
};

addEventListener("permalink", (event) => go(destination(event.detail)));
addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link) return;
  event.preventDefault();
  openLink(link.href);
});

store.draw = draw;
poll();
