"""`siftline build`"""

from typing import Annotated

import typer

from siftline.cli.loading import TOPIC_SETTINGS, load_model
from siftline.cli.options import with_settings
from siftline.files.storage import display_name
from siftline.settings import ModelOptions, Settings, SourceSettings
from siftline.settings.live import HoldoutSettings
from siftline.wording import counted, printable


@with_settings(SourceSettings, ModelOptions, HoldoutSettings, *TOPIC_SETTINGS)
def command(
    folder: Annotated[str, typer.Argument(metavar="FOLDER", help="Where to save it: a path or a URI.")],
    settings: Settings,
) -> None:
    """Save a model, for --model.

    One that is under --min-accuracy on the --holdout is refused, and the folder stays as it was.
    """
    from siftline.guards.holdout import Holdout

    model = load_model(settings)
    holdout = Holdout.read(settings, multi_label=model.multi_label)
    score = holdout.check(model) if holdout else None
    model.to_disk(folder)
    print(
        f"Saved model {model.version} to {printable(display_name(folder))}: "
        f"{counted(len(model.labels), 'label')}, {counted(len(model.references), 'reference')}."
    )
    if score:
        print(f"It scores {score}.")
    if settings.references_topic and (live := sum(row.offset is not None for row in model.references)):
        print(
            f"It holds {counted(live, 'record')} of {settings.references_topic}, in place of the files' rows "
            'for the same texts. For workers that follow the topic, build with --references-topic "".'
        )
