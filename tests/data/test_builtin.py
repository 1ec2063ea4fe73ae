import hashlib
import io
import tarfile
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from skewtune.common.errors import InputError
from skewtune.data import builtin_datasets, load_dataset
from skewtune.data.builtin import files
from skewtune.data.builtin.files import PublishedFile
from skewtune.spec.dataset import DatasetSpec


def builtin(name, **keys):
    return load_dataset(DatasetSpec(builtin=name, **keys))


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache, and no folder of data."""
    monkeypatch.delenv("SKEWTUNE_DATA", raising=False)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "cache")
    return tmp_path / "cache"


def published(server, content):
    (server.folder / "file").write_bytes(content)
    checksum = f"sha256:{hashlib.sha256(content).hexdigest()}"
    return PublishedFile("set/file", f"http://{server.host}/file", checksum)


@pytest.mark.parametrize(
    ("name", "columns", "counts"),
    [
        ("ionosphere", 34, [126, 225]),
        ("pid", 8, [500, 268]),
        ("spectf", 44, [55, 212]),
        ("yeast8", 8, [463, 429, 244, 163, 51, 44, 35, 20]),
        ("car", 6, [1210, 384, 69, 65]),
        ("satimage", 36, [1533, 703, 1358, 626, 707, 1508]),
        ("thyroid", 21, [166, 368, 6666]),
        ("mnist30", 1, [20, 671, 20, 608, 623, 514, 608, 651, 551, 601]),
    ],
)
def test_the_first_paper_s_sets(name, columns, counts, shared_data):
    dataset = builtin(name)
    assert (len(dataset.schema.columns), list(dataset.class_counts.values())) == (columns, counts)
    assert {column.type for column in dataset.schema.columns} == {
        "category" if name == "car" else "number"
    }


def test_mnist_stands_upright(shared_data):
    dataset = builtin("mnist")
    one = dataset.features.images[dataset.labels == 1].mean(axis=(0, 1))
    assert (one.max(axis=1) > 50).sum() > 1.5 * (one.max(axis=0) > 50).sum()


@pytest.mark.parametrize(
    ("name", "share", "rare", "train", "test"),
    [
        ("household", 0.2, "electrical_devices", 500, 100),
        ("tree2", 0.05, "palm_tree", 25, 5),
        ("doc1", 0.1, "rec.sport.baseball", 48, 32),
    ],
)
def test_wang_s_second_class_is_subsampled_on_both_sides(
    name, share, rare, train, test, shared_data
):
    dataset = builtin(name, rare_share=share)
    is_rare = dataset.labels == dataset.schema.classes.index(rare)
    assert list(np.bincount(dataset.given_test[is_rare])) == [train, test]


def test_fashion_mnist():
    if not all(file.find() for file in files.FASHION):
        pytest.skip("the data folder of the package dataset-fashion-mnist is missing")
    dataset = builtin("fashion_mnist")
    train = np.bincount(dataset.labels[~dataset.given_test])
    assert list(train) == [4000, 2000, 1000, 750, 500, 350, 200, 100, 60, 40]
    assert set(np.bincount(dataset.labels[dataset.given_test])) == {1000}


def test_the_demo_s_sets_need_no_download(cache):
    assert builtin("wdbc").class_counts == {"benign": 357, "malignant": 212}
    assert sorted(builtin("digits_rare").class_counts.values()) == [15, 20, 20] + [80] * 7
    found = {entry.name: entry.found for entry in builtin_datasets()}
    assert (found["wdbc"], found["pid"], found["doc1"]) == ("scikit-learn", "download", "download")
    assert not cache.exists()


def test_an_unknown_name():
    with pytest.raises(InputError, match="Did you mean 'yeast8'"):
        builtin("yeast")


def test_a_file_is_downloaded_once_and_checked_each_time(cache, server):
    file = published(server, b"content")
    assert file.fetch() == file.fetch() == cache / "set/file"
    assert len(server.requests) == 1
    (cache / "set/file").write_bytes(b"changed")
    with pytest.raises(InputError, match="checksum differs"):
        file.fetch()


def test_a_failed_download_says_where_to_put_the_file(cache, server):
    file = published(server, b"content")
    for wrong in (replace(file, checksum="md5:00"), replace(file, url=f"{file.url}-gone")):
        with pytest.raises(InputError, match="or as set/file in the folder that SKEWTUNE_DATA"):
            wrong.fetch()
    assert not list((cache / "set").iterdir())


def test_cifar_is_read_from_its_binary_archive(cache, server, monkeypatch):
    records = np.random.default_rng(0).integers(0, 256, (9, 3074), dtype=np.uint8)
    records[:, 1] = [2, 1, 0, 1, 2, 0, 0, 1, 2]
    members = {
        "fine_label_names.txt": b"apple\nmaple_tree\noak_tree\n",
        "train.bin": records[:6].tobytes(),
        "test.bin": records[6:].tobytes(),
    }
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(f"cifar-100-binary/{name}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    monkeypatch.setattr(files, "CIFAR100", published(server, content.getvalue()))
    dataset = builtin("tree1")
    assert list(dataset.labels) == [0, 0, 1, 1, 0, 1]
    assert list(dataset.given_test) == [False] * 4 + [True] * 2
    pixels = records[[1, 3, 0, 4, 7, 8], 2:].reshape(6, 3, 32, 32)
    np.testing.assert_array_equal(dataset.features.images, pixels)


def test_newsgroups_come_from_scikit_learn_s_fetcher(cache, monkeypatch):
    def fetch(subset, categories, **_):
        posts = [f"{subset} ball game", f"{subset} no god"]
        return SimpleNamespace(data=posts, target=[1, 0], target_names=sorted(categories))

    def offline(**_):
        raise OSError

    monkeypatch.setattr("sklearn.datasets.fetch_20newsgroups", fetch)
    assert builtin("doc1").class_counts == {"alt.atheism": 2, "rec.sport.baseball": 2}
    monkeypatch.setattr("sklearn.datasets.fetch_20newsgroups", offline)
    with pytest.raises(InputError, match=r"newsgroups6\.parquet"):
        builtin("doc1")
