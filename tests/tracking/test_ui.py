import re
import shutil
import signal
import socket
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import psutil
import pytest
from playwright.sync_api import sync_playwright

from mlflow_runs import free_port, runs_of
from skewtune.common.errors import InputError, SkewtuneError
from skewtune.results.build import load_results
from skewtune.store.directory import StudyDirectory
from skewtune.tracking import serve_ui
from tracking import watched
from tracking.playing import small_study

METHODS = ("cost_sensitive", "plain", "smote")
PATIENCE_MS = 90_000
MANUAL = (Path(__file__).parents[2] / "docs/guides/mlflow.md").read_text()
SEARCHES = dict(
    re.findall(r"^\| (.*) \| `((?:tags|metrics|params)\..*)` \|$", MANUAL, re.MULTILINE)
)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def mirrored(home):
    """What a process printed that mirrored a study."""
    small_study(home / "here", methods=METHODS, objective="auc", evaluation="nested").finish()
    return watched.start("mirror", home / "here", cwd=home).communicate()


@pytest.fixture(scope="module")
def directory(home, mirrored):
    return StudyDirectory(shutil.move(home / "here", home / "moved #1"))


@pytest.fixture(scope="module")
def ui(home, directory):
    """The serving process and its link. It must end at Ctrl-C, having said nothing else."""
    with watched.start("serve", directory.path, cwd=home) as process:
        try:
            yield process, process.stdout.readline().strip()
            process.send_signal(signal.SIGINT)
            assert (*process.communicate(timeout=60), process.returncode) == ("", "", 0)
        finally:
            process.kill()


def test_a_mirror_is_silent_offline_and_leaves_the_process_as_it_was(home, mirrored):
    imported_early, warning, left_behind = mirrored[0].splitlines()
    assert (imported_early, warning, left_behind) == ("False", "None", "set() False None")
    assert mirrored[1] == ""
    assert not list(home.glob("ml*"))


def test_the_ui_is_one_process_on_loopback_that_answers_to_its_own_name(ui):
    process, link = psutil.Process(ui[0].pid), urlsplit(ui[1])
    listening = [c.laddr for c in process.net_connections() if c.status == "LISTEN"]
    assert listening == [("127.0.0.1", link.port)]
    with urlopen(f"http://{link.netloc}/health") as answer:
        assert answer.status == 200
    assert process.children(recursive=True) == []

    api = f"http://{link.netloc}/ajax-api"
    with pytest.raises(HTTPError, match="403"):
        urlopen(Request(f"{api}/2.0/mlflow/runs/get", headers={"Host": "other.example"}))
    with pytest.raises(HTTPError, match="404"):
        urlopen(f"{api}/3.0/mlflow/assistant/config")


def test_a_moved_directory_serves_its_artifacts(ui, directory):
    parent = runs_of(directory.tracking_uri, directory.manifest.id, "tags.role = 'method'")[0]
    query = f"path=report.html&run_uuid={parent.info.run_id}"
    with urlopen(f"http://{urlsplit(ui[1]).netloc}/get-artifact?{query}") as answer:
        page = answer.read().decode()
    assert all(method in page for method in METHODS)


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("no browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, ui):
    """At the link. It must ask no other host for anything."""
    outside = []
    with browser.new_page(viewport={"width": 1600, "height": 900}) as page:
        page.set_default_timeout(PATIENCE_MS)
        page.route(
            re.compile(r"^https?://(?!127\.0\.0\.1:)"),
            lambda route: (outside.append(route.request.url), route.abort()),
        )
        page.goto(ui[1])
        yield page
    assert outside == []


def row(page, position):
    return page.locator(f".ag-row[row-index='{position}']")


def curves(page, count):
    """Waits for so many lines in the first chart that has any, and returns their paths."""
    lines = page.locator(".scatterlayer:has(.js-line)").first.locator(".js-line")
    lines.nth(count - 1).wait_for(state="attached")
    return {line.get_attribute("d") for line in lines.all()}


def wait_for_landing_view(page, dataset):
    ranked = [method.name for method in dataset.methods]
    heading = f"{ranked[0]} leads"  # Some releases of MLflow show it in a text field.
    page.get_by_text(heading).or_(page.locator(f"input[value^='{heading}']")).first.wait_for()
    page.get_by_text(f"{ranked[0]} on {dataset.name} (val_auc)").first.wait_for()
    for position, method in enumerate(ranked):
        row(page, position).filter(has_text=f"{method} on {dataset.name}").first.wait_for()
    assert len(curves(page, len(METHODS))) == len(METHODS)


def test_the_link_opens_on_the_verdict_and_the_curves_and_so_do_back_and_a_reload(page, directory):
    [dataset] = load_results(directory.path).datasets
    wait_for_landing_view(page, dataset)
    page.get_by_text(dataset.verdict).wait_for()

    page.get_by_role("link", name="smote on screening").click()
    page.get_by_text("/data/made-up.csv").first.wait_for()
    page.get_by_text("Model registry").wait_for()
    page.go_back()
    wait_for_landing_view(page, dataset)
    page.reload()
    wait_for_landing_view(page, dataset)


def test_the_manuals_steps_overlay_the_curves_of_two_configs(page, directory):
    wait_for_landing_view(page, load_results(directory.path).datasets[0])
    box = page.get_by_test_id("search-box")
    box.fill(SEARCHES["the configs of `smote`"])
    box.press("Enter")
    for number in (0, 1):
        config = page.locator(".ag-row", has_text=f"smote on screening r1f1 #{number}")
        config.get_by_role("checkbox").first.click()
    page.get_by_role("button", name="Compare").click()
    page.locator(".ReactVirtualized__Grid").nth(1).hover()
    page.mouse.wheel(0, 1000)
    page.get_by_role("link", name="val_loss").click()
    page.wait_for_url(re.compile("#/metric"))
    assert len(curves(page, 2)) == 2


def test_each_search_of_the_manual_finds_what_it_says(ui, directory):
    [dataset] = load_results(directory.path).datasets
    trials = {
        f"{search.method} on screening {search.fold} #{trial.number}": trial
        for method in METHODS
        for search in directory.manifest.datasets[0].searches(method)
        for record in directory.rounds(search)
        for trial in record.trials
    }

    def methods(is_wanted):
        return {f"{each.name} on screening" for each in dataset.methods if is_wanted(each)}

    smote = {name for name in trials if name.startswith("smote ")}
    meant = {
        "all methods": methods(lambda _: True),
        "the leader of each data set": methods(lambda each: each.name == dataset.selected.method),
        "the leader, and methods that may be as good": methods(
            lambda each: not each.from_leader or each.from_leader.tie
        ),
        "methods with a test G-mean above 0.85": methods(lambda each: each.test.gmean > 0.85),
        "the configs of `smote`": smote,
        "those of its first fold only": {name for name in smote if " r1f1 " in name},
        "configs that diverged": {n for n, trial in trials.items() if trial.state == "diverged"},
    }
    assert SEARCHES.keys() == meant.keys()
    assert set(re.findall(r'filter_string="(.*?)"', MANUAL)) <= set(SEARCHES.values())
    assert len(re.findall(r"[`\"](?:tags|metrics|params)\.", MANUAL)) == len(SEARCHES) + 1
    for claim, search in SEARCHES.items():
        runs = runs_of(f"http://{urlsplit(ui[1]).netloc}", directory.manifest.id, search)
        found = [re.sub(r"(#\d+) .*", r"\1", run.info.run_name) for run in runs]
        assert found, claim
        assert sorted(found) == sorted(meant[claim]), claim


def test_a_fetched_study_whose_server_is_gone_is_served_from_its_records(tmp_path, monkeypatch):
    directory = small_study(tmp_path, tracking_uri=f"http://127.0.0.1:{free_port()}").finish()
    served = []
    monkeypatch.setattr("skewtune.tracking.ui._serve", lambda _, uri, *__: served.append(uri))
    serve_ui(directory, port=0)

    assert served == [directory.own_tracking_uri]
    assert len(runs_of(directory.own_tracking_uri, directory.manifest.id)) == 5


def test_an_mlflow_that_has_moved_its_web_app_names_its_own_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mlflow.server.fastapi_app", None)
    with pytest.raises(
        SkewtuneError, match=r"mlflow server --backend-store-uri sqlite:.*mlflow\.db"
    ):
        serve_ui(small_study(tmp_path).finish(), port=0)


def test_a_taken_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with pytest.raises(InputError, match=f"Port {port} is taken"):
            serve_ui(small_study(tmp_path).finish(), port=port)
