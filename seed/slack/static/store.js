// What the sandbox says this person can see, and where they are looking.

import { toast } from "./dom.js";

const POLL_MILLISECONDS = 300;

export const store = {
  world: null,
  user: sessionStorage.getItem("user") ?? "",
  channel: null,
  thread: null,
  atHome: false,
  editing: null,
  seen: new Set(),
  draw: () => {},
};

export const nameOf = (user) =>
  store.world.users[user]?.name ?? (user === "USLACKBOT" ? "Slackbot" : user);

export const channelOf = (id) => store.world.channels.find((channel) => channel.id === id);

export function go(changes) {
  Object.assign(store, changes);
  store.draw();
}

let asked = 0;
let shown = 0;
let lastBody;

export async function refresh() {
  const turn = ++asked;
  const user = store.user;
  const body = await (await fetch(`/page/state?user=${encodeURIComponent(user)}`)).text();
  if (turn < shown || user !== store.user || body === lastBody) return;
  [shown, lastBody] = [turn, body];
  go({ world: JSON.parse(body) });
}

export async function poll() {
  try {
    await refresh();
  } catch (error) {
    if (!(error instanceof TypeError && /fetch|load/i.test(error.message))) throw error;
    toast("The sandbox has stopped. Start it again and reload this page.");
  } finally {
    setTimeout(poll, POLL_MILLISECONDS);
  }
}

// Resolves to {answer}, or to null once the visitor has been told what went wrong.
export async function act(action) {
  const body = JSON.stringify({ user: store.user || store.world.me, ...action });
  const result = await fetch("/page/act", { method: "POST", body })
    .then((response) => response.json())
    .catch(() => ({ error: "The sandbox could not do that. See its terminal." }));
  if (result.error) {
    toast(result.error);
    return null;
  }
  await refresh();
  return result;
}
