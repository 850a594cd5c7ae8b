"""Measure the classifier on one core and print Markdown tables: python -m benchmarks.classifier DATA"""

from pathlib import Path

from benchmarks import parts
from benchmarks.classifier import (
    ablation,
    comparing,
    constants,
    corrections,
    defaults,
    deflate,
    multi_label,
    published,
    rare_labels,
    resources,
    robustness,
    situations,
    standings,
)

PARTS = {
    "peers": standings.run,
    "ablation": ablation.run,
    "deflate": deflate.run,
    "few-examples": situations.few_examples,
    "unspaced": situations.unspaced,
    "written-terms": situations.written_terms,
    "off-topic": situations.off_topic,
    "single-events": situations.single_events,
    "rare-labels": rare_labels.run,
    "multi-label": multi_label.run,
    "comparing": comparing.run,
    "footers": corrections.footers,
    "paraphrases": corrections.paraphrases,
    "corrections": corrections.growing,
    "awkward-rows": robustness.awkward_rows,
    "drafts": robustness.drafts,
    "default-curve": defaults.run,
    "resources": resources.run,
    "first-run": resources.first_run,
    "exact": published.run,
}
ON_REQUEST = {"constants": constants.run}
"""These take hours, so they run only if `--only` names them."""

parser = parts.parser_for(__doc__, PARTS | ON_REQUEST)
parser.set_defaults(only=list(PARTS))
parser.add_argument("--plot", type=Path, help="where to draw accuracy against speed")
parser.add_argument(
    "--constants", nargs="+", metavar="NAME[=VALUES]", help="for --only constants, such as svm._COST=1,2,3"
)
parts.run(parser, PARTS | ON_REQUEST)
