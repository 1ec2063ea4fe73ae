"""Commands for an export that is in use: `evaluate` and `refit`."""

import sys
from pathlib import Path
from shlex import quote
from typing import Annotated, Any, Unpack

from typer import Option

from skewtune.api.options import ObjectiveKeys
from skewtune.cli.models import ReadingKeys
from skewtune.cli.options import Json, TrustCode, argument, option
from skewtune.cli.output import FAILED, INTERRUPTED, fail, show, tell
from skewtune.common.errors import InputError

Export = Annotated[Path, argument("EXPORT", "The folder of one data set's export.")]
Target = Annotated[str | None, option("COLUMN", "The class column, if it has another name here.")]


class RefitKeys(ObjectiveKeys, ReadingKeys, total=False):
    pass


def evaluate(
    export: Export,
    file: Annotated[str, argument("FILE", "Later rows or images, with or without labels.")],
    strict: Annotated[
        bool,
        Option("--strict", help="Exit with 1 if the score is significantly worse than promised."),
    ] = False,
    target: Target = None,
    tracking_uri: Annotated[str | None, option("URI", "Log the figures to this MLflow.")] = None,
    period: Annotated[
        str | None,
        option(
            "NAME",
            "What MLflow calls these rows, such as 2025-03. By default, the time column decides.",
        ),
    ] = None,
    trust_code: TrustCode = False,
    as_json: Json = False,
    **reading: Unpack[ReadingKeys],
) -> None:
    """Check on later rows whether an export keeps its promise, and which columns drifted.

    Example: skewtune evaluate exports/patients march.csv --strict
    """
    from skewtune.cli.evaluation import evaluation_display
    from skewtune.export.loading import load_model

    if period is not None and tracking_uri is None:
        raise InputError("--period names a point in MLflow, so give --tracking-uri too.")
    given = {key: value for key, value in reading.items() if value is not None}
    evaluation = load_model(export, trust_code=trust_code).evaluate(file, target=target, **given)
    tell(*evaluation.notes)
    if not as_json:
        show(evaluation_display(evaluation))
    if tracking_uri is not None:
        from skewtune.tracking.monitoring import log_evaluation

        tell(log_evaluation(evaluation, tracking_uri, period))
    if as_json:
        show(evaluation)
    if strict and evaluation.promise == "broken":
        sys.exit(FAILED)


def refit(
    export: Export,
    files: Annotated[list[str], argument("FILE...", "Labelled rows, or folders of images.")],
    to: Annotated[Path, option("FOLDER", "The folder of the new export.")],
    threshold_only: Annotated[
        bool,
        Option(
            "--threshold-only", help="Keep the model, and fit only its calibration and threshold."
        ),
    ] = False,
    target: Target = None,
    trust_code: TrustCode = False,
    as_json: Json = False,
    **keys: Unpack[RefitKeys],
) -> None:
    """Train an export's config on other rows, with no search, and write a new export.

    Example: skewtune refit exports/patients old.csv march.csv --to exports/april
    """
    from skewtune.api import refit as api

    given: dict[str, Any] = {key: value for key, value in keys.items() if value is not None}
    given |= {"threshold_only": threshold_only, "trust_code": trust_code, "target": target}
    try:
        refitted = api.refit(export, list(files), to, **given)
    except KeyboardInterrupt:
        fail(INTERRUPTED, "Interrupted. The same command starts the refit from the beginning.")
    tell(*refitted.notes)
    lines = refitted.shortfall, f"Wrote {to}, from {refitted.rows:,} rows.", refitted.summary
    show(refitted if as_json else "\n".join(filter(None, lines)))
    tell(f"\nNext: skewtune evaluate {quote(str(to))} LATER_FILE")
