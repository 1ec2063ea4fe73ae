import numpy as np
import pytest
import torch
from torch.utils.data import Dataset, Subset, TensorDataset

from inline import run_inline
from skewtune import load_model, load_results
from skewtune.common.errors import InputError
from skewtune.data import limits, load_dataset
from skewtune.data.formats import torch_datasets
from skewtune.planning.plan import plan_study
from skewtune.planning.source import read_study
from skewtune.spec.dataset import DatasetSpec
from skewtune_trainables.loading import LazyArray

CODE = """
import torch

class Squares(torch.utils.data.Dataset):
    def __init__(self, first, count):
        self.first, self.targets = first, [int(row % 3 == 0) for row in range(count)]

    def __len__(self):
        return len(self.targets)

    def __getitem__(self, row):
        random = torch.Generator().manual_seed(self.first + row)
        return torch.rand(SHAPE, generator=random) + self.targets[row], self.targets[row]

def make_dataset():
    return Squares(0, 45), Squares(100, 12)
"""
STUDY = """
datasets: [{dataset: "my_code:make_dataset"}]
methods: [plain]
params: {epochs: 20, batch_size: 8, network: mlp, lr: 0.003}
trials: 1
"""


class Items(Dataset):
    def __init__(self, item, count=12, **attributes):
        vars(self).update(attributes, item=item, count=count)

    def __len__(self):
        return self.count

    def __getitem__(self, row):
        return self.item(row)


def tensors(shape=(3, 5, 6), seed=0):
    inputs = torch.rand(12, *shape, generator=torch.Generator().manual_seed(seed))
    return inputs, torch.arange(12) % 2


def read(dataset):
    return load_dataset(DatasetSpec(dataset=dataset))


@pytest.mark.parametrize("shape", [(3, 8, 8), (7,)])
def test_a_study_of_a_function_s_datasets(tmp_path, monkeypatch, shape):
    monkeypatch.setattr(limits, "MOST_HELD_BYTES", 0)
    (tmp_path / "my_code.py").write_text(f"SHAPE = {shape}\n{CODE}")
    (study := tmp_path / "study.yaml").write_text(STUDY)
    plan = plan_study(read_study(study))
    assert "my_code" in plan.code.modules
    assert plan.manifest.datasets[0].evaluation == "given"
    assert run_inline(study, tmp_path / "out").datasets[0].methods[0].test.gmean == 1

    load_results(tmp_path / "out").export(tmp_path / "export")
    model = load_model(tmp_path / "export/make_dataset")
    new = torch.stack([torch.full(shape, 0.5), torch.full(shape, 1.5)])
    assert list(model.predict(new)) == list(model.predict(new.numpy())) == [0, 1]

    (tmp_path / "my_code.py").write_text(f"SHAPE = {shape}\n{CODE.replace('45', '40 + 5')}")
    with pytest.raises(InputError, match="my_code:make_dataset"):
        run_inline(study, tmp_path / "out")


@pytest.mark.parametrize("shape", [(3, 5, 6), (5, 6, 3), (5, 6), (4,)])
@pytest.mark.parametrize("held", [0, 2**20])
def test_a_dataset_is_read_as_its_arrays_are(monkeypatch, shape, held):
    monkeypatch.setattr(limits, "MOST_HELD_BYTES", held)
    inputs, labels = tensors(shape)
    dataset = read(TensorDataset(inputs, labels))
    assert isinstance(dataset.features.images, LazyArray) == (not held and len(shape) > 1)
    arrays = load_dataset(DatasetSpec(data=(inputs.numpy(), labels.numpy())))
    assert dataset.fingerprint == arrays.fingerprint


def test_python_takes_the_dataset_the_pair_or_the_function():
    one, other = (TensorDataset(*tensors(seed=seed)) for seed in (0, 1))
    given = one, other, (one, Subset(other, range(4))), lambda: one
    read_ones = [load_dataset(e) for e in [read_study(each).datasets[0] for each in given]]
    assert [len(each.labels) for each in read_ones] == [12, 12, 16, 12]
    assert read_ones[3].fingerprint == read_ones[0].fingerprint != read_ones[1].fingerprint
    assert read_ones[2].given_test.sum() == 4


def test_labels_come_from_targets_unless_items_say_otherwise():
    inputs, labels = tensors()
    assert list(read(Items(inputs.__getitem__, targets=labels)).labels) == labels.tolist()
    merged = read(Items(lambda row: (inputs[row], row % 2), targets=np.arange(12) % 4))
    assert list(merged.labels) == labels.tolist()
    assert "Its 'targets' disagree with 6 items. Each item's label is used." in merged.notes


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (Items(lambda row: (np.random.default_rng().random((5, 5)), 0)), "whatever the seed"),
        (Items(lambda row: (torch.rand(5), row % 2)), "vectors are read only once"),
        (Items(lambda row: (torch.ones(3, 4, 5 + row), 0)), r"item 1 is float32 of shape \(3, 4"),
        (Items(lambda row: (torch.ones(5, 5), 1 // (row - 5)), 40), "item 5 cannot be read: Zero"),
        (Items(lambda row: (torch.ones(5, 5) / (row - 2), 0)), "item 2 has pixels that are NaN"),
        (Items(lambda row: (torch.ones(5), torch.ones(3))), "label of item 0 has the shape"),
        (Items(lambda row: torch.ones(5)), "item 0 has no label"),
        (Items(lambda row: {"image": 1}), r"should be \(tensor, label\)"),
        (Items(None, 0), "no items"),
        (lambda: 3, "should give a torch Dataset"),
        (lambda: 1 / 0, "failed: ZeroDivisionError"),
        ("nowhere:make", "there is no module 'nowhere'"),
        ((TensorDataset(*tensors()), TensorDataset(*tensors((5, 6)))), "another shape"),
    ],
)
def test_what_is_wrong_with_a_dataset_is_named(given, cause):
    with pytest.raises(InputError, match=cause):
        read(given)


def test_a_worker_that_gets_other_items_says_so(monkeypatch):
    monkeypatch.setattr(limits, "MOST_HELD_BYTES", 0)
    images = read(lambda: TensorDataset(torch.rand(12, 5, 5), torch.arange(12) % 2)).features.images
    torch_datasets._made.cache_clear()
    with pytest.raises(InputError, match="gives other items here than when the study was planned"):
        images[:2]
