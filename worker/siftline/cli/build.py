"""`siftline build`"""

from typing import Annotated

import typer

from siftline.cli.loading import load_model
from siftline.cli.options import with_settings
from siftline.files.storage import display_name
from siftline.settings import ModelOptions, Settings, SourceSettings
from siftline.wording import counted, printable


@with_settings(SourceSettings, ModelOptions)
def command(
    folder: Annotated[str, typer.Argument(metavar="FOLDER", help="Where to save it: a path or a URI.")],
    settings: Settings,
) -> None:
    """Save a model, for --model."""

    model = load_model(settings)
    model.to_disk(folder)
    print(
        f"Saved model {model.version} to {printable(display_name(folder))}: "
        f"{counted(len(model.labels), 'label')}, {counted(len(model.references), 'reference')}."
    )
