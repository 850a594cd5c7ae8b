"""Where an event's text is found, and where its label is put."""

import json

import jmespath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siftline.events.contract import classification_reader
from siftline.settings import Settings
from siftline.settings.load import load_settings
from tests.commands import siftline
from tests.events.test_json_codec import ADDED, JSON, through

CHAT = {
    "messages": [
        {"role": "user", "text": "a"},
        {"role": "bot", "text": "b"},
        {"role": "user"},
        {"role": "user", "text": "c"},
    ]
}


@pytest.mark.parametrize(
    ("event", "fields", "text"),
    [
        (CHAT, ["messages[*].text"], "a b c"),
        (CHAT, ["messages[-1].text"], "c"),
        (CHAT, ["messages[?role=='user'].text"], "a c"),
        (CHAT | {"title": "t"}, ["title", "messages[0].text", "absent"], "t a"),
        ({"text": ["a", None, ["b"]]}, ["text"], "a b"),
        ({"log.message": "flat"}, ["log.message"], "flat"),
        ({"log.message": "flat", "log": {"message": "deep"}}, ["log.message"], "deep"),
        ({"log.message": "flat", "log": {"message": "deep"}}, ['"log.message"'], "flat"),
        ({"title": "t", "log.message": "flat", "log": {}}, ["title", "log.message"], "t flat"),
        ({"a": {"b.c": {"d": "x"}}}, ["a.b.c.d"], "x"),
        ({"after": json.dumps({"body": "x", "n": 1})}, ["after.body"], "x"),
        ({"e-mail": {"@body": "x"}}, ["e-mail.@body"], "x"),
        ({"tags[0]": "x", "Text (EN)": "y", 'say "hi"': "z"}, ["tags[0]", "Text (EN)", 'say "hi"'], "x y z"),
    ],
)
def test_the_text_is_found(event, fields, text):
    found, labelled = through(json.dumps(event).encode(), text_fields=fields)
    assert (found, json.loads(labelled)) == (text, event | {"classification": ADDED})


@pytest.mark.parametrize(
    ("event", "field", "reason"),
    [
        ({"messages": []}, "messages[*].text", "no_text"),
        ({"after": "{secret"}, "after.body", "no_text"),
        (CHAT, "messages[*]", "text_not_string"),
        ({"a": ["secret", 1]}, "join(' ', a)", "text_not_string"),
    ],
)
def test_a_path_that_finds_no_text_says_why_without_quoting_the_event(event, field, reason):
    failure = through(json.dumps(event).encode(), text_fields=[field])
    assert (failure.reason, "secret" in failure.detail) == (reason, False)


@pytest.mark.parametrize(
    "field", ["messages[*.text", "messages[?role=user].text", "nosuch(a[0])", "a..b", '"a']
)
def test_a_path_that_can_lead_nowhere_is_refused_on_loading(field):
    with pytest.raises(ValueError, match="JMESPath"):
        Settings(text_fields=[field])


def test_commas_inside_an_expression_do_not_split_it(monkeypatch):
    paths = ["title", "join(', ', tags)", "[a, b]", '"x,y"']
    assert load_settings(None, {"text_fields": [",".join(paths)]}).text_fields == paths
    monkeypatch.setenv("SIFTLINE_TEXT_FIELDS", "[a, b]")
    assert load_settings().text_fields == ["[a, b]"]


@pytest.mark.parametrize("value", [b"{}", b"{ }", b'{"after": null}', b'{"classification": null}'])
def test_an_event_without_text_can_pass(value):
    text, labelled = through(value, text_fields=["after.body"], missing_text="pass")
    assert (text, json.loads(labelled)) == ("", json.loads(value) | {"classification": ADDED})


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (b'{"text": "x"}', b'{"text": "x","meta":{"ai":{"label":@}}}'),
        (b'{"meta": {"n": 1.10 }, "text": "x"}', b'{"meta": {"n": 1.10 ,"ai":{"label":@}}, "text": "x"}'),
        (b'{"meta": {"ai": { }}, "text": "x"}', b'{"meta": {"ai": { "label":@}}, "text": "x"}'),
        (b'{"meta": null, "text": "x"}', b'{"text": "x","meta":{"ai":{"label":@}}}'),
    ],
)
def test_the_label_goes_to_a_dotted_path_and_other_bytes_stay(value, expected):
    labelled = through(value, output_field="meta.ai.label")[1]
    assert labelled == expected.replace(b"@", json.dumps(ADDED, ensure_ascii=False, separators=",:").encode())
    assert classification_reader(("meta", "ai", "label"))(labelled).label == ADDED["label"]


@pytest.mark.parametrize("value", [b'{"text": "x", "meta": 7}', b'{"text": "x", "meta": {"label": "mine"}}'])
def test_a_value_on_the_way_to_the_label_is_not_overwritten_unasked(value):
    assert through(value, output_field="meta.label").reason == "output_field_taken"
    assert json.loads(through(value, output_field="meta.label", overwrite=True)[1])["meta"] == {
        "label": ADDED
    }


@settings(derandomize=True, deadline=None)
@given(
    st.dictionaries(st.text(max_size=3), JSON, max_size=3),
    st.lists(st.text(), min_size=1),
    st.none() | st.just(1),
)
def test_any_chat_gives_the_text_that_jmespath_finds_and_gains_only_the_label(others, texts, indent):
    event = others | {"data": others | {"messages": [{"text": text} for text in texts]}}
    path = "data.messages[*].text"
    found, labelled = through(
        json.dumps(event, indent=indent).encode(), text_fields=[path], output_field="data.label"
    )
    assert found == " ".join(jmespath.search(path, event))
    assert json.loads(labelled) == event | {"data": event["data"] | {"label": ADDED}}


@pytest.mark.parametrize("field", ["log.message", '"log.message"'])
def test_a_tables_column_is_taken_by_its_literal_name_and_none_is_renamed(tmp_path, field):
    (tmp_path / "terms.json").write_text('{"refunds": ["refund"], "delivery": ["parcel"]}')
    (tmp_path / "in.csv").write_text("log.message,log_message\nrefund,parcel\n")
    command = [
        "classify",
        tmp_path / "in.csv",
        "--dictionary",
        tmp_path / "terms.json",
        "--text-fields",
        field,
    ]
    (event,) = siftline(*command).events()
    assert event.pop("classification")["label"] == "refunds"
    assert event == {"log.message": "refund", "log_message": "parcel"}
    assert siftline(*command, "--output-field", "meta.intent", "--to", tmp_path / "out.csv").status == 0
    assert (
        (tmp_path / "out.csv").read_text("utf-8-sig").startswith("log.message,log_message,label,confidence,")
    )


def test_eval_and_terms_read_a_files_texts_by_text_fields_or_else_its_text_column(tmp_path):
    (terms := tmp_path / "terms.json").write_text('{"refunds": ["refund"], "delivery": ["parcel"]}')
    chats = [
        {
            "messages": [{"role": "bot", "text": "parcel"}, {"role": "user", "text": "refund"}],
            "label": "refunds",
        },
        {"text": "parcel", "label": "delivery"},
    ]
    (tmp_path / "chats.jsonl").write_text("\n".join(map(json.dumps, chats)))
    (tmp_path / "two.csv").write_text("Title,mail.body,label\nhello,refund,refunds\nparcel,,delivery\n")
    (tmp_path / "usual.csv").write_text("text,label\nrefund,refunds\nparcel,delivery\n")
    for name, fields in [
        ("chats.jsonl", "messages[?role=='user'].text"),
        ("two.csv", "title,mail.body"),
        ("usual.csv", "data.body"),
    ]:
        given = tmp_path / name, "--dictionary", terms, "--text-fields", fields, "--json"
        scores = siftline("eval", *given).json()
        assert (scores["rows"], scores["accuracy"]) == (2, 1), name
        assert [term["hits"] for term in siftline("terms", *given).json()] == [1, 1]
