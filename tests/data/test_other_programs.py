"""Tables as R, C4.5 and spreadsheet libraries write them."""

import csv
import zipfile

import numpy as np
import pytest

from skewtune.data import read_new_rows
from skewtune.data.schema import Conventions


@pytest.mark.parametrize("separator", [",", "\t", " ", ";"])
@pytest.mark.parametrize("above", [False, ""])
@pytest.mark.parametrize("names", [range(1, 61), [f"Mazda RX{row}" for row in range(60)]])
def test_row_names_are_no_feature(separator, above, names, patients, load, tmp_path):
    text = patients.set_axis(names).to_csv(
        sep=separator, index_label=above, quoting=csv.QUOTE_NONNUMERIC
    )
    dataset = load(text, "r.csv")
    assert dataset.fingerprint == load(patients).fingerprint
    assert load(text, target=6).fingerprint == dataset.fingerprint
    rows = read_new_rows(tmp_path / "r.csv", dataset.schema)
    np.testing.assert_array_equal(rows.features.numbers, dataset.features.numbers)
    assert list(rows.table.iloc[:, 0]) == list(map(str, names))


def test_row_names_with_points_or_a_trailing_separator(patients, load):
    pointed = patients.set_axis(np.arange(1.0, 61)).to_csv(index_label=False)
    trailing = patients.to_csv(index_label=False, lineterminator=",\n")
    assert load(pointed).fingerprint == load(trailing).fingerprint == load(patients).fingerprint


def test_a_stray_word_does_not_make_the_first_row_a_header(load):
    assert len(load("76,M,#DIV/0!,a\n38,F,2.9,a\n66,M,3.9,b\n", target=4).labels) == 3


def test_a_nameless_first_column_may_be_a_feature(patients, load):
    earlier = Conventions(skips_row_names=False)
    assert load(patients.to_csv(), conventions=earlier).chosen.drop == ("column_1",)
    for dataset in (
        load(patients.to_csv(), types={"column_1": "number"}),
        # As a study of an earlier format is stored: no column was given a role.
        load(patients.to_csv(), conventions=earlier, planned={"chosen": {}}),
        load(patients.set_index("income").to_csv(index_label="")),
        load(patients.set_index("age").to_csv(index_label="")),
    ):
        assert dataset.schema.columns[0].name == "column_1"


def test_a_missing_name_is_not_taken_for_row_names(patients, refusal):
    assert "missing name" in refusal(patients.to_csv(index=False).replace("income,", ""))
    assert "missing name" in refusal("x,outcome\n21,90,a\n19,45,b\n")


@pytest.mark.parametrize(
    ("file", "ends"),
    [("a.data", [".|900"]), ("a.csv", [".|900"]), ("a.data", [". | seen, twice", ".", ""])],
)
def test_c45_comments_are_cut(file, ends, patients, load):
    rows = patients.to_csv(index=False, header=False, na_rep="?").splitlines()
    text = "".join(f"{row}{ends[at % len(ends)]}\n" for at, row in enumerate(rows))
    clean = load("\n".join(rows), target=5)
    assert load(f"| about\n{text}", file, target=5).fingerprint == clean.fingerprint


@pytest.mark.parametrize("file", ["a.csv", "a.data"])
def test_a_bar_in_an_ordinary_table_stays(file, patients, load):
    bars = patients.assign(outcome=patients.outcome + "|1")
    assert load(bars, file).schema.classes == ("sick|1", "well|1")
    stops = patients.assign(city="St.").to_csv(index=False, sep="|")
    assert load(stops, file).schema.classes == ("sick", "well")
    assert load(bars.replace("sick|1", "sick.|1")).schema.classes == ("sick.|1", "well|1")


@pytest.fixture
def with_formulas(patients, tmp_path):
    def with_formulas(result, is_stale=True):
        patients.assign(twice="=A2*2").to_excel(tmp_path / "a.xlsx", index=False)
        with (
            zipfile.ZipFile(tmp_path / "a.xlsx") as old,
            zipfile.ZipFile(tmp_path / "b.xlsx", "w") as new,
        ):
            for name in old.namelist():
                text = old.read(name).decode().replace("<v />", "<v/>").replace("<v></v>", "<v/>")
                text = text if is_stale else text.replace('fullCalcOnLoad="1"', "")
                if result:  # The first gives the empty text, as `=IF(A2, "", 1)` would.
                    text = text.replace("><f>A2*2</f><v/>", ' t="str"><f>A2*2</f><v></v>', 1)
                new.writestr(name, text.replace("<v/>", f"<v>{result}</v>"))
        return tmp_path / "b.xlsx"

    return with_formulas


@pytest.mark.parametrize("result", ["", 0])
def test_formulas_that_nothing_computed_are_refused(result, with_formulas, refusal):
    assert "cell F2 holds a formula with no stored result" in refusal(with_formulas(result))


@pytest.mark.parametrize(("result", "is_stale"), [(7, True), (0, False)])
def test_stored_results_are_read(result, is_stale, with_formulas, load):
    numbers = load(with_formulas(result, is_stale)).features.numbers[:, -1]
    np.testing.assert_array_equal(numbers, [np.nan if result else 0] + [result] * 59)
