"""From a file's bytes to its text: code pages and gzip."""

import gzip
import json

import pytest

from siftline import Classifier, InputError, UsageError
from siftline.files.labelled.references import read_references
from tests.commands import siftline

TEXTS = {
    "cp1250": ["Nie mam pieniędzy na koncie", "Gdzie jest moja przesyłka", "Proszę o zwrot pieniędzy"],
    "cp1253": ["Πού είναι το δέμα μου", "Θέλω τα χρήματά μου πίσω"],
    "cp1254": ["Kargom nerede kaldı", "Paramı geri istiyorum değil mi", "Şifremi unuttum"],
    "cp1255": ["איפה החבילה שלי", "אני רוצה החזר כספי"],
    "cp1256": ["أين طلبي لم يصل بعد", "أريد استرداد أموالي"],
    "ascii": ["the template is ~{name~}"],
}
TABLE = b"text,label\nwhere is my parcel,delivery\n"
LINES = b'{"text": "where is my parcel", "label": "delivery"}\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("encoding", TEXTS)
def test_a_windows_code_page_is_detected(tmp_path, encoding):
    (tmp_path / "a.csv").write_text(
        "text;label\n" + "".join(f"{text};a\n" for text in TEXTS[encoding]), encoding
    )
    assert [row.text for row in read_references("a.csv")] == TEXTS[encoding]


def test_a_named_encoding_serves_every_file_that_is_not_unicode(tmp_path):
    (tmp_path / "terms.csv").write_text("label,term\nż,ę\n", "cp1250")
    (tmp_path / "old.csv").write_text("text,label\nok,ś\n", "cp1250")
    (tmp_path / "new.csv").write_text("text,label\nfine,ł\n", "utf-8")
    (tmp_path / "events.txt").write_text("ę\n", "cp1250")
    model = Classifier.build("terms.csv", ["old.csv", "new.csv"], encoding="windows-1250")
    assert model.labels == ("ł", "ś", "ż")
    files = ["--dictionary", "terms.csv", "--references", "old.csv,new.csv", "--encoding", "cp1250"]
    [event] = siftline("classify", "events.txt", *files).events()
    assert (event["text"], event["classification"]["model"]) == ("ę", model.version)


@pytest.mark.parametrize("name", ["klingon", "base64", ""])
def test_an_unknown_encoding_is_refused(tmp_path, name):
    (tmp_path / "a.csv").write_bytes(TABLE)
    with pytest.raises(UsageError, match="no encoding"):
        Classifier.build(references="a.csv", encoding=name)
    assert (
        "--encoding: there is no encoding"
        in siftline("check", "--references", "a.csv", "--encoding", name).err
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv.gz", TABLE), ("A.JSONL.GZ", LINES), ("a.json.gz", b"[%b]" % LINES), ("a", LINES)],
)
def test_a_gzip_file_is_read_as_the_file_that_it_holds(tmp_path, name, content):
    (tmp_path / name).write_bytes(gzip.compress(content))
    (tmp_path / "terms.json.gz").write_bytes(gzip.compress(json.dumps({"post": ["parcel"]}).encode()))
    assert [row[:2] for row in read_references(name)] == [("where is my parcel", "delivery")]
    [event] = siftline("classify", name, "--dictionary", "terms.json.gz").events()
    assert event["classification"]["label"] == "post"


@pytest.mark.parametrize("damage", [lambda packed: packed[:-9], lambda packed: packed[:20] + b"\xff" * 40])
def test_a_cut_or_damaged_gzip_file_is_refused(tmp_path, damage):
    (tmp_path / "a.csv.gz").write_bytes(damage(gzip.compress(TABLE)))
    with pytest.raises(InputError, match="cut or damaged"):
        list(read_references("a.csv.gz"))


def test_a_small_file_that_unpacks_to_gigabytes_is_refused(tmp_path):
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(b"a" * 2**20) * 4096)
    with pytest.raises(InputError, match="limit of 32 MiB"):
        list(read_references("a.jsonl.gz"))
