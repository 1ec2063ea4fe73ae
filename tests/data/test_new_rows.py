import numpy as np
import openpyxl
import pandas as pd
import pytest

from release.samples import FIRST_CONVENTIONS
from skewtune.common.errors import InputError
from skewtune.data import read_new_rows, write_table
from skewtune.data.schema import Schema
from skewtune.spec.dataset import ReadOptions
from skewtune_trainables.rows import MISSING_CATEGORY, UNSEEN_CATEGORY


def test_training_rows_come_back_as_the_same_features(patients, load, tmp_path):
    patients["report"] = [f"the patient in bed b{row % 7} said w{row}" for row in range(60)]
    dataset, inputs = load(patients), patients.drop(columns="outcome")
    patients.iloc[:, ::-1].to_excel(tmp_path / "a.xlsx", index=False)
    inputs.to_csv(tmp_path / "bare.csv", index=False, header=False)
    for source in (patients, inputs.to_numpy(), tmp_path / "a.xlsx", tmp_path / "bare.csv"):
        features = read_new_rows(source, dataset.schema).features
        np.testing.assert_array_equal(features.numbers, dataset.features.numbers)
        np.testing.assert_array_equal(features.categories, dataset.features.categories)
        assert (features.term_counts != dataset.features.term_counts).nnz == 0


def test_rows_are_written_back_as_they_were_spelled(patients, load, tmp_path):
    lines = ["Ref;CITY;change;income;age", "007;oslo;1,50;?;40", "=A1;Bern;;2,5;41", "NA;;1;2;42"]
    (tmp_path / "new.csv").write_text("\n".join(lines))
    rows = read_new_rows(tmp_path / "new.csv", load(patients).schema)
    np.testing.assert_array_equal(rows.features.numbers[0], [40, np.nan, 1.5])
    assert list(rows.features.categories[:, 0]) == [1, UNSEEN_CATEGORY, MISSING_CATEGORY]
    assert "'Bern'" in rows.notes[0]
    answer = rows.table.assign(score=0.5)
    write_table(answer, tmp_path / "out.csv", ["score"], rows.separator, rows.decimal)
    expected = [f"{lines[0]};score", *(f"{line};0,5" for line in lines[1:])]
    assert (tmp_path / "out.csv").read_text().splitlines() == expected


@pytest.fixture
def read(tmp_path):
    def read(content, schema, **keys):
        (tmp_path / "new.csv").write_text(content)
        stored = Schema.model_validate_json(schema.model_dump_json())
        return read_new_rows(tmp_path / "new.csv", stored, ReadOptions(**keys))

    return read


@pytest.fixture
def german(load):
    return load("sum\trate\tcount\toutcome\n9.804\t5,9\t1\ta\n700\t7,1\t2\tb\n").schema


@pytest.mark.parametrize("other", ["", "700\t2,5\t1", "700\t2.5\t1", "700.5\t2\t1"])
def test_a_mark_means_what_it_meant_in_training(other, german, read):
    rows = read(f"sum\trate\tcount\n8.500\t4,125\t3\n9.100\t7\t4\n{other}", german)
    assert rows.features.numbers[:2].tolist() == [[8500, 4.125, 3], [9100, 7, 4]]
    assert any("Set 'decimal'" in note for note in rows.notes) == ("." in other)


def test_a_column_that_had_no_mark_follows_the_training_file(german, read):
    assert read("sum,rate,count\n1,2,1.250\n", german).features.numbers[0, 2] == 1250


def test_a_file_with_the_other_mark_is_read_or_refused(german, read, patients, load):
    english = "sum,rate,count\n8.500,1,1\n12.25,2,2\n700.5,3,3\n"
    with pytest.raises(InputError, match=r"'8\.500'.*'12\.25'.*'decimal'"):
        read(english, german)
    assert read(english, german, decimal=".").features.numbers[0, 0] == 8.5
    dataset = load(patients)
    rows = read(patients.to_csv(sep=";", decimal=","), dataset.schema)
    np.testing.assert_array_equal(rows.features.numbers, dataset.features.numbers)


def test_a_stored_number_has_no_mark_to_doubt(german, tmp_path):
    frame = pd.DataFrame({"sum": [8.125], "rate": [1], "count": ["1.250"]})
    frame[["sum", "rate"]].assign(count=1250).to_excel(tmp_path / "a.xlsx", index=False)
    frame.assign(sum="8.125", count=1).to_excel(tmp_path / "text.xlsx", index=False)
    for source in (frame.assign(count=1250).astype(object), frame, tmp_path / "a.xlsx"):
        assert read_new_rows(source, german).features.numbers.tolist() == [[8.125, 1, 1250]]
    assert read_new_rows(tmp_path / "text.xlsx", german).features.numbers[0, 0] == 8125


@pytest.mark.parametrize(
    "content",
    [
        "400,410,420\n7,2,3\n4,5,6\n",
        "sample,420,400,410\ns1,3,7,2\ns2,6,4,5\n",
        "Spectra\n400,410,420\n7,2,3\n4,5,6\n",
        "7,2,3\n4,5,6\n",
    ],
)
def test_a_header_of_numbers_is_known_by_the_models_names(content, load, read):
    schema = load("400,410,420,outcome\n1,2,3,a\n2,3,4,b\n").schema
    assert read(content, schema).features.numbers.tolist() == [[7, 2, 3], [4, 5, 6]]


def test_a_stored_model_keeps_its_rule_for_words(load, read):
    content, keys = "note,outcome\nनमस्ते समय,a\nनमस्ते कल,b\n", {"types": {"note": "text"}}
    released = load(content, conventions=FIRST_CONVENTIONS, **keys).schema.model_dump()
    for schema, term in ((Schema(**released), "नमस"), (load(content, **keys).schema, "नमस्ते")):
        assert schema.terms == (term,)
        assert read("note\nनमस्ते नमस्ते\n", schema).features.term_counts.toarray() == [[2]]


def test_missing_columns_are_named(patients, load):
    new = patients.drop(columns="age").rename(columns={"city": "citty"})
    with pytest.raises(InputError, match=r"(?s)'age' is missing.*Did you mean 'citty'"):
        read_new_rows(new, load(patients).schema)
    with pytest.raises(InputError, match="2 columns and no header, but the model takes 4"):
        read_new_rows(np.zeros((3, 2)), load(patients).schema)


def test_one_column_of_text_is_not_cut_up(load, tmp_path):
    dataset = load("note,outcome\nred wine,a\nred tea,b\n", types={"note": "text"})
    (tmp_path / "new.csv").write_text('note\nred sky\n"red, red"\nblue sky\n')
    counts = read_new_rows(tmp_path / "new.csv", dataset.schema).features.term_counts
    assert counts.toarray().tolist() == [[1], [2], [0]]


def test_added_cells_stay_text_in_a_spreadsheet(tmp_path):
    table = pd.DataFrame({"id": ["007", "12", ""], "=p": ["=1+1", "-1", "@x"]})
    for name in ("a.csv", "a.tsv.gz", "a.xlsx", "a.parquet"):
        write_table(table, tmp_path / name, ["=p"])
    assert (tmp_path / "a.csv").read_text() == "id,'=p\n007,'=1+1\n12,-1\n,'@x\n"
    assert pd.read_csv(tmp_path / "a.tsv.gz", sep="\t").shape == (3, 2)
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert [cell.value for cell in sheet["A"]] == ["id", "007", 12, None]
    assert [(c.value, c.data_type) for c in sheet["B"]] == [(v, "s") for v in ("=p", *table["=p"])]
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "a.parquet"), table)


def test_a_failed_write_leaves_nothing(tmp_path):
    (tmp_path / "a.csv").mkdir()
    with pytest.raises(InputError, match="cannot be written"):
        write_table(pd.DataFrame({"x": [1]}), tmp_path / "a.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]
