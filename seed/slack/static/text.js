// Slack's three kinds of text: plain_text, mrkdwn and rich_text.

import { h } from "./dom.js";
import { channelOf, nameOf } from "./store.js";

const EMOJI = new Map(
  `white_check_mark ✅ heavy_check_mark ✔️ ballot_box_with_check ☑️ x ❌ +1 👍 thumbsup 👍 -1 👎
  hourglass ⌛ hourglass_flowing_sand ⏳ warning ⚠️ no_entry ⛔ no_entry_sign 🚫 lock 🔒 key 🔑
  scales ⚖️ memo 📝 pencil2 ✏️ pushpin 📌 link 🔗 mag 🔍 eyes 👀 tada 🎉 wave 👋 robot_face 🤖
  repeat 🔁 arrows_counterclockwise 🔄 leftwards_arrow_with_hook ↩️ arrow_right ➡️ question ❓
  wastebasket 🗑️ file_cabinet 🗄️ file_folder 📁 package 📦 ledger 📒 scroll 📜 bookmark 🔖 bulb 💡
  information_source ℹ️ speech_balloon 💬 raised_hand ✋ zzz 💤 rocket 🚀 smile 😄 shield 🛡️
  large_green_circle 🟢 large_yellow_circle 🟡 large_orange_circle 🟠 large_blue_circle 🔵
  red_circle 🔴 white_circle ⚪ black_circle ⚫ triangular_flag_on_post 🚩`
    .match(/\S+ \S+/g)
    .map((pair) => pair.split(" ")),
);
const STYLES = { "*": "strong", _: "em", "~": "s" };
const RICH_STYLES = { bold: "strong", italic: "em", strike: "s", code: "code" };
const INLINE =
  /<([^<>]+)>|`([^`\n]+)`|(?<![\p{L}\p{N}])([*_~])(?=\S)((?:<[^<>]+>|[^<\n])+?)(?<=\S)\3(?![\p{L}\p{N}])/gu;
const ANGLED = /<([^<>|]*)(?:\|([^<>]*))?>/g;

export const emoji = (name) => EMOJI.get(name.split("::")[0]) ?? `:${name}:`;

const decoded = (text) =>
  text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");

const withEmoji = (text) => text.replace(/:([\w+-]+):/g, (_, name) => emoji(name));

export const plain = (object) =>
  object.emoji === false ? decoded(object.text) : withEmoji(decoded(object.text));

export const textObject = (object) =>
  object.type === "mrkdwn" ? mrkdwn(object.text) : plain(object);

export const isWebAddress = (url) => /^(https?:\/\/|mailto:)/i.test(url);

// A stored message as its author would type it.
export const typed = (text) =>
  decoded(
    text.replace(ANGLED, (form, target, label) => {
      if (target[0] === "@") return `@${nameOf(target.slice(1))}`;
      if (target[0] === "#") return `#${channelOf(target.slice(1))?.name ?? label}`;
      return label || target[0] === "!" ? form : target;
    }),
  );

export function mrkdwn(text) {
  return text.split(/\n?```\n?([^]*?)\n?```\n?/).map((part, index) => {
    if (index % 2) return h("pre", {}, typed(part));
    return part
      .split(/((?:^(?:&gt;|>).*\n?)+)/m)
      .map((lines, quoted) =>
        quoted % 2
          ? h("blockquote", {}, inline(lines.replace(/^(&gt;|>) ?/gm, "").trimEnd()))
          : inline(lines),
      );
  });
}

function inline(text) {
  const parts = [];
  let end = 0;
  for (const match of text.matchAll(INLINE)) {
    const [whole, form, code, mark, marked] = match;
    parts.push(plain({ text: text.slice(end, match.index) }));
    if (form) parts.push(angled(form));
    else if (code) parts.push(h("code", {}, typed(code)));
    else parts.push(h(STYLES[mark], {}, inline(marked)));
    end = match.index + whole.length;
  }
  return [...parts, plain({ text: text.slice(end) })];
}

function angled(form) {
  const [target, label] = decoded(form).split(/\|(.*)/s);
  if (target.startsWith("@")) return mention(`@${nameOf(target.slice(1))}`);
  if (target.startsWith("#")) return channelMention(target.slice(1));
  if (target.startsWith("!date^")) {
    const [, seconds, format, url] = target.split("^");
    const text = date(seconds, format ?? "", label);
    return url ? link(url, text) : text;
  }
  if (target.startsWith("!")) return mention(label ?? target.replace(/^!(subteam\^)?/, "@"));
  return isWebAddress(target) ? link(target, label) : `<${decoded(form)}>`;
}

const mention = (text) => h("span.mention", {}, text);

const channelMention = (id) => mention(`#${channelOf(id)?.name ?? "private-channel"}`);

const link = (url, label) =>
  isWebAddress(url)
    ? h("a", { href: url, target: "_blank", rel: "noreferrer" }, label || url)
    : label || url;

export function date(seconds, format, fallback) {
  const when = new Date(seconds * 1000);
  if (isNaN(when)) return fallback;
  const tokens = {
    date: { dateStyle: "long" },
    date_short: { dateStyle: "medium" },
    date_long: { dateStyle: "full" },
    date_num: { dateStyle: "short" },
    time: { timeStyle: "short" },
    time_secs: { timeStyle: "medium" },
  };
  const today = when.toDateString() === new Date().toDateString();
  const text = format.replace(/\{(\w+?)(_pretty)?\}/g, (token, name, pretty) => {
    if (!Object.hasOwn(tokens, name)) return token;
    return pretty && today ? "today" : when.toLocaleString(undefined, tokens[name]);
  });
  return !text || text.includes("{") ? (fallback ?? when.toLocaleString()) : text;
}

export function richText(part) {
  if (part.type === "rich_text_list") {
    const items = part.elements.map((item) => h("li", {}, richText(item)));
    return h(part.style === "ordered" ? "ol" : "ul", {}, items);
  }
  const tags = { rich_text_quote: "blockquote", rich_text_preformatted: "pre" };
  return h(tags[part.type] ?? "div", {}, part.elements.map(styled));
}

const styled = (element) =>
  Object.entries(RICH_STYLES).reduce(
    (inner, [style, tag]) => (element.style?.[style] ? h(tag, {}, inner) : inner),
    span(element),
  );

function span(element) {
  switch (element.type) {
    case "link":
      return link(element.url, element.text);
    case "user":
      return mention(`@${nameOf(element.user_id)}`);
    case "channel":
      return channelMention(element.channel_id);
    case "usergroup":
    case "broadcast":
      return mention(`@${element.usergroup_id ?? element.range}`);
    case "emoji":
      return emoji(element.name);
    case "date":
      return date(element.timestamp, element.format, element.fallback);
    default:
      return element.text;
  }
}
