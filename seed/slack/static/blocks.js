// Block Kit, drawn. `place` says where a block lives: {channel, ts} or {view}.

import { button, confirmed, h, isSend } from "./dom.js";
import { act, nameOf, store } from "./store.js";
import { isWebAddress, mrkdwn, plain, richText, textObject } from "./text.js";

// As in Slack, an entry outlives an update for as long as its ids stay the same.
const entries = new Map();

const idOf = (place, block, control) =>
  encodeURIComponent([place.view ?? place.ts, block.block_id, control.action_id]);

const takesMany = (control) => /^(multi_|checkboxes)/.test(control.type);

export function valueOf(place, block, control) {
  const id = idOf(place, block, control);
  if (entries.has(id)) return entries.get(id);
  const initial = Object.entries(control).find(([key]) => key.startsWith("initial_"))?.[1];
  const bare = (each) => each?.value ?? each;
  return takesMany(control) ? (initial ?? []).map(bare) : String(bare(initial) ?? "");
}

export function drawBlock(place, block, error) {
  const draw = (control) => drawControl(place, block, control);
  switch (block.type) {
    case "header":
      return h("h3", {}, plain(block.text));
    case "divider":
      return h("hr");
    case "section": {
      const fields = block.fields?.map((field) => h("div", {}, textObject(field)));
      const text = block.text && textObject(block.text);
      const body = h("div.text", {}, text, fields && h("div.fields", {}, fields));
      return h("div.section", {}, body, block.accessory && draw(block.accessory));
    }
    case "context": {
      const part = (each) => h("div.text", {}, each.alt_text ?? textObject(each));
      return h("div.context", {}, block.elements.map(part));
    }
    case "actions":
      return h("div.actions", {}, block.elements.map(draw));
    case "rich_text":
      return h("div.text", {}, block.elements.map(richText));
    case "markdown":
      return h("div.text", {}, mrkdwn(block.text.replaceAll("**", "*")));
    case "data_visualization":
      return barChart(block);
    case "input":
      return h(
        `div.input.${error ? "invalid" : ""}`,
        {},
        h("div.label", {}, plain(block.label), block.optional && h("small", {}, " (optional)")),
        draw(block.element),
        error && h("div.error", { role: "alert" }, error),
        block.hint && h("small", {}, plain(block.hint)),
      );
    default:
      return h("div.context", {}, `The sandbox does not draw ${block.type} blocks.`);
  }
}

// Every kind of chart that has series is drawn as bars.
function barChart({ title, chart: { series = [], axis_config: axes } }) {
  const most = Math.max(1, ...series.flatMap((each) => each.data.map((point) => point.value)));
  const bar = (label) => (each, index) => {
    const { value } = each.data.find((point) => point.label === label);
    const fill = h(`div.fill.series-${index % 2}`);
    fill.style.height = `${(60 * value) / most}px`;
    return h("div.bar", { title: `${each.name} in ${label}: ${value}` }, String(value), fill);
  };
  const group = (label) => h("div", {}, h("div.bars", {}, series.map(bar(label))), label);
  const key = (each, index) => h("small", {}, h(`span.fill.series-${index % 2}`), each.name);
  return h(
    "figure.chart",
    {},
    h("figcaption", {}, h("b", {}, title), series.map(key)),
    h("div.groups", {}, axes?.categories.map(group)),
  );
}

function drawControl(place, block, control) {
  const id = idOf(place, block, control);
  const dispatch = async (value) => {
    if (control.confirm && !(await confirmed(question(control.confirm)))) return;
    if (isWebAddress(control.url ?? "")) openLink(control.url);
    await act({ do: "operate", ...place, control: [block.block_id, control.action_id], value });
  };
  if (control.type === "image") return h("small", {}, control.alt_text);
  if (control.text) {
    const attributes = { "aria-label": control.accessibility_label, onclick: () => dispatch() };
    return button(control.style ?? "", attributes, plain(control.text));
  }
  const label = block.label ?? control.placeholder ?? { text: "Options" };
  const field = {
    attributes: { id, "aria-label": plain(label) },
    placeholder: control.placeholder ? plain(control.placeholder) : "",
    value: valueOf(place, block, control),
    keep: (value) => control.type !== "overflow" && entries.set(id, value),
    dispatch: (block.type !== "input" || block.dispatch_action) && dispatch,
  };
  const options = optionsOf(control);
  if (!options) return textField(field, control);
  const ticks = takesMany(control) || control.type === "radio_buttons";
  return (ticks ? tickList : menu)(field, control, options);
}

// Links into the sandbox are followed in place; the page listens for this event.
export function openLink(url) {
  if (url.startsWith(`${location.origin}/archives/`)) {
    dispatchEvent(new CustomEvent("permalink", { detail: url }));
  } else {
    open(url, "_blank", "noreferrer");
  }
}

const question = (confirm) => ({
  title: confirm.title ? plain(confirm.title) : "Are you sure?",
  body: textObject(confirm.text),
  yes: confirm.confirm ? plain(confirm.confirm) : "Yes",
  no: confirm.deny ? plain(confirm.deny) : "Cancel",
  style: confirm.style ?? "primary",
});

function optionsOf(control) {
  const option = (value, text) => ({ value, text: { text } });
  if (control.type.includes("users")) return store.world.people.map((id) => option(id, nameOf(id)));
  if (/channels|conversations/.test(control.type)) {
    const conversations = store.world.channels.filter((conversation) => !conversation.is_im);
    return conversations.map((conversation) => option(conversation.id, `#${conversation.name}`));
  }
  return control.options ?? control.option_groups?.flatMap((group) => group.options);
}

function textField({ attributes, placeholder, value, keep, dispatch }, control) {
  const type = { datepicker: "date", timepicker: "time" }[control.type];
  const input = control.multiline
    ? h("textarea", { ...attributes, placeholder, rows: 3 })
    : h("input", { ...attributes, placeholder, type });
  input.value = value;
  input.oninput = () => keep(input.value);
  input.onkeydown = (event) => {
    if (!dispatch || !isSend(event)) return;
    event.preventDefault();
    dispatch(input.value);
  };
  return input;
}

function menu({ attributes, placeholder, value, keep, dispatch }, control, options) {
  const select = h(
    "select",
    attributes,
    new Option(control.type === "overflow" ? "⋯" : placeholder || "Select an item", ""),
    options.map((option) => new Option(plain(option.text), option.value)),
  );
  select.value = value;
  select.onchange = () => {
    keep(select.value);
    if (dispatch && select.value) dispatch(select.value);
    if (control.type === "overflow") select.value = "";
  };
  return select;
}

function tickList({ attributes, value, keep, dispatch }, control, options) {
  const type = takesMany(control) ? "checkbox" : "radio";
  const tick = (option) => {
    const checked = [value].flat().includes(option.value);
    const box = h("input", { type, name: attributes.id, value: option.value, checked });
    const description = option.description && h("small", {}, textObject(option.description));
    return h("label", {}, box, h("span", {}, textObject(option.text), description));
  };
  const list = h("div.ticks", { ...attributes, role: "group" }, options.map(tick));
  list.onchange = () => {
    const ticked = [...list.querySelectorAll(":checked")].map((box) => box.value);
    const chosen = takesMany(control) ? ticked : ticked[0];
    keep(chosen);
    if (dispatch) dispatch(chosen);
  };
  return list;
}
