"""Where a model comes from."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from siftline.files.storage import known_encoding

MODEL_SOURCES = ("dictionary", "references", "model")
"""The settings that name a model's files. The others say how those are read."""

_File = Annotated[str, Field(min_length=1)]


def _as_list(files: object) -> object:
    return [] if files is None else [files] if isinstance(files, str) else files


class SourceSettings(BaseModel):
    """Where the model comes from."""

    dictionary: str | None = Field(
        default=None, description="Written terms: JSON, YAML, a table or a clear_bow folder. A path or a URI."
    )
    references: Annotated[
        list[_File], BeforeValidator(_as_list, json_schema_input_type=_File | list[_File])
    ] = Field(
        default=[],
        description="Files of labelled examples: JSON Lines or tables, as paths or URIs. "
        "For one text a later file wins, and a person's row beats a machine's.",
    )
    model: str | None = Field(
        default=None, description="A folder saved by `siftline build`, in place of those files."
    )
    text_column: str = Field(default="text", min_length=1, description="The column that holds the text.")
    label_column: str = Field(default="label", min_length=1, description="The column that holds the label.")
    label_separator: str = Field(
        default="|", min_length=1, description="In multi_label mode: what parts the labels in a table's cell."
    )
    encoding: Annotated[str | None, AfterValidator(known_encoding)] = Field(
        default=None,
        description="The encoding of files that are not Unicode, such as windows-1250. Unset: detected.",
    )
