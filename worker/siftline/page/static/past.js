// Search the past answers, and change or remove one.

function pastRow({ key, text, label }) {
  const input = el("input", { value: asTyped(label), dir: "auto", ariaLabel: "Label" });
  input.setAttribute("list", "label-names");
  const give = async (given) => {
    const saved = await api("answer", { tab: TAB, labels: { [key]: given } });
    if (saved) byId("found").textContent = given === null ? "Removed." : "Changed.";
    return saved;
  };
  input.onchange = async () => {
    const typed = input.value.trim();
    if (typed && (await give(typedAnswer(typed)))) label = typedAnswer(typed);
    input.value = asTyped(label);
  };
  const remove = async () => (await give(null)) && (row.remove(), byId("search").focus());
  const row = el("li", {}, preview(text), input, el("button", { onclick: remove }, "Remove"));
  row.dataset.key = key;
  return row;
}

/** A row that is being edited stays where it is: taking it away would save a half-typed label. */
function drawPast(answers) {
  const list = byId("past-rows");
  const edited = list.querySelector("li:focus-within");
  const rows = answers.map(pastRow);
  if (!edited) return list.replaceChildren(...rows);
  const place = answers.findIndex(({ key }) => key === edited.dataset.key);
  for (const row of [...list.children]) if (row !== edited) row.remove();
  edited.before(...rows.slice(0, Math.max(place, 0)));
  edited.after(...rows.slice(place + 1));
}

async function showPast() {
  const text = byId("search").value;
  const reply = await api("past", { text });
  // The answer to an earlier search may come late.
  if (!reply || text !== byId("search").value) return;
  const cut = reply.found > reply.rows.length ? `, of which the newest ${reply.rows.length} are shown` : "";
  if (!byId("past-rows").matches(":focus-within")) byId("found").textContent = counted(reply.found, "answer") + cut;
  drawPast(reply.rows);
}

byId("search").oninput = showPast;
