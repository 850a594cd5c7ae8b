"""Every setting, as one flat model: a flag over a `SIFTLINE_*` variable over a TOML file over the default."""

from siftline.model.options import ModelOptions
from siftline.settings.events import EventSettings
from siftline.settings.live import LiveSettings
from siftline.settings.registry import RegistrySettings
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


class Settings(LiveSettings, StreamSettings, RegistrySettings, EventSettings, ModelOptions, SourceSettings):
    """The settings of every siftline command."""

    model_config = ModelOptions.model_config | {"defer_build": True, "hide_input_in_errors": True}

    def model_options(self) -> ModelOptions:
        """The options that shape a model. Its `model_fields_set` holds those that the user chose."""
        return ModelOptions(**self.model_dump(include=set(ModelOptions.model_fields), exclude_unset=True))
