import csv
import inspect
import json
import signal
import subprocess
import sys
from types import SimpleNamespace

import pandas as pd
import pytest
from typer.main import get_command
from typer.testing import CliRunner

from inline import InlineEngine, run_inline
from skewtune import StudySpec, run, submit
from skewtune.api.options import LocalKeys
from skewtune.cli import main
from skewtune.cli.app import app
from skewtune.planning.source import DATASET_KEYS
from skewtune.store.watcher import Watcher
from toy import toy_study, toy_table

HEAVY = ("numpy", "pandas", "torch", "ray", "mlflow", "optuna", "sklearn", "pydantic")


@pytest.fixture
def skewtune(monkeypatch, capsys, tmp_path):
    """Calls the command line in this process, with neither Ray nor MLflow."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr("skewtune.api.local.EngineProcess", lambda *_: InlineEngine())
    monkeypatch.setattr("skewtune.api.local.Mirror", lambda *_: Watcher())

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["skewtune", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=ended.value.code, out=out, err=err)

    return call


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    return run_inline(toy_study(folder), folder / "out").directory


@pytest.mark.parametrize("command", ["", *get_command(app).commands])
def test_a_flag_shows_no_type_in_the_help(command):
    printed = CliRunner().invoke(app, [*command.split(), "--help"]).output
    assert ("--help" in printed, "<bool>" in printed) == (True, False)


def test_the_matrix_and_a_reference(skewtune, finished, tmp_path):
    printed = skewtune("results", finished, "--matrix", "--reference", "plain").out
    assert printed.startswith("| Data set | cost_sensitive | plain |")
    skewtune("results", finished, "--matrix", "--metrics", "auc", "--to", "table.tex")
    assert "Test AUC" in (tmp_path / "table.tex").read_text()
    assert "vs plain" in skewtune("results", finished, "--reference", "plain").out
    assert "Did you mean 'plain'" in skewtune("report", finished, "--reference", "plan").err
    assert "two tables" in skewtune("results", finished, "--matrix", "--subgroups").err


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "skewtune", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint(HEAVY)


@pytest.mark.parametrize(
    ("function", "command", "only_in_python", "only_flags"),
    [
        (run, "run", {"progress"}, {"as_json"}),
        (run, "check", {"progress"}, {"as_json"}),
        (submit, "submit", set(), {"as_json", "wait"}),
    ],
)
def test_keywords_and_flags_agree(function, command, only_in_python, only_flags):
    keywords = inspect.signature(function).parameters.keys()
    flags = {parameter.name for parameter in get_command(app).commands[command].params}
    assert keywords - only_in_python == flags - only_flags
    assert all(f"\n    {keyword}: " in function.__doc__ for keyword in keywords)


def test_each_option_is_a_key_of_a_study_or_of_a_data_set():
    assert LocalKeys.__annotations__.keys() <= StudySpec.model_fields.keys() | DATASET_KEYS


@pytest.mark.parametrize("function", [run, submit])
def test_a_mistyped_keyword_is_refused(function):
    with pytest.raises(TypeError, match=r"no keyword 'trails'\. Did you mean 'trials'"):
        function("builtin:wdbc", trails=2)


def test_run_prints_the_promised_json_and_results_repeats_it(skewtune):
    toy_table().to_csv("cases.csv", index=False)
    options = ["--target", "kind", "--methods", "cost_sensitive, plain", "--trials", 2, "--json"]
    ran = skewtune("run", "cases.csv", *options)
    printed = json.loads(ran.out)
    assert (ran.code, printed["name"], printed["state"]) == (0, "cases", "finished")
    assert printed["tracking_uri"].startswith("sqlite:///")
    (dataset,) = printed["datasets"]
    assert (dataset["rows"], dataset["class_counts"]) == (120, {"common": 90, "rare": 30})
    assert [(f["name"], f["type"]) for f in dataset["features"]] == [(c, "number") for c in "abcd"]
    assert 0 < dataset["selected"]["test"]["gmean"] < 1
    for method in dataset["methods"]:
        assert {"lr", "loss"} <= method["best_params"].keys()
        assert {"gmean", "gmean_interval", "recall", "confusion"} <= method["test"].keys()
    assert "skewtune ui studies/cases" in ran.err
    assert json.loads(skewtune("results", "studies/cases", "--json").out) == printed


def test_a_partly_failed_study_exits_1(skewtune, tmp_path):
    wild = {"name": "plain", "params": {"optimizer": "sgd", "loss": "hinge3", "lr": 1e6}}
    (tmp_path / "s.yaml").write_text(json.dumps(toy_study(tmp_path, methods=[wild, "st1"])))
    ran = skewtune("run", "s.yaml")
    assert ran.code == 1
    assert "diverged" in ran.out


@pytest.mark.parametrize("command", ["run", "check"])
def test_bad_input_exits_2_and_writes_nothing(skewtune, tmp_path, command):
    toy_table().to_csv("cases.csv", index=False)
    ran = skewtune(command, "cases.csv", "--target", "knd", "--methods", "smot", "--json")
    assert ran.code == 2
    assert "'kind'" in ran.err
    assert "'smote'" in ran.err
    assert len(json.loads(ran.out)["errors"]) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["cases.csv"]


@pytest.mark.parametrize("methods", ["", " , "])
def test_an_empty_list_of_methods_is_refused(skewtune, methods):
    ran = skewtune("check", "builtin:wdbc", "--methods", methods)
    assert (ran.code, ran.err) == (2, "methods: the list is empty.\n")


@pytest.mark.parametrize("mistake", ["--trials=many", "--trails=2", "--cores=0"])
def test_a_mistake_in_the_arguments_is_json_too(skewtune, mistake):
    ran = skewtune("run", "builtin:wdbc", mistake, "--json")
    assert ran.code == 2
    assert mistake.partition("=")[0] in json.loads(ran.out)["errors"][0]


def test_an_interrupted_run_exits_130_and_prints_json(skewtune, monkeypatch):
    monkeypatch.setattr("skewtune.api.local.EngineProcess", lambda *_: InlineEngine(rounds=0))
    ran = skewtune("run", "builtin:wdbc", "--json")
    assert ran.code == 130
    assert "same command" in json.loads(ran.out)["errors"][0]


def test_ctrl_c_during_the_first_imports_shows_no_traceback(tmp_path):
    (tmp_path / "typer.py").write_text("raise KeyboardInterrupt")
    done = subprocess.run([sys.executable, "-m", "skewtune"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"")


def test_check_refuses_the_tracking_uri_that_run_would(skewtune, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "./mlruns")
    ran = skewtune("check", "builtin:wdbc")
    assert ran.code == 2
    assert "MLFLOW_TRACKING_URI" in ran.err


@pytest.mark.parametrize("command", ["results", "report", "ui"])
def test_a_folder_without_a_study_exits_2(skewtune, command):
    ran = skewtune(command, ".")
    assert (ran.code, ran.out) == (2, "")
    assert "not a study directory" in ran.err


def test_check_shows_the_data_as_text_and_estimates_the_time(skewtune):
    table = toy_table(names=("[bold]no", "\x1b[2Jyes")).assign(site=["north", None] * 60)
    table.to_csv("cases.csv", index=False)
    shown = skewtune("check", "cases.csv", "--target", "kind").out
    assert all(word in shown for word in ("[bold]no", "50.0%", "category", "gamo", "takes about"))
    assert "\x1b" not in shown

    def estimate(trials):
        checked = skewtune("check", "cases.csv", "--target", "kind", "--trials", trials, "--json")
        return json.loads(checked.out)["estimated_seconds"]

    assert 5 * estimate(100) < estimate(1000) < 11 * estimate(100)


def test_the_estimate_ends_at_the_time_limit(skewtune):
    def check(*flags):
        return skewtune("check", "builtin:wdbc", "--trials", "5000", *flags).out

    assert json.loads(check("--time-limit", "1m", "--json"))["estimated_seconds"] == 60
    assert "time limit will cut it short" in " ".join(check("--time-limit", "1m").split())
    roomy = json.loads(check("--time-limit", "100h", "--json"))
    assert 60 < roomy["estimated_seconds"] == roomy["unlimited_seconds"] < 360_000


def test_a_slower_processor_gets_a_longer_estimate(skewtune, monkeypatch):
    def estimate(slowness):
        monkeypatch.setattr("skewtune.engine.speed.slowness", lambda: slowness)
        return json.loads(skewtune("check", "builtin:wdbc", "--json").out)["estimated_seconds"]

    assert estimate(30) == pytest.approx(3 * estimate(10), abs=2)


def test_init_writes_a_study_that_checks_and_never_overwrites(skewtune, tmp_path):
    toy_table().to_csv("cases.csv", index=False)
    assert skewtune("init", "cases.csv", "--target", "kind", "--to", "sub/s.yaml").code == 0
    assert json.loads(skewtune("check", "sub/s.yaml", "--json").out)["datasets"][0]["rows"] == 120
    schema = json.loads((tmp_path / "sub/study.schema.json").read_text())
    assert schema["required"] == ["datasets"]
    assert skewtune("init", "cases.csv", "--target", "kind", "--to", "sub/s.yaml").code == 2


def test_results_writes_tables(skewtune, finished, tmp_path):
    rows = list(csv.DictReader(skewtune("results", finished, "--format", "csv").out.splitlines()))
    assert {row["method"] for row in rows} == {"cost_sensitive", "plain"}
    assert skewtune("results", finished, "--to", "table.tex").code == 0
    assert r"cost\_sensitive" in (tmp_path / "table.tex").read_text()
    assert skewtune("results", finished, "--to", "table.doc").code == 2


def test_report_is_written_where_asked(skewtune, finished, tmp_path):
    assert skewtune("report", finished, "--to", "mail/report.html").code == 0
    assert "cost_sensitive" in (tmp_path / "mail/report.html").read_text()
    assert skewtune("report", finished, "--to", "mail").code == 2


def test_predict_reads_a_file_as_its_flags_say(skewtune, finished, tmp_path):
    exported = skewtune("export", finished, "--to", "exports", "--json")
    folder, rows = json.loads(exported.out)["datasets"][0]["folder"], toy_table().round(3)
    rows.loc[0, "a"] = None
    rows.to_csv("plain.csv", index=False)
    odd = rows.to_csv(index=False, sep=";", decimal=",", na_rep="-9")
    (tmp_path / "odd.csv").write_text(f"Café\n{odd}", encoding="cp1252")
    flags = ["--separator", ";", "--decimal", ",", "--encoding", "cp1252", "--header", 2]
    flags += ["--missing", "-9", "--missing", "-99", "--month-first"]

    def scores(file, *flags):
        assert skewtune("predict", folder, file, "--to", "out.parquet", *flags).code == 0
        return pd.read_parquet("out.parquet")["score_rare"].tolist()

    assert scores("odd.csv", *flags) == scores("plain.csv")
    refused = skewtune("predict", folder, "plain.csv", "--to", "out.csv", "--header", "top")
    assert (refused.code, "line's number" in refused.err) == (2, True)


def test_datasets_lists_the_built_ins(skewtune):
    listed = json.loads(skewtune("datasets", "--json").out)["datasets"]
    assert {"pid", "mnist50", "doc5", "fashion_mnist"} <= {entry["name"] for entry in listed}
    assert "yeast8" in skewtune("datasets").out
