"""Commands that take a study's winners out, and use them: `export` and `predict`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from skewtune.cli import options
from skewtune.cli.output import FAILED, show, show_json, tell
from skewtune.common.errors import InputError

if TYPE_CHECKING:
    from skewtune.api.export import Exported


def _reading(metavar: str, description: str) -> Any:
    return typer.Option(metavar=metavar, help=description, rich_help_panel="Reading the file")


def export(
    directory: options.Directory,
    to: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Gets a subfolder for each data set.")
    ] = None,
    method: options.Method = None,
    objective: options.Objective = None,
    positive: options.Positive = None,
    confidence: options.Confidence = None,
    register: Annotated[
        str | None, typer.Option(metavar="NAME", help="Register the model in the study's MLflow.")
    ] = None,
    optuna: Annotated[
        str | None,
        typer.Option(metavar="FILE_OR_URL", help="Write all searches to an Optuna storage."),
    ] = None,
    trust_code: options.TrustCode = False,
    as_json: options.Json = False,
) -> None:
    """Write each data set's best config, its model and a model card."""
    if to is None and register is None and optuna is None:
        raise InputError("Say where to: --to FOLDER, --register NAME or --optuna FILE.")
    from skewtune.api.export import export_study

    exported = export_study(
        directory,
        to,
        method=method,
        register=register,
        optuna=optuna,
        trust_code=trust_code,
        objective=objective,
        positive=positive,
        confidence=confidence,
    )
    for note in exported.notes:
        tell(note)
    if as_json:
        show_json(exported)
    else:
        _show_exported(exported)
    for name in exported.unfinished:
        tell(f"{name} is left out: {method or 'no method'} has {'not ' * bool(method)}finished.")
    if exported.unfinished:
        raise typer.Exit(FAILED)


def _show_exported(exported: "Exported") -> None:
    for dataset in exported.datasets:
        places = " and ".join(filter(None, (dataset.folder, dataset.model_uri)))
        show(f"{dataset.name}: {dataset.method}, in {places}")
        if dataset.operating_point and dataset.summary:
            show(dataset.summary)
    steps = []
    for first in exported.datasets[:1]:
        if first.folder:
            steps.append(f"skewtune predict {shlex.quote(first.folder)} FILE --to predictions.csv")
        if first.model_uri:
            steps.append(
                f"MLFLOW_TRACKING_URI={shlex.quote(exported.tracking_uri)} "
                f"mlflow models serve -m {shlex.quote(first.model_uri)} --env-manager local"
            )
    if exported.optuna_storage:
        show(f"The searches are in {exported.optuna_storage}")
        steps.append(f"optuna-dashboard {shlex.quote(exported.optuna_storage)}")
    tell("\n  ".join(["\nNext:", *steps]))


def predict(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="One data set's export.")],
    file: Annotated[str, typer.Argument(metavar="FILE", help="New rows, or a folder of images.")],
    to: Annotated[Path, typer.Option(metavar="OUT", help="A .csv, .tsv, .xlsx or .parquet file.")],
    prevalence: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="The positive class's share in such rows."),
    ] = None,
    separator: Annotated[str | None, _reading("CHAR", "Between cells; or tab, or space.")] = None,
    decimal: Annotated[str | None, _reading("CHAR", "The decimal mark.")] = None,
    encoding: Annotated[str | None, _reading("NAME", "By default, utf-8.")] = None,
    sheet: Annotated[str | None, _reading("NAME", "A sheet's name, or its position.")] = None,
    header: Annotated[str | None, _reading("LINE", "The header's line, or false.")] = None,
    missing: Annotated[
        list[str] | None, _reading("TEXT", "One more spelling of a missing value. Repeatable.")
    ] = None,
    day_first: Annotated[
        bool | None,
        typer.Option(
            "--day-first/--month-first",
            help="In dates such as 3/4/2021.",
            rich_help_panel="Reading the file",
        ),
    ] = None,
    encoder: Annotated[str | None, _reading("FOLDER", "Where the pretrained model is now.")] = None,
    trust_code: options.TrustCode = False,
    as_json: options.Json = False,
) -> None:
    """Add the column `prediction`, and each class's score and probability, to a file's rows."""
    from skewtune.export.loading import load_model
    from skewtune.export.predicting import predict_file

    reading = {
        "separator": separator,
        "decimal": decimal,
        "encoding": encoding,
        "sheet": sheet,
        "header": header and _header(header),
        "missing": missing,
        "day_first": day_first,
        "encoder": encoder,
    }
    given = {key: value for key, value in reading.items() if value is not None}
    predicted = predict_file(load_model(folder, trust_code=trust_code), file, to, given, prevalence)
    for note in predicted.notes:
        tell(note)
    if as_json:
        show_json(predicted)
    else:
        counts = ", ".join(f"{name} {rows:,}" for name, rows in predicted.class_counts.items())
        show(f"Wrote {to}. Predicted: {counts}.")


def _header(typed: str) -> bool | int:
    if typed.lower() in ("true", "false"):
        return typed.lower() == "true"
    if not typed.isdecimal():
        raise InputError(f"--header: give a line's number, or false, not '{typed}'.")
    return int(typed)
