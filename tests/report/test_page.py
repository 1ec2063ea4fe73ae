"""The HTML report, as text and in a browser."""

import html
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import pytest

from inline import run_inline
from made_up_study import make_study
from report.layout import FAULTS
from skewtune.report import render_report
from skewtune.report.phrases import visible
from skewtune.store.directory import StudyDirectory
from toy import toy_study, toy_table

LIGHTNESS = """([selector, key]) => getComputedStyle(document.querySelector(selector))[key]
    .match(/\\d+/g).reduce((sum, channel) => sum + Number(channel), 0) / 3"""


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
        page.emulate_media(media="screen", color_scheme="light")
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


def test_no_id_repeats_from_plot_to_plot(many_datasets, report_of):
    ids = re.findall(r' id="([^"]+)"', report_of(many_datasets))
    assert len(ids) == len(set(ids)) > 100


def test_it_opens_offline_with_no_error_and_no_overflow(any_study, opened, tab):
    page = opened(any_study)
    assert page.evaluate(FAULTS) == []
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate(FAULTS) == []
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    assert [event for event in tab[1] if not str(event).startswith("data:")] == []


def test_it_shows_the_results_numbers(plain_study, opened, results_of):
    page, methods = opened(plain_study), results_of(plain_study).datasets[0].methods
    assert page.locator("h3").all_inner_texts() == [
        f"The operating point of {methods[0].name}",
        "Recall by class",
        "Confusion matrices",
        "Learning curves",
        "Validation G-mean against tau, lr",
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


def test_a_phone_keeps_every_score_and_says_where_a_matrix_scrolls(tmp_path, opened):
    classes = [f"class {number}" for number in range(12)]
    page = opened(make_study(tmp_path / "study", classes=classes, evaluation="holdout", trials=1))
    cue = "box => getComputedStyle(box, '::before').content.includes('Scroll')"
    assert not any(box.evaluate(cue) for box in page.locator(".scroll").all())
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function(cue, arg=page.locator(".scroll:has(.matrix)").first.element_handle())
    for cell in page.locator(".scores tr").nth(2).locator("td").all():
        box = cell.bounding_box()
        assert 0 < box["x"] < box["x"] + box["width"] < 390


def test_it_explains_its_marks_and_its_words(plain_study, report_of):
    page = " ".join(report_of(plain_study).split())
    endings = re.findall(r"</small></td> <td>([a-z ]+?)(?: at epoch \d+)?</td>", page)
    assert len(endings) == 3
    assert all(f"<b>{ending.capitalize()}:</b>" in page for ending in endings)
    assert page.count("ring: the config chosen") == page.count(">chosen</text>") == 2


def test_a_plot_names_the_methods_that_it_leaves_out(
    many_classes, unfinished_study, opened, results_of
):
    seventh = results_of(many_classes).datasets[0].methods[6].name
    assert f"Not shown: {seventh}, " in opened(many_classes).locator(".calibration").inner_text()
    assert "(no test scores)" in opened(unfinished_study).locator(".calibration").inner_text()


def test_print_has_the_wide_layout_and_cuts_no_table(many_classes, opened):
    page = opened(many_classes)
    page.set_viewport_size({"width": 718, "height": 1000})  # A4, less its margins.
    page.emulate_media(media="print", color_scheme="dark")
    assert page.evaluate(FAULTS) == []
    assert page.locator(".scores thead").get_by_text("Training").is_visible()
    assert page.evaluate(LIGHTNESS, [".card", "backgroundColor"]) == 255


def test_the_dark_theme_keeps_text_and_curves_visible(many_classes, opened):
    page = opened(many_classes)
    page.emulate_media(color_scheme="dark")
    paper = page.evaluate(LIGHTNESS, [".card", "backgroundColor"])
    assert paper < 50
    assert page.evaluate(LIGHTNESS, [".scores b", "color"]) > 200
    for method in range(14):
        assert page.evaluate(LIGHTNESS, [f"g.method{method} path", "stroke"]) > paper + 50


def test_chinese_stands_upright_in_a_vertical_heading(tmp_path, opened):
    study = make_study(tmp_path / "study", classes=[c * 5 for c in "一二三四"], trials=1)
    heading = opened(study).locator(".tall th span").first
    style = "e => ['writingMode', 'textOrientation', 'rotate'].map(k => getComputedStyle(e)[k])"
    assert heading.evaluate(style) == ["vertical-rl", "mixed", "none"]


def test_the_mistakes_among_many_classes_have_room_for_their_names(many_classes, opened):
    assert opened(many_classes).locator(".pictured table").first.bounding_box()["width"] > 500


def test_a_suspected_leak_stands_once_and_above_the_verdict(tmp_path):
    table = toy_table().assign(code=lambda table: (table.kind == "rare") * 1)
    study = toy_study(tmp_path, table, methods=["plain"], trials=1, evaluation={"test": "holdout"})
    page = html.unescape(render_report(StudyDirectory(run_inline(study, tmp_path / "o").directory)))
    assert [part.count("'code'") for part in page.split("Which columns matter")] == [1, 1]
    assert page.index("Suspected leak") < page.index("'code'") < page.index(">Verdict<")


def test_names_stay_text(odd_study, opened):
    page = opened(odd_study)
    classes = odd_study.manifest.datasets[0].class_counts
    shown = page.locator("#dataset1 .recall th[scope=row]").all_text_contents()
    assert shown == [visible(name) for name in classes]
    ranked = [
        name.strip().rpartition(" (")[0] for name in page.locator(".name").all_text_contents()
    ]
    assert "$x^2$ & 5% _a_ {b}" in ranked
    assert page.title().startswith("</title><b>odd")
    assert page.locator("script").count() == 0


def test_an_unfinished_study_says_so_and_shows_what_it_has(unfinished_study, report_of):
    page = html.unescape(report_of(unfinished_study))
    assert "The study is unfinished." in page
    assert "smote failed: Out of <memory> [red]" in page
    curves = page.partition("<h3>Learning curves")[2]
    assert re.findall(r'<g class="(method\d)"', curves) == ["method1", "method0"]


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
