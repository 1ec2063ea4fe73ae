import shutil
from functools import cache

import pytest
from playwright.sync_api import sync_playwright

from inline import run_inline
from made_up_study import MadeUpStudy, make_study
from skewtune import load_results
from skewtune.report import render_report
from skewtune.store.directory import StudyDirectory
from skewtune.store.records import Status
from toy import toy_study, toy_table

ALL_METHODS = (
    *("cost_sensitive", "plain", "st1", "mfe", "msfe", "oversample", "undersample", "smote"),
    *("borderline_smote", "adasyn", "gamo", "logit_adjusted", "balanced_forest", "boosted_trees"),
)
ODD_NAMES = (
    "<script>alert(1)</script>",
    "$x^2$ & 5% _a_ {b}",
    "[bold]猫[/bold] :smile:",
    '=1+1,"a" | b\\',
    "\x1b[31mred\n\u202e",
    "long" * 30,
)
QUICK = {"evaluation": "holdout", "trials": 4, "epochs": 6}


@pytest.fixture(scope="session")
def plain_study(tmp_path_factory):
    methods = ("cost_sensitive", "plain", "smote", "balanced_forest")
    return make_study(tmp_path_factory.mktemp("plain"), methods=methods)


@pytest.fixture(scope="session")
def odd_study(tmp_path_factory):
    """Every name is one that some format reads as markup."""
    return make_study(
        tmp_path_factory.mktemp("odd"),
        name="</title><b>odd",
        datasets=ODD_NAMES[:2],
        methods=ODD_NAMES,
        classes=ODD_NAMES,
        **QUICK,
    )


@pytest.fixture(scope="session")
def many_datasets(tmp_path_factory):
    names = [f"set{number}" for number in range(12)]
    return make_study(tmp_path_factory.mktemp("sets"), datasets=names, methods=ALL_METHODS, **QUICK)


@pytest.fixture(scope="session")
def many_classes(tmp_path_factory):
    names = [f"class {number}" for number in range(50)]
    folder = tmp_path_factory.mktemp("classes")
    return make_study(folder, classes=names, methods=ALL_METHODS, **QUICK)


@pytest.fixture(scope="session")
def unfinished_study(tmp_path_factory):
    """`cost_sensitive` has finished, `plain` is half done, and `smote` has failed."""
    study = MadeUpStudy(tmp_path_factory.mktemp("unfinished"))
    for search, first in study.rounds():
        if search.method == "cost_sensitive" or (search.method, first) == ("plain", 0):
            study.write_round(search, first)
    failures = {"screening": {"smote": "Out of\n<memory> [red]"}}
    study.directory.write_status(
        Status(state="failed", failures=failures, error="The disk is\x07 full.")
    )
    return study.directory


@pytest.fixture(scope="session")
def unbegun_study(tmp_path_factory):
    return MadeUpStudy(tmp_path_factory.mktemp("unbegun"), datasets=("a", "b")).directory


@pytest.fixture(scope="session")
def untested_study(tmp_path_factory):
    return make_study(tmp_path_factory.mktemp("untested"), evaluation="none", objective="auc")


@pytest.fixture(scope="session")
def lone_forest(tmp_path_factory):
    return make_study(
        tmp_path_factory.mktemp("forest"),
        methods=("balanced_forest",),
        datasets=("a", "b"),
        objective="average_precision",
        trials=1,
    )


@pytest.fixture(scope="session")
def swept_study(tmp_path_factory):
    """A real one, with a sweep of a method and one of the data set, a reference and a floor."""
    folder = tmp_path_factory.mktemp("swept")
    study = toy_study(
        folder,
        toy_table((300, 120)),
        methods=["plain", {"method": "cost_sensitive", "sweep": {"tau": [4, 0, 1]}}],
        trials=1,
        objective="recall_at_precision=0.6",
        reference="plain",
        evaluation={"test": "holdout", "inner_folds": 2},
    )
    study["datasets"][0]["sweep"] = {"rare_share": [0.2, 0.35]}
    return StudyDirectory(run_inline(study, folder / "out").directory)


@pytest.fixture(
    scope="session",
    params=[
        *("plain_study", "odd_study", "many_datasets", "many_classes"),
        *("unfinished_study", "unbegun_study", "untested_study", "lone_forest"),
    ],
)
def any_study(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def results_of():
    return cache(lambda study: load_results(study.path))


@pytest.fixture(scope="session")
def report_of():
    return cache(render_report)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
