"""The HTML report, as text and in a browser."""

import html
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import pytest

from skewtune.report import render_report
from skewtune.report.phrases import visible

OVERFLOWING = """() => [
    ...[document.documentElement, ...document.querySelectorAll(".card, .verdict")]
        .filter(box => box.scrollWidth > box.clientWidth + 1),
    ...[...document.querySelectorAll(".chart text")].filter(text => {
        const own = text.getBoundingClientRect(), chart = text.parentNode.getBoundingClientRect()
        return own.left < chart.left - 1 || own.right > chart.right + 1
    }),
].map(element => element.outerHTML.slice(0, 120))"""


@pytest.fixture(scope="module")
def tab(browser):
    """A page, and all that it complained of or asked for."""
    page, events = browser.new_page(offline=True), []
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", events.append)
    page.on("request", lambda r: r.is_navigation_request() or events.append(r.url))
    return page, events


@pytest.fixture
def opened(tab, report_of, tmp_path):
    def open_report(study):
        page, events = tab
        events.clear()
        path = tmp_path / "report.html"
        path.write_text(report_of(study), encoding="utf-8")
        page.set_viewport_size({"width": 1200, "height": 800})
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        return page

    return open_report


def test_the_verdict_comes_first_in_a_file_small_enough_to_mail(any_study, report_of, results_of):
    page, results = report_of(any_study), results_of(any_study)
    verdict = visible((results.ranking or results.datasets[0]).verdict)
    assert verdict in html.unescape(page.partition("<section")[0])
    assert len(page.encode()) < 1_500_000
    assert str(any_study.path) not in page


def test_it_opens_offline_with_no_error_and_no_overflow(any_study, opened, tab):
    page = opened(any_study)
    assert page.evaluate(OVERFLOWING) == []
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate(OVERFLOWING) == []
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    assert [event for event in tab[1] if not str(event).startswith("data:")] == []


def test_it_shows_the_results_numbers(plain_study, opened, results_of):
    page, methods = opened(plain_study), results_of(plain_study).datasets[0].methods
    assert page.locator("h3").all_inner_texts() == [
        "Recall by class",
        "Confusion matrices",
        "Learning curves",
        "G-mean against tau and lr, by loss form",
        "Best settings, and which mattered",
    ]
    scores = page.locator(".scores b").all_inner_texts()
    assert scores == [f"{method.test.gmean:.3f}" for method in methods]
    counts = [str(count) for m in methods for row in m.test.confusion for count in row]
    assert page.locator(".matrix td").all_inner_texts() == counts
    recalls = [cell[:4] for cell in page.locator(".recall td:not(.number)").all_inner_texts()]
    assert recalls == [f"{m.test.recall[c]:.2f}" for c in ("healthy", "sick") for m in methods]


def test_a_curves_dot_lies_at_its_epoch_on_the_axis(plain_study, opened):
    curves = opened(plain_study).locator(".curves")

    def middle(element):
        box = element.bounding_box()
        return box["x"] + box["width"] / 2

    two, four = (middle(curves.locator("svg").get_by_text(tick, exact=True)) for tick in "24")
    epoch = 2 + 2 * (middle(curves.locator("g.method0 use")) - two) / (four - two)
    assert epoch == pytest.approx(int(curves.locator("tr.method0 b").inner_text()), abs=0.05)


def test_pointing_at_a_method_singles_out_its_curve(plain_study, opened):
    page = opened(plain_study)
    page.hover(".curves tr.method1")
    bright = page.eval_on_selector_all(
        ".curves g[class^=method]",
        "all => all.filter(g => getComputedStyle(g).opacity == 1).map(g => g.className.baseVal)",
    )
    assert bright == ["method1"]


def test_names_stay_text(odd_study, opened):
    page = opened(odd_study)
    classes = odd_study.manifest.datasets[0].class_counts
    shown = page.locator("#dataset1 .recall th[scope=row]").all_text_contents()
    assert shown == [visible(name) for name in classes]
    assert "$x^2$ & 5% _a_ {b}" in page.locator("svg .name").all_text_contents()
    assert page.title().startswith("</title><b>odd")
    assert page.locator("script").count() == 0


def test_an_unfinished_study_says_so_and_shows_what_it_has(unfinished_study, report_of):
    page = html.unescape(report_of(unfinished_study))
    assert "The study is unfinished." in page
    assert "smote failed: Out of <memory> [red]" in page
    assert re.findall(r'<g class="(method\d)"', page) == ["method1", "method0"]


def test_threads_and_a_users_plot_settings_change_nothing(plain_study, report_of):
    def without_ids(page):
        return re.sub(r"\b[mp][0-9a-f]{10}\b", "", page)

    expected = without_ids(report_of(plain_study))
    own = {"text.usetex": True, "savefig.bbox": "tight", "figure.autolayout": True}
    with matplotlib.rc_context(own), ThreadPoolExecutor(2) as pool:
        pages = list(pool.map(render_report, [plain_study] * 2))
    assert list(map(without_ids, pages)) == [expected] * 2


def test_rendering_imports_neither_pyplot_nor_a_training_library(plain_study):
    check = (
        "import sys; from skewtune.report import render_report;"
        "from skewtune.store.directory import StudyDirectory;"
        "render_report(StudyDirectory(sys.argv[1]));"
        "print(*{'matplotlib.pyplot', 'optuna', 'torch', 'sklearn'} & set(sys.modules), end='')"
    )
    assert subprocess.check_output([sys.executable, "-c", check, plain_study.path]) == b""
