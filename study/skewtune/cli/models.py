"""Commands that take a study's winners out, and use them: `export` and `predict`."""

import sys
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Annotated, Any, TypedDict, Unpack

from skewtune.api.options import ObjectiveKeys
from skewtune.cli.options import Directory, Json, Method, TrustCode, argument, option
from skewtune.cli.output import FAILED, show, tell
from skewtune.common.errors import InputError
from skewtune.common.paths import user_path

if TYPE_CHECKING:
    from skewtune.api.export import Exported


def export(
    directory: Directory,
    to: Annotated[
        Path | None, option("FOLDER", "Write each data set's export to a subfolder of this folder.")
    ] = None,
    method: Method = None,
    register: Annotated[
        str | None, option("NAME", "Register the model in the study's MLflow.")
    ] = None,
    optuna: Annotated[
        str | None, option("FILE_OR_URL", "Write all searches to an Optuna storage.")
    ] = None,
    trust_code: TrustCode = False,
    as_json: Json = False,
    **keys: Unpack[ObjectiveKeys],
) -> None:
    """Write each data set's best config, its model and a model card.

    It trains nothing. --objective, --positive and --confidence move the model
    to another operating point.

    Example: skewtune export studies/patients --to exports
    """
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
        **keys,
    )
    for shortfall in () if as_json else exported.shortfalls:
        show(shortfall)
    tell(*(note for note in exported.notes if as_json or note not in exported.shortfalls))
    show(exported) if as_json else _show_exported(exported)
    for name in exported.unfinished:
        tell(f"{name} is left out: {method or 'no method'} has {'not ' * bool(method)}finished.")
    if exported.unfinished:
        sys.exit(FAILED)


def _show_exported(exported: "Exported") -> None:
    for dataset in exported.datasets:
        places = " and ".join(filter(None, (dataset.folder, dataset.model_uri)))
        show(f"{dataset.name}: {dataset.method}, in {places}")
        if dataset.operating_point and dataset.summary:
            show(dataset.summary)
    steps = []
    for first in exported.datasets[:1]:
        if first.folder:
            steps.append(f"skewtune predict {quote(first.folder)} FILE --to predictions.csv")
        if first.model_uri:
            steps.append(
                f"MLFLOW_TRACKING_URI={quote(exported.tracking_uri)} "
                f"mlflow models serve -m {quote(first.model_uri)} --env-manager local"
            )
    if exported.optuna_storage:
        show(f"The searches are in {exported.optuna_storage}")
        steps.append(f"optuna-dashboard {quote(exported.optuna_storage)}")
    tell("\n  ".join(["\nNext:", *steps]))


def _key(metavar: str, description: str, *flags: str, **settings: Any) -> Any:
    return option(metavar, description, *flags, rich_help_panel="Reading the file", **settings)


def _header(typed: str) -> bool | int:
    if typed.lower() in ("true", "false"):
        return typed.lower() == "true"
    if not typed.isdecimal():
        raise InputError(f"--header: give a line's number, or false, not '{typed}'.")
    return int(typed)


class ReadingKeys(TypedDict, total=False):
    """The fields of `ReadOptions` that are flags."""

    separator: Annotated[str | None, _key("CHAR", "The character between cells, or tab or space.")]
    decimal: Annotated[str | None, _key("CHAR", "The decimal mark.")]
    encoding: Annotated[str | None, _key("NAME", "The text's encoding. By default, utf-8.")]
    sheet: Annotated[str | None, _key("NAME", "A sheet's name, or its position.")]
    header: Annotated[
        bool | int | None, _key("LINE", "The header's line, or false.", parser=_header)
    ]
    missing: Annotated[
        list[str] | None,
        _key("TEXT", "Also read this text as a missing value. You can repeat the flag."),
    ]
    day_first: Annotated[
        bool | None, _key("", "The order in dates such as 3/4/2021.", "--day-first/--month-first")
    ]
    encoder: Annotated[str | None, _key("FOLDER", "Where the pretrained model is now.")]


def predict(
    folder: Annotated[Path, argument("FOLDER", "The folder of one data set's export.")],
    file: Annotated[str, argument("FILE", "New rows, or a folder of images.")],
    to: Annotated[Path, option("OUT", "The .csv, .tsv, .xlsx or .parquet file to write.")],
    prevalence: Annotated[
        float | None,
        option("SHARE", "The positive class's share in these rows, if it is not the study's."),
    ] = None,
    reasons: Annotated[
        int | None, option("N", "Name the N columns that raise each row's probability most.")
    ] = None,
    trust_code: TrustCode = False,
    as_json: Json = False,
    **reading: Unpack[ReadingKeys],
) -> None:
    """Add the column `prediction`, and each class's score and probability, to a file's rows.

    Example: skewtune predict exports/patients new.csv --to predicted.csv
    """
    from skewtune.export.loading import load_model
    from skewtune.export.predicting import predict_file
    from skewtune.store.destinations import check_destination

    check_destination(to, [user_path(folder)])
    given = {key: value for key, value in reading.items() if value is not None}
    model = load_model(folder, trust_code=trust_code)
    predicted = predict_file(model, file, to, given, prevalence, reasons)
    tell(*predicted.notes)
    counts = ", ".join(f"{name} {rows:,}" for name, rows in predicted.class_counts.items())
    show(predicted if as_json else f"Wrote {to}. Predicted: {counts}.")
