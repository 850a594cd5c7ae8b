"""The settings that shape a model, and so its version."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from siftline.model.text.normalising import label_key

Mode = Literal["multi_class", "multi_label"]
Matching = Literal["word", "prefix", "substring"]
Ties = Literal["nearest", "expand", "shrink", "random"]


class ModelOptions(BaseModel):
    """How texts are labelled."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    knn: Literal["fast", "exact"] = Field(
        default="fast", description="Find neighbours through an index, or by NCD against every reference."
    )
    k: int = Field(default=2, ge=1, description="Neighbours that vote in exact mode.")
    ties: Ties = Field(default="nearest", description="How exact mode settles a tied vote.")
    seed: int = Field(default=0, ge=0, description="Seed of the random tie rule.")
    learn: bool = Field(default=True, description="Fit learned terms to the references as they load.")
    clean: bool = Field(
        default=True,
        description="Read only what a text's writer just said: no markup, quoted thread or signature.",
    )
    mode: Mode | None = Field(
        default=None,
        description="multi_label gives each text a list of any number of labels. "
        "Unset: the dictionary's own mode, else multi_class.",
    )
    match: Matching | None = Field(
        default=None,
        description="How written terms match. Unset: substring for a clear_bow folder, else word.",
    )
    min_lead: float = Field(
        default=2.0, gt=0, description="The written lead that is clear where no gate is measured."
    )
    min_confidence: float = Field(
        default=0.0, ge=0, le=1, description="Events under this confidence get the label null."
    )
    label_thresholds: dict[str, Annotated[float, Field(gt=0, le=1)]] = Field(
        default={},
        description="By label: the probability from which it wins, such as fraud=0.1. `eval` suggests them.",
    )
    max_references: int = Field(default=20_000, ge=1, description="Most references kept.")
    max_reference_bytes: int = Field(default=16 * 2**20, ge=1, description="Most reference text kept.")
    max_labels: int = Field(default=1_000, ge=1, description="More labels than this are refused.")

    @field_validator("label_thresholds", mode="before")
    @classmethod
    def _one_for_each_label(cls, thresholds: object) -> object:
        """Names become text, since the number 1 is the label "1"."""
        if not isinstance(thresholds, Mapping):
            return {} if thresholds is None else thresholds
        names: dict[str, str] = {}
        for name in map(str, thresholds):
            if label_key(name) in names:
                raise ValueError(f"has {names[label_key(name)]!r} and {name!r}, which are one label")
            names[label_key(name)] = name
        return dict(zip(names.values(), thresholds.values(), strict=True))

    def __hash__(self) -> int:
        return hash(frozenset((self.model_dump() | {"label_thresholds": None}).items()))

    @property
    def cleans(self) -> bool:
        """Whether texts are cleaned. Exact mode always reads the raw text."""
        return self.clean and self.knn != "exact"
