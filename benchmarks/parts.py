"""The command line of a benchmark that is made of named parts, and runs on a folder of data sets."""

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits


def parser_for(description, parts):
    """A parser of DATA and --only. A benchmark adds its own flags to it."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a folder of sets, each with train.jsonl and test.jsonl")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    return parser


def run(parser, parts):
    """Call each part that the command line asks for with its arguments, on one core."""
    arguments = parser.parse_args()
    if not any(arguments.data.glob("*/test.jsonl")):
        parser.error(f"{arguments.data} holds no set")
    with threadpool_limits(1):
        for name in arguments.only:
            parts[name](arguments)
