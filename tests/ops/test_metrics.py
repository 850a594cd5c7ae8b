import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from siftline import Classifier
from siftline.model.results import STAGES, Predictions
from siftline.ops.collectors import BatchHistogram
from siftline.ops.metrics import Metrics


def series(metrics, name):
    """Through the text that Prometheus would get."""
    families = text_string_to_metric_families(generate_latest(metrics.registry).decode())
    samples = [each for family in families for each in family.samples if each.name == name]
    return {tuple(each.labels.values()): each.value for each in samples}


def batch(names, rows):
    codes, stages = np.array(rows, np.int32).reshape(-1, 2).T
    return Predictions(names, codes, np.full(len(rows), 0.5), stages.astype(np.uint8))


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.lists(st.tuples(st.integers(-1, 1), st.integers(0, 3))))))
def test_events_are_counted_by_label_and_stage_across_models(batches):
    metrics, expected, models = Metrics(), Counter({("", "none"): 0}), (("a", "b"), ("b", "c"))
    own = metrics.of_classifier()
    for model, rows in batches:
        own.count_events(batch(models[model], rows))
        expected.update(((*models[model], "")[code], STAGES[stage]) for code, stage in rows)
    assert series(metrics, "siftline_events_total") == expected


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.sampled_from([0.1, 0.5, 1.0]) | st.floats(0, 2), min_size=1))
def test_a_batch_lands_in_the_buckets_that_single_values_would(values):
    ours, theirs = CollectorRegistry(), CollectorRegistry()
    histogram = BatchHistogram("h", "", buckets=(0.1, 0.5, 1), registry=ours)
    plain = Histogram("h", "", buckets=(0.1, 0.5, 1), registry=theirs)
    histogram.observe_all(np.array(values))
    histogram.observe(values[0], times=2)
    for value in [*values, values[0], values[0]]:
        plain.observe(value)
    for sample in next(iter(ours.collect())).samples:
        assert sample.value == pytest.approx(theirs.get_sample_value(sample.name, sample.labels))


def test_an_event_that_became_a_dead_letter_is_not_counted_as_labelled():
    metrics = Metrics()
    metrics.of_classifier().count_events(batch(("a", "b"), [(0, 1), (1, 1), (0, 1)]), without=[1])
    assert series(metrics, "siftline_events_total") == {("", "none"): 0, ("a", "dictionary"): 2}
    assert series(metrics, "siftline_confidence_count") == {(): 2}


def test_no_series_outlives_its_model():
    metrics = Metrics()
    old, new = Classifier.build({"kept": ["x"], "gone": ["y"]}), Classifier.build({"kept": ["x"]})
    metrics.of_classifier().set_model(old)
    metrics.of_classifier().count_events(old.classify(["x", "y"]))
    metrics.of_classifier().set_model(new)
    metrics.of_classifier().count_events(old.classify(["x", "y"]))
    assert series(metrics, "siftline_model_info") == {(new.version,): 1}
    assert series(metrics, "siftline_events_total") == {("", "none"): 0, ("kept", "dictionary"): 2}


def test_no_series_outlives_its_partition():
    metrics = Metrics()
    metrics.set_lag(["in"], {("in", 0): 5, ("in", 1): 7})
    metrics.set_lag(["in"], {("in", 1): 0})
    assert series(metrics, "siftline_consumer_lag") == {("1", "in"): 0}


def test_age_leaves_out_missing_timestamps_and_is_never_negative():
    metrics = Metrics()
    metrics.time_events(0.01, [-1, 98_000, 105_000], acknowledged_at=100)
    assert series(metrics, "siftline_event_age_seconds_sum") == {(): 2}
    assert series(metrics, "siftline_event_age_seconds_count") == {(): 2}
    assert series(metrics, "siftline_event_latency_seconds_count") == {(): 3}


def test_a_label_stays_text_in_the_exposition():
    metrics, hostile = Metrics(), 'x"} 1\nforged_metric{a="\\'
    metrics.of_classifier().count_events(batch((hostile, "\ud800"), [(0, 3), (1, 3)]))
    assert set(series(metrics, "siftline_events_total")) == {
        ("", "none"),
        (hostile, "knn"),
        ("\\ud800", "knn"),
    }


def test_the_docs_list_every_metric_as_it_is_declared():
    metrics = Metrics()
    metrics.count_dead_letters(["any"])
    metrics.time_step("any", 1)
    metrics.set_lag(["any"], {("any", 0): 0})
    metrics.routed.labels("any")
    metrics.of_classifier("any").set_model(Classifier.build({"any": ["any"]}))
    table = []
    for family in metrics.registry.collect():
        if family.name.startswith("siftline"):
            name = family.name + "_total" * (family.type == "counter")
            labels = ", ".join(f"`{label}`" for label in family.samples[0].labels if label != "le")
            table.append(f"| `{name}` | {family.type} | {labels} | {family.documentation} |")
    page = (Path(__file__).parents[2] / "docs/metrics.md").read_text()
    assert re.findall(r"^\| `siftline_.*", page, re.MULTILINE) == table, "\n".join(["Paste:", *table])
