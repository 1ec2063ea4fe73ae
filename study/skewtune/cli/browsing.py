"""Commands that show a study: `results`, `explain`, `report` and `ui`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from skewtune.cli import options
from skewtune.cli.output import show, show_json, show_results, step_teller, tell
from skewtune.common.errors import InputError


class TableFormat(StrEnum):
    csv = "csv"
    markdown = "markdown"
    latex = "latex"


_FORMAT_OF_SUFFIX = {
    ".csv": TableFormat.csv,
    ".md": TableFormat.markdown,
    ".tex": TableFormat.latex,
}


def results(
    directory: options.Directory,
    table_format: Annotated[
        TableFormat | None,
        typer.Option("--format", case_sensitive=False, help="Print a table in this format."),
    ] = None,
    to: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a table: .csv, .md or .tex.")
    ] = None,
    metrics: Annotated[
        str | None,
        typer.Option(
            metavar="A,B", help="A table of these: sensitivity, precision, auc ... or all."
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Show the leaderboard, of a running study too."""
    from skewtune.report.metric_columns import chosen_metrics
    from skewtune.report.tables import results_table
    from skewtune.results.build import load_results
    from skewtune.store.files import write_for_user

    if to and not table_format:
        table_format = _FORMAT_OF_SUFFIX.get(to.suffix.lower())
        if not table_format:
            raise InputError(f"--to: end {to.name} in .csv, .md or .tex, or give --format.")
    if table_format and as_json and not to:
        raise InputError("--json and --format both print. Give one, or write the table with --to.")
    chosen = None if metrics is None else chosen_metrics(metrics)
    if chosen and not (table_format or as_json):
        table_format = TableFormat.markdown
    loaded = load_results(directory)
    if table_format and not to:
        typer.echo(results_table(loaded, table_format.value, chosen), nl=False)
        return
    if table_format and to:
        write_for_user(to, results_table(loaded, table_format.value, chosen))
        tell(f"Wrote {to}")
    show_results(loaded, as_json)


def explain(
    directory: options.Directory,
    method: options.Method = None,
    trust_code: options.TrustCode = False,
    as_json: options.Json = False,
) -> None:
    """Show which columns and which settings mattered."""
    from skewtune.api.explain import explain_study
    from skewtune.cli.explanation import explanation_display

    explained = explain_study(directory, method, trust_code, step_teller())
    show_json(explained) if as_json else show(explanation_display(explained))


def report(
    directory: options.Directory,
    to: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default, DIR/report.html.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Write one HTML file, with the verdict and all plots, that works offline."""
    from skewtune.report import render_report
    from skewtune.store.directory import StudyDirectory
    from skewtune.store.files import write_for_user

    study = StudyDirectory(directory)
    path = to or study.path / "report.html"
    write_for_user(path, render_report(study))
    if as_json:
        show_json({"path": str(path.resolve())})
    else:
        show(str(path))


def ui(
    directory: options.Directory,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 5000,
    as_json: options.Json = False,
) -> None:
    """Browse every run and learning curve in MLflow."""
    from skewtune.store.directory import StudyDirectory
    from skewtune.tracking import serve_ui

    def announce(link: str) -> None:
        if as_json:
            show_json({"url": link})
        else:
            show(link)

    serve_ui(StudyDirectory(directory), host, port, announce)
