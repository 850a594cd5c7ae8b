"""`siftline check`"""

from functools import partial
from itertools import chain

from siftline.cli.loading import load_model
from siftline.cli.options import with_settings
from siftline.errors import UsageError
from siftline.settings import Settings
from siftline.settings.classifiers import classifiers_of, naming
from siftline.wording import counted, printable


@with_settings(Settings, classifiers="one or all")
def command(settings: Settings) -> None:
    """Validate settings, files, topics and schemas, without consuming.

    Takes the flags of `run`. Warnings leave the exit status at 0.
    """
    classifiers = classifiers_of(settings)
    with_models = [each for each in classifiers if each.dictionary or each.references or each.model]
    if not with_models and not settings.brokers:
        raise UsageError("Nothing to check. Give --dictionary, --references, --model or --brokers.")
    warnings = 0
    for each in classifiers:
        # A table without a model is a mistake, unless all of its references are to come from a topic.
        if each in with_models or (each.table_name and not each.references_topic):
            with naming(each):
                warnings += _check_model(each)
    if settings.brokers:
        from siftline.stream.preflight import check_topics
        from siftline.stream.schema_check import check_schemas

        for line in chain(
            check_topics(settings), check_schemas(settings) if settings.schema_registry else ()
        ):
            print(printable(line), flush=True)
    print(f"Usable, with {counted(warnings, 'warning')}." if warnings else "All is well.")


def _check_model(settings: Settings) -> int:
    """Print what the model holds and what deserves a look, and give the number of warnings."""
    from siftline.analysis.check import describe, doubts
    from siftline.files.labelled.references import read_labelled, reference_files
    from siftline.files.storage import can_be_read_again
    from siftline.guards.holdout import Holdout
    from siftline.live.routed_labels import check_routed_labels
    from siftline.stream.kafka.topics import MissingTopic

    try:
        model = load_model(settings, with_topic=bool(settings.brokers))
    except MissingTopic:  # The check of the topics says so, unless the worker would create it.
        model = load_model(settings, with_topic=False)
    holdout = Holdout.read(settings, multi_label=model.multi_label)
    scored = [f"It scores {score}."] if holdout and (score := holdout.check(model)) else []
    files = reference_files(
        settings.references,
        settings.text_column,
        settings.label_column,
        settings.encoding,
        settings.label_separator if model.multi_label else None,
    )
    rereadable = [file for file in files if can_be_read_again(file.uri)]
    found = list(doubts(model, [partial(read_labelled, *file, unlabelled=True) for file in rereadable]))
    found += check_routed_labels(settings, model.labels, starting=True)
    prefix = f"{settings.name}: " if settings.table_name else ""
    for line in (*describe(model), *scored, *(f"warning: {doubt}" for doubt in found)):
        print(printable(prefix + line), flush=True)
    return len(found)
