// Explain a typed text, and write the draft.

// Milliseconds without a key before a text is explained.
const TYPING_PAUSE = 200;
let explainTimer = 0;

function explanation({ pieces, label, confidence, step, candidates, terms, neighbours }) {
  const section = (title, items, wrap) => (items.length ? [el("h3", {}, title), el(wrap, {}, ...items)] : []);
  const verdict = el("small", {}, ` confidence ${confidence.toFixed(2)}, by ${step}`);
  return [
    el("div.panel.text", {}, ...markedText(pieces)),
    el(
      "div.panel",
      {},
      el("p.figure", {}, el("bdi", {}, worded(label)), verdict),
      ...section("In the running", candidates.map((each) => el("li", {}, labelName(each.label), bar(each.score))), "ul.choices"),
      ...section("Words that speak for it", chips(terms), "div.chips"),
    ),
    ...section("Nearest references", neighbours.map((each) => el("li", {}, preview(each.text), labelName(worded(each.label)))), "ul.panel.rows"),
  ];
}

async function explain() {
  const [text, why] = [byId("typed").value, byId("why")];
  if (!text.trim()) return why.replaceChildren();
  if (!why.hasChildNodes()) why.append(el("p.quiet", {}, "Building the model from your answers…"));
  const reply = await api("explain", { text: text.toWellFormed() });
  if (text === byId("typed").value) why.replaceChildren(...(reply ? explanation(reply) : []));
}

async function writeDraft() {
  const drafted = byId("drafted");
  drafted.replaceChildren(el("p.quiet", {}, "Drafting…"));
  const reply = await api("draft");
  if (!reply) return drafted.replaceChildren();
  const copy = el("button", {}, "Copy");
  copy.onclick = () => navigator.clipboard.writeText(reply.command).then(() => (copy.textContent = "Copied"));
  drafted.replaceChildren(
    el("p", {}, `Wrote ${counted(reply.rows, "machine-labelled row")} to `, el("bdi", {}, reply.file), ". This runs the result:"),
    el("div.panel", {}, el("pre", { id: "command" }, reply.command), copy),
    reply.note ? el("p.quiet", {}, reply.note) : "",
  );
}

byId("typed").oninput = () => {
  clearTimeout(explainTimer);
  explainTimer = setTimeout(explain, TYPING_PAUSE);
};
byId("write-draft").onclick = writeDraft;
