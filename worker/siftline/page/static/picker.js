// Choose a label: a likely one by its number, any other by a few of its letters, or a new one.
// Where a text may have several, choosing ticks or unticks a label, and Enter saves those that are ticked.

const CHOICES_SHOWN = 9;

const plain = (label) => label.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const wordsOf = (label) => plain(label).split(/[^\p{L}\p{N}]+/u).filter(Boolean);

/** How well typed letters fit a label: 0 is best, and -1 is no fit. */
function fit(typed, label) {
  const [name, words, letters] = [plain(label), wordsOf(label), plain(typed)];
  const parts = wordsOf(typed);
  return [
    name === letters,
    name.startsWith(letters),
    parts.length > 0 && parts.every((part) => words.some((word) => word.startsWith(part))),
    words.map((word) => word[0]).join("").startsWith(letters),
    name.includes(letters),
  ].indexOf(true);
}

class Picker {
  constructor(parent, onPick) {
    Object.assign(this, { onPick, likely: [], choices: [], selected: -1, ticked: new Set() });
    this.list = el("ul.choices", { id: "choices", role: "listbox", ariaLabel: "Labels" });
    this.input = el("input", {
      id: "filter",
      role: "combobox",
      ariaExpanded: "true",
      ariaLabel: "Label",
      dir: "auto",
      autocomplete: "off",
      spellcheck: false,
      placeholder: "Press a number, or type to find or add a label",
      oninput: () => this.draw(),
    });
    this.input.setAttribute("aria-controls", "choices");
    this.save = el("button.primary", { id: "save", onclick: () => this.onPick([...this.ticked]) }, el("kbd", {}, "Enter"), " Save");
    this.none = el("button", { id: "none", onclick: () => this.onPick([]) }, el("kbd", {}, "0"), " No label fits");
    this.chosen = el("div.chips", { id: "ticked", role: "status" });
    this.footer = el("div.actions", { hidden: true }, this.save, this.none, this.chosen);
    parent.append(this.input, this.list, this.footer);
  }

  get searching() {
    return this.input.value !== "";
  }

  /** Show a new text's likely labels. Until the model has any, the first few labels stand in. */
  offer(likely) {
    this.likely = likely.length ? likely : allLabels.slice(0, CHOICES_SHOWN).map((label) => ({ label }));
    this.ticked.clear();
    this.endSearch();
  }

  endSearch() {
    this.input.value = "";
    this.draw();
  }

  choose(label) {
    if (!separator) return this.onPick(label);
    if (!this.ticked.delete(label)) this.ticked.add(label);
    this.endSearch();
    this.input.focus({ preventScroll: true });
  }

  matches(typed) {
    const rank = new Map(this.likely.map(({ label }, place) => [label, place]));
    const found = allLabels
      .map((label) => ({ label, fit: fit(typed, label), rank: rank.get(label) ?? CHOICES_SHOWN }))
      .filter((each) => each.fit >= 0)
      .sort((one, other) => one.fit - other.fit || one.rank - other.rank || one.label.length - other.label.length);
    const isNew = !found.some((each) => each.fit === 0);
    return [...found.slice(0, CHOICES_SHOWN - isNew), ...(isNew ? [{ label: typed, isNew }] : [])];
  }

  draw() {
    const typed = this.input.value.trim();
    const searched = [...this.ticked].filter((label) => !this.likely.some((each) => each.label === label));
    this.choices = typed ? this.matches(typed) : [...this.likely, ...searched.map((label) => ({ label }))];
    this.list.replaceChildren(
      ...this.choices.map(({ label, score, isNew }, place) =>
        el(
          "li",
          { id: `choice-${place}`, role: "option", ariaChecked: separator ? `${this.ticked.has(label)}` : null, onclick: () => this.choose(label) },
          isNew ? el("span.new", {}, "New label") : this.searching || place >= CHOICES_SHOWN ? "" : el("kbd", {}, `${place + 1}`),
          labelName(label),
          score === undefined ? "" : bar(score),
        ),
      ),
    );
    this.footer.hidden = !separator;
    this.save.disabled = !this.ticked.size;
    this.none.disabled = this.ticked.size > 0;
    this.chosen.replaceChildren(...chips([...this.ticked]));
    this.select(typed ? 0 : -1);
  }

  select(place) {
    this.selected = place;
    [...this.list.children].forEach((item, at) => (item.ariaSelected = `${at === place}`));
    this.input.setAttribute("aria-activedescendant", place < 0 ? "" : `choice-${place}`);
  }

  /** Act on a key, and say whether it was one of ours. */
  press(event) {
    // By the key's place, so that the digits work unshifted on any keyboard layout.
    const digit = /^\d$/.test(event.key) ? event.key : /^Digit(\d)$/.exec(event.shiftKey ? "" : event.code)?.[1];
    if (digit === "0" && separator && !this.searching) {
      if (!event.repeat) this.none.click();
    } else if (digit > 0 && !this.searching) {
      if (this.choices[digit - 1] && !event.repeat) this.choose(this.choices[digit - 1].label);
    } else if (event.key === "ArrowDown") {
      this.select(Math.min(this.selected + 1, this.choices.length - 1));
    } else if (event.key === "ArrowUp") {
      this.select(Math.max(this.selected - 1, 0));
    } else if (event.key === "Enter" && event.target === this.input) {
      if (this.choices[this.selected]) this.choose(this.choices[this.selected].label);
      else if (!event.repeat) this.save.click();
    } else if (event.key === "Escape") {
      if (this.searching) this.endSearch();
      else this.offer(this.likely);
    } else {
      return false;
    }
    return true;
  }
}
