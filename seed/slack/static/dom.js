// Building and updating elements. Strings only ever become text nodes.

export const $ = (selector) => document.querySelector(selector);

// h("button.primary", {onclick}, "Save"). Empty children and attributes are left out.
export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element[key] = value;
    else if (value) element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const button = (classes, attributes, ...children) =>
  h(`button.${classes}`, { type: "button", ...attributes }, ...children);

const drawnFrom = new WeakMap();

// Draws [data, draw] pairs into a parent. A child whose data is unchanged is
// not touched, so it keeps its focus, selection and typed text.
export function sync(parent, items) {
  const focused = parent.contains(document.activeElement) && document.activeElement;
  const old = new Map([...parent.children].map((child) => [drawnFrom.get(child), child]));
  const wanted = items.map(([data, draw]) => {
    const signature = JSON.stringify(data);
    const child = old.get(signature) ?? draw();
    old.delete(signature);
    drawnFrom.set(child, signature);
    return child;
  });
  old.forEach((child) => child.remove());
  wanted.forEach((child, index) => {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index]);
  });
  if (focused?.id && !focused.isConnected) {
    const successor = document.getElementById(focused.id);
    successor?.focus();
    successor?.setSelectionRange?.(focused.selectionStart, focused.selectionEnd);
  }
}

let toastTimer;

export function toast(text) {
  const element = $("#toast");
  element.textContent = text;
  element.togglePopover(true);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.togglePopover(false), 5000);
}

export function confirmed({ title, body, yes, no, style }) {
  return new Promise((resolve) => {
    const dialog = h(
      "dialog",
      { role: "alertdialog", "aria-label": title },
      h(
        "form",
        { method: "dialog" },
        h("h2", {}, title),
        h("div.blocks.text", {}, body),
        h("footer", {}, h("button", {}, no), h(`button.${style}`, { value: "yes" }, yes)),
      ),
    );
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
    document.body.append(dialog);
    dialog.showModal();
  });
}

// Enter sends, Shift+Enter breaks the line, and an input method keeps its own Enter.
export const isSend = (event) => event.key === "Enter" && !event.shiftKey && !event.isComposing;
