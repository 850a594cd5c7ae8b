"""Inputs that could take far more memory than their size. Each case writes its files and gives a command."""

import json
import random
import shutil
import string
import sys
import zipfile

import xlsxwriter

EVENT_BYTES = 8_000_000
SIFTLINE = [sys.executable, "-m", "siftline"]
NESTED = ["a", "aa", "aaa"]


def step(name, *arguments):
    return [sys.executable, "-m", "benchmarks.memory.steps", name, *arguments]


def terms_case(terms, unit, *flags, command="classify"):
    """One event that repeats `unit`, and a dictionary of `terms`."""

    def case(folder):
        (folder / "terms.json").write_text(json.dumps({"x": terms, "y": ["other"]}))
        text = unit * (EVENT_BYTES // len(unit.encode()))
        (folder / "events.jsonl").write_text(json.dumps({"text": text}, ensure_ascii=False), "utf-8")
        if command != "classify":
            return step(command, folder / "terms.json", folder / "events.jsonl")
        return [*SIFTLINE, "classify", folder / "events.jsonl", "--dictionary", folder / "terms.json", *flags]

    return case


def with_references(case):
    return lambda folder: [*case(folder), "--references", write_rows(folder / "rows.jsonl", 300)]


def yaml_case(lines):
    def case(folder):
        (folder / "terms.yaml").write_text("\n".join(lines))
        return [*SIFTLINE, "check", "--dictionary", folder / "terms.yaml"]

    return case


def workbook_case(change, rewrite=None):
    """A small table, to which `change` adds. `rewrite` gives the pieces of its sheet's XML."""

    def case(folder):
        with xlsxwriter.Workbook(path := folder / "rows.xlsx") as book:
            sheet = book.add_worksheet()
            for number, row in enumerate([("text", "label"), ("card declined", "pay"), ("box lost", "post")]):
                sheet.write_row(number, 0, row)
            change(book, sheet)
        if rewrite:
            plain = shutil.move(path, folder / "plain.xlsx")
            with zipfile.ZipFile(plain) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
                for name in old.namelist():
                    content = old.read(name)
                    with new.open(name, "w") as member:
                        member.writelines(rewrite(content) if name.endswith("sheet1.xml") else [content])
        return [*SIFTLINE, "check", "--references", path]

    return case


def far_cell_elsewhere(hidden):
    def change(book, _):
        other = book.add_worksheet()
        other.write("A1", "x")
        other.write("CQ1000000", "x")
        if hidden:
            other.hide()

    return change


def merged_to_the_end(xml):
    merge = b'<mergeCells count="1"><mergeCell ref="C1:XFD1048576"/></mergeCells>'
    return [xml.replace(b"</sheetData>", b"</sheetData>" + merge)]


def gigabyte_cell(xml):
    before, after = xml.split(b"</sheetData>")
    start, end = b'<row r="4"><c r="A4" t="inlineStr"><is><t>', b"</t></is></c></row></sheetData>"
    return [before, start, *[b"a" * 10**6] * 1000, end, after]


def write_rows(path, count, words_per_row=10, labels=20):
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=6)) for _ in range(5000)]
    is_array = path.suffix == ".json"
    with path.open("w") as file:
        for number in range(count):
            text = " ".join(chance.choices(words, k=words_per_row))
            file.write(
                (",["[number == 0] if is_array else "")
                + f'{{"text": "{text}", "label": "l{number % labels}"}}\n'
            )
        file.write("]" * is_array)
    return path


def rows_case(command, name="rows.jsonl", count=2_000_000, **shape):
    def case(folder):
        path = write_rows(folder / name, count, **shape)
        if command == "worker":
            return step("worker", path)
        return [*SIFTLINE, command, *([folder / "model"] if command == "build" else []), "--references", path]

    return case


SENSITIVE = [{"term": term, "case_sensitive": True} for term in NESTED]
LONG_LIST = f"first: &terms [{', '.join(f'w{number}' for number in range(3000))}]"
CASES = {
    "terms-ordinary": terms_case(NESTED, "nothing here "),
    "terms-substring": terms_case(NESTED, "a", "--match", "substring"),
    "terms-substring-deep": terms_case(["a" * size for size in range(1, 31)], "a", "--match", "substring"),
    "terms-words": terms_case(["a", "a a", "a a a"], "a "),
    "terms-prefixes": terms_case(["a", "a a", "a a a"], "a ", "--match", "prefix"),
    "terms-unspaced": terms_case(["哈", "哈哈", "哈哈哈"], "哈"),
    "terms-case-sensitive": terms_case(SENSITIVE, "a", "--match", "substring"),
    "terms-long-folds": with_references(terms_case([*SENSITIVE, "الله"], "\ufdfa")),
    "terms-short-folds": with_references(terms_case([*SENSITIVE, "1", "2"], "½")),
    "terms-matches": terms_case(["a", "a a", "a a a"], "a ", command="matches"),
    "terms-explain": terms_case(["a"], "a" + " " * 32, command="explain"),
    "yaml-aliases": yaml_case([LONG_LIST, *(f"l{number}: *terms" for number in range(3000))]),
    "yaml-nested": yaml_case(
        ["l0: &l0 [a]", *(f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 30))]
    ),
    "yaml-long-term": yaml_case([f"l: [&t {'w' * 40_000}]", *(f"l{n}: [*t]" for n in range(900))]),
    "workbook-far-cell": workbook_case(lambda _, sheet: sheet.write("CQ1000000", "x")),
    "workbook-near-limit": workbook_case(
        lambda _, sheet: sheet.write_row("A500", ["b", "c", *[""] * 16_000, "x"])
    ),
    "workbook-other-sheet": workbook_case(far_cell_elsewhere(hidden=False)),
    "workbook-hidden-sheet": workbook_case(far_cell_elsewhere(hidden=True)),
    "workbook-merged": workbook_case(lambda *_: None, merged_to_the_end),
    "workbook-shared-text": workbook_case(lambda _, sheet: sheet.write_column("C4", ["a" * 32_000] * 50_000)),
    "workbook-zip-bomb": workbook_case(lambda *_: None, gigabyte_cell),
    "rows-build": rows_case("build"),
    "rows-json-array": rows_case("build", "rows.json"),
    "rows-long": rows_case("build", count=40_000, words_per_row=3000, labels=4),
    "rows-check": rows_case("check"),
    "rows-worker": rows_case("worker"),
}
