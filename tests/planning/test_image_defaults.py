"""What the presets give images: a network, a recipe, and a study that one can wait for."""

from pathlib import Path

import numpy as np
import pytest

from inline import run_inline
from skewtune.common.errors import InputError
from skewtune.planning import budget
from skewtune.planning.plan import plan_study
from skewtune.planning.resuming import as_stored
from skewtune.planning.source import read_study
from skewtune.spec.yaml_file import read_yaml
from skewtune.store.directory import StudyDirectory
from skewtune.store.resolved import resolved_study_file
from skewtune_trainables.methods import DEFAULT_METHODS

EXAMPLE = Path(__file__).parents[2] / "examples" / "cifar_lt.yaml"
FASHION = (4000, 2000, 1000, 750, 500, 350, 200, 100, 60, 40)


def save_images(path, counts, side, seed=0):
    """A class has its own brightness."""
    labels = np.repeat(np.arange(len(counts)), counts)
    noise = np.random.default_rng(seed).integers(100, size=(len(labels), side, side), dtype="u1")
    np.savez(path, X=noise + (150 // len(counts) * labels[:, None, None]).astype("u1"), y=labels)
    return str(path)


def image_study(folder, counts=(48, 12), side=16, **keys):
    train = save_images(folder / "images.npz", counts, side)
    test = save_images(folder / "test.npz", [4] * len(counts), side, seed=1)
    return {"datasets": [{"path": train, "test_path": test}], **keys}


def manifest_of(study):
    return plan_study(read_study(study)).manifest


def names(manifest):
    return tuple(method.name for method in manifest.datasets[0].methods)


def space(manifest):
    return manifest.datasets[0].methods[0].space.written()


def test_a_set_like_fashion_mnist_compares_two_configs_on_three_folds(tmp_path):
    study = image_study(tmp_path, FASHION, 28)
    manifest = manifest_of(study)
    assert (names(manifest), manifest.trials) == (("cost_sensitive", "balanced_softmax"), 1)
    assert manifest.settings.evaluation.inner_folds == 3
    chosen = space(manifest)
    assert (chosen["network"], chosen["network__depth"], chosen["augment"]) == ("resnet", 8, "crop")
    assert budget.FEWEST_EPOCHS < chosen["epochs"] < budget.MOST_EPOCHS
    assert any("'trials: 1'" in note for note in manifest.datasets[0].notes)

    alone = manifest_of(study | {"methods": ["cost_sensitive"]})
    assert (alone.trials, space(alone)) == (2, chosen)
    many = manifest_of(study | {"methods": ["cost_sensitive", "plain", "crt", "focal"]})
    assert (many.trials, space(many), many.settings) == (1, chosen, manifest.settings)


def test_large_photos_get_depth_18_one_fold_and_advice(tmp_path):
    manifest = manifest_of(image_study(tmp_path, (300, 60), 256))
    assert (space(manifest)["network__depth"], manifest.settings.evaluation.inner_folds) == (18, 1)
    notes = " ".join(manifest.datasets[0].notes)
    assert "pretrained" in notes
    assert "image_size" in notes


def test_what_the_study_states_stands(tmp_path):
    params = {"network__depth": 20, "epochs": 90, "augment": "none", "decision": "argmax"}
    stated = {"methods": ["plain", "oversample"], "trials": 32, "evaluation": {"inner_folds": 3}}
    manifest = manifest_of(image_study(tmp_path, FASHION, 28, params=params, **stated))
    assert space(manifest).items() >= params.items()
    assert (names(manifest), manifest.trials) == (("plain", "oversample"), 32)
    assert manifest.settings.evaluation.inner_folds == 3
    assert not any("the study defaults to" in note for note in manifest.datasets[0].notes)


def test_tiny_images_keep_the_small_network_and_all_methods(tmp_path):
    manifest = manifest_of(image_study(tmp_path, side=8))
    assert (space(manifest)["network"], names(manifest)) == ("cnn", DEFAULT_METHODS)


def test_a_papers_preset_is_not_fitted(tmp_path):
    manifest = manifest_of(image_study(tmp_path, FASHION, 28, search_space="paper"))
    assert (space(manifest)["network"], manifest.trials) == ("cnn", 32)
    assert names(manifest) == DEFAULT_METHODS


@pytest.mark.parametrize(("then", "now"), [(0.001, 10**6), (10**6, 0.001)])
def test_a_stored_study_keeps_its_plan_when_the_budget_changes(tmp_path, monkeypatch, then, now):
    study, directory = image_study(tmp_path), StudyDirectory(tmp_path)
    monkeypatch.setattr(budget, "SECONDS", then)
    directory.write_manifest(stored := manifest_of(study))
    (tmp_path / "study.yaml").write_text(resolved_study_file(stored))
    monkeypatch.setattr(budget, "SECONDS", now)
    assert names(manifest_of(study)) != names(stored)
    for source in (study, tmp_path / "study.yaml"):
        resumed = as_stored(plan_study(read_study(source)), directory).manifest
        assert resumed.datasets[0].methods == stored.datasets[0].methods
        assert resumed.settings == stored.settings


def test_a_search_space_gives_the_evaluation_that_the_study_leaves_out(tmp_path):
    study = image_study(tmp_path, methods=["plain"], search_space="cifar_lt")
    evaluation = manifest_of(study | {"evaluation": {"inner_folds": 2}}).settings.evaluation
    assert (evaluation.inner_folds, evaluation.refit) == (2, True)
    with pytest.raises(InputError, match=r"search_space\.evaluation.*refitt"):
        manifest_of(study | {"search_space": {"evaluation": {"refitt": True}}})


def test_the_cifar_example_trains_each_method_once_for_each_seed(tmp_path):
    study = read_yaml(EXAMPLE) | image_study(tmp_path, (24, 12, 6), side=8)
    recipe = {"network__depth": 32, "epochs": 200, "lr": 0.1, "schedule": "step", "warmup": 5}
    for method in manifest_of(study).datasets[0].methods:
        assert method.space.written().items() >= recipe.items()
    params = {"network__depth": 8, "epochs": 3}
    (result,) = run_inline(
        study, tmp_path / "out", params=params, evaluation={"repeats": 2}
    ).datasets
    assert {(m.state, m.trials_done) for m in result.methods} == {("finished", 2)}


def test_a_note_names_what_a_network_or_a_method_does_not_take():
    pixels = np.random.default_rng(0).integers(255, size=(60, 8, 8), dtype=np.uint8)
    params = {"network": "resnet", "network__trained_blocks": 4, "mixup": 0.2, "augment": "crop"}
    params |= {"optimizer": "adamw"}
    spec = read_study((pixels, np.arange(60) % 2), params=params, methods=["crt", "gamo", "linear"])
    notes = plan_study(spec).manifest.datasets[0].notes
    assert "No network of the study has a parameter for: network__trained_blocks." in notes
    assert [note for note in notes if "without" in note] == [
        "gamo trains without the study's optimizer, mixup."
    ]


@pytest.mark.parametrize(
    ("keys", "ignored"),
    [
        ({}, []),
        ({"params": {"hidden": [8], "init": "he", "lr": 0.1}}, ["'hidden'", "'init'"]),
        ({"params": {"network": "cnn", "hidden": [8], "init": "he"}}, ["'hidden'"]),
        ({"params": {"network": "real_mlp", "hidden": [8], "init": "he"}}, ["'init'"]),
        ({"params": {"network": {"choices": ["resnet", "mlp"]}, "hidden": [8]}}, []),
        ({"methods": [{"name": "plain", "params": {"hidden": [8]}}]}, ["plain: 'hidden'"]),
        ({"methods": ["best"]}, []),
        ({"search_space": {}, "params": {"network": "cnn", "hidden": [8]}}, []),
    ],
    ids=["none", "resnet", "cnn", "real_mlp", "choice", "entry", "best", "export"],
)
def test_a_note_names_each_stated_setting_that_the_network_ignores(tmp_path, keys, ignored):
    notes = manifest_of(image_study(tmp_path, **{"methods": ["plain"]} | keys)).datasets[0].notes
    parts = [note.partition(" has no effect on the network ") for note in notes]
    assert [setting for setting, found, _ in parts if found] == ignored


def test_the_decay_of_adamw_reaches_no_other_optimizer(tmp_path):
    methods = [
        "plain",
        "gamo",
        {"name": "sgd", "method": "plain", "params": {"optimizer": "sgd"}},
        {"name": "own", "method": "gamo", "params": {"weight_decay": 1e-3}},
    ]
    plans = manifest_of(image_study(tmp_path, methods=methods)).datasets[0].methods
    assert [plan.space.written()["weight_decay"] for plan in plans] == [0.05, 0, 0, 1e-3]
