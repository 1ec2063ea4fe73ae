"""The report's layout in Firefox."""

import shutil

import pytest

from report.firefox import firefox_tab
from report.layout import FAULTS


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("firefox is not on PATH")
    with firefox_tab(program, tmp_path_factory.mktemp("firefox")) as opened:
        yield opened


@pytest.mark.parametrize("study", ["odd_study", "many_classes", "swept_study"])
def test_nothing_is_cut_off_on_a_desk_or_on_a_phone(study, tab, report_of, request, tmp_path):
    path = tmp_path / "report.html"
    path.write_text(report_of(request.getfixturevalue(study)), encoding="utf-8")
    for width in (1200, 390):
        tab.open(path, width)
        tab.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        assert tab.evaluate("innerWidth") == width
        assert tab.evaluate(f"({FAULTS})()") == []
    assert tab.evaluate("[...document.images].every(image => image.naturalWidth)")
    stroke = "getComputedStyle(document.querySelector('g.method0 path')).stroke"
    assert tab.evaluate(stroke) == "rgb(0, 114, 178)"
