"""The manual's pages, and the texts from which `make docs` generates its reference."""

import ast
import doctest
import inspect
import re
import runpy
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

import skewtune
from inline import InlineEngine
from skewtune.cli.app import app
from skewtune.export.loading import ExportedModel
from skewtune.spec.dataset import DatasetSpec
from skewtune.store.watcher import Watcher
from skewtune_trainables.decisions.objectives import OBJECTIVES
from skewtune_trainables.methods import BUILT_IN, METHODS, SETTINGS
from skewtune_trainables.nn.networks import NETWORKS

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = [*MANUAL, *ROOT.glob("benchmarks/*/*.md")]
MOST_WORDS = 28_000
COMMANDS = get_command(app).commands
RESULTS_METHODS = [
    name
    for name, member in vars(skewtune.Results).items()
    if inspect.isfunction(member) and not name.startswith("_")
]
DOCUMENTED = {
    **{name: getattr(skewtune, name) for name in skewtune.__all__ if not name.isupper()},
    **{f"results.{name}": getattr(skewtune.Results, name) for name in RESULTS_METHODS},
    **{
        f"model.{name}": getattr(ExportedModel, name)
        for name in ("predict", "predict_proba", "reasons", "evaluate")
    },
}
NOT_CALLED_WITH_ARGUMENTS = ("Results", "SkewtuneError", "StudySpec")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_readmes_python_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("skewtune.api.local.EngineProcess", lambda *_: InlineEngine())
    monkeypatch.setattr("skewtune.api.local.Mirror", lambda *_: Watcher())
    for code in blocks(ROOT / "README.md", "python"):
        exec(code, {})
    assert re.search("Use (cost_sensitive|smote)", capsys.readouterr().out)


def assert_flags_exist(line):
    _, name, *words = shlex.split(line.rstrip("\\"), comments=True)
    flags = {flag for each in COMMANDS[name].params for flag in (*each.opts, *each.secondary_opts)}
    assert {word for word in words if word.startswith("--")} <= flags, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_commands_and_links_exist(page):
    for line in "".join(blocks(page, "(?:ba)?sh")).splitlines():
        if line.startswith("skewtune "):
            assert_flags_exist(line)

    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_manual_does_not_grow():
    assert sum(len(page.read_text().split()) for page in MANUAL) <= MOST_WORDS


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_an_example_and_help_for_each_flag(name):
    assert [each.name for each in COMMANDS[name].params if not each.help] == []
    examples = re.findall(rf"^Example: (skewtune {name}\b.*)", COMMANDS[name].help, re.MULTILINE)
    assert examples
    for line in examples:
        assert_flags_exist(line)


def test_each_key_of_the_study_file_is_described():
    schema = skewtune.StudySpec.model_json_schema()
    undescribed = [
        f"{name}.{key}"
        for name, mapping in {"StudySpec": schema, **schema["$defs"]}.items()
        for key, field in mapping.get("properties", {}).items()
        if not (field.get("description") or key in ("choices", "low", "high", "log"))
    ]
    assert undescribed == []


def test_each_method_network_objective_and_setting_is_described():
    registered = [*BUILT_IN.items(), *NETWORKS.items()]
    assert [name for name, each in (*registered, *OBJECTIVES.items()) if not each.summary] == []
    settings = [pair for _, each in registered for pair in each.settings.items()]
    assert [key for key, setting in settings if not setting.description] == []


def test_the_reference_has_a_heading_for_each_key_and_name():
    page = runpy.run_path(str(ROOT / "docs/hooks/study_file_page.py"))["page"]
    headings = set(re.findall(r"^#+ `(.*?)`", "\n".join(page()), re.MULTILINE))
    keys = {*skewtune.StudySpec.model_fields, *DatasetSpec.model_fields} - {"data"}
    assert {*keys, *SETTINGS, *METHODS, *NETWORKS} <= headings
    assert "network__depth" in headings  # AdaBoost has a `depth` too.


@pytest.mark.parametrize("name", [n for n in DOCUMENTED if n not in NOT_CALLED_WITH_ARGUMENTS])
def test_a_docstring_lists_each_argument(name):
    described = re.findall(r"^    \**(\w+): ", inspect.getdoc(DOCUMENTED[name]), re.MULTILINE)
    assert inspect.signature(DOCUMENTED[name]).parameters.keys() - {"self"} <= set(described)


@pytest.mark.parametrize("name", DOCUMENTED)
def test_a_docstring_has_an_example_whose_calls_fit_the_signatures(name):
    examples = doctest.DocTestParser().get_examples(inspect.getdoc(DOCUMENTED[name]))
    tree = ast.parse("".join(example.source for example in examples))
    called = set()
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        called.add(callee := ast.unparse(call.func).removeprefix("skewtune."))
        if callee in DOCUMENTED:
            own = [None] * ("." in callee)
            keywords = {keyword.arg: None for keyword in call.keywords}
            inspect.signature(DOCUMENTED[callee]).bind(*own, *call.args, **keywords)
    assert examples
    assert name in called or name in NOT_CALLED_WITH_ARGUMENTS
