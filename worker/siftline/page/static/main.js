// Moving between the views, and keeping the progress current.

// Milliseconds between two looks at the progress. Each also takes in edits that other programs have made.
const PROGRESS_INTERVAL = 1500;
const VIEWS = {
  answer: () => step("card", {}),
  kinds: showKinds,
  past: () => (byId("search").focus(), showPast()),
  explain: () => (byId("typed").focus(), explain()),
  finish: () => byId("write-draft").focus(),
};
let view = "";

function openView(name) {
  view = name;
  for (const button of document.querySelectorAll("nav button")) {
    button.ariaCurrent = button.dataset.view === name ? "page" : null;
    byId(button.dataset.view).hidden = button.dataset.view !== name;
  }
  VIEWS[name]();
}

async function watchProgress() {
  await api("progress", {}, true);
  setTimeout(watchProgress, PROGRESS_INTERVAL);
}

for (const button of document.querySelectorAll("nav button")) button.onclick = () => openView(button.dataset.view);
document.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  const wanted = event.altKey && !event.ctrlKey && Object.keys(VIEWS)[/^Digit(\d)$/.exec(event.code)?.[1] - 1];
  if (wanted) openView(wanted);
  if (wanted || (view === "answer" && !event.altKey && pressWhileAnswering(event))) event.preventDefault();
});
openView("answer");
watchProgress();
