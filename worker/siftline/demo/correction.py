"""The demo's correction: one reference under a new label, added while events flow."""

import time

from siftline.demo.rig import Result, Rig
from siftline.errors import SiftlineError

TEXT = "My charger started smoking"
PARAPHRASE = "my charger has started smoking!"
LABEL = "safety"
# Seconds between asking again, which is how exact the delays shown are.
ASK_SECONDS = 0.05
# Seconds after which a correction that has not counted is a failure, however busy the machine.
PATIENCE = 90.0


class Correction:
    """Asks for two labels, corrects the first text, and asks again until both have changed."""

    def __init__(self, rig: Rig, start_at: float) -> None:
        self._rig, self._ask_at = rig, start_at
        self._waiting = [TEXT, PARAPHRASE]
        self._asked: dict[int, str] = {}
        self._corrected_at: float | None = None
        self.story: list[str] = []

    @property
    def done(self) -> bool:
        return not self._waiting

    def step(self, results: list[Result]) -> list[Result]:
        """Move the story on, and give back the results that were not its own."""
        others = []
        for result in results:
            if text := self._asked.pop(result.number, None):
                self._hear(text, result)
            else:
                others.append(result)
        now = time.monotonic()
        if self._asked or self.done or now < self._ask_at:
            return others
        if self._corrected_at is None and len(self.story) == len(self._waiting):
            self.story.append(f'$ siftline references add --text "{TEXT}" --label {LABEL}')
            self._corrected_at = now
            self._rig.correct(TEXT, LABEL)
        if self._corrected_at and now > self._corrected_at + PATIENCE:
            raise SiftlineError(f"the correction has not counted after {PATIENCE:.0f} s")
        self._asked = dict(zip(self._rig.ask(self._waiting), self._waiting, strict=False))
        self._ask_at = now + ASK_SECONDS
        return others

    def _hear(self, text: str, result: Result) -> None:
        verdict = result.verdict
        assert verdict is not None
        line = f'"{text}" -> {verdict.label or "null"} ({verdict.stage}, {verdict.confidence:.2f})'
        if self._corrected_at is None:
            if not any(text in told for told in self.story):
                self.story.append(f"before       {line}")
        elif verdict.label == LABEL:
            self._waiting.remove(text)
            self.story.append(f"after {time.monotonic() - self._corrected_at:4.1f} s {line}")
