"""`siftline check`"""

from functools import partial

from siftline.cli.loading import load_model
from siftline.cli.options import with_settings
from siftline.errors import UsageError
from siftline.settings import Settings
from siftline.wording import counted, printable


@with_settings(Settings)
def command(settings: Settings) -> None:
    """Validate settings, files and topics, without consuming.

    Takes the flags of `run`. Warnings leave the exit status at 0.
    """
    has_model = settings.dictionary or settings.references or settings.model
    if not has_model and not settings.brokers:
        raise UsageError("Nothing to check. Give --dictionary, --references, --model or --brokers.")
    warnings = 0
    if has_model:
        from siftline.analysis.check import describe, doubts
        from siftline.files.labelled.references import read_labelled, reference_files
        from siftline.files.storage import can_be_read_again

        model = load_model(settings)
        files = reference_files(
            settings.references,
            settings.text_column,
            settings.label_column,
            settings.encoding,
            settings.label_separator if model.multi_label else None,
        )
        again = [file for file in files if can_be_read_again(file.uri)]
        found = list(doubts(model, [partial(read_labelled, *file, unlabelled=True) for file in again]))
        warnings = len(found)
        for line in (*describe(model), *(f"warning: {doubt}" for doubt in found)):
            print(printable(line), flush=True)
    if settings.brokers:
        from siftline.stream.preflight import check_topics

        for line in check_topics(settings):
            print(printable(line))
    print(f"Usable, with {counted(warnings, 'warning')}." if warnings else "All is well.")
