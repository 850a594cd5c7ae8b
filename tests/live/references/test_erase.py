import gc
import json
import os
import tomllib
from contextlib import closing
from pathlib import Path

import pytest

from siftline import Classifier, InputError, Reference
from siftline.files import scratch
from siftline.live.erasing.search import Search
from siftline.live.layers import Files, Sources
from siftline.live.references import topic as topic_module
from siftline.live.references.records import ReferenceRecord, Removal
from siftline.live.references.store import ReferenceStore
from siftline.model.text.normalising import text_key
from siftline.page.books import Change
from siftline.page.topic_book import TopicBook
from siftline.settings import Settings
from siftline.stream.kafka.clients import Denied, connect
from siftline.stream.kafka.records import Batch
from tests.brokers.witness import eventually
from tests.commands import siftline
from tests.made_up import rows, save

NAME = "Zoë O'Voss"


@pytest.mark.parametrize(
    "data",
    [
        "from ZOË\n o’voss.".encode(),
        b"Zo&euml; O&#39;Voss",
        json.dumps({"a": "Zoë\nO'Voss"}).encode(),
        json.dumps({"a": json.dumps({"b": NAME})}).encode(),
        b"\0\0\0\0\x07\xff" + NAME.encode() + b"\x80",
    ],
)
def test_a_name_is_found_however_it_is_written(data):
    assert Search([NAME]).in_bytes(data)
    assert not Search(["Zoë Voss"]).in_bytes(data)


def nameless_files():
    """The contents of this process's open files that have no name."""
    links = [link for link in Path("/proc/self/fd").iterdir() if link.exists()]
    return b"".join(link.read_bytes() for link in links if "etilqs" in str(link.readlink()))


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="this reads a process's files through /proc")
def test_an_erased_text_leaves_the_workers_files_on_disk_and_the_rest_stays(tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "CACHE_KIB", 8)
    secret = os.urandom(8).hex()
    in_file, live = f"a row of {secret}-file", f"a record of {secret}-live " + "long " * 2000
    file = save(tmp_path / "rows.csv", [*rows(300), (in_file, "fish"), *rows(300, seed=1)])
    files, store = Files.read(Settings(references=file, max_references=100)), ReferenceStore()

    def write(records, start):
        store.apply(
            Batch.of("", [each.to_record()._replace(offset=n) for n, each in enumerate(records, start)])
        )

    write([ReferenceRecord(text=text, label=label) for text, label in [(live, "fish"), *rows(60, seed=2)]], 0)
    assert all(f"{secret}-{kind}".encode() in nameless_files() for kind in ("file", "live"))
    write([Removal(text_key=text_key(text), label=None, erased=True) for text in (in_file, live)], 100)
    version = files.build(store).model.version
    wiped = Sources(files, None, store).without_erased()
    assert secret.encode() not in nameless_files()
    assert wiped.files.build(store).model.version == version


@pytest.fixture
def references(kafka, client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(topic_module, "PROMPTLY", {"segment.ms": "500", "max.compaction.lag.ms": "1000"})

    def run(*arguments):
        flags = "--brokers", kafka.address, "--client", client, "--references-topic", run.topic
        return siftline("references", *arguments, *flags)

    run.topic = f"references-{os.urandom(4).hex()}"
    return run


def stored(kafka, topic):
    return b"".join((each.key() or b"") + (each.value() or b"") for each in kafka.read(topic))


def test_every_kind_of_record_leaves_a_quiet_topic_and_other_places_are_listed(references, kafka, tmp_path):
    references("add", save(tmp_path / "many.csv", rows(300)), "--create-topics", "--author", "Mara Voss")
    foreign = {
        text_key("removed by Mara Voss"): {"text": "removed by Mara Voss", "label": None},
        "ticket-1": {"text": "my parcel", "label": "fish", "customer": {"name": "MARA VOSS"}},
        "ticket-2": {"body": "a bad record of Mara Voss"},
        "ticket-3": {"text": "Mara Voss wrote first", "label": "fish"},
    }
    kafka.write(
        references.topic, [{"key": key, "value": json.dumps(value)} for key, value in foreign.items()]
    )
    kafka.write(references.topic, [{"key": "ticket-3", "value": '{"text": "innocent", "label": "fish"}'}])
    references("add", "--text", "I am Mara  Voss", "--label", "fish")
    file = save(tmp_path / "rows.csv", [*rows(8), ("Regards, mara voss", "fish")])
    Classifier.build(references=[("Mara Voss again", "fish")]).to_disk("older")
    kafka.write(events := kafka.topic(), [b'{"text": "Mara Voss"}', b"another"])
    erase = ("erase", "--containing", "Mara Voss", "--references", file, "--input", events)

    before = stored(kafka, references.topic)
    assert "I am Mara Voss" in references(*erase, "--dry-run").out
    assert b"erased" not in before + stored(kafka, references.topic)
    result = references(*erase, "older", "absent.csv")
    assert result.status == 1
    for said in ("rows.csv: 1 text, in line 10", "older: 1 reference", f"{events}: 1 record", "absent.csv"):
        assert said in result.out
    eventually(lambda: b"voss" not in stored(kafka, references.topic).replace(b'r":"Mara Voss', b"").lower())
    assert {row["text"] for row in references("list").events()} == {"innocent", *dict(rows(300))}
    again = references(*erase)
    assert (again.status, "No record of" in again.out) == (0, True)

    references("remove", "--text", "I am Mara Voss")
    assert "for good" in references("undo", "--text", "I am Mara Voss").err
    assert "Skipped 1 erased text" in references("add", file).out


def test_it_says_what_it_cannot_promise_or_see(references, kafka):
    kafka.topic(references.topic, partitions=1, cleanup_policy="compact")
    references("add", "--text", "I am Mara Voss", "--label", "fish")
    kafka.write(references.topic, [{"key": "Mara Voss", "value": '{"text": "Mara Voss", "label": "fish"}'}])
    result = references("erase", "--containing", "Mara Voss")
    assert (result.status, references("list").events()) == (1, [])
    for said in ("max.compaction.lag.ms", "in the key of 1 record", "the workers' files"):
        assert said in result.out.partition("Not reached")[2]


def test_a_piece_that_is_in_most_references_is_refused(memory, tmp_path):
    flags = "--brokers", memory.address, "--references-topic", "references"
    file = save(tmp_path / "rows.csv", [(f"hello {text}", label) for text, label in rows(40)])
    siftline("references", "add", file, "--create-topics", *flags)
    for piece, complaint in (("hello", "--force"), (" ", "at least")):
        result = siftline("references", "erase", "--containing", piece, *flags)
        assert (result.status, complaint in result.err) == (2, True)
    assert len(siftline("references", "list", *flags).events()) == 40


def test_a_cluster_that_refuses_prompt_compaction_still_gets_its_topic(memory, monkeypatch):
    ensure = topic_module.ensure

    def managed(cluster, name, partitions, config):
        if "segment.ms" in config:
            raise Denied("policy violation")
        return ensure(cluster, name, partitions, config)

    monkeypatch.setattr(topic_module, "ensure", managed)
    flags = "--brokers", memory.address, "--references-topic", "references", "--create-topics"
    result = siftline("references", "add", "--text", "one", "--label", "a", *flags)
    assert (result.status, "refused prompt compaction" in result.err) == (0, True)


def holders(piece):
    """The strings with this piece that some container in this process refers to."""
    gc.collect()
    found, seen, waiting = [], set(), gc.get_objects()
    while waiting:
        for each in gc.get_referents(waiting.pop()):
            if type(each) is str and piece in each and each != piece:
                found.append(each)
            # The collector does not list a container that holds only strings and numbers.
            elif issubclass(type(each), tuple | dict) and not gc.is_tracked(each) and id(each) not in seen:
                seen.add(id(each))
                waiting.append(each)
    return len(found)


def test_no_classifier_of_a_running_worker_keeps_an_erased_text_in_memory(memory_pipeline, tmp_path):
    pipeline, secret = memory_pipeline.topics(), os.urandom(8).hex()
    file = save(tmp_path / "rows.csv", [*rows(60), (f"a row of {secret}", "fish")])
    holdout = save(tmp_path / "holdout.csv", [*rows(20, seed=1), (f"held out, of {secret}", "fish")])
    saved = [*rows(60), Reference(f"a saved record of {secret}", "fish", offset=1)]
    Classifier.build(references=saved).with_known([(f"told of {secret}", "fish")]).to_disk(tmp_path / "saved")
    del saved
    (config := tmp_path / "worker.toml").write_text(
        f"""
        brokers = "memory"
        references_topic = "fixes"
        classifiers.one = {{ references = '{file}', holdout = '{holdout}' }}
        classifiers.two = {{ model = '{tmp_path / "saved"}' }}
        """
    )
    worker = pipeline.start(**tomllib.loads(config.read_text()), create_topics=True).wait_until_ready()
    pipeline.feed([b'{"text": "hello"}'])
    pipeline.drain(worker)
    assert holders(secret) >= 4
    assert (
        siftline("references", "erase", "--containing", secret, "--config", config).out.count("Erased 2") == 2
    )
    eventually(lambda: worker.total("references") == 120)
    eventually(lambda: not holders(secret))


def test_the_page_signs_its_answers_and_takes_none_for_an_erased_text(memory):
    memory.topic("references", partitions=1, cleanup_policy="compact")
    flags = "--brokers", memory.address, "--references-topic", "references"
    siftline("references", "add", "--text", "I am Mara Voss", "--label", "a", "--create-topics", *flags)
    siftline("references", "erase", "--containing", "voss", *flags)
    cluster = connect(Settings(brokers=memory.address))
    with closing(
        TopicBook(cluster, topic_module.open_references_topic(cluster, "references"), author="kim")
    ) as book:
        book.write({text_key("hello"): Change("hello", "a", False)})
        with pytest.raises(InputError, match="erased"):
            book.write({text_key("I am Mara Voss"): Change("I am Mara Voss", "a", False)})
    assert [(row["text"], row["author"]) for row in siftline("references", "list", *flags).events()] == [
        ("hello", "kim")
    ]
