import json

import pytest

from siftline import Classifier, InputError
from siftline.files.labelled.references import read_references, read_texts

ROWS = [("card was declined", "payments"), ("parcel is late", "delivery")]
TEXTS = [text for text, _ in ROWS] + ["not answered"]


def annotation(*labels, question="topic", **more):
    return {"result": [{"from_name": question, "type": "choices", "value": {"choices": labels}}], **more}


def task(text, *annotations, key="text"):
    return {"id": 1, "data": {key: text}, "annotations": annotations, "predictions": [annotation("guess")]}


def lines(objects):
    return "\n".join(map(json.dumps, objects))


def table(header, row):
    return "\n".join([header, *(row.format(*each) for each in [*ROWS, (TEXTS[2], "")])])


TASKS = [*(task(text, annotation(label)) for text, label in ROWS), task(TEXTS[2])]
LISTS = [{"id": 1, "text": text, "label": [label]} for text, label in ROWS] + [
    {"text": TEXTS[2], "label": []}
]
BRIEF = [{"text": text, "id": 1, "topic": label, "annotator": 1, "annotation_id": 1} for text, label in ROWS]
EXPORTS = {
    "fasttext.txt": "__label__payments card was declined\nparcel is late __label__delivery\nnot answered\n",
    "fasttext.tsv": "__label__payments\tcard was declined\n__label__delivery\tparcel is late\nnot answered\n",
    "doccano.jsonl": lines(LISTS),
    "doccano.json": json.dumps(LISTS),
    "doccano-data.jsonl": lines(LISTS).replace('"text"', '"data"').replace('"label"', '"cats"'),
    "doccano.csv": table("id,text,label,Comments", "1,{},{},"),
    "doccano-data.csv": table("id,data,label", "1,{},{}"),
    "pandas.csv": table("text,label", "{},['{}']"),
    "studio.json": json.dumps(TASKS),
    "studio.jsonl": lines(TASKS).replace('"text"', '"body"'),
    "studio-min.json": json.dumps([*BRIEF, {"text": TEXTS[2], "id": 3}]),
    "studio.csv": table("annotation_id,annotator,id,lead_time,text,topic", "1,1,1,2.5,{},{}"),
    "studio-choices.csv": table("text,label", '{},"{{""choices"": [""{}""]}}"'),
}


@pytest.fixture
def read(tmp_path):
    def read(name, content, **columns):
        (tmp_path / name).write_text(content)
        return [row[:2] for row in read_references(tmp_path / name, **columns)]

    return read


@pytest.mark.parametrize("name", EXPORTS)
def test_another_tools_export_gives_the_plain_rows(read, tmp_path, name):
    assert read(name, EXPORTS[name]) == ROWS
    assert list(read_texts(tmp_path / name)) == TEXTS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "__label__a __label__b one"),
        ("a.jsonl", '{"text": "one", "label": ["a", "b"]}'),
        ("a.jsonl", '{"text": "one", "label": {"choices": ["a", "b"]}}'),
        ("a.json", json.dumps([task("one", annotation("a", "b"))])),
        ("a.csv", "id,text,label\n1,one,a#b"),
        ("a.csv", "text,label\none,a#b\ntwo,b"),
        ("a.csv", 'text,label\none,"{""choices"":[""a"",""b""]}"'),
    ],
)
def test_several_labels_on_a_row_are_refused_with_the_mode_that_they_need(read, name, content):
    with pytest.raises(InputError, match=r"[12] has the labels 'a', 'b'.*multi_label"):
        read(name, content)


@pytest.mark.parametrize("label", ["C#", "#1", "tier#1", "C# and F#", "[urgent]", "['tis]", "{choices}"])
def test_a_label_that_only_looks_like_a_list_stays_whole(read, label):
    assert read("a.csv", f"id,text,label\n1,one,{label}\n2,two,C\n3,three,tier")[0] == ("one", label)


def test_label_studio_annotators_count_once_each_unless_cancelled_or_overruled(read):
    tasks = [
        task("agreed", annotation("a"), annotation("a"), annotation("b", was_cancelled=True)),
        task("overruled", annotation("a"), annotation("b", ground_truth=True)),
        task("disputed", annotation("a"), annotation("b")),
    ]
    assert read("a.json", json.dumps(tasks)) == [
        ("agreed", "a"),
        ("overruled", "b"),
        ("disputed", "a"),
        ("disputed", "b"),
    ]


def test_one_of_several_label_studio_questions_must_be_named(read):
    both = {"result": annotation("a")["result"] + annotation("glad", question="mood")["result"]}
    exports = {
        "a.json": json.dumps([task("one", both)]),
        "a.csv": "annotation_id,annotator,text,topic,mood\n1,1,one,a,glad",
    }
    for name, content in exports.items():
        with pytest.raises(InputError, match=r"'topic', 'mood'\. Name one with --label-column"):
            read(name, content)
        assert read(name, content, label_column="mood") == [("one", "glad")]


def test_a_label_in_a_list_is_read_in_python_too():
    assert Classifier.build(references=[(text, [label]) for text, label in ROWS]).labels == (
        "delivery",
        "payments",
    )
    with pytest.raises(InputError, match=r"Reference 1 has the labels.*multi_label"):
        Classifier.build(references=[("one", ["a", "b"])])
