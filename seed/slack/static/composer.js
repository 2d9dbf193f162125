// The box that messages are typed in, with a draft for each place and completion of names.

import { button, isSend } from "./dom.js";
import { act, nameOf, store } from "./store.js";

// Returns a function that points the composer at a {channel, thread_ts}.
export function composer(form) {
  const input = form.querySelector("textarea");
  const suggestions = form.querySelector(".suggestions");
  const drafts = new Map();
  let place;
  let key;

  function suggest() {
    const word = input.value.match(/(?<=^|\s)@\S*$|^\/\w*$/)?.[0] ?? "";
    const names = [store.world.bot, ...store.world.people].map((user) => `@${nameOf(user)}`);
    const fits = (name) => word && name.toLowerCase().startsWith(word.toLowerCase());
    const choose = (name) => () => {
      input.value = `${input.value.slice(0, -word.length)}${name} `;
      input.focus();
      suggest();
    };
    const choices = ["/slipmark", ...names].filter(fits);
    suggestions.replaceChildren(...choices.map((n) => button("", { onclick: choose(n) }, n)));
  }

  input.oninput = suggest;
  input.onkeydown = (event) => {
    if (event.key === "Tab" && !event.shiftKey && suggestions.firstChild) {
      suggestions.firstChild.click();
    } else if (isSend(event)) {
      form.requestSubmit();
    } else {
      return;
    }
    event.preventDefault();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    const [text, sentFrom] = [input.value, key];
    if (!text.trim()) return;
    input.value = "";
    suggest();
    if (await act({ do: "say", ...place, text })) return;
    // Give back what could not be sent.
    if (key === sentFrom) input.value = text + input.value;
    else drafts.set(sentFrom, text);
  };

  return (next) => {
    const nextKey = [store.world.me, next.channel, next.thread_ts].join();
    if (nextKey === key) return;
    if (key) {
      drafts.set(key, input.value);
      input.value = drafts.get(nextKey) ?? "";
    }
    [place, key] = [next, nextKey];
    suggest();
  };
}
