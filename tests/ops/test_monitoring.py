"""The files in docker/, against a real worker and a real Prometheus."""

import json
import math
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
import yaml

from siftline.demo.show import DATA
from siftline.settings.load import load_settings
from tests.brokers.apache import free_port
from tests.brokers.witness import eventually

ROOT = Path(__file__).parents[2]
DOCKER = ROOT / "docker"
RULES = yaml.safe_load((DOCKER / "prometheus/alerts.yml").read_text())["groups"][0]["rules"]
PANELS = json.loads((DOCKER / "grafana/siftline.json").read_text())["panels"]
DEPLOYMENT = yaml.safe_load((DOCKER / "kubernetes/deployment.yaml").read_text())

needs_prometheus = pytest.mark.skipif(
    not (shutil.which("promtool") and shutil.which("prometheus")) and os.environ.get("REQUIRE_KAFKA") != "1",
    reason="prometheus and promtool are not installed",
)


def promtool(*arguments, given=None):
    done = subprocess.run(["promtool", *arguments], input=given, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def fetch(port, path):
    with suppress(OSError), urlopen(f"http://127.0.0.1:{port}{path}") as answer:
        return answer.read().decode()
    return ""


@contextmanager
def running(*command):
    with subprocess.Popen(list(map(str, command))) as process:
        try:
            yield process
        finally:
            process.terminate()


@needs_prometheus
def test_each_alert_fires_when_it_should_and_only_then():
    promtool("check", "config", DOCKER / "prometheus/prometheus.yml")
    promtool("test", "rules", cases := Path(__file__).with_name("alerts.test.yml"))
    assert set(re.findall(r'alertname="(\w+)"', cases.read_text())) == {
        r["alert"] for r in RULES if "alert" in r
    }


def pod(namespace, instance, labels=DEPLOYMENT["spec"]["template"]["metadata"]["labels"]):
    """The labels that the usual job for `prometheus.io/scrape` annotations gives a pod's series."""
    named = {re.sub(r"\W", "_", name): value for name, value in labels.items()}
    named |= {"job": "kubernetes-pods", "namespace": namespace, "instance": instance}
    return "{" + ", ".join(f'{name}="{value}"' for name, value in named.items()) + "}"


def assert_after_ten_minutes(folder, series, expected):
    """`series` has a value a minute; `expected` has, by query, the value of each set of labels."""
    case = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [
            {
                "expr": query,
                "eval_time": "10m",
                "exp_samples": [{"labels": labels, "value": value} for labels, value in samples.items()],
            }
            for query, samples in expected.items()
        ],
    }
    rules = [str(DOCKER / "prometheus/alerts.yml")]
    (folder / "case.yml").write_text(json.dumps({"rule_files": rules, "tests": [case]}))
    promtool("test", "rules", folder / "case.yml")


@needs_prometheus
def test_dead_workers_are_noticed_in_the_job_that_the_manifests_annotations_give(tmp_path):
    second_group = {"app.kubernetes.io/name": "siftline", "app.kubernetes.io/instance": "second"}
    series = {
        f"up{pod('never-started', 'a')}": "0x10",
        f"up{pod('deleted', 'b')}": "1x2 stale",
        f"up{pod('deleted', 'other-program', {})}": "1x10",
        f"up{pod('labels-not-copied', 'c', {})}": "1x2 0x8",
        f"siftline_ready{pod('labels-not-copied', 'c', {})}": "1x2 stale",
        f"up{pod('two-groups', 'd')}": "1x10",
        f"siftline_model_info{pod('two-groups', 'd', {'version': 1})}": "1x10",
        f"up{pod('two-groups', 'e', second_group)}": "1x2 stale",
        f"up{pod('sound', 'f')}": "1x10",
        f"siftline_model_info{pod('sound', 'f', {'version': 2})}": "1x10",
        f"up{pod('sound', 'scaled-in')}": "1x2 stale",
        f"up{pod('sound', 'other-program', {})}": "0x10",
    }
    down = ["never-started", "deleted", "labels-not-copied", "two-groups"]
    firing = {f'{{alertname="SiftlineWorkerDown", namespace="{name}"}}': 1 for name in down}
    query = 'count by (alertname, namespace) (ALERTS{alertstate="firing"})'
    assert_after_ten_minutes(tmp_path, series, {query: firing})


@needs_prometheus
def test_no_panel_shows_a_dead_workers_last_figure_or_another_programs(tmp_path):
    worker = pod("dead", "a")
    names = ("ready", "events_total", "consumer_lag", "model_info")
    series = {f"siftline_{name}{worker}": "1+1x2 stale" for name in names}
    for name in ("process_cpu_seconds_total", "process_resident_memory_bytes"):
        series[name + pod("dead", "other-program", {})] = "1+1x10"
    zero = {"{}": 0}
    shown = {"Ready workers": zero, "Events a second": zero, "Models in use": zero}
    expected = {}
    for panel in PANELS:
        for target in panel["targets"]:
            # Over a range, a stat panel shows the last figure that there ever was.
            assert target.get("instant", False) == (panel["type"] == "stat"), panel["title"]
            query = target["expr"].replace("$job", "kubernetes-pods").replace("$__rate_interval", "2m")
            query = query.replace("$classifier", ".*")
            expected[query] = shown.get(panel["title"], {})
    assert_after_ten_minutes(tmp_path, series, expected)


@needs_prometheus
def test_panels_count_an_event_once_and_tell_classifiers_apart(tmp_path):
    series = {
        'siftline_events_total{job="j", classifier="a", label="x", stage="knn"}': "0+15x10",
        'siftline_events_total{job="j", classifier="a", label="y", stage="knn"}': "0+45x10",
        'siftline_events_total{job="j", classifier="b", label="x", stage="knn"}': "0+60x10",
        'siftline_model_info{job="j", classifier="a", version="1"}': "1x10",
        'siftline_model_info{job="j", classifier="b", version="2"}': "1x10",
    }
    shares = {("a", "x"): 0.25, ("a", "y"): 0.75, ("b", "x"): 1}
    shown = {
        "Events a second": {"{}": 1},
        "Models in use": {"{}": 1},
        "Label mix": {
            f'{{classifier="{name}", label="{label}"}}': at for (name, label), at in shares.items()
        },
    }
    expected = {}
    for panel in PANELS:
        if panel["title"] in shown:
            query = panel["targets"][0]["expr"].replace("$job", "j").replace("$classifier", ".*")
            expected[query.replace("$__rate_interval", "5m")] = shown.pop(panel["title"])
    assert not shown
    assert_after_ten_minutes(tmp_path, series, expected)


def test_each_alert_has_a_runbook():
    runbooks = re.findall(r"^### (Siftline\w+)", (ROOT / "docs/operations.md").read_text(), re.MULTILINE)
    assert runbooks == [rule["alert"] for rule in RULES if "alert" in rule]


def test_compose_and_kubernetes_set_only_settings_that_exist(monkeypatch):
    compose = yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]["worker"]["environment"]
    (generator,) = yaml.safe_load((DOCKER / "kubernetes/kustomization.yaml").read_text())[
        "configMapGenerator"
    ]
    for environment in (compose, dict(line.split("=", 1) for line in generator["literals"])):
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        settings = load_settings(None, {})
        assert {f"SIFTLINE_{name.upper()}" for name in settings.model_fields_set} >= set(environment)
    (trigger,) = yaml.safe_load((DOCKER / "kubernetes/scaler.yaml").read_text())["spec"]["triggers"]
    watched = [trigger["metadata"][key] for key in ("bootstrapServers", "topic", "consumerGroup")]
    assert watched == [settings.brokers, *settings.input, settings.group]


@needs_prometheus
def test_every_panel_of_the_dashboard_gets_data_from_a_running_worker(kafka, tmp_path):
    source, worker_port, prometheus_port = kafka.topic(), free_port(), free_port()
    scrape = {"job_name": "siftline", "static_configs": [{"targets": [f"127.0.0.1:{worker_port}"]}]}
    config = {"global": {"scrape_interval": "1s"}, "scrape_configs": [scrape]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    (tmp_path / "routes.toml").write_text(f"[[routes]]\nlabels = ['refunds']\ntopic = '{source}.refunds'")
    # Without its fallback, a misspelt query has no data.
    queries = {
        target["expr"].removesuffix(" or vector(0)") for panel in PANELS for target in panel["targets"]
    }
    events = [*(DATA / "events.jsonl").read_bytes().splitlines(), b"not json", b'{"text": "zzz"}']

    def has_data(query):
        query = query.replace("$job", "siftline").replace("$__rate_interval", "1m")
        query = query.replace("$classifier", ".*")
        answer = fetch(prometheus_port, f"/api/v1/query?{urlencode({'query': query})}")
        return answer and any(
            math.isfinite(float(each["value"][1])) for each in json.loads(answer)["data"]["result"]
        )

    def all_have_data():
        kafka.write(source, events)
        queries.difference_update([query for query in queries if has_data(query)])
        return not queries

    with (
        running(
            *(sys.executable, "-m", "siftline", "run", "--brokers", kafka.address, "--create-topics"),
            *(
                "--input",
                source,
                "--output",
                f"{source}.out",
                "--group",
                source,
                "--metrics-port",
                worker_port,
            ),
            *("--config", tmp_path / "routes.toml"),
            *("--references-topic", f"{source}.references", "--review-topic", f"{source}.review"),
            *("--dictionary", DATA / "terms.yaml", "--references", DATA / "references.csv"),
        ) as worker,
        running(
            *("prometheus", f"--config.file={tmp_path / 'prometheus.yml'}", "--log.level=error"),
            *(
                f"--storage.tsdb.path={tmp_path / 'data'}",
                f"--web.listen-address=127.0.0.1:{prometheus_port}",
            ),
        ),
    ):
        eventually(lambda: worker.poll() or fetch(worker_port, "/readyz"), "a ready worker", 200)
        assert worker.poll() is None
        eventually(all_have_data, queries)
        worker.send_signal(signal.SIGHUP)
        eventually(
            lambda: 'siftline_reloads_total{result="ok"} 1.0' in fetch(worker_port, "/metrics"), "a reload"
        )
        exposition = fetch(worker_port, "/metrics")

    promtool("check", "metrics", given=exposition)
    for name in re.findall(r"(?<!:)\bsiftline_\w+", " ".join(rule["expr"] for rule in RULES)):
        assert re.search(rf"^{name}[ {{]", exposition, re.MULTILINE), f"an alert uses {name}"
    verdict = json.loads(kafka.read(f"{source}.review", 1)[0].value())["classification"]
    assert verdict["confidence"] < 0.5
    assert "candidates" in verdict
