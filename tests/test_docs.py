import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from inline import InlineEngine
from skewtune.cli.app import app
from skewtune.store.watcher import Watcher

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *ROOT.glob("benchmarks/*/*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_readmes_python_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("skewtune.api.local.EngineProcess", lambda *_: InlineEngine())
    monkeypatch.setattr("skewtune.api.local.Mirror", lambda *_: Watcher())
    for code in blocks(ROOT / "README.md", "python"):
        exec(code, {})
    assert re.search("Use (cost_sensitive|smote)", capsys.readouterr().out)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_links_exist(page):
    commands = get_command(app).commands
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("skewtune "):
            _, name, *words = shlex.split(line.rstrip("\\"), comments=True)
            flags = {flag for parameter in commands[name].params for flag in parameter.opts}
            assert {word for word in words if word.startswith("--")} <= flags, line

    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
