"""The settings that shape a model, and so its version."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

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
        description="multi_label adds every label with a positive score, and takes no references. "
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
    max_references: int = Field(default=20_000, ge=1, description="Most references kept.")
    max_reference_bytes: int = Field(default=16 * 2**20, ge=1, description="Most reference text kept.")
    max_labels: int = Field(default=1_000, ge=1, description="More labels than this are refused.")

    @property
    def cleans(self) -> bool:
        """Whether texts are cleaned. Exact mode always reads the raw text."""
        return self.clean and self.knn != "exact"
