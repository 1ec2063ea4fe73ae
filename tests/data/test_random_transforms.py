"""A torch Dataset whose training side flips or crops at random."""

import random

import numpy as np
import pytest
import torch
from torch.utils.data import Dataset, Subset

from inline import run_inline
from skewtune.data import load_dataset
from skewtune.spec.dataset import DatasetSpec
from skewtune.store.directory import StudyDirectory
from skewtune_trainables.loading import for_training, read_batches
from skewtune_trainables.nn.tensors import seeded

COINS = {"torch": lambda: torch.rand(()), "numpy": np.random.random, "python": random.random}
CODE = """
import torch

class Stripes(torch.utils.data.Dataset):
    def __init__(self, first, count, transform=None):
        self.first, self.count, self.transform = first, count, transform

    def __len__(self):
        return self.count

    def __getitem__(self, row):
        image = torch.rand(1, 16, 16, generator=torch.Generator().manual_seed(self.first + row))
        image[..., :4] += 1 + (row % 3 == 0)
        return self.transform(image) if self.transform else image, int(row % 3 == 0)

def flip(image):
    return image.flip(2) if torch.rand(()) < 0.5 else image

def make_dataset():
    return Stripes(0, 24, flip), Stripes(100, 9)

def train(config, fold):
    for epoch in fold.epochs:
        images = torch.stack([fold.dataset[0][0] for _ in range(40)])
        yield {"views": len(images.unique(dim=0))}
"""
STUDY = """
datasets: [{dataset: "my_code:make_dataset"}]
methods: [oversample, {name: mine, trainable: "my_code:train"}]
params: {epochs: 2}
evaluation: {inner_folds: 1}
trials: 1
"""


class Pictures(Dataset):
    def __init__(self, seed, transform=None):
        self.images = np.random.default_rng(seed).random((12, 1, 5, 6), np.float32)
        self.transform = transform

    def __len__(self):
        return len(self.images)

    def __getitem__(self, row):
        image = self.images[row]
        return self.transform(image) if self.transform else image, row % 2


def flipping(coin="torch", chance=0.5):
    return lambda image: image[..., ::-1] if COINS[coin]() < chance else image


def read(dataset):
    return load_dataset(DatasetSpec(dataset=dataset))


def epoch_of(images, seed):
    with seeded(seed):
        return np.concatenate(list(read_batches(for_training(images), [slice(0, 6), slice(6, 12)])))


@pytest.mark.parametrize("coin", COINS)
def test_training_draws_anew_by_its_seed_and_all_else_gets_one_draw(coin):
    pictures = Pictures(0, flipping(coin))
    dataset = read(pictures)
    images = dataset.features.images
    assert dataset.fingerprint == read(pictures).fingerprint
    assert np.array_equal(images[:], images[::-1][::-1])
    assert any("get each image transformed once" in note for note in dataset.notes)
    first, again, second = (epoch_of(images, seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, second)
    is_flipped = (first == pictures.images[..., ::-1]).all((1, 2, 3))
    assert np.array_equal(~is_flipped, (first == pictures.images).all((1, 2, 3)))
    assert 0 < is_flipped.sum() < 12


def test_a_transform_that_seldom_applies_is_found():
    assert read(Pictures(0, flipping(chance=1e-6))).features.images.redraw


def test_validation_gets_the_test_datasets_transform():
    train, test = Pictures(0, flipping()), Pictures(1, np.negative)
    images = read((Subset(train, range(12)), Subset(test, range(4)))).features.images
    assert np.array_equal(images[:], -np.concatenate([train.images, test.images[:4]]))
    assert np.array_equal(np.sort(epoch_of(images, 1)), np.sort(train.images))


def test_a_study_trains_on_the_draws_and_repeats_itself(tmp_path):
    (tmp_path / "my_code.py").write_text(CODE)
    (study := tmp_path / "study.yaml").write_text(STUDY)
    run_inline(study, tmp_path / "one")
    run_inline(tmp_path / "one/study.yaml", tmp_path / "two")
    one, two = (
        {s.method: d.round(s, 0).trials[0] for s in searches(d)}
        for d in (StudyDirectory(tmp_path / name) for name in ("one", "two"))
    )
    assert one == two
    assert one["mine"].curves.own["views"] == [2, 2]
    assert one["oversample"].params["augment"] == "none"


def searches(directory):
    return [s for d, m in directory.manifest.entries() for s in d.searches(m.name)]
