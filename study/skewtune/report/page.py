"""Gathers what the HTML report shows, and fills in its templates."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from skewtune.report import charts, phrases, searches
from skewtune.report.confusion import Confusion
from skewtune.report.operating import PANELS
from skewtune.report.section import Section, styles_of
from skewtune.report.sweeps import sweeps_of
from skewtune.results import wording
from skewtune.results.build import load_results
from skewtune.results.model import Results
from skewtune.results.standing import MEANINGS
from skewtune.store.directory import StudyDirectory
from skewtune_trainables.decisions.objectives import objective_title


def render_page(directory: StudyDirectory, results: Results | None = None) -> str:
    results = results or load_results(directory)
    environment = Environment(
        loader=PackageLoader("skewtune.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    environment.globals.update(
        say=phrases,
        wording=wording,
        searches=searches,
        MEANINGS=MEANINGS,
        Confusion=Confusion,
        PANELS=PANELS,
        charts=charts,
        results=results,
        manifest=directory.manifest,
        styles=styles_of(directory),
        objective=results.objective,
        metric=objective_title(results.objective),
    )
    sections = [Section(directory, dataset) for dataset in results.datasets]
    return environment.get_template("report.html").render(
        sections=sections, sweeps=sweeps_of(results)
    )


def _visible(value: object) -> object:
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return phrases.visible(str(value)) if is_text else value
