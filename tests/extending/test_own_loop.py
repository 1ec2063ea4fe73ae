"""`trainable:`, a training loop of the user's own."""

import random
import shutil
import zipfile
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load, save
from torch.nn import functional
from torch.optim import lr_scheduler
from torch.utils.data import DataLoader

import skewtune
from extending.test_mistakes import refusal
from inline import InlineEngine, run_inline
from methods.made_up import data_set, members_for
from skewtune.api.export import export_study
from skewtune.cluster.code import code_archive
from skewtune.common.errors import InputError
from skewtune.planning.plan import plan_study
from skewtune.planning.source import read_study
from skewtune.store.directory import StudyDirectory
from skewtune_trainables.nn.own_loop import OwnLoop
from skewtune_trainables.own_code.naming import name_of
from skewtune_trainables.rows import Rows
from toy import toy_study, toy_table
from trainables.made_up_rounds import DEVICES, OWN_NETWORK

EXAMPLE = (Path(__file__).parents[2] / "examples" / "own_loop" / "my_loop.py").read_text()
MINE = {"name": "mine", "trainable": "my_code:train"}
LOOP = "import torch\ndef train(config, fold):\n    for epoch in fold.epochs:\n        "


def eventful(config, fold):
    """It draws from every generator, in its setup too, and keeps one of each kind of thing."""
    torch.nn.init.normal_(next(fold.network.parameters()), std=0.1 + random.random() / 10)
    centre = fold.keep(torch.zeros(1, device=fold.device, requires_grad=True))
    optimizer = fold.keep(torch.optim.AdamW([*fold.network.parameters(), centre], config.lr))
    schedule = fold.keep(lr_scheduler.OneCycleLR(optimizer, config.lr, total_steps=config.epochs))
    order, noise = fold.keep(torch.Generator()), fold.keep(np.random.default_rng(0))
    tally = fold.keep({"steps": 0})
    for epoch in fold.epochs:
        for inputs, labels in DataLoader(fold.dataset, 9, shuffle=True, generator=order):
            shift = (random.random() + np.random.rand() + noise.random()) / 10  # noqa: NPY002
            inputs = (inputs + shift + torch.rand(inputs.shape) / 10).to(fold.device)
            loss = functional.cross_entropy(fold.network(inputs + centre), labels.to(fold.device))
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            tally["steps"] += 1
        schedule.step()
        yield {"train_loss": loss, "steps": tally["steps"], "epoch": epoch}


def loop_of(function, kind="table", weights=None, device="cpu", **settings):
    """Its 28 training rows end in a batch of one."""
    config = {"trainable": name_of(function), "epochs": 4, "lr": 0.01} | settings
    rows = replace(Rows(*data_set(kind, (40, 16))), weights=weights)
    return OwnLoop(members_for("trainable", [config], rows)[0], device)


def exactly(result):
    return result.train_loss, result.val_scores.tobytes(), result.curves, result.notes


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("table", {"network": OWN_NETWORK}),
        ("text", {}),
        ("image", {"network": "resnet", "network__depth": 8}),
    ],
)
def test_a_loaded_loop_continues_bit_for_bit_whatever_runs_between_its_epochs(kind, settings):
    unbroken = loop_of(eventful, kind, **settings)
    results, states = zip(
        *((unbroken.train_epoch(n), unbroken.state()) for n in range(4)), strict=True
    )
    assert (results[3].curves, results[3].notes) == ({"steps": 16, "epoch": 3}, ())

    loaded, other = (loop_of(eventful, kind, **settings) for _ in range(2))
    loaded.load(load(save(states[1])))
    np.testing.assert_equal(loaded.state(), states[1])
    outside = random.getstate(), torch.get_rng_state().tolist()
    for epoch in (2, 3):
        assert exactly(other.train_epoch(epoch - 2)) == exactly(results[epoch - 2])
        assert exactly(loaded.train_epoch(epoch)) == exactly(results[epoch])
    assert (random.getstate(), torch.get_rng_state().tolist()) == outside


@pytest.mark.parametrize("device", DEVICES)
def test_a_loaded_loop_goes_on_from_its_epoch_on_any_device(device):
    first, second = loop_of(eventful), loop_of(eventful, device=device)
    first.train_epoch(0)
    second.load(first.state())
    assert second.train_epoch(1).curves == {"steps": 8, "epoch": 1}


def test_the_fold_has_images_and_a_network_that_stays_in_its_mode():
    def look(config, fold):
        fold.network.head.eval()
        for _ in fold.epochs:
            image, label = fold.dataset[0]
            assert (image.shape, label.dtype) == ((1, 8, 8), torch.int64)
            assert fold.class_counts.tolist() == [20, 8]
            assert (fold.network.features.training, fold.network.head.training) == (True, False)
            yield {"outputs": fold.network(image[None]).numel(), "nothing": float("nan")}

    loop = loop_of(look, "image", network="cnn")
    results = [loop.train_epoch(epoch) for epoch in range(2)]
    assert results[1].curves == {"outputs": 2}
    assert results[1].train_loss == pytest.approx(np.log(2), abs=0.1)


def forgetful(config, fold):
    optimizer = torch.optim.Adam(fold.network.parameters())
    for _ in fold.epochs:
        yield len(optimizer.state)


def late(config, fold):
    for _ in fold.epochs:
        yield len(fold.keep({}))


def counting(config, fold):
    yield from range(config.epochs)


def unstorable(config, fold):
    fold.keep({"file": Path()})
    yield from fold.epochs


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (forgetful, "not pass 'optimizer'"),
        (late, "after its first epoch"),
        (counting, "not loop over fold.epochs"),
        (unstorable, "pickle"),
    ],
)
def test_a_loop_that_a_checkpoint_would_not_restore_has_none_and_says_so(function, words):
    loop = loop_of(function)
    (note,) = loop.train_epoch(0).notes
    assert words in note
    assert loop.state() is None


def test_row_weights_are_offered_and_a_loop_that_ignores_them_is_told():
    def weighing(config, fold):
        for _ in fold.epochs:
            rare = fold.weights[fold.dataset.labels == 1].sum()
            yield {"mean": fold.weights.mean(), "rare": rare, "counted": fold.class_counts[1]}

    weights = np.where(data_set("table", (40, 16))[1], 10.0, 24.0)
    result = loop_of(weighing, weights=weights).train_epoch(0)
    assert result.curves == pytest.approx({"mean": 1, "rare": 4, "counted": 4})
    assert not result.notes
    (note,) = loop_of(eventful, weights=weights).train_epoch(0).notes
    assert "does not read fold.weights" in note


def test_it_is_searched_sent_resumed_and_exported_without_its_code(own, tmp_path):
    params = {"lr": 0.05, "clip": {"low": 1.0, "high": 9}, "loss": "mine", "optimizer": "lion"}
    study, out = own(EXAMPLE, methods=[MINE | {"params": params}]), tmp_path / "out"
    results, directory = run_inline(study, out), StudyDirectory(out)
    assert results.datasets[0].method("mine").test.auc > 0.7
    search = directory.manifest.datasets[0].exported_search("mine")
    (record,) = directory.rounds(search)
    for key in ("clip", "tau"):
        assert len({trial.params[key] for trial in record.trials}) == 2
    assert min(record.best_trial.curves.own["gradient_norm"]) > 0
    archive = zipfile.ZipFile(BytesIO(code_archive(plan_study(read_study(study)))))
    assert "my_code.py" in archive.namelist()

    shutil.copy(out / "study.yaml", tmp_path / "resolved.yaml")
    assert run_inline(tmp_path / "resolved.yaml", out, engine=InlineEngine(rounds=0)) == results

    (tmp_path / "my_code.py").rename(tmp_path / "away.py")
    export_study(out, tmp_path / "exports")
    folder = tmp_path / "exports" / "toy"
    rows = toy_table().iloc[directory.splits("toy").test_rows("r1f1")]
    scores = skewtune.load_model(folder).scores(rows)
    np.testing.assert_allclose(scores, directory.test_scores(search, record), atol=1e-5)

    (tmp_path / "away.py").rename(folder / "my_code.py")
    again = run_inline(folder / "study.yaml", tmp_path / "again").datasets[0].methods[0]
    assert again.best_params == results.datasets[0].methods[0].best_params


def test_in_python_the_function_itself_will_do(tmp_path):
    methods = [eventful, {"name": "named", "trainable": eventful}]
    study = toy_study(tmp_path, trials=1, evaluation={"test": "holdout", "inner_folds": 1})
    found = run_inline(study, tmp_path / "out", methods=methods).datasets[0].methods
    assert {each.name: each.state for each in found} == {
        "eventful": "finished",
        "named": "finished",
    }


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("def train(config, fold):\n    return 1", ["line 1", "is no generator"]),
        ("def train(config):\n    yield 1", ["line 1", "should take (config, fold)"]),
        (LOOP + "yield 1\n        return", ["line 2", "ended after 1 of 2 epochs"]),
        (LOOP + "pass\n    yield 1", ["line 2", "did not in epoch 0"]),
        (LOOP + "yield 1\n        yield 2", ["line 5 without starting a new epoch"]),
        (LOOP + "yield", ["line 4 gave a NoneType"]),
        (LOOP + "yield {}", ["line 4 gave 0 numbers"]),
        (LOOP + "yield {'loss': 'low'}", ["line 4 gave a str for 'loss'"]),
        (LOOP + "yield config.typo", ["line 4", "no setting 'typo'"]),
        (LOOP + "yield fold.keep([])", ["line 4", "but not a list"]),
        (LOOP + "with torch.no_grad():\n            yield 1", ["inside no_grad", "line 5"]),
        (
            LOOP + "yield 1\n        torch.nn.init.zeros_(next(fold.network.parameters()))",
            ["line 2", "after its yield"],
        ),
    ],
)
def test_check_names_its_mistakes_with_file_and_line(own, code, words):
    message = refusal(own(code, methods=[MINE]))
    assert all(word in message for word in ["my_code.py", *words]), message
    assert torch.is_grad_enabled()


@pytest.mark.parametrize("other", [{"method": "plain"}, {"estimator": "my_code:train"}])
def test_it_stands_in_place_of_a_method(own, other):
    with pytest.raises(InputError, match="give either"):
        read_study(own(EXAMPLE, methods=[MINE | other]))


def test_the_classifier_trains_with_it():
    X, y = toy_table().drop(columns="kind"), toy_table()["kind"]
    classifier = skewtune.SkewtuneClassifier({"trainable": eventful, "lr": 0.02, "epochs": 4})
    assert classifier.fit(X, y).score(X, y) > 0.65
