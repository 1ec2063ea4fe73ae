"""Commands that show a study: `results`, `explain`, `report` and `ui`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from skewtune.cli.options import Directory, Json, Method, TrustCode, option
from skewtune.cli.output import show, step_teller, tell
from skewtune.common.errors import InputError
from skewtune.common.paths import user_path

TableFormat = Literal["csv", "markdown", "latex"]
_FORMAT_OF_SUFFIX: dict[str, TableFormat] = {".csv": "csv", ".md": "markdown", ".tex": "latex"}
Reference = Annotated[
    str | None, option("METHOD", "Give differences against this method. It trains nothing.")
]


def results(
    directory: Directory,
    table_format: Annotated[
        TableFormat | None,
        typer.Option("--format", case_sensitive=False, help="Print a table in this format."),
    ] = None,
    to: Annotated[
        Path | None, option("FILE", "Write the table to a .csv, .md or .tex file.")
    ] = None,
    metrics: Annotated[
        str | None,
        option("A,B", "Show these metrics, such as sensitivity,auc. Give all for every one."),
    ] = None,
    subgroups: Annotated[
        bool, typer.Option("--subgroups", help="Show each method's scores by subgroup.")
    ] = False,
    matrix: Annotated[
        bool, typer.Option("--matrix", help="Show data sets by methods, with mean ranks.")
    ] = False,
    reference: Reference = None,
    as_json: Json = False,
) -> None:
    """Show a study's leaderboard, even while it runs.

    Example: skewtune results studies/patients --format latex
    """
    from skewtune.report.leaderboard import leaderboard
    from skewtune.report.matrix import matrix_table
    from skewtune.report.metric_columns import chosen_metrics
    from skewtune.report.tables import results_table, subgroups_table
    from skewtune.results.build import load_results
    from skewtune.store.destinations import check_destination
    from skewtune.store.files import write_for_user

    if to:
        check_destination(to, [user_path(directory)])
    if to and not (table_format := table_format or _FORMAT_OF_SUFFIX.get(to.suffix.lower())):
        raise InputError(f"--to: end {to.name} in .csv, .md or .tex, or give --format.")
    if table_format and as_json and not to:
        raise InputError("--json and --format both print. Give one, or write the table with --to.")
    if subgroups and (matrix or metrics is not None):
        other = "--matrix" if matrix else "--metrics"
        raise InputError(f"--subgroups and {other} are two tables. Give one.")
    if matrix and as_json and not to:
        raise InputError("--json and --matrix both print. Give one, or write the table with --to.")
    loaded = load_results(directory, reference)
    chosen = None if metrics is None else chosen_metrics(metrics, loaded.datasets)
    if (chosen or subgroups or matrix) and not (table_format or as_json):
        table_format = "markdown"
    if table_format:
        if subgroups:
            table = subgroups_table(loaded, table_format)
        else:
            table = (matrix_table if matrix else results_table)(loaded, table_format, chosen)
        if not to:
            return typer.echo(table, nl=False)
        write_for_user(to, table)
        tell(f"Wrote {to}")
    if matrix and not as_json:
        return None
    return show(loaded if as_json else leaderboard(loaded))


def explain(
    directory: Directory,
    method: Method = None,
    trust_code: TrustCode = False,
    as_json: Json = False,
) -> None:
    """Show which columns and which settings mattered.

    Example: skewtune explain studies/patients --method linear
    """
    from skewtune.api.explain import explain_study
    from skewtune.cli.explanation import explanation_display

    explained = explain_study(directory, method, trust_code, step_teller())
    show(explained if as_json else explanation_display(explained))


def report(
    directory: Directory,
    to: Annotated[
        Path | None, option("FILE", "The file to write. By default, DIR/report.html.")
    ] = None,
    figures: Annotated[
        Path | None, option("FOLDER", "Also write each plot there as PDF and PNG, for a paper.")
    ] = None,
    reference: Reference = None,
    as_json: Json = False,
) -> None:
    """Write one HTML file, with the verdict and all plots, that works offline.

    Example: skewtune report studies/patients --figures figures
    """
    from skewtune.data.wording import counted
    from skewtune.report.files import write_report
    from skewtune.store.directory import StudyDirectory

    path, files = write_report(StudyDirectory(directory), to, figures, reference, step_teller())
    if figures:
        tell(f"Wrote {counted(len(files) // 2, 'plot')} to {figures}, as PDF and PNG.")
    written = {"figures": [str(file.resolve()) for file in files]} if figures else {}
    show({"path": str(path.resolve()), **written} if as_json else str(path))


def ui(
    directory: Directory,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port to listen on. 0 picks a free one.")
    ] = 5000,
    as_json: Json = False,
) -> None:
    """Browse every run and learning curve in MLflow.

    Example: skewtune ui studies/patients --port 5001
    """
    from skewtune.store.directory import StudyDirectory
    from skewtune.tracking import serve_ui

    study = StudyDirectory(directory)
    serve_ui(study, host, port, lambda link: show({"url": link} if as_json else link))
