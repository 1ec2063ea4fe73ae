import numpy as np
import pytest
import torch

from methods.made_up import data_set, round_task
from skewtune.planning.plan import plan_study
from skewtune.planning.source import read_study
from skewtune_trainables.api import Config, Layout
from skewtune_trainables.methods import METHODS
from skewtune_trainables.nn.networks import build_network, snapshot_network
from skewtune_trainables.predictors.files import from_bytes
from skewtune_trainables.recipe import scheduled
from skewtune_trainables.round.training import run_round
from skewtune_trainables.rows import Rows
from toy import toy_table

SMALL = {"network": "real_mlp", "hidden": (16, 16), "epochs": 8, "lr": 0.1, "batch_size": 16}


@pytest.mark.parametrize("head", [{}, {"cosine_scale": 10.0}])
@pytest.mark.parametrize("hidden", [(), (7,), (9, 5, 6)])
def test_its_predictor_scores_as_the_torch_module(hidden, head):
    config, layout = Config(network="real_mlp", hidden=hidden, **head), Layout(4, 3)
    module, random = build_network(config, layout, 0), torch.Generator().manual_seed(0)
    rows = torch.randn(50, 4, generator=random)
    with torch.no_grad():
        for weight in module.parameters():
            weight += torch.randn(weight.shape, generator=random) / 4
        expected = module(rows)
    scores = snapshot_network(module, config, layout).scores(rows.numpy())
    np.testing.assert_allclose(scores, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("method", "kind"),
    [*((name, "table") for name, each in METHODS.items() if each.has_network), ("plain", "text")],
)
def test_every_method_trains_it_and_scores_the_same_once_stored(method, kind):
    features, labels = data_set(kind, (60, 30, 20))
    task = round_task(method, [SMALL], labels, test_rows=range(20), keep_model=True)
    record, artifacts = run_round(task, Rows(features, labels))
    assert record.validation["gmean"] > 0.8
    restored = from_bytes(artifacts.model)
    assert restored.folds[0].predictor.kind == "mlp"
    np.testing.assert_array_equal(restored.scores(features, task.test_rows), artifacts.test_scores)


def test_the_cycles_end_at_1_3_7_and_15_fifteenths():
    rates = np.array([scheduled(1, "cycles", epoch, 1500) for epoch in range(1500)])
    assert rates[[0, 100, 300, 700, 1499]].max() < 1e-3
    assert rates[[41, 182, 465, 1031]].min() > 0.999


@pytest.mark.parametrize(("rows", "epochs"), [(200, 64), (5000, 43), (20_000, 16)])
def test_many_rows_get_fewer_epochs_but_enough_for_four_cycles(rows, epochs):
    study = {
        "datasets": [{"data": toy_table((rows - 50, 50)), "target": "kind"}],
        "methods": [{"name": "plain", "params": {"network": "real_mlp"}}],
        "evaluation": {"test": "none", "inner_folds": 3},
    }
    assert plan_study(read_study(study)).manifest.datasets[0].methods[0].space.epochs == epochs


@pytest.mark.parametrize("key", ["hidden", "network__hidden"])
def test_its_widths_have_both_spellings(key):
    study = {
        "datasets": [{"data": toy_table(), "target": "kind"}],
        "methods": [{"name": "plain", "params": {"network": "real_mlp", key: [5], "lr": 0.1}}],
    }
    space = plan_study(read_study(study)).manifest.datasets[0].methods[0].space.written()
    assert [name for name in space if name.endswith("hidden")] == [key]
    assert METHODS["plain"].config(space).hidden == (5,)


def test_no_cycle_is_cut_short_for_lack_of_progress():
    features, labels = data_set("table", (30, 20))
    config = SMALL | {"schedule": "cycles", "epochs": 16, "lr": 1e-30, "pruner": "asha"}
    record, _ = run_round(
        round_task("plain", [config], labels, pruning=True), Rows(features, labels)
    )
    assert len(record.trials[0].curves.val_loss) == 16
