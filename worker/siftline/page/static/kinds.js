// Groups of texts that fit no label. Naming one answers the examples that are ticked, and no others.

function groupPanel({ size, words, examples }) {
  const ticks = examples.map(({ key }) => el("input", { type: "checkbox", checked: true, value: key }));
  const name = el("input", { dir: "auto", placeholder: "A name for this kind", ariaLabel: "A name for this kind" });
  name.setAttribute("list", "label-names");
  const naming = el("div.naming", {}, name, el("button.primary", { onclick: save }, "Name it"));
  const panel = el(
    "div.panel.group",
    {},
    el("div.chips", {}, ...chips(words), el("span.quiet", {}, counted(size, "text"))),
    ...examples.map(({ text }, place) => el("label.example", {}, ticks[place], preview(text))),
    naming,
  );
  name.onkeydown = (event) => event.key === "Enter" && !event.isComposing && save();

  async function save() {
    const [label, keys] = [name.value.trim(), ticks.filter((tick) => tick.checked).map((tick) => tick.value)];
    const give = (given) => api("answer", { tab: TAB, labels: Object.fromEntries(keys.map((key) => [key, given])) });
    if (!label || !keys.length || !(await give(typedAnswer(label)))) return;
    const takeBack = async () => (await give(null)) && (saved.replaceWith(naming), name.focus());
    const note = el("span.preview", {}, `${counted(keys.length, "text")} saved as `, el("bdi", {}, label));
    const saved = el("div.naming", {}, note, el("button", { onclick: takeBack }, "Undo"));
    naming.replaceWith(saved);
    (panel.nextElementSibling?.querySelector(".naming input") ?? saved.lastChild).focus();
  }
  return panel;
}

async function showKinds() {
  const groups = byId("groups");
  groups.replaceChildren(el("p.panel.empty", {}, "Looking for groups…"));
  const found = (await api("kinds"))?.groups ?? [];
  groups.replaceChildren(...(found.length ? found.map(groupPanel) : [el("p.panel.empty", {}, "No group stands out.")]));
  groups.querySelector(".naming input")?.focus({ preventScroll: true });
}
