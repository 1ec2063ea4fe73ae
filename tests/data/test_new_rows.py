import numpy as np
import openpyxl
import pandas as pd
import pytest

from skewtune.data import read_new_rows, write_table
from skewtune.errors import InputError
from skewtune_trainables.features import MISSING_CATEGORY, UNSEEN_CATEGORY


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
