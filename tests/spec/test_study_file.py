import numpy as np
import pytest

from skewtune import StudySpec
from skewtune.api.machine import plan_here
from skewtune.common.errors import InputError
from skewtune.planning.plan import plan_study
from skewtune.planning.source import read_study
from toy import toy_study, toy_table

EVERY_KEY = """
version: 1
name: screening
datasets:
  - builtin: pid
  - {builtin: doc1, rare_share: 0.1}
  - {path: patients.csv, target: diagnosis, name: patients, drop: [id], group: clinic}
methods:
  - cost_sensitive
  - smote
  - {name: paper_l2, method: cost_sensitive, params: {tau: 2, loss: l2}}
search_space: default
params:
  lr: {low: 1e-4, high: 1e-2, log: true}
  loss: {choices: [l2, hinge2]}
  hidden: [200, 20]
objective: gmean
trials: 32
pruning: true
evaluation: {test: auto, folds: 3, inner_folds: 3, repeats: 1}
resources: {cpu: 1, gpu: auto}
seed: 0
tracking_uri: null
storage: null
"""
DOUBLING_ALIASES = "- &a0 []\n" + "".join(f"- &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))


def read_text(folder, text, **overrides):
    (folder / "study.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_study(folder / "study.yaml", **overrides)


def refusal(study):
    with pytest.raises(InputError) as raised:
        plan_here(read_study(study))
    return str(raised.value)


def test_every_key_is_read(tmp_path):
    spec = read_text(tmp_path, EVERY_KEY)
    assert spec.datasets[2].path == str(tmp_path / "patients.csv")
    assert [method.label for method in spec.methods] == ["cost_sensitive", "smote", "paper_l2"]
    assert spec.params.lr.low == 0.0001
    assert spec.params.hidden == (200, 20)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_alike(tmp_path, encoding):
    saved = EVERY_KEY.replace("\n", "\r\n").encode(encoding)
    assert read_text(tmp_path, saved) == read_text(tmp_path, EVERY_KEY)


def test_a_chosen_method_keeps_the_params_that_the_file_gives_it(tmp_path):
    spec = read_text(tmp_path, EVERY_KEY, methods=["paper_l2", "gamo"], trials=5, seed=0)
    assert [(m.label, m.params.tau) for m in spec.methods] == [("paper_l2", 2), ("gamo", None)]
    assert spec.trials == 5


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"trails": 3}, ["trails", "Did you mean 'trials'"]),
        ({"params": {"loss": "hinge22"}}, ["params.loss", "Did you mean 'hinge2'"]),
        ({"params": {"loss": {"choices": ["l2", "L2_sigmoid"]}}}, ["'l2_sigmoid'"]),
        ({"params": {"loss": {"choices": []}}}, ["params.loss.choices", "empty"]),
        ({"params": {"loss": ["l2", "hinge"]}}, ["params.loss", "{choices: [...]}"]),
        ({"params": {"lr": {"low": 0.1, "high": 0.01}}}, ["params.lr", "empty"]),
        ({"params": {"lr": {"low": 0.1, "hihg": 1}}}, ["params.lr.hihg", "'high'"]),
        ({"params": {"lr": float("nan")}}, ["params.lr"]),
        ({"params": {"tau": -1}}, ["params.tau", "-1"]),
        ({"params": {"tau": {"low": -1, "high": 2}}}, ["params.tau.low", "-1"]),
        ({"params": {"tau": {"low": 0, "high": 2, "log": True}}}, ["params.tau", "above 0"]),
        ({"params": {"batch_size": "atuo"}}, ["params.batch_size:", "'auto'"]),
        ({"params": {"batch_size": {"low": 0, "high": 8}}}, ["params.batch_size.low:"]),
        ({"params": {"epoch": 3}}, ["params.epoch", "'epochs'"]),
        ({"params": {"network": "cnn"}}, ["cnn", "image"]),
        ({"params": {"network": "nowhere:make"}}, ["no module 'nowhere'"]),
        ({"params": {"network": "ResNet"}}, ["params.network", "module:function"]),
        ({"tau": 2}, ["tau", "under 'params'"]),
        ({"search_space": "~no-such-user/space.yaml"}, ["search_space", "no file"]),
        ({"tracking_uri": "mlruns"}, ["tracking_uri", "sqlite:///"]),
        ({"methods": ["smoat"]}, ["methods[0]", "Did you mean 'smote'"]),
        ({"methods": ["plain", "plain"]}, ["'plain'", "own 'name'"]),
        ({"objective": "g_mean"}, ["objective", "'gmean'"]),
        ({"evaluation": {"fold": 3}}, ["evaluation.fold", "'folds'"]),
        ({"evaluation": {"test": "given"}}, ["no test set", "test_path"]),
        ({"search_space": "papre"}, ["search_space", "'paper'"]),
        ({"search_space": {"extends": "wnag"}}, ["search_space.extends", "'wang'"]),
        ({"resources": {"cpu": 1000}}, ["resources.cpu", "1000"]),
        ({"time_limit": "soon"}, ["time_limit", "10m"]),
        ({"trials": 0}, ["trials"]),
        ({"version": 2}, ["version 1"]),
        ({"datasets": []}, ["datasets", "empty"]),
    ],
)
def test_a_mistake_is_named_with_its_key(tmp_path, keys, words):
    message = refusal(toy_study(tmp_path, **keys))
    assert all(word in message for word in words), message


def test_data_in_memory_or_at_a_path_object_is_a_study(tmp_path):
    table = toy_table()
    table.to_csv(tmp_path / "data.csv", index=False)
    studies = [
        read_study(table, "kind"),
        read_study((table.drop(columns="kind"), table["kind"])),
        read_study({"datasets": [{"path": tmp_path / "data.csv", "target": "kind"}]}),
    ]
    assert len({plan_study(study).manifest.id for study in studies}) == 1


def test_what_is_no_study_is_named(tmp_path):
    (tmp_path / "study.json").touch()
    assert "study.yaml with --out" in refusal(tmp_path)
    assert "(X, y) or a Dataset, not a ndarray" in refusal(toy_table().to_numpy())
    assert "Cannot read" in refusal("~no-such-user/study.yaml")
    with pytest.raises(InputError, match="Save data as CSV"):
        read_study("rows.json", "kind")


def test_settings_that_a_method_ignores_are_noted(tmp_path):
    methods = [{"name": "smote", "params": {"tau": 2, "lr": 0.1}}, "plain"]
    study = toy_study(tmp_path, methods=methods, params={"tau": 3})
    (note,) = plan_study(read_study(study)).manifest.datasets[0].notes
    assert note == "smote ignores these params that it was given: tau."


def test_test_rows_that_all_repeat_training_rows_are_refused(tmp_path):
    study = toy_study(tmp_path)
    study["datasets"][0]["test_path"] = study["datasets"][0]["path"]
    assert "test set has no row of class 'common', 'rare'" in refusal(study)


def test_a_gpu_that_is_not_there_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("torch.backends.cuda.is_built", lambda: False)
    assert "resources.gpu" in refusal(toy_study(tmp_path, resources={"gpu": 1}))


def test_mistakes_in_keys_and_data_are_named_at_once(tmp_path):
    study = toy_study(tmp_path, trails=3, params={"tau": -1, "loss": "hing"})
    study["datasets"] += [{"path": "absent.csv", "target": "y"}]
    study["datasets"][0]["target"] = "knid"
    message = refusal(study)
    assert all(word in message for word in ("trials", "tau", "hinge", "absent.csv", "'kind'"))


def test_a_class_too_small_to_split_is_named(tmp_path):
    message = refusal(toy_study(tmp_path, toy_table((60, 30, 2))))
    assert "class 'rarer' of 'kind' has 2 rows" in message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("datasets: [\n", "not valid YAML"),
        ("trials: 1\ntrials: 2", "duplicate key"),
        ("", "not a study file"),
        ("a: " + "[" * 5000, "nested deeper"),
        ("a: &a [*a]", "aliases"),
        (DOUBLING_ALIASES, "aliases"),
        ("#" * 1_000_001, "larger than"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        (b"name: caf\xe9", "not valid YAML"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_a_broken_file_is_refused(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        read_text(tmp_path, text)


@pytest.mark.parametrize(("typed", "seconds"), [("10m", 600), ("1h 30min", 5400), (90, 90)])
def test_time_limits_as_people_type_them(typed, seconds):
    assert StudySpec(datasets=[{"builtin": "pid"}], time_limit=typed).time_limit == seconds


def test_the_nearest_override_wins(tmp_path):
    own = {"name": "own", "method": "cost_sensitive", "params": {"lr": 0.3}}
    study = toy_study(tmp_path, methods=["plain", own], params={"lr": 0.1, "tau": 4})
    study["datasets"][0]["params"] = {"lr": 0.2}
    plain, own = plan_study(read_study(study)).manifest.datasets[0].methods
    assert (plain.space.lr, plain.space.domains().get("tau")) == (0.2, None)
    assert (own.space.lr, own.space.tau) == (0.3, 4)
    assert "mfe" in own.space.loss.choices
    assert "mfe" not in plain.space.loss.choices


@pytest.mark.parametrize("text", ["params: {tau: 7}", "tau: 7"])
def test_a_space_overrides_the_presets_that_it_extends(tmp_path, text):
    (tmp_path / "space.yaml").write_text(f"extends: sadouk_adam\n{text}")
    study = {"datasets": [{"builtin": "wdbc"}], "search_space": str(tmp_path / "space.yaml")}
    space = plan_study(read_study(study)).manifest.datasets[0].space
    assert (space.tau, space.lr, space.loss, space.hidden) == (7, 1e-3, "l2", (500, 50))


@pytest.mark.parametrize(
    ("rows", "batch", "epochs"), [(30, 32, 100), (480, 32, 20), (9000, 64, 10)]
)
def test_automatic_sizes_follow_the_rows(tmp_path, rows, batch, epochs):
    params, table = {"batch_size": "auto", "epochs": "auto"}, toy_table((rows, rows // 4))
    study = toy_study(tmp_path, table, params=params, evaluation={"test": "none", "inner_folds": 2})
    space = plan_study(read_study(study)).manifest.datasets[0].methods[0].space
    assert (space.batch_size, space.epochs) == (batch, epochs)


def test_the_id_follows_what_shapes_results(tmp_path):
    def study_id(table=None, **keys):
        return plan_study(read_study(toy_study(tmp_path, table, **keys))).manifest.id

    same = {"trials": 9, "methods": ["smote"], "time_limit": 60, "resources": {"cpu": 2}}
    assert study_id(**same, storage="/shared", tracking_uri="http://mlflow") == study_id()
    others = [study_id(seed=1), study_id(params={"lr": 0.1}), study_id(toy_table(seed=1))]
    assert len({study_id(), *others}) == 4


def test_numpys_integers_count_as_integers():
    def read(count, widths):
        params = {"epochs": {"choices": [count]}, "leaves": count, "hidden": widths}
        return read_study({"datasets": [{"builtin": "wdbc"}], "params": params})

    assert read(np.int64(4), np.array([8, 4])) == read(4, [8, 4])
    with pytest.raises(InputError, match=r"params\.leaves: should be a valid integer"):
        read(True, [8])
