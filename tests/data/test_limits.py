import gzip
import io
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from skewtune.data import limits


@pytest.mark.parametrize(
    ("limit", "value", "words"),
    [
        ("MOST_ROWS", 59, "59 rows"),
        ("MOST_COLUMNS", 4, "4 columns"),
        ("MOST_CELLS", 299, "299 cells"),
        ("MOST_BYTES", 1000, "GiB"),
        ("MOST_CLASSES", 1, "2 classes"),
        ("MOST_CATEGORIES", 2, "'city' has 3 categories"),
    ],
)
@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_limits_hold_in_every_format(
    limit, value, words, suffix, patients, refusal, tmp_path, monkeypatch
):
    path = tmp_path / f"a.{suffix}"
    getattr(patients, f"to_{suffix}".replace("xlsx", "excel"))(path, index=False)
    monkeypatch.setattr(limits, limit, value)
    assert words in refusal(path)
    assert str(path) not in [file.path for file in psutil.Process().open_files()]


@pytest.mark.parametrize(
    ("block", "words"),
    [(b"0", "GiB"), (b"0,a\n", "rows"), (b"0," * 999 + b"a\n", "cells")],
    ids=["bytes", "rows", "cells"],
)
def test_a_gzip_bomb_is_refused_in_little_memory(block, words, refusal, monkeypatch):
    monkeypatch.setattr(limits, "MOST_BYTES", 2**27)
    monkeypatch.setattr(limits, "MOST_CELLS", 10**7)
    bomb = gzip.compress(block * (2**20 // len(block))) * 3000
    tracemalloc.start()
    try:
        message = refusal(bomb, "a.csv.gz")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert words in message
    assert peak < 2**25


@pytest.mark.parametrize("line", ["1,a\n", '"1","a"\r\n\r\n', '1,"a\nb\nc"\r'])
def test_rows_are_counted_exactly_before_any_is_parsed(line, load, refusal, monkeypatch):
    monkeypatch.setattr(limits, "MOST_ROWS", 100)
    monkeypatch.setattr(limits, "MOST_CELLS", 200)
    content = "x,outcome\n2,b\n" + line * 99
    assert len(load(content).labels) == 100
    monkeypatch.setattr("skewtune.data.formats.lines._blocks", None)
    assert "100 rows" in refusal(content + line)
    monkeypatch.setattr(limits, "MOST_CELLS", 199)
    assert "199 cells" in refusal(content)


def test_an_endless_line_is_refused(refusal):
    assert "a line is longer" in refusal(gzip.compress(b"0" * 2**23), "a.csv.gz")


@pytest.mark.parametrize("suffix", ["xlsx", "npz"])
def test_a_zip_bomb_is_refused_unopened(suffix, refusal):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("x.npy", b"")
        archive.getinfo("x.npy").file_size = 2**31 - 1
    assert "GiB" in refusal(content.getvalue(), f"a.{suffix}")


def test_an_array_that_overstates_its_size_is_refused(refusal):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive, archive.open("x.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**7)}
        np.lib.format.write_array_header_1_0(member, header)
    assert "memory" in refusal(content.getvalue(), "a.npz")


def test_a_parquet_file_of_one_repeated_text_is_measured_unpacked(refusal, tmp_path):
    texts = pa.DictionaryArray.from_arrays(np.zeros(20_000, np.int32), ["x" * 100_000])
    content = pa.table({"text": texts, "outcome": np.arange(20_000) % 2})
    pq.write_table(content, tmp_path / "a.parquet", store_schema=False, write_statistics=False)
    assert "GiB" in refusal(tmp_path / "a.parquet")


def test_a_long_table_is_read_across_blocks(load):
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 9, (30_000, 10))).add_prefix("x")
    np.testing.assert_array_equal(load(frame, target="x9").features.numbers, frame.iloc[:, :9])
