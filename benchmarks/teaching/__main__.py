"""Measure the teaching loop on one core and print Markdown tables: python -m benchmarks.teaching DATA"""

from pathlib import Path

from benchmarks import parts
from benchmarks.teaching import curves, situations

PARTS = {
    "curves": curves.run,
    "five-each": situations.five_each,
    "round": situations.one_round,
    "estimate": situations.estimates,
    "harm": situations.harm,
}

parser = parts.parser_for(__doc__, PARTS)
parser.add_argument("--teacher", default="Xenova/all-MiniLM-L6-v2")
parser.add_argument("--plot", type=Path, help="where to draw the learning curves")
parts.run(parser, PARTS)
