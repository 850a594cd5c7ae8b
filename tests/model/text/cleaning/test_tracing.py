import html
import re

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.mail.wrappers import LANGUAGES, PROGRAMS, wrap
from siftline.model.text.cleaning.markup import ENTITY, decode_entities
from siftline.model.text.cleaning.reduce import clean_chunk, clean_texts
from siftline.model.text.cleaning.screen import DECODING, NOTHING, READING, screen
from siftline.model.text.cleaning.tracing import trace_cleaning
from siftline.model.text.letters import FOLDED

PIECES = [
    *(
        "lamp",
        "Noor",
        "é",
        "退",
        "İ",
        "\ud800",
        "\0",
        " ",
        ". ",
        "\n",
        "\r\n",
        "\n\n",
        "> ",
        "-- ",
        "<",
        ">",
        "&",
    ),
    *(
        "<p>",
        "</p>",
        "<br>",
        "<b>",
        "</b>",
        "<pre>",
        "<blockquote>",
        "</blockquote>",
        "<table>",
        "<td>",
        "<hr>",
    ),
    *(
        "<style>",
        "</style>",
        "<!--",
        "-->",
        "&amp;",
        "&nbsp;",
        "&#10;",
        "&nosuch;",
        "Hi team,",
        "Kind regards,",
    ),
    *("Sent from my iPhone", "On 9 March 2027 at 16:41, Ines wrote:", "From: a@b.example\nTo: c\nSubject: d"),
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
seeded = settings(max_examples=300, derandomize=True, deadline=None)


def test_the_parts_that_are_set_aside_are_named():
    text = "<p>Hi team,</p><p>Tea &amp; milk</p><p>Regards,<br>Noor</p><blockquote>Which?</blockquote>"
    cleaned, parts = trace_cleaning(text)
    assert text[slice(*cleaned.origin(4, 5))] == "&amp;"
    assert [(kind, text[start:end]) for start, end, kind in parts if kind != "markup"] == [
        ("greeting", "Hi team,"),
        ("signature", "Regards,"),
        ("signature", "Noor"),
        ("quote", "Which?"),
    ]


def test_offsets_lead_back_to_the_words_in_every_wrapper():
    for wrapper in (PROGRAMS | LANGUAGES).values():
        text = wrap(wrapper, "Tea & milk", "Tea & milk")
        cleaned, parts = trace_cleaning(text)
        start, end = cleaned.origin(0, len(cleaned.text))
        assert html.unescape(text[start:end]) == "Tea & milk"
        assert all(part.end <= start or part.start >= end for part in parts)


@seeded
@given(TEXTS, st.booleans())
def test_tracing_gives_the_cleaned_text_and_a_true_origin_for_each_letter(text, with_quoted):
    cleaned, parts = trace_cleaning(text, with_quoted=with_quoted)
    assert cleaned.text.split() == clean_texts([text], with_quoted=with_quoted)[0].split()
    assert len(cleaned.origins) == len(cleaned.text)
    for letter, (start, end) in zip(cleaned.text, cleaned.origins.tolist(), strict=True):
        if letter.isalpha():
            assert letter in (text[start:end], html.unescape(text[start:end]))
            assert not any(part.start <= start < part.end for part in parts)
    edges = [edge for part in parts for edge in part[:2]]
    assert edges == sorted(edges)


@seeded
@given(TEXTS)
def test_a_text_with_words_is_never_emptied(text):
    assert clean_texts([text])[0].strip() or not re.search(r"\w", text)


@seeded
@given(st.lists(TEXTS, max_size=6))
def test_a_text_is_cleaned_the_same_in_any_batch(texts):
    cleaned, chunk = clean_chunk(texts, FOLDED.pack(texts), with_quoted=False)
    assert list(cleaned) == [clean_texts([text])[0] for text in texts]
    fresh = FOLDED.pack(cleaned)
    assert np.array_equal(chunk.points, fresh.points)
    assert np.array_equal(chunk.bounds, fresh.bounds)
    assert chunk.longest >= fresh.longest


@seeded
@given(st.lists(st.sampled_from(["&", "&amp;", "&lt;", "&gt;", "&#38;", "&nbsp;", "amp;", "lt;", "a", ";"])))
def test_each_entity_is_decoded_once(pieces):
    text = "".join(pieces)
    assert decode_entities(text) == ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def test_clean_text_takes_the_fast_path():
    needs = {
        "Where is my card? I sent it back - twice, to help@shop.example": NOTHING,
        "a < b & c <3": NOTHING,
        "An abstract has a title.\n Then it has a sentence on each line.\n": NOTHING,
        "The first line of this note is a sentence.\nSo is the second one, with a number. #4182": NOTHING,
        "The first line of this note is a sentence.\nThe second goes on" + " and on" * 10: NOTHING,
        "The first line of this note is a sentence.\nThanks.\nTel. 0171 234567": READING,
        "The first line of this note is a sentence.\nThanks.\nNoor Amin" + " | Acme Ltd" * 8: READING,
        "The first line of this note is a sentence.\nBest wishes from Noor": READING,
        "Tea &amp; milk": DECODING,
        "Tea <i>now</i>": READING,
        "Tea now\nNoor": READING,
        "Tea now С уважением, Нур": READING,
    }
    for padding in (*range(40), *range(3_850, 4_100)):
        assert screen(FOLDED.pack(["x" * padding, *needs])).tolist()[1:] == list(needs.values())
