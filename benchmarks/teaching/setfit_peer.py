"""SetFit on the label names and 300 random answers. It needs torch, so it runs in an environment of its own.

python -m benchmarks.teaching.setfit_peer DATA [--iterations N] [--sets NAME ...]
"""

import argparse
import tempfile
import time
from pathlib import Path

import torch
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

from benchmarks.classifier.data import cut
from benchmarks.classifier.measure import accuracy, table

POOL, EVENTS, ANSWERS = 6_000, 1_500, 300


def measure(folder, iterations):
    rows = cut(folder, POOL, EVENTS)
    names = [(name.replace("_", " "), name) for name in sorted({label for _, label in rows.references})]
    texts, labels = zip(*names, *rows.references[:ANSWERS], strict=True)
    # Its default head does far worse on labels of uneven size.
    head = {"C": 50, "class_weight": "balanced", "max_iter": 500}
    model = SetFitModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2", head_params=head)
    started = time.process_time()
    with tempfile.TemporaryDirectory() as scratch:
        how = TrainingArguments(
            scratch, num_iterations=iterations, save_strategy="no", report_to="none", show_progress_bar=False
        )
        Trainer(model, how, Dataset.from_dict({"text": texts, "label": labels})).train()
    trained = time.process_time()
    right = accuracy(list(model.predict(rows.texts)), rows.labels)
    return [
        folder.name,
        f"{right:.1f}",
        f"{trained - started:.0f}",
        f"{EVENTS / (time.process_time() - trained):.0f}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--iterations", type=int, default=20)
    parser.add_argument("--sets", nargs="+", default=["banking77", "clinc150"])
    asked = parser.parse_args()
    torch.set_num_threads(1)
    columns = ["set", "accuracy, %", "CPU-seconds to train", "events per CPU-second"]
    table("SetFit", columns, (measure(asked.data / name, asked.iterations) for name in asked.sets))
