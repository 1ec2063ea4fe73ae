import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from skewtune.data import limits, read_new_rows


@pytest.fixture
def tree(tmp_path):
    """Makes a folder with one image at each of the ways."""
    shades = itertools.count()

    def tree(*ways, root="images"):
        for way in ways:
            (tmp_path / root / way).mkdir(parents=True, exist_ok=True)
            Image.new("L", (2, 2), shade := next(shades)).save(
                tmp_path / root / way / f"{shade}.png"
            )
        return tmp_path / root

    return tree


@pytest.mark.parametrize(
    ("ways", "tested"),
    [
        ("train/a train/b val/a val/b", [2, 3]),
        ("Training/a Training/b Validation/a Validation/b Testing/a Testing/b", [4, 5]),
        ("TRAIN_SET/a TRAIN_SET/b test-set/a test-set/b", [2, 3]),
        ("seg_train/seg_train/a seg_train/seg_train/b seg_test/a seg_test/b seg_pred", [2, 3]),
        ("train/a train/b valid/a valid/b test", [2, 3]),
        ("a/train b/train a/test b/test", [2, 3]),
        ("train/a train/b test/b", [2]),
        ("train/a train/b val/b", None),
        ("train/a val/a val/b", None),
        ("train/a train/b", None),
    ],
)
def test_folders_that_are_splits(ways, tested, tree, load):
    ways = ways.split()
    folder = tree(*ways)
    dataset = load(folder, target=None)
    shades = dataset.features.images[:, 0, 0, 0]
    assert dataset.schema.classes == ("a", "b")
    assert all(
        "ab"[label] in ways[shade].split("/")
        for shade, label in zip(shades, dataset.labels, strict=True)
    )
    assert tested == (None if dataset.given_test is None else sorted(shades[dataset.given_test]))
    assert any("never trained on" in note for note in dataset.notes) == bool(tested)
    assert len(read_new_rows(folder, dataset.schema).table) == len(ways)


def test_validation_images_join_the_search_beside_a_test_path(tree, load):
    folder, test = tree("train/a", "train/b", "val/a", "val/b"), tree("a", "b", root="other")
    assert list(load(folder, target=None, test_path=test).given_test) == [0, 0, 0, 0, 1, 1]


def test_splits_with_no_classes_are_refused(tree, refusal):
    assert "splits, but hold no folder per class" in refusal(tree("train", "test"), target=None)


@pytest.mark.parametrize(
    "ways",
    ["car/red train/old", "invalid/x valid/x", "test_negative/x test_positive/x", "__none__ _a b"],
)
def test_classes_that_look_like_splits_or_litter(ways, tree, load):
    litter = ("__MACOSX/b", ".git", f"{ways.split()[0]}/.ipynb_checkpoints")
    counts = load(tree(*ways.split(), *litter), target=None).class_counts
    assert counts == {way.split("/")[0]: 1 for way in ways.split()}


@pytest.mark.parametrize("keys", [[], ["city"], ["outcome", "city"], ["age"]])
def test_a_folder_of_parquet_parts(keys, patients, load, tmp_path):
    patients = patients.assign(
        city=patients.city.replace({"Oslo": None, "Zürich": "a/b=ü"}).astype("str")
    )
    folder = tmp_path / "x.parquet"
    patients.to_parquet(folder, partition_cols=keys, max_rows_per_file=5, row_group_size=5)
    for name in ("_SUCCESS", "._SUCCESS.crc", "_metadata", "_temporary/0/part-0.parquet"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"PAR1")
    in_order = patients.sort_values(keys, kind="stable", na_position="last") if keys else patients
    dataset = load(folder)
    table = read_new_rows(folder, dataset.schema).table[patients.columns].astype({"age": int})
    assert not [note for note in dataset.notes if "Skipped" in note]
    assert {c.name: c.type for c in dataset.schema.columns}["age"] == "number"
    if "city" in keys:
        table, in_order = table.sort_values("income"), in_order.sort_values("income")
    pd.testing.assert_frame_equal(table, in_order.reset_index(drop=True).set_axis(table.index))


def test_parts_that_differ(patients, load, refusal, tmp_path):
    patients[:30].to_parquet(tmp_path / "000000_0")
    patients[30:].drop(columns="city").astype({"age": float}).to_parquet(tmp_path / "1.parquet")
    dataset = load(tmp_path)
    np.testing.assert_array_equal(dataset.features.numbers[:, 0], patients.age)
    assert "Only some of its files have 'city'" in dataset.notes[0]
    pq.write_table(pa.table({"age": ["old"]}), tmp_path / "2.parquet")
    assert "do not fit together" in refusal(tmp_path)
    (tmp_path / "2.parquet").write_text("cut short")
    assert "'2.parquet' is no readable" in refusal(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    assert "Delta" in refusal(tmp_path)


def test_parts_that_are_named_as_splits(patients, load, tmp_path):
    patients[:40].to_parquet(tmp_path / "train-00000-of-00001.parquet")
    patients[40:].to_parquet(tmp_path / "test-00000-of-00001.parquet")
    dataset = load(tmp_path)
    np.testing.assert_array_equal(
        dataset.features.numbers[dataset.given_test, 0], patients.age[40:]
    )


@pytest.mark.parametrize(
    ("limit", "value", "words"),
    [("MOST_ROWS", 59, "59 rows"), ("MOST_CELLS", 299, "299 cells"), ("MOST_BYTES", 6000, "GiB")],
)
def test_limits_are_on_all_parts(limit, value, words, patients, refusal, tmp_path, monkeypatch):
    patients.to_parquet(tmp_path / "parts", partition_cols=["city"])
    monkeypatch.setattr(limits, limit, value)
    assert words in refusal(tmp_path / "parts")
