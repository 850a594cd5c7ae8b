// One text at a time. The next one appears only once the answer is safe.

const TAB = crypto.randomUUID();
const picker = new Picker(byId("answer-picker"), answer);
/** What undo takes back, the latest last: the text's key, and whether it was answered or skipped. */
const taken = [];
let card = null;
/** While a request is on its way, keys are ignored: they were meant for the text that is still shown. */
let waiting = false;

function showCard(next) {
  card = next;
  byId("question").hidden = byId("skip").disabled = !card;
  byId("done").hidden = Boolean(card);
  byId("undo").disabled = !taken.length;
  if (!card) return;
  const text = byId("text");
  text.dataset.key = card.key;
  text.replaceChildren(...markedText(card.pieces));
  const said = [...text.querySelectorAll(".said")].find((piece) => piece.textContent.trim());
  text.scrollTop = said && said.offsetTop > text.clientHeight / 2 ? said.offsetTop - 40 : 0;
  picker.offer(card.likely);
  picker.input.focus({ preventScroll: true });
}

async function step(action, body, onDone = () => {}) {
  if (waiting) return;
  waiting = true;
  const reply = await api(action, { tab: TAB, ...body });
  waiting = false;
  if (!reply) return;
  onDone();
  showCard(reply.card);
}

function answer(label) {
  const { key } = card;
  step("answer", { labels: { [key]: label } }, () => {
    taken.push({ key, answered: true });
    byId("last").replaceChildren("Saved as ", el("bdi", {}, worded(label)));
  });
}

function skip() {
  if (!card) return;
  const { key } = card;
  step("skip", { key }, () => {
    taken.push({ key, answered: false });
    byId("last").textContent = "Skipped";
  });
}

function undo() {
  if (!taken.length) return;
  const { key, answered } = taken.at(-1);
  step("undo", { key, labels: answered ? { [key]: null } : {} }, () => {
    taken.pop();
    byId("last").textContent = "Taken back";
  });
}

function pressWhileAnswering(event) {
  const withControl = event.ctrlKey || event.metaKey;
  if (!picker.searching && (withControl ? event.key === "z" : event.key === "ArrowLeft")) {
    if (!event.repeat) undo();
  } else if (withControl || !card) {
    return false;
  } else if (!picker.searching && event.key === "ArrowRight") {
    if (!event.repeat) skip();
  } else if (event.key === "PageDown" || event.key === "PageUp") {
    byId("text").scrollBy(0, byId("text").clientHeight * (event.key === "PageDown" ? 0.8 : -0.8));
  } else if (!picker.press(event)) {
    // A letter starts a search, wherever the focus is.
    if (event.key.length === 1 && event.key !== " ") picker.input.focus();
    return false;
  }
  return true;
}

byId("skip").onclick = skip;
byId("undo").onclick = undo;
