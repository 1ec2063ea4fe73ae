import gzip
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook
from scipy.io import arff
from sklearn.datasets import dump_svmlight_file

from skewtune.common.errors import InputError
from skewtune.data import load_dataset, read_new_rows
from skewtune.spec.dataset import DatasetSpec


def csv(frame, **keys):
    return frame.to_csv(index=False, **keys)


SAVED_AS = {
    "semicolons and decimal commas": lambda f: csv(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: csv(f, decimal=","),
    "tabs": lambda f: csv(f, sep="\t"),
    "pipes": lambda f: csv(f, sep="|"),
    "spaces": lambda f: csv(f, sep=" ", na_rep="?"),
    "aligned quotes": lambda f: (
        csv(f, sep="\t", na_rep="?").replace("New York", '"New York"').replace("\t", "   ")
    ),
    "byte order mark": lambda f: "\ufeff" + csv(f, quoting=1),
    "crlf": lambda f: csv(f, lineterminator="\r\n"),
    "cr": lambda f: csv(f, lineterminator="\r"),
    "empty rows": lambda f: "\n" + csv(f, lineterminator="\n\n,,,,\n  \n"),
    "title": lambda f: "Patients, 2024\nWard 3\n\n" + csv(f),
    "padded title": lambda f: "Patients;;;;\n;;;;\n" + csv(f, sep=";"),
    "excel's hint": lambda f: "sep=;\n" + csv(f, sep=";"),
    "footer": lambda f: csv(f) + "\nSource: the ward\n",
    "padded cells": lambda f: csv(f).replace(",", " ,  "),
    "padded quotes": lambda f: csv(f, quoting=1).replace(",", " , "),
    "trailing separator": lambda f: csv(f, lineterminator=",\n"),
    "repeated header": lambda f: csv(f[:30]) + csv(f[30:]),
    "question marks": lambda f: csv(f, na_rep="?"),
    "na": lambda f: csv(f, na_rep="na"),
    "single quotes": lambda f: csv(f, quoting=1, quotechar="'", na_rep="?"),
    "NA": lambda f: csv(f, na_rep="NA"),
    "thousands": lambda f: csv(f.assign(income=f.income.map("${:,.2f}".format))),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_messy_file_gives_the_clean_one(way, patients, load):
    assert load(SAVED_AS[way](patients), target="Outcome").fingerprint == load(patients).fingerprint


def test_values_are_those_that_were_written(patients, load):
    dataset = load(patients)
    np.testing.assert_array_equal(dataset.features.numbers, patients[["age", "income", "change"]])
    cities = np.array(dataset.schema.columns[3].categories)[dataset.features.categories[:, 0]]
    assert list(cities) == list(patients.city)
    assert list(np.array(dataset.schema.classes)[dataset.labels]) == list(patients.outcome)
    assert dataset.schema.columns[2].missing_share == 2 / 60
    assert dataset.notes == ()


def test_every_format_gives_the_same_fingerprint(patients, load, tmp_path):
    patients.to_parquet(tmp_path / "a.parquet")
    patients.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    kinds = ["integer", "real", "numeric", "{Zürich, 'New York', Oslo}", "{sick,well}"]
    header = "".join(f"@attribute {n} {kind}\n" for n, kind in zip(patients, kinds, strict=True))
    rows = csv(patients, header=False, na_rep="?").replace("New York", "'New York'")
    datasets = [
        load(gzip.compress(csv(patients, sep="\t").encode()), "a.tsv.gz"),
        load(csv(patients).encode("utf-16"), encoding="utf-16"),
        load(tmp_path / "a.parquet"),
        load(tmp_path / "a.xlsx"),
        load(f"% about\n@RELATION p\n{header}@data\n% more\n{rows}", "a.arff", target=None),
        load_dataset(DatasetSpec(data=patients, target="outcome")),
        load_dataset(DatasetSpec(data=(patients.drop(columns="outcome"), patients.outcome))),
    ]
    assert {dataset.fingerprint for dataset in datasets} == {load(patients).fingerprint}


@pytest.mark.parametrize("target", [5, "5"])
@pytest.mark.parametrize("header", [True, False])
def test_a_position_serves_with_or_without_a_header(target, header, patients, load):
    dataset, clean = load(csv(patients, header=header), target=target), load(patients)
    np.testing.assert_array_equal(dataset.features.numbers, clean.features.numbers)
    np.testing.assert_array_equal(dataset.labels, clean.labels)


@pytest.mark.parametrize("header", ["", "colour,size,kind\n"])
def test_the_header_of_a_table_of_words_is_found(header, load):
    assert len(load(header + "red,big,a\nred,small,b\nblue,big,a\n", target=3).labels) == 3


def test_header_settles_names_that_are_numbers(load):
    dataset = load("note\n2020,2024,9\n1,2,a\n3,4,b\n", target=3, header=2)
    assert [column.name for column in dataset.schema.columns] == ["2020", "2024"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("x,outcome\nä,a\n".encode("cp1252"), "'encoding'"),
        ("x,outcome\n1,a\n".encode("utf-16-le"), "utf-16"),
        ("x;outcome\n1,234;a\n2,500;b\n", "'decimal'"),
        ("x;outcome\n1.234;a\n2.500;b\n", "'decimal'"),
        ("x;y,outcome\np;q,a\nr;s,b\n", "'separator'"),
        ("x,y,outcome\n1,2,a\n1,b\n3,4,b\n5,6,a\n", "line 3 has 2 cells"),
        ("x,y,outcome\n1,2,a\n1,2,3,b\n3,4,b\n5,6,a\n", "line 3 has 4 cells"),
        ('x,outcome\n1,a\n2,"b\n3,a\n', "line 3 has a quotation mark"),
        ("", "empty"),
        ("x,outcome\n", "no rows"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_way_out(content, words, refusal):
    assert words in refusal(content)


@pytest.mark.parametrize(("mark", "first"), [(",", 1.234), (".", 1234)])
def test_decimal_settles_the_doubt(mark, first, load):
    assert load("x;outcome\n1,234;a\n2,500;b\n", decimal=mark).features.numbers[0, 0] == first


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "npz", "npy", "csv.gz", "xls", "png"])
@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 not what it says"])
def test_a_damaged_file_is_refused(suffix, content, refusal):
    assert refusal(content, f"a.{suffix}").startswith("a: ")


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
@pytest.mark.parametrize(
    "odd",
    [
        {10: '"claim your bonus', 50: 'a television of 42"'},
        {0: '"claim your bonus', 1: 'a television of 42"', 2: "any", 3: '"so" it is'},
        {10: '"Golden hour" voucher'},
        {10: '"claim your bonus', 30: 'the "best" one', 31: '"and again', 99: '"last" line'},
    ],
)
def test_quotation_marks_in_unquoted_text_are_text(separator, odd, load, tmp_path):
    texts = [odd.get(row, f"parcel {row} arrives today") for row in range(100)]
    frame = pd.DataFrame({"outcome": ["fine", "fine", "junk", "fine"] * 25, "text": texts})
    lines = [separator.join(row) for row in [frame.columns, *frame.to_numpy()]]
    dataset = load("\n".join(lines))
    assert f"(first in line {min(odd) + 2})" in dataset.notes[0]
    assert list(read_new_rows(tmp_path / "data.csv", dataset.schema).table.text) == texts
    assert dataset.fingerprint == load(frame).fingerprint


def test_a_line_of_spaces_above_a_stray_quote_changes_nothing(load):
    dataset = load('x,outcome\nc,a\n  \n"d" e,b\n')
    assert dataset.schema.columns[0].categories == ('"d" e', "c")


def test_a_tsv_may_start_with_a_quotation_mark_that_never_closes(load):
    assert load('a\t"so\nb\tit\na\tis\nb\tnow\n', target=1).class_counts == {"a": 2, "b": 2}


@pytest.mark.parametrize("separator", ["\t", ","])
def test_a_quoted_cell_keeps_its_lines(separator, load, tmp_path):
    texts = ["Main St\nSpringfield, IL", "Good\nworks well, cheap\nThanks, Jo", 'a "b"\n\nc'] * 9
    frame = pd.DataFrame({"outcome": ["a", "b", "a"] * 9, "text": texts})
    dataset = load(csv(frame, sep=separator))
    assert list(read_new_rows(tmp_path / "data.csv", dataset.schema).table.text) == texts


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
def test_quoted_texts_come_back_whatever_they_hold(separator, load, tmp_path):
    pieces = [*"ab", "word ", "word ", "\n", "\n", "\t", ",", ";", '"']
    drawn = np.random.default_rng(0).choice(pieces, (2000, 8))
    texts = ["two\nlines", *(f"a{''.join(row)}z" for row in drawn)]
    frame = pd.DataFrame({"outcome": np.resize(["a", "b"], len(texts)), "text": texts})
    schema = load(csv(frame, sep=separator)).schema
    read = read_new_rows(tmp_path / "data.csv", schema).table.text
    assert list(read.str.replace(" ", "")) == [text.replace(" ", "") for text in texts]


def test_real_posts_are_cut_at_their_separator(shared_data, load):
    posts = pd.read_parquet(shared_data / "wang/newsgroups6.parquet")[["group", "text"]][:300]
    assert len(load(csv(posts.assign(outcome=["a", "b"] * 150))).labels) == 300


def test_a_second_header_row_is_named(patients, load, refusal):
    two = csv(patients).replace("\n", "\nyears,euros,points,town,late\n", 1)
    assert "line 2 is a second header row" in refusal(two)
    assert "set 'header: 2' and the target 'late'" in refusal(two, target=5)
    assert load(two, header=2, target="late").class_counts == load(patients).class_counts
    units = load(two.replace(",town,late", ",,"))
    assert units.fingerprint == load(patients).fingerprint


@pytest.mark.parametrize("zero_based", [True, False])
def test_libsvm_gives_the_numbers_that_were_written(zero_based, load, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "a.txt"
    X, y = rng.normal(size=(150, 4)).round(2).clip(0), rng.choice([-1, 1], 150)
    dump_svmlight_file(X, y, str(path), zero_based=zero_based, comment="made up")
    for target in (None, 1, "label"):
        dataset = load(path, target=target)
        np.testing.assert_allclose(dataset.features.numbers, X)
        assert [int(dataset.schema.classes[label]) for label in dataset.labels] == list(y)
    path.write_text(f"0 {2 - zero_based}:7\n0\n")
    numbers = read_new_rows(path, dataset.schema).features.numbers
    assert numbers.tolist() == [[0, 7, 0, 0], [0, 0, 0, 0]]


@pytest.mark.parametrize(
    ("content", "words"),
    [("1 2:1 1:1\n", "no readable LIBSVM"), ("1 99999999:1\n", "columns"), ("1 9999999999:1", "")],
)
def test_a_bad_libsvm_file_is_refused(content, words, refusal):
    assert words in refusal(content, target=None)


def test_a_sheet_is_found_by_the_target_or_chosen(load, refusal, tmp_path):
    book = Workbook()
    book.active.append(["Read me"])
    for title in ("2023", "2024"):
        sheet = book.create_sheet(title)
        for row in (["x", "outcome"], [int(title), "a"], [2, "b"]):
            sheet.append(row)
        book.save(tmp_path / f"{title}.xlsx")
    assert load(tmp_path / "2023.xlsx").features.numbers[0, 0] == 2023
    assert "'sheet'" in refusal(tmp_path / "2024.xlsx")
    book["2023"].title = "3"
    book.save(tmp_path / "named.xlsx")
    assert load(tmp_path / "named.xlsx", sheet=3).features.numbers[0, 0] == 2023
    for sheet in (3, "2024", 2024):
        assert load(tmp_path / "2024.xlsx", sheet=sheet).features.numbers[0, 0] == 2024


def test_arff_with_sparse_rows_and_keel_s_output(load):
    header = (
        "@relation r\n@attribute y{'a, b',c}\n@attribute 'x 1' real [0, 9]\n@outputs y\n@data\n"
    )
    dataset = load(header + "{1 2.5}\n{0 c}\n'a, b', <null>\n", "a.dat", target=None)
    assert dataset.class_counts == {"a, b": 2, "c": 1}
    np.testing.assert_array_equal(dataset.features.numbers[:, 0], [2.5, 0, np.nan])


@pytest.mark.parametrize(
    ("file", "target", "rows", "rarest"),
    [
        ("hypothyroid.csv", "diagnosis", 3163, 151),
        ("abalone9-18.dat", None, 731, 42),
        ("page-blocks.dat", None, 5472, 28),
        ("kc1.arff", None, 2109, 326),
        ("fars.parquet", "INJURY_SEVERITY", 100_968, 9),
    ],
)
def test_real_tables(file, target, rows, rarest, shared_data, load):
    dataset = load(shared_data / "tables" / file, target=target)
    assert (len(dataset.labels), min(dataset.class_counts.values())) == (rows, rarest)


def test_arff_agrees_with_scipy(shared_data, load):
    path = shared_data / "tables/kc1.arff"
    expected = pd.DataFrame(arff.loadarff(path)[0]).iloc[:, :-1]
    np.testing.assert_array_equal(load(path, target=None).features.numbers, expected)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    start=st.sampled_from(
        ["", "x,y\n1,a\n2,b\n", "@relation r\n@attribute x real\n", "@attribute y {a}\n@data\n"]
    ),
    pieces=st.lists(st.sampled_from([*",;\t \n\n\"'{}?%-.ab012e", "@data\n", "1,5"]), max_size=30),
)
def test_any_text_is_read_or_refused(start, pieces, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(start + "".join(pieces))
    try:
        outcome = load_dataset(DatasetSpec(path=str(path), target=2)).class_counts
    except InputError as error:
        outcome = error.problems
    assert outcome


def test_imports_stay_light(patients, tmp_path):
    patients.to_csv(tmp_path / "a.csv")
    script = """if True:
        import sys, skewtune.data as data
        from skewtune.spec.dataset import DatasetSpec
        data.builtin_datasets()
        print('pandas' in sys.modules)
        data.load_dataset(DatasetSpec(path='a.csv', target='outcome'))
        print({'torch', 'sklearn', 'scipy', 'openpyxl', 'requests'} & set(sys.modules))
    """
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == (
        "False\nset()\n"
    )
