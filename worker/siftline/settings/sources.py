"""Where a model comes from."""

from pydantic import BaseModel, Field


class SourceSettings(BaseModel):
    """Where the model comes from."""

    dictionary: str | None = Field(
        default=None, description="Written terms: JSON, YAML, a table or a clear_bow folder. A path or a URI."
    )
    references: str | None = Field(
        default=None, description="Labelled examples: JSON Lines or a table. A path or a URI."
    )
    model: str | None = Field(
        default=None, description="A folder saved by `siftline build`, in place of the two files."
    )
    text_column: str = Field(default="text", min_length=1, description="The column that holds the text.")
    label_column: str = Field(default="label", min_length=1, description="The column that holds the label.")
