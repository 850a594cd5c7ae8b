"""Measure the cleaning of mail on one core and print Markdown tables: python -m benchmarks.mail DATA"""

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.mail import growth, labelling

PARTS = {
    "accuracy": labelling.wrapped_accuracy,
    "speed": labelling.wrapped_speed,
    "clean-sets": labelling.clean_sets,
    "growth": growth.run,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="a folder of sets, each with train.jsonl and test.jsonl")
parser.add_argument("--wrappers", type=Path, help="a JSON object of more wrappers, with {text} and {other}")
parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
arguments = parser.parse_args()
with threadpool_limits(1):
    for part in arguments.only:
        PARTS[part](arguments)
