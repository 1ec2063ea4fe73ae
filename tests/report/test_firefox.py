"""The report's layout in the system's Firefox, which Playwright drives by WebDriver BiDi."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from report.layout import FAULTS

OFFLINE = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "browser.region.update.enabled": False,
    "dom.push.connection.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}


@pytest.fixture(scope="module")
def page():
    if not (firefox := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("firefox is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.firefox.launch(
            channel="moz-firefox",
            executable_path=firefox,
            firefox_user_prefs=OFFLINE,
            # Without this, a release of Firefox ignores the settings server above.
            env={**os.environ, "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"},
        )
        yield browser.new_page()
        browser.close()


@pytest.mark.parametrize("study", ["odd_study", "many_classes", "swept_study"])
def test_nothing_is_cut_off_on_a_desk_or_on_a_phone(study, page, report_of, request, tmp_path):
    path = tmp_path / "report.html"
    path.write_text(report_of(request.getfixturevalue(study)), encoding="utf-8")
    page.goto(path.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    assert "Firefox" in page.evaluate("navigator.userAgent")
    for width in (1200, 390):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("innerWidth") == width
        assert page.evaluate(FAULTS) == []
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    stroke = "getComputedStyle(document.querySelector('g.method0 path')).stroke"
    assert page.evaluate(stroke) == "rgb(0, 114, 178)"
