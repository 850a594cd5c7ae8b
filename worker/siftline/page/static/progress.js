// The side panel: the accuracy estimate, the answers for each label, and the labels that are confused.

let allLabels = [];
let lastProgress = "";
/** What parts the labels of one answer where they are typed. It is null unless a text may have several. */
let separator = null;

/** The answer that typed text stands for. A known label stays whole, even if it holds the separator. */
function typedAnswer(typed) {
  if (!separator) return typed;
  if (allLabels.includes(typed)) return [typed];
  return typed === "[]" ? [] : typed.split(separator).map((part) => part.trim()).filter(Boolean);
}

const asTyped = (label) => (separator ? label.join(` ${separator} `) || "[]" : label);

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function curveChart(curve) {
  const [left, right, top, bottom] = [30, 260, 6, 96];
  const most = curve.at(-1).answers;
  const x = (answers) => left + ((right - left) * answers) / most;
  const y = (share) => bottom - (bottom - top) * share;
  const points = (field, from = curve) => from.map((each) => `${x(each.answers)},${y(each[field])}`).join(" ");
  return svg(
    "svg",
    { viewBox: "0 0 266 112", role: "img", "aria-label": "The accuracy estimate and its interval, by the number of answers" },
    ...[0, 0.5, 1].flatMap((share) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(share), y2: y(share) }),
      svg("text", { x: left - 4, y: y(share) + 3, "text-anchor": "end" }, percent(share)),
    ]),
    svg("polygon", { class: "band", points: `${points("high")} ${points("low", curve.toReversed())}` }),
    svg("polyline", { class: "line", points: points("accuracy") }),
    svg("circle", { cx: x(most), cy: y(curve.at(-1).accuracy), r: 3 }),
    svg("text", { x: left, y: 109 }, "0"),
    svg("text", { x: right, y: 109, "text-anchor": "end" }, counted(most, "answer")),
  );
}

function accuracy({ curve, random, random_needed: needed }) {
  if (!curve.length) {
    const wait = random < needed ? `The estimate starts at ${needed} of those; you have ${random}.` : "The first estimate is on its way.";
    return [el("p.quiet", {}, `Every fifth text is drawn at random. ${wait}`)];
  }
  const { accuracy: share, low, high } = curve.at(-1);
  const interval = el("small", {}, ` 95% interval ${percent(low)} to ${percent(high)}`);
  return [el("p.figure", {}, percent(share), interval), separator ? el("p.quiet", {}, "of texts get all their labels right") : "", curveChart(curve)];
}

function showProgress(progress) {
  const { labels, confused, restored } = progress;
  separator = progress.separator;
  const place = progress.book.split(/[\\/]/).at(-1);
  byId("saved").textContent = `${progress.learning ? "Learning · " : ""}Saved in ${place}`;
  byId("saved").title = progress.book;
  const mended = `Another program saved an older copy of ${progress.book}. ${counted(restored, "answer")} written again.`;
  showBanner("notice", progress.fault || (restored ? mended : ""));

  const shown = JSON.stringify({ ...progress, learning: null });
  if (shown === lastProgress) return;
  lastProgress = shown;
  if (JSON.stringify(allLabels) !== JSON.stringify(labels.map(([label]) => label))) {
    allLabels = labels.map(([label]) => label);
    byId("label-names").replaceChildren(...allLabels.map((value) => el("option", { value })));
  }
  byId("accuracy").replaceChildren(...accuracy(progress));
  byId("total").textContent = `${progress.answers.toLocaleString("en")} of ${counted(progress.texts, "text")}`;
  const most = Math.max(1, ...labels.map(([, count]) => count));
  byId("counts").replaceChildren(
    ...labels
      .toSorted((one, other) => other[1] - one[1])
      .map(([label, count]) => el("li", {}, labelName(label), bar(count / most), el("b", {}, `${count}`))),
  );
  const pairs = confused.map(([one, other, count]) =>
    el("li", {}, el("span.name", {}, el("bdi", {}, one), " ↔ ", el("bdi", {}, other)), el("b", {}, `${count}`)),
  );
  byId("confused").replaceChildren(...(pairs.length ? pairs : [el("li.quiet", {}, "None so far.")]));
}
