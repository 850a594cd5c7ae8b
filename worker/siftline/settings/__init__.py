"""Every setting, as one flat model: a flag over a `SIFTLINE_*` variable over a TOML file over the default."""

from typing import Self

from pydantic import PrivateAttr

from siftline.model.options import ModelOptions
from siftline.settings.events import EventSettings
from siftline.settings.live import AuthorSettings, LiveSettings
from siftline.settings.registry import RegistrySettings
from siftline.settings.several import SeveralSettings
from siftline.settings.sources import SourceSettings
from siftline.settings.stream import StreamSettings

__all__ = [
    "EventSettings",
    "LiveSettings",
    "ModelOptions",
    "RegistrySettings",
    "Settings",
    "SourceSettings",
    "StreamSettings",
]


class Settings(
    AuthorSettings,
    SeveralSettings,
    LiveSettings,
    StreamSettings,
    RegistrySettings,
    EventSettings,
    ModelOptions,
    SourceSettings,
):
    """The settings of every siftline command."""

    model_config = ModelOptions.model_config | {"defer_build": True, "hide_input_in_errors": True}

    _table_name: str = PrivateAttr("")

    @property
    def table_name(self) -> str:
        """The NAME of the `[classifiers.NAME]` that these settings are for; empty if there is none."""
        return self._table_name

    @property
    def name(self) -> str:
        """The classifier's name."""
        return self._table_name or self.output_field

    def named(self, table_name: str) -> Self:
        copy = self.model_copy()
        copy._table_name = table_name
        return copy

    def model_options(self) -> ModelOptions:
        """The options that shape a model. Its `model_fields_set` holds those that the user chose."""
        return ModelOptions(**self.model_dump(include=set(ModelOptions.model_fields), exclude_unset=True))
