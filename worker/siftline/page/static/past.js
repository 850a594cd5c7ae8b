// Search the past answers, and change or remove one.

function pastRow({ key, text, label }) {
  const input = el("input", { value: label, dir: "auto", ariaLabel: "Label" });
  input.setAttribute("list", "label-names");
  const give = async (given) => {
    const saved = await api("answer", { tab: TAB, labels: { [key]: given } });
    if (saved) byId("found").textContent = given === null ? "Removed." : "Changed.";
    return saved;
  };
  input.onchange = async () => {
    const typed = input.value.trim();
    if (typed && (await give(typed))) label = typed;
    input.value = label;
  };
  const remove = async () => (await give(null)) && (row.remove(), byId("search").focus());
  const row = el("li", {}, preview(text), input, el("button", { onclick: remove }, "Remove"));
  return row;
}

async function showPast() {
  const text = byId("search").value;
  const reply = await api("past", { text });
  // The answer to an earlier search may come late.
  if (!reply || text !== byId("search").value) return;
  const cut = reply.found > reply.rows.length ? `, of which the newest ${reply.rows.length} are shown` : "";
  byId("found").textContent = counted(reply.found, "answer") + cut;
  byId("past-rows").replaceChildren(...reply.rows.map(pastRow));
}

byId("search").oninput = showPast;
