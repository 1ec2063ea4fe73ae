import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from release.samples import FIRST_CONVENTIONS
from skewtune.data.numbers import is_number, parse_numbers
from skewtune.data.terms import split_terms


def notes(dataset):
    return " ".join(dataset.notes)


@pytest.mark.parametrize(
    ("text", "mark", "value"),
    [
        ("1,234.5", ".", 1234.5),
        ("1.234,5", ",", 1234.5),
        ("1\u00a0234,5 €", ",", 1234.5),
        ("-$3", ".", -3),
        ("\u22122e-1", ".", -0.2),
        ("(4.5)", ".", -4.5),
        ("4,5-", ",", -4.5),
        ("+5.", ".", 5),
        ("7%", ".", 0.07),
        ("1,2,3", ".", np.nan),
        ("1,5", ".", np.nan),
    ],
)
def test_numbers_as_people_write_them(text, mark, value):
    np.testing.assert_array_equal(parse_numbers(pa.array([text, "word"]), mark), [value, np.nan])


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.text("0123.,-+e%$() '", max_size=7), st.floats(allow_nan=False, allow_infinity=False))
def test_what_looks_like_a_number_parses_and_floats_survive(text, value):
    parsed = [parse_numbers(pa.array([text, "word"]), mark)[0] for mark in ".,"]
    assert is_number(text) == (not np.isnan(parsed).all())
    assert parse_numbers(pa.array([repr(value).replace(".", ",")]), ",")[0] == value


def test_none_and_na_are_classes_and_rows_without_label_are_counted(load):
    content = "x,outcome\n1,None\n2,NA\n3,\n4,?\n5,mild\n"
    dataset = load(content)
    assert dataset.class_counts == {"NA": 1, "None": 1, "mild": 1}
    assert "2 rows with no label (first in line 4)" in notes(dataset)
    assert load(content, missing=["NA"]).schema.classes == ("None", "mild")


@pytest.mark.parametrize(
    ("labels", "gap"),
    [("0 1", "NA"), ("TRUE FALSE", "NA"), ("no yes", "NULL"), ("1 2", "\\N"), ("a b", "#N/A")],
)
def test_what_programs_write_for_no_label_is_no_class(labels, gap, load):
    cells = [*labels.split(), gap] * 2
    dataset = load("x,outcome\n" + "".join(f"{x},{cell}\n" for x, cell in enumerate(cells)))
    assert dataset.class_counts == dict.fromkeys(labels.split(), 2)
    assert "2 rows with no label" in notes(dataset)


def test_spellings_of_one_label_are_merged_aloud(load):
    content = "x,outcome\n1,Café\n2,Café\n3, café\n4,Cafe\u0301\n5,Café.\n6,no tea\n7,no  tea\n"
    dataset = load(content)
    assert sorted(dataset.class_counts.values()) == [2, 5]
    assert "'café' as 'Café'" in notes(dataset)
    assert len(load(content, case_sensitive=True).schema.classes) == 6


def test_numeric_classes_go_by_value(load):
    assert load("x,outcome\n1,10\n2,9\n3,9\n4,9.0\n5,-1\n").class_counts == {
        "-1": 1,
        "9": 3,
        "10": 1,
    }


def test_stray_words_in_numbers_become_missing_aloud(patients, load):
    patients["age"] = patients.age.astype(object)
    patients.loc[[4, 7], "age"] = ["unknown", "#DIV/0!"]
    dataset = load(patients)
    assert dataset.schema.columns[0].type == "number"
    assert list(np.flatnonzero(np.isnan(dataset.features.numbers[:, 0]))) == [4, 7]
    assert "'unknown', '#DIV/0!' (first in line 6)" in notes(dataset)
    assert load(patients, types={"Age": "category"}).schema.columns[0].type == "category"


def test_a_few_codes_and_a_word_are_categories_aloud(patients, load):
    dataset = load(patients.assign(doors=["2", "3", "4", "5more"] * 15))
    assert dataset.schema.columns[-1].categories == ("2", "3", "4", "5more")
    assert "'5more'" in notes(dataset)


@pytest.mark.parametrize("gap", ["na", "Na", "-", ".", "None", "unknown"])
def test_a_few_numbers_among_placeholders_are_numbers(gap, patients, load):
    patients["faults"], patients["region"] = [gap] * 56 + [0, 2, 2, 12], [gap, "eu"] * 30
    *_, faults, region = load(patients).schema.columns
    assert (faults.type, faults.missing_share) == ("number", 56 / 60)
    assert set(region.categories) == {gap, "eu"}
    assert load(patients, conventions=FIRST_CONVENTIONS).schema.columns[-2].type == "category"


def test_single_quotes_are_no_part_of_a_name(load):
    content = "'x',outcome\n1,'very low'\n2,high\n3,'high'\n4,o'clock\n5,'?'\n"
    schema, old = load(content).schema, load(content, conventions=FIRST_CONVENTIONS).schema
    assert (schema.columns[0].name, schema.classes) == ("x", ("high", "o'clock", "very low"))
    assert (old.columns[0].name, old.classes[:2]) == ("'x'", ("'?'", "'high'"))


def test_stated_and_infinite_values_are_missing(load, tmp_path):
    frame = pd.DataFrame({"x": [-999.0, np.inf, 1.0], "outcome": list("aab")})
    frame.to_parquet(tmp_path / "a.parquet")
    for source in (frame, tmp_path / "a.parquet"):
        dataset = load(source, missing=[-999])
        np.testing.assert_array_equal(dataset.features.numbers[:, 0], [np.nan, np.nan, 1])
        assert "1 infinite value" in notes(dataset)


def test_term_counts_agree_with_scikit_learn(patients, load):
    rng = np.random.default_rng(0)
    words = [f"Wörd{i}" for i in range(150)]
    patients["report"] = [", ".join(rng.choice(words, 8)) + "\nThe end" for _ in range(60)]
    dataset, reference = load(patients), CountVectorizer(min_df=2)
    expected = reference.fit_transform(patients.report)
    assert dataset.features.kind == "table"
    assert dataset.schema.terms == tuple(reference.get_feature_names_out())
    np.testing.assert_array_equal(dataset.features.term_counts.toarray(), expected.toarray())


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("मुझे किताब, पानी।", "मुझे किताब पानी"),
        ("தமிழ் மொழி", "தமிழ் மொழி"),
        ("كَتَبَ الولد", "كَتَبَ الولد"),
        ("Cafe\u0301 Café \u2764\ufe0fok 1\ufe0f\u20e3", "café café ok"),
        ("오늘 날씨", "오늘 날씨"),
        ("新iPhone很好。雨", "iphone 新 很 好 很好 雨"),
        ("ありがと", "あ り が と あり りが がと"),
        ("น้ำดี", "น้ ำ ดี น้ำ ำดี"),
    ],
)
def test_terms_in_any_script(text, terms):
    assert split_terms(text, by_script=True) == terms.split()


@pytest.mark.parametrize(
    "words",
    [
        "今天 天气 开会 吃饭 公园 火车",
        "きょう てんき 会議 ごはん 公園 電車",
        "วันนี้ อากาศ ประชุม ข้าว สวน รถไฟ",
    ],
)
def test_text_with_no_spaces_is_text(words, load):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(words.split(), 6)) for _ in range(60)]
    cities = [f"{words[:2]}{row % 20}" for row in range(60)]
    dataset = load(pd.DataFrame({"text": texts, "city": cities, "outcome": ["a", "b"] * 30}))
    assert [column.type for column in dataset.schema.columns] == ["text", "category"]
    pair = split_terms(words.split()[3], by_script=True)[-1]
    counts = dataset.features.term_counts[:, [dataset.schema.terms.index(pair)]].toarray()
    assert counts.ravel().tolist() == [text.count(pair) for text in texts]


def test_an_id_with_letters_has_no_unit(patients, load):
    letters = np.random.default_rng(0).choice(list("ABCDEFGH"), (60, 5))
    for joint in ("-", ""):
        ids = [f"{7590 + row}{joint}{''.join(letters[row])}" for row in range(60)]
        (note,) = load(patients.assign(customer=ids)).notes
        assert note.startswith("Looks like an id: 'customer'")


def test_only_constant_columns_get_no_advice_on_repeated_rows(patients, load):
    found = notes(load(patients[["outcome"]].assign(x=1, y="a")))
    assert "Every column to predict from is constant" in found
    assert "equal_rows" not in found


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (lambda f: np.random.default_rng(0).permutation(60), "Looks like an id: 'extra'"),
        (lambda f: [f"P-{row}" for row in range(60)], "Looks like an id: 'extra'"),
        (lambda f: 7, "Constant, and so of no use: 'extra'"),
        (lambda f: pd.date_range("2024-01-01", periods=60), "Holds dates: 'extra'"),
        (lambda f: ["31.1.2024", "1 Feb 2024"] * 30, "Holds dates: 'extra'"),
        (lambda f: f.outcome.map({"sick": "y", "well": "n"}), "Gives the label away: 'extra'"),
        (lambda f: (f.outcome == "sick") + f.income / 1e6, "Gives the label away: 'extra'"),
        (lambda f: f.age.map("{} kg".format), "numbers with a unit"),
    ],
)
def test_a_suspect_column_is_named(values, words, patients, load):
    assert words in notes(load(patients.assign(extra=values(patients))))


def test_a_file_sorted_by_class_gives_nothing_away(patients, load):
    assert load(patients.assign(flag=[1] + [0] * 59).sort_values("outcome")).notes == ()


def test_a_continuous_target_is_named(patients, load, refusal):
    assert "looks continuous" in refusal(patients, target="income")
    assert "looks continuous" in notes(load(patients.assign(outcome=[*range(30)] * 2)))
