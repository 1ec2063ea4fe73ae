"""The quick ways through regular data give what the general ones give."""

import random
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from skewtune.common.errors import InputError
from skewtune.data import columns, dates, groups
from skewtune.data.cells import Cells, as_text
from skewtune.data.formats import delimited, grid, lines, read_table
from skewtune.spec.dataset import ReadOptions
from skewtune_trainables.rows import Features

SPELLINGS = [
    lambda r: f"{r.gauss(0, 9):.4f}",
    lambda r: f"{r.gauss(0, 9):.2f}".replace(".", ","),
    lambda r: f"{r.uniform(1, 900):.3f}",
    lambda r: f"{r.randrange(1000, 10**6):,}",
    lambda r: f"{r.gauss(0, 1):e}",
    lambda r: str(r.randrange(-5, 2000)),
    lambda r: r.choice(["Oslo", "New York", "Zürich", "Paris, TX"]),
    lambda r: f"2021-{r.randint(1, 12):02}-{r.randint(1, 29):02}",
    lambda r: f"2021-03-05T{r.randrange(24):02}:10:00{r.choice(['Z', '+02:00'])}",
]
ODD_CELLS = [
    *("", " ", "NA", "?", "-", "nan", "inf", "-999", "-999.0", "+1", "1.", ".5", "1e999", "0x1F"),
    *("-0", "7%", "$3", "(4)", "1,5", "1.234", "'2'", " 3 ", "\u00a03", "word", 'a "b" c', '"'),
    *('"a" b', "two\nlines", "\ufeff1", "\t2"),
]


def untidy_file(seed):
    """A table's text with a few accidents, and the keys to read it by."""
    r = random.Random(seed)
    separator, quoting = r.choice(",,;\t|"), r.choice(["needed", "needed", "all", "never"])
    padding = r.choice(["", "", "", " "])

    def line(cells):
        def written(cell):
            is_needed = quoting == "needed" and {separator, '"', "\n"} & set(cell)
            return '"' + cell.replace('"', '""') + '"' if is_needed or quoting == "all" else cell

        return (separator + padding).join(map(written, cells))

    spellings = r.choices(SPELLINGS, k=r.randint(1, 3))
    header = [*(f"x{at}" for at in range(len(spellings))), "outcome"]
    rows = [[*(spell(r) for spell in spellings), r.choice("ab")] for _ in range(r.randint(30, 130))]
    for _ in range(r.choice([0, 1, 2, 8])):
        r.choice(rows)[r.randrange(len(spellings))] = r.choice(ODD_CELLS)
    lines = [line(cells) for cells in (header, *rows)]
    odd_lines = ["", "", "  ", line(header), line([""] * len(header)), lines[5], "Total"]
    for _ in range(r.choice([0, 0, 1, 3])):
        lines.insert(r.choice([r.randrange(len(lines)), len(lines)]), r.choice(odd_lines))
    end = r.choice(["\n", "\r\n", "\r"])
    keys = r.choice([{}, {}, {}, {"missing": ["-999"]}, {"decimal": ","}, {"decimal": "."}])
    return end.join(lines) + r.choice([end, ""]), keys


def outcome(load, text, keys):
    try:
        dataset = load(text, **keys)
    except InputError as error:
        return str(error)
    return dataset.fingerprint, dataset.schema, dataset.notes


def test_untidy_files_read_alike_in_blocks_and_cell_by_cell(load, monkeypatch):
    monkeypatch.setattr(grid, "HEAD_ROWS", 12)
    monkeypatch.setattr(lines, "BLOCK_CHARACTERS", 300)
    shortcuts = [(delimited, "_strict"), (columns, "plain_numbers"), (dates, "_are_iso")]
    taken = Counter()

    def counting(shortcut):
        def counted(*arguments):
            result = shortcut(*arguments)
            taken[shortcut.__name__, bool(result)] += 1
            return result

        return counted

    for module, name in shortcuts:
        monkeypatch.setattr(module, name, counting(getattr(module, name)))
    files = [untidy_file(seed) for seed in range(80)]
    quick = [outcome(load, *file) for file in files]
    for module, name in shortcuts:
        monkeypatch.setattr(module, name, lambda *_: ())
    for file, result in zip(files, quick, strict=True):
        assert result == outcome(load, *file), file
    assert len(taken) == 2 * len(shortcuts)
    assert min(taken.values()) > 20


def test_a_long_file_gives_back_the_very_numbers_that_were_saved(load, monkeypatch):
    monkeypatch.setattr(grid, "BATCH_CHARACTERS", 2**16)
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2100, 40)) * 10.0 ** rng.integers(-20, 20, 40)
    values[rng.random(values.shape) < 0.01] = np.nan
    frame = pd.DataFrame(values).add_prefix("x").assign(outcome=rng.choice(["a", "b"], 2100))
    np.testing.assert_array_equal(load(frame).features.numbers, values)


def test_a_short_row_far_down_is_refused_with_its_line(refusal, monkeypatch):
    monkeypatch.setattr(grid, "BATCH_CHARACTERS", 0)
    rows = ["x,y,outcome", *(f"{n},{n % 7},{'ab'[n % 2]}" for n in range(5000))]
    rows[1000], rows[4000] = "", "1,2"
    assert "line 4001 has 2 cells" in refusal("\n".join(rows))
    rows[4000] = "Total"
    assert "line 4001 has 1 cell" in refusal("\n".join(rows))


@pytest.mark.parametrize("separator", [",", "\t", " ", "§", "\\"])
def test_cells_and_lines_are_kept_across_blocks_and_batches(separator, monkeypatch, tmp_path):
    monkeypatch.setattr(lines, "BLOCK_CHARACTERS", 40)
    monkeypatch.setattr(grid, "HEAD_ROWS", 5)
    monkeypatch.setattr(grid, "BATCH_CHARACTERS", 200)
    monkeypatch.setattr(grid, "BATCH_CHARACTERS_PER_COLUMN", 0)
    texts = ["a", f"b{separator}c", "two\n\nmore", 'say "so"', "\ufeffd", *"efghijklmnop"] * 9
    frame = pd.DataFrame({"text": texts, "row": [f"r{n}" for n in range(len(texts))]})
    frame.to_csv(tmp_path / "a.csv", sep=separator, index=False)
    cells = read_table(tmp_path / "a.csv", ReadOptions(separator=separator, header=True)).cells
    assert cells.to_numpy().tolist() == frame.to_numpy().tolist()
    heights = frame.text.str.count("\n") + 1
    assert list(cells.index) == list(2 + heights.cumsum() - heights)


@pytest.mark.parametrize("unit", ["s", "us", "ns"])
def test_stored_times_are_spelled_as_one_by_one(unit):
    texts = ["2021-03-05", "1969-12-31 23:59:59", "2021-03-05 00:00:00.25", "2021-03-05 10:00"]
    times = pd.Series(pd.to_datetime(texts, format="mixed").as_unit(unit))
    cells = Cells(times, ReadOptions(), True)
    assert cells.texts.take(pa.array(cells.codes)).to_pylist() == list(map(as_text, times))


@pytest.mark.parametrize("sketch_collides", [False, True])
def test_equal_rows_are_those_that_pandas_groups(sketch_collides, monkeypatch):
    if sketch_collides:
        monkeypatch.setattr(groups, "_sketches", lambda _, rows: rows * 0)
    rng = np.random.default_rng(0)
    numbers, codes = rng.choice([0, 1, -1, np.nan], (500, 3)), rng.integers(-1, 2, (500, 2))
    found = groups.equal_row_groups(
        Features(numbers, codes.astype(np.int32)), codes[:, 0], True, []
    )
    frame = pd.DataFrame(np.hstack([numbers, codes]))
    assert list(found) == list(frame.groupby(list(frame), sort=False, dropna=False).ngroup())
