"""Measure the cleaning of mail on one core and print Markdown tables: python -m benchmarks.mail DATA"""

from pathlib import Path

from benchmarks import parts
from benchmarks.mail import growth, labelling

PARTS = {
    "accuracy": labelling.wrapped_accuracy,
    "speed": labelling.wrapped_speed,
    "clean-sets": labelling.clean_sets,
    "growth": growth.run,
}

parser = parts.parser_for(__doc__, PARTS)
parser.add_argument("--wrappers", type=Path, help="a JSON object of more wrappers, with {text} and {other}")
parts.run(parser, PARTS)
