import openpyxl
import pytest
from clear_bow import DictionaryClassifier

from siftline import InputError
from siftline.files.dictionaries import read_dictionary
from siftline.model.inputs import Term


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return {label: set(terms) for label, terms in read_dictionary(tmp_path / name).terms.items()}

    return read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.yaml", "no: [NA, null, 1.10]\n007:\n  - {term: yes, weight: 1.5, pin: Yes}\nno: [off]\n"),
        (
            "a.json",
            '{"no": ["NA", "null", 1.10],'
            ' "007": [{"term": "yes", "weight": 1.5, "pin": true}], "no": ["off"]}',
        ),
        (
            "a.csv",
            "Terms\nLabel;Term;Weight;Pin;Notes\n"
            "no;NA\nno;null\nno;1.10\n007;yes;1,5;TRUE;why not\n no ;off\n",
        ),
        (
            "a.jsonl",
            "".join(f'{{"label": "no", "term": "{term}"}}\n' for term in ["NA", "null", "1.10", "off"])
            + '{"label": "007", "term": "yes", "weight": 1.5, "pin": true}',
        ),
    ],
    ids=["yaml", "json", "table", "json lines"],
)
def test_words_stay_as_typed_and_a_label_given_twice_keeps_all_its_terms(read, name, content):
    assert read(name, content) == {
        "no": {Term(term=term) for term in ["NA", "null", "1.10", "off"]},
        "007": {Term(term="yes", weight=1.5, pin=True)},
    }


def test_a_label_merged_down_beside_its_terms_counts_for_each(tmp_path):
    book = openpyxl.Workbook()
    for row in [("label", "term"), ("a", "x"), (None, "y"), (None, None), ("b", "z")]:
        book.active.append(row)
    book.active.merge_cells("A2:A4")
    book.save(tmp_path / "a.xlsx")
    terms = read_dictionary(tmp_path / "a.xlsx").terms
    assert terms == {"a": (Term(term="x"), Term(term="y")), "b": (Term(term="z"),)}


def test_labels_that_differ_in_case_or_padding_are_one(read):
    [terms] = read("a.yaml", "Refunds: [refund]\n' refunds': [money back]\n").values()
    assert {term.term for term in terms} == {"refund", "money back"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.yaml", "a:\n  - fine\n  - #tag\n", "a.yaml, line 3: the term is empty. Put quotes"),
        (
            "a.yaml",
            "a:\n  - {term: x, wieght: 2}\n",
            "line 2: unknown option 'wieght'. Did you mean 'weight'",
        ),
        ("a.yaml", "a: x, y\n", "line 1: the terms of 'a' are not a list"),
        ("a.yaml", "a:\n\t- x\n", "line 2: not valid YAML"),
        ("a.yaml", "a:\n  - term: x\n    term: y\n", "'term' is given twice"),
        ("a.yaml", "- x\n", "line 1: expected `label:` lines"),
        ("a.yaml", "", "no labels"),
        ("a.json", '{"a": ["x",\n]}', "a.json, line [12]: not valid JSON"),
        ("a.json", '{"a": "x"}', "label 'a': its terms are not a list"),
        ("a.json", '{"a": ["x", null]}', "label 'a', term 2: the term is null"),
        ("a.json", '{"a": [{"term": "x", "weight": NaN}]}', "weight 'nan' should be a finite number"),
        ("a.csv", "label,term\na,x\n,y\n", "a.csv, row 3: the label is empty"),
        ("a.csv", "label;term;weight\na;x;1,500\n", "row 2: weight '1,500'"),
        ("a.csv", "label,term,match\na,x,whole\n", "row 2: match 'whole' should be 'word'"),
        ("a.csv", "label,term,pinned\na,x,yes\n", "unknown column 'pinned'. Did you mean 'pin'"),
        pytest.param("a.yaml", "a: " + "[" * 600, "nested too deeply", id="deep"),
    ],
)
def test_a_broken_dictionary_is_named_with_its_row_and_the_cause(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


@pytest.mark.parametrize("mode", ["multi_class", "multi_label"])
def test_a_folder_saved_by_clear_bow_scores_as_it_does_there(tmp_path, mode):
    theirs = DictionaryClassifier(None, mode, {"tools": ["saw", " ax ", "hammer"], "food": ["ham", "jam"]})
    theirs.to_disk(tmp_path)
    ours = read_dictionary(tmp_path)
    for text in ["a Hammer and a seesaw", "an ax or taxes", "taxes", "pyjamas"]:
        assert ours.scores(text) == pytest.approx(theirs.predict_single(text), abs=1e-4)


def test_yaml_aliases_may_share_terms(tmp_path):
    (file := tmp_path / "a.yaml").write_text(
        "a: &both [one, &two {term: two, weight: 2}]\nb: *both\nc: [*two]"
    )
    assert [len(terms) for terms in read_dictionary(file).terms.values()] == [2, 2, 1]


@pytest.mark.parametrize(
    "lines",
    [
        [f"a: &all [{', '.join(map(str, range(400)))}]", *(f"l{number}: *all" for number in range(400))],
        [f"a: [&long {'x' * 10_000}]", *(f"l{number}: [*long]" for number in range(300))],
        ["l0: &l0 [a]", *(f"l{n}: &l{n} [*l{n - 1}, *l{n - 1}]" for n in range(1, 60))],
        ["a: &itself [*itself]"],
    ],
    ids=["a long list", "a long term", "nested", "circular"],
)
def test_yaml_aliases_that_stand_for_too_much_are_refused(tmp_path, lines):
    (file := tmp_path / "a.yaml").write_text("\n".join(lines))
    with pytest.raises(InputError, match=r"aliases .* limit of 100,000"):
        read_dictionary(file)


@pytest.mark.parametrize("weight", ["1e39", "-1e39", "3e38", "1e-50"])
def test_a_weight_out_of_range_is_refused_with_its_line(tmp_path, weight):
    (file := tmp_path / "a.yaml").write_text(f"a:\n  - {{term: one, weight: {weight}}}")
    with pytest.raises(InputError, match=r"line 2: weight .* should be 0, or from 1e-08 to 1e\+12"):
        read_dictionary(file)
