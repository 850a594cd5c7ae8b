"""Workspaces that outlast a call. Allocating one takes as long as labelling two short texts."""

from typing import Any

from siftline.kernels.jit import Held, kernel
from siftline.model.fast_mode import FastModel, Workspace, new_workspace
from siftline.model.text.letters import PackedTexts

_KEPT_FOR = 4_096
"""The longest text that a kept workspace has room for. A larger one would hold on to too much memory."""


class Workspaces:
    """Lends the workspaces of one model. Threads may share it, and each gets a workspace of its own."""

    def __init__(self, model: Held[FastModel]) -> None:
        self._model = model
        self._spare: list[Held[Workspace]] = []

    def take(self, packed: PackedTexts) -> Held[Workspace]:
        if packed.longest > _KEPT_FOR:
            return held_workspace(self._model, packed.longest)
        try:
            return self._spare.pop()
        except IndexError:
            return held_workspace(self._model, _KEPT_FOR)

    def give_back(self, work: Held[Workspace], packed: PackedTexts) -> None:
        if packed.longest <= _KEPT_FOR:
            self._spare.append(work)

    def __reduce__(self) -> tuple[Any, ...]:
        return Workspaces, (self._model,)


@kernel
def held_workspace(model: Held[FastModel], longest: int) -> Held[Workspace]:
    """For texts of up to `longest` characters. Only compiled code can read its value."""
    return Held(new_workspace(model, longest))
