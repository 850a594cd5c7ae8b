"""Decide whether a worker's new model may replace the one that serves."""

from typing import Literal

from siftline.api import Classifier
from siftline.errors import SiftlineError
from siftline.guards.holdout import Holdout, Score, UnderFloor
from siftline.guards.known_rows import answers, label_keys
from siftline.guards.losses import Change, Contents, Counts, missing
from siftline.wording import listed

OnLoss = Literal["hold", "allow", "accept"]
"""What to do with a model that loses most labels or references.

"hold" it, since that may be an accident; "allow" it, since someone wrote the records that cause it; or
"accept" it after a SIGHUP, which also forgets what the earlier reloads lost.
"""

# References that are labelled by both models, to say how much a change would have moved.
SAMPLED_REFERENCES = 2000


class Stopped(SiftlineError):
    """A model was built, and may not serve. `changes` says how it differs, with no text in it."""

    def __init__(self, result: Literal["held", "refused"], reason: str, changes: dict[str, object]) -> None:
        super().__init__(reason)
        self.result, self.changes = result, changes


class Guard:
    """It remembers the last model that it let pass, and what the reloads so far have lost."""

    def __init__(self) -> None:
        self._passed: Contents | None = None
        self._lost = Counts()

    def admit(
        self, new: Classifier, serving: Classifier | None, holdout: Holdout | None, on_loss: OnLoss
    ) -> Score | None:
        """The new model's score on the holdout. Raises `Stopped`, or `UnderFloor` if none is `serving`."""
        contents = Contents.of(new)
        change = Change(self._passed or contents, contents, self._lost)
        try:
            score = holdout.check(new) if holdout else None
        except UnderFloor as error:
            if serving is None:
                raise
            raise Stopped("refused", str(error), _described(change, serving, new)) from None
        if serving and on_loss == "hold" and (loss := change.heavy_loss()):
            raise Stopped(
                "held",
                f"It loses {loss}. Put back what is missing, or send SIGHUP if that is meant. "
                "A worker that starts now has no older model, and takes this one.",
                _described(change, serving, new),
            )
        self._passed = contents
        self._lost = {"hold": change.lost, "allow": self._lost, "accept": Counts()}[on_loss]
        return score


def _described(change: Change, serving: Classifier, new: Classifier) -> dict[str, object]:
    old = change.old
    described: dict[str, object] = {
        "version": serving.version,
        "new_version": new.version,
        "labels": old.counts.labels,
        "new_labels": change.new.counts.labels,
        "references": old.counts.references,
        "new_references": change.new.counts.references,
        "labels_lost": listed(missing(old.labels, change.new.labels)),
        "labels_gained": listed(missing(change.new.labels, old.labels)),
    }
    step = len(serving.references) // SAMPLED_REFERENCES + 1
    if texts := [row.text for row in serving.references[::step]]:
        pairs = zip(answers(serving, texts), answers(new, texts), strict=True)
        moved = sum(label_keys(before) != label_keys(after) for before, after in pairs)
        described["share_of_references_relabelled"] = round(moved / len(texts), 3)
    return described
