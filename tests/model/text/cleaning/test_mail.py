import pytest

from benchmarks.mail.wrappers import DESK, LANGUAGES, NOTICE, PROGRAMS, wrap
from siftline.model.text.cleaning.reduce import clean_texts

WRAPPERS = PROGRAMS | LANGUAGES
QUOTE = f"On Tue, 9 Mar 2027 at 16:41, {DESK} wrote:\n> Your parcel has left."
FORWARD = (
    "---------- Forwarded message ---------\nFrom: Noor <noor@mail.example>\nSubject: 4182\n\nMy lamp broke."
)


def cleaned(text, **options):
    return " ".join(clean_texts([text], **options)[0].split())


@pytest.mark.parametrize("name", WRAPPERS)
def test_only_what_the_writer_just_said_is_left(name):
    for said in ("my card & my PIN don't work", "I paid twice on 4 March 2027. Why?", "退款还没有到账"):
        assert cleaned(wrap(WRAPPERS[name], said, "Your parcel has left our store.")) == said


@pytest.mark.parametrize(
    "text",
    [
        "a < b and c > d",
        "love it <3",
        "the <div> on your page is empty",
        "Q&A at https://shop.example/?a=1&copy=2",
        "hi there, how are you",
        "thanks",
        "Kind regards",
        "Please give her my regards",
        "I have a question. With regards to my card, when will it come?",
        "My transfer failed\nFrom: savings\nTo: current\nDate: 9 March 2027",
        "The money is gone.\nSent from my savings account",
        "The photo is lost.\nSent from my iPhone but it never arrived",
        "It does not start.\n\nLG Smart TV\nthe light blinks twice and then nothing",
        "The box came.\n\nThanks!\n\nBut the lamp in it is broken, what now?",
        "Hello, cancel my order\nIt is number 4182",
        "How long?\n>5 days is too long\n>:(",
        "Something odd.\n\nI got this email by mistake and it says confidential. Should I tell the sender?",
        "Steps:\n\n1. Open the app\n2. Tap Pay\n\nExpected: a receipt\nActual: a crash",
        "On 9 March 2027 at 16:41 I wrote:\nplease stop my plan\nand nobody answered",
        NOTICE,
        "Sent from my iPhone",
        "<style>p { margin: 0 }</style>",
    ],
)
def test_what_only_looks_like_mail_is_left_as_it_is(text):
    assert clean_texts([text]) == [text]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("I want my <b>money</b>&nbsp;back", "I want my money back"),
        ("Bitte k&uuml;ndigen", "Bitte kündigen"),
        ("<b>re</b>fund if a<b or so", "refund if a<b or so"),
        ("<table><tr><td>lamp</td><td>broken</td></tr></table>", "lamp broken"),
        ("<p>&lt;b&gt; stays</p>", "<b> stays"),
        ('<div class="gmail_signature">I typed here by accident</div>', "-- I typed here by accident"),
        ("It broke. Kind regards, sent through the web form", "It broke."),
        ("It broke\n\nBest regards,\nNoor\n\nP.S. I want a refund", "It broke P.S. I want a refund"),
        ("Lamp\nHi team,\n\nIt broke", "Lamp It broke"),
        ("Dear Ms Vidal, my lamp is broken\n\nThanks, Noor", "my lamp is broken"),
        ("Hi team,\n\nthanks\n\nKind regards,\nNoor", "thanks"),
        (f"Thanks!\n\n{QUOTE}", "Thanks!"),
        (f"Hello?\n\n{QUOTE}", "Hello?"),
        (f"👍\n\n{QUOTE}", "👍"),
        ("> Which one?\nthe red one\n> When?\non Monday", "the red one on Monday"),
        (f"From: {DESK}\nTo: Noor\nSubject: Lamp\n\nIt broke\n\n{QUOTE}", "Lamp It broke"),
    ],
)
def test_nothing_that_was_said_is_lost(text, said):
    assert cleaned(text) == said


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (QUOTE, "Your parcel has left."),
        (f"Hi Ines,\n\nThanks,\nNoor\n\n{FORWARD}", "My lamp broke."),
        (f"FYI\n\n{FORWARD}", "FYI My lamp broke."),
        (f"This came today:\n\n{FORWARD}", "This came today: My lamp broke."),
        (f"Fwd: 4182\n{FORWARD}", "Fwd: 4182 My lamp broke."),
        (FORWARD.replace("My lamp broke.", FORWARD) + f"\n\n{QUOTE}", "My lamp broke."),
        (">> deep\n>> down", "deep down"),
    ],
)
def test_the_quoted_part_counts_where_the_writer_adds_nothing(text, said):
    assert cleaned(text) == said


def test_with_quoted_keeps_the_message_that_is_answered_and_no_older_one():
    text = f"Still nothing\n\n{QUOTE}\n>\n> Regards,\n> Ines\n>\n>> Where is it?"
    assert cleaned(text, with_quoted=True) == "Still nothing Your parcel has left."


def test_html_of_any_size_keeps_its_words_and_its_quote_stays_a_quote():
    style, image = f"<style>{'p { margin: 0 } ' * 5_000}</style>", f'<img src="data:{"A" * 70_000}">'
    text = f"{style}{image}{'<div>' * 4_000}It broke<blockquote>{'<p>old news</p>' * 4_000}"
    assert cleaned(text) == "It broke"
    assert cleaned(f"<p>{'long words ' * 9_000}</p>") == " ".join(["long words"] * 9_000)
