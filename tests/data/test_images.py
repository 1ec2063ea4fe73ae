import numpy as np
import pytest
from PIL import Image

from skewtune.common.errors import InputError
from skewtune.data import read_new_rows

IMAGES = np.random.default_rng(0).integers(0, 256, (6, 8, 5, 3), dtype=np.uint8)
LABELS = np.repeat(["cat", "dog"], 3)


@pytest.fixture
def folder(tmp_path):
    for row, (image, label) in enumerate(zip(IMAGES, LABELS, strict=True)):
        (tmp_path / "pets" / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / "pets" / label / f"{row}.png")
    (tmp_path / "pets/cat/.DS_Store").touch()
    return tmp_path / "pets"


def test_a_folder_and_both_array_layouts_agree(folder, load, tmp_path):
    np.savez(tmp_path / "last.npz", x=IMAGES, y=LABELS)
    np.savez(tmp_path / "first.npz", images=IMAGES.transpose(0, 3, 1, 2).astype(int), labels=LABELS)
    sources = (folder, tmp_path / "last.npz", tmp_path / "first.npz")
    datasets = [load(source, target=None) for source in sources]
    assert len({dataset.fingerprint for dataset in datasets}) == 1
    np.testing.assert_array_equal(datasets[0].features.images, IMAGES.transpose(0, 3, 1, 2))


def test_an_archive_may_hold_its_test_set(load, tmp_path):
    grey = IMAGES[..., 0]
    np.savez(
        tmp_path / "a.npz", x_train=grey[:4], y_train=LABELS[:4], x_test=grey[4:], y_test=LABELS[4:]
    )
    np.savez(tmp_path / "b.npz", x=grey, y=LABELS, split=["train"] * 4 + ["test"] * 2)
    first, second = (load(tmp_path / f"{name}.npz", target=None) for name in "ab")
    assert (first.schema.image_shape, first.given_test.sum()) == ((1, 8, 5), 2)
    assert first.fingerprint == second.fingerprint


def test_a_pickle_is_refused(refusal, tmp_path):
    np.savez(tmp_path / "a.npz", x=IMAGES, y=LABELS.astype(object))
    assert "pickled" in refusal(tmp_path / "a.npz", target=None)


def test_images_of_other_sizes_need_a_key(folder, load, refusal):
    Image.fromarray(np.full((9, 9), 2**15, np.uint16)).save(folder / "dog/9.png")
    assert "'image_size" in refusal(folder, target=None)
    images = load(folder, target=None, image_size=(4, 6)).features.images
    assert images.shape == (7, 3, 4, 6)
    assert (images[-1] == 128).all()
    (folder / "dog/bad.png").write_text("no image")
    assert "bad.png" in refusal(folder, target=None)


def test_new_images_are_fitted_to_the_model(folder, load):
    dataset = load(folder, target=None)
    Image.new("L", (20, 20), 9).save(folder / "dog/9.png")
    rows = read_new_rows(folder / "dog", dataset.schema)
    assert list(rows.table.file) == ["3.png", "4.png", "5.png", "9.png"]
    np.testing.assert_array_equal(rows.features.images[:3], dataset.features.images[3:])
    assert read_new_rows(folder / "dog/9.png", dataset.schema).features.images.shape == (1, 3, 8, 5)
    with pytest.raises(InputError, match=r"takes \(3, 8, 5\)"):
        read_new_rows(IMAGES[:, :6], dataset.schema)


def test_a_folder_of_texts(load, tmp_path):
    for name, text in {"ham/1": "hello you", "ham/2": "hello all", "spam/1": "buy, you"}.items():
        path = tmp_path / "mail" / f"{name}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    dataset = load(tmp_path / "mail", target=None)
    assert [column.name for column in dataset.schema.columns] == ["text"]
    assert (dataset.schema.terms, dataset.class_counts) == (("hello", "you"), {"ham": 2, "spam": 1})
