// What every view shares. A user's text only ever becomes a text node, and is never parsed as HTML.
"use strict";

const TOKEN = new URLSearchParams(location.search).get("token");
// A run that cleaning set aside is folded away beyond this many characters.
const LONG_ASIDE = 240;

const byId = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** `el("li.row", {title: "…"}, child, "text")`: an element with its class, properties and children. */
function el(kind, properties = {}, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  node.classList.add(...classes);
  node.append(...children);
  return node;
}

const labelName = (label) => el("span.name", { title: label }, el("bdi", {}, label));
/** An answer in words. In multi_label mode it is a list, which may be empty. */
const worded = (label) => [label ?? []].flat().join(", ") || "No label";
const preview = (text) => el("span.preview", { dir: "auto", title: text }, text);
const chips = (words) => words.map((word) => el("bdi", {}, word));

function bar(share) {
  const filled = el("i");
  filled.style.width = percent(share);
  return el("span.bar", {}, filled);
}

function showBanner(id, message) {
  Object.assign(byId(id), { textContent: message, hidden: !message });
}

/** Ask the server. A failure is shown, and gives null. `quiet` leaves an earlier message standing. */
async function api(action, body = {}, quiet = false) {
  let message = "siftline teach does not answer. Start it again, and open the new address. Saved answers are safe.";
  try {
    const response = await fetch(`/api/${action}`, {
      method: "POST",
      headers: { "X-Siftline-Token": TOKEN, "Content-Type": "application/json" },
      body: JSON.stringify(body),
      // An answer is still sent if the tab is closed at once.
      keepalive: action === "answer",
    });
    const isJson = response.headers.get("Content-Type") === "application/json";
    const answer = isJson ? await response.json() : { error: await response.text() };
    if (response.ok) {
      if (!quiet) showBanner("error", "");
      if (answer.progress) showProgress(answer.progress);
      return answer;
    }
    message = answer.error;
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
  }
  showBanner("error", message);
  return null;
}

/** A text with its matched terms marked, and what cleaning set aside dimmed. */
function markedText(pieces) {
  return pieces.map(({ text, label, aside }) => {
    const content = label ? el("mark", { title: label }, text) : text;
    if (!aside) return el("span.said", {}, content);
    const dimmed = el("span.aside", { title: `Set aside: ${aside}` }, content);
    if (text.length <= LONG_ASIDE) return dimmed;
    const rest = text.slice(LONG_ASIDE / 2);
    const more = el("button.aside", { onclick: () => dimmed.replaceChildren(content) }, `${counted(rest.length, "more character")} of ${aside}`);
    dimmed.replaceChildren(text.slice(0, LONG_ASIDE / 2), "… ", more, "\n");
    return dimmed;
  });
}
