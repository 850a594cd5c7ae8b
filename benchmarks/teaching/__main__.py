"""Measure the teaching loop on one core and print Markdown tables: python -m benchmarks.teaching DATA"""

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.teaching import curves, situations

PARTS = {
    "curves": curves.run,
    "five-each": situations.five_each,
    "round": situations.one_round,
    "estimate": situations.estimates,
    "harm": situations.harm,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="a folder of sets, each with train.jsonl and test.jsonl")
parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
parser.add_argument("--teacher", default="Xenova/all-MiniLM-L6-v2")
parser.add_argument("--plot", type=Path, help="where to draw the learning curves")
arguments = parser.parse_args()
if not any(arguments.data.glob("*/test.jsonl")):
    parser.error(f"{arguments.data} holds no set")
with threadpool_limits(1):
    for part in arguments.only:
        PARTS[part](arguments)
