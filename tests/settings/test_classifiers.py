import json
import re

import pytest

from siftline import UsageError
from siftline.settings.classifiers import classifiers_of
from siftline.settings.load import load_settings

TWO = """
min_confidence = 0.2
dictionary = "shared.yaml"
[classifiers.intent]
Min-Confidence = 0.7
text_fields = "subject, body"
references = "a.csv"
[classifiers.mood]
model = "saved"
"""


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, *arguments, **options):
        (tmp_path / "siftline.toml").write_text(text)
        return load_settings(str(tmp_path / "siftline.toml"), *arguments, **options)

    return write_and_load


def test_a_table_is_laid_over_the_top_level(load):
    intent, mood = classifiers_of(load(TWO))
    assert (intent.name, intent.output_field, intent.min_confidence) == ("intent", "intent", 0.7)
    assert (intent.dictionary, intent.references) == ("shared.yaml", ["a.csv"])
    assert intent.text_fields == ["subject", "body"]
    assert (mood.min_confidence, mood.model, mood.dictionary) == (0.2, "saved", None)
    assert mood.model_options().model_fields_set == {"min_confidence"}, (
        "a saved model keeps its other options"
    )


def test_flags_and_variables_beat_a_table(load, monkeypatch):
    monkeypatch.setenv("SIFTLINE_MIN_CONFIDENCE", "0.9")
    intent = load(TWO, {"references": ["b.csv"]}, "intent")
    assert (intent.min_confidence, intent.references) == (0.9, ["b.csv"])
    assert [each.min_confidence for each in classifiers_of(load(TWO))] == [0.9, 0.9]


def test_a_flag_may_not_give_every_classifier_the_same_references(load):
    with pytest.raises(UsageError, match="--references would replace the references of 'a', 'b' alike"):
        load("classifiers.a.references = 'a.csv'\nclassifiers.b.references = 'b.csv'", {"references": "c"})


def test_one_classifier_is_picked_by_name_or_by_being_alone(load):
    assert load("[classifiers.only]", just_one=True).output_field == "only"
    assert load("output_field = 'tag'", None, "tag").name == "tag"
    with pytest.raises(UsageError, match="'intent', 'mood' with --classifier"):
        load(TWO, just_one=True)
    with pytest.raises(UsageError, match=r"no classifier 'intnet'\. Did you mean 'intent'"):
        load(TWO, None, "intnet")


def test_an_inherited_references_topic_is_never_shared(load):
    def topics(tables, flags=None):
        settings = load(f"references_topic = 'fixes'\n{tables}", flags)
        return [each.references_topic for each in classifiers_of(settings)]

    both = "[classifiers.a]\n[classifiers.b]\n"
    assert topics(both) == ["fixes.a", "fixes.b"]
    assert topics(both, {"references_topic": "other"}) == ["other.a", "other.b"]
    assert topics(both + "references_topic = 'own'") == ["fixes", "own"]
    assert topics(both + "references_topic = 'fixes'") == ["fixes.a", "fixes"]
    assert load(both, {"references_topic": "fixes.b"}, "b").references_topic == "fixes.b"


def test_variables_may_hold_the_tables_and_the_routes(monkeypatch):
    monkeypatch.setenv("SIFTLINE_CLASSIFIERS", json.dumps({"a": {"k": 3}, "b": {}}))
    monkeypatch.setenv("SIFTLINE_ROUTES", json.dumps([{"classifier": "b", "labels": 1, "topic": "t"}]))
    a, b = classifiers_of(load_settings())
    assert (a.k, a.routes, b.routes[0].labels) == (3, [], ["1"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[classifiers.a]\noutput = 'x'", "classifiers.a: output cannot differ between classifiers"),
        ("[classifiers.a]\nformat = 'text'", "format cannot differ"),
        ("[classifiers.a]\nrefrences = 'x'", "unknown setting 'refrences'. Did you mean 'references'"),
        ("[classifiers.a]\nk = 0", "classifiers.a.k: should be greater than or equal to 1"),
        ("[classifiers.a]\nmin_lead = 1\nmin-lead = 2", "min_lead is set twice"),
        ("[classifiers]\nreferences = 'x'", "classifiers.references (a table, as in [classifiers.NAME])"),
        ("[classifier.a]", "Did you mean 'classifiers'"),
        ("[classifiers.'a b']", "the name 'a b' is not"),
        ("[classifiers.text]", "output_field 'text' holds the text"),
        ("output_field = 'x'\n[classifiers.a]\n[classifiers.b]", "would both write in the field 'x'"),
        ("[classifiers.a]\n[classifiers.b]\noutput_field = 'a.b'", "would both write in the field 'a'"),
        ("[classifiers.a]\n[classifiers.b]\ntext_fields = 'a.body'", "which holds the text of 'b'"),
        ("classifiers = {a.references_topic = 't', b.references_topic = 't'}", "each other's corrections"),
        ("[[routes]]\nlabels = []\ntopic = 't'", "routes, route 1, labels: "),
        ("[[routes]]\nlabels = 'x'", "route 1, topic: Field required"),
        ("[[routes]]\nlabels = 'x'\ntopic = 't'\noutput = 'o'", "route 1, output: "),
        ("[routes]\nlabels = 'x'\ntopic = 't'\nclassifier = 'z'", "route 1: there is no classifier 'z'"),
        ("classifiers = {a = {}, b = {}}\n[[routes]]\nlabels = 'x'\ntopic = 't'", "say whose labels"),
    ],
)
def test_a_wrong_table_or_route_is_named_with_the_cause(load, text, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        load(text)
