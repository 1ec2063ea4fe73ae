"""Commands that prepare and run a study: `run`, `check`, `init` and `datasets`."""

import json
import shlex
import sys
import time
from contextlib import closing, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Unpack

from skewtune.api.options import LocalKeys
from skewtune.cli.options import Cores, Json, Study, argument, option
from skewtune.cli.output import FAILED, INTERRUPTED, fail, show, tell
from skewtune.common.errors import InputError

SCHEMA_FILE = "study.schema.json"
_KEPT = "Interrupted. Finished rounds are kept: run the same command to resume."


def run(
    study: Study,
    out: Annotated[
        Path | None, option("DIR", "The study directory. By default, studies/NAME.")
    ] = None,
    cores: Cores = None,
    as_json: Json = False,
    **keys: Unpack[LocalKeys],
) -> None:
    """Run a study on this machine, or resume it.

    After an interruption, the same command resumes it. Flags override the study
    file, and a flag that names a column or a class applies to every data set.

    Example: skewtune run patients.csv --target diagnosis
    """
    started = time.monotonic()
    from skewtune.engine.nursery import Nursery

    # Workers load their libraries on a second core, while this process loads its own.
    is_hurried = keys.get("time_limit") and not keys.get("engine") and sys.platform == "linux"
    try:
        with closing(Nursery()) if is_hurried else nullcontext() as nursery:
            from skewtune.api.local import run_here
            from skewtune.planning.source import read_study
            from skewtune.report.leaderboard import summary

            results = run_here(read_study(study, **keys), out, cores, True, started, nursery)
    except KeyboardInterrupt:
        fail(INTERRUPTED, _KEPT)
    show(results if as_json else summary(results))
    if results.error and (as_json or not sys.stdout.isatty()):  # Else the summary showed it.
        tell(results.error)
    if any(dataset.selected for dataset in results.datasets):
        tell(_next_steps(Path(results.directory)))
    if results.state != "finished":
        sys.exit(FAILED)


def _next_steps(directory: Path) -> str:
    if directory.is_relative_to(Path.cwd()):
        directory = directory.relative_to(Path.cwd())
    typed = shlex.quote(str(directory))
    return (
        f"\nNext: skewtune report {typed}               # all tables and plots"
        f"\n      skewtune ui {typed}                   # every run, in MLflow"
        f"\n      skewtune export {typed} --to exports  # the best model"
    )


def check(
    study: Study,
    out: Annotated[
        Path | None,
        option("DIR", "Also check that the study can start or resume in this directory."),
    ] = None,
    cores: Cores = None,
    as_json: Json = False,
    **keys: Unpack[LocalKeys],
) -> None:
    """Show how the data is read, what would run, and for how long.

    It warns of what looks wrong in the data, tries your own code on a few rows,
    and starts no Ray. In JSON, the estimate is `estimated_seconds`, and
    `unlimited_seconds` is the estimate without the time limit.

    Example: skewtune check patients.csv --target diagnosis
    """
    from skewtune.api.machine import engine_here, plan_here, workers_here
    from skewtune.cli.preview import preview_display
    from skewtune.engine.speed import slowness
    from skewtune.planning.preview import preview
    from skewtune.planning.resuming import as_stored
    from skewtune.planning.source import read_study
    from skewtune.running.dry_run import mistakes_in_code, warn_of_missing_libraries
    from skewtune.running.heartbeat import PLANNING, announced
    from skewtune.running.timing import time_networks
    from skewtune.store.directory import StudyDirectory

    spec = read_study(study, **keys)
    with announced(PLANNING):
        plan = plan_here(spec, cores, out)
    with plan.code.loadable():
        if mistakes := dict.fromkeys(mistakes_in_code(plan)):
            raise InputError(*mistakes)
    warn_of_missing_libraries(plan)
    if out:
        plan = as_stored(plan, StudyDirectory(out))
    with plan.code.loadable():
        workers, timed = workers_here(plan, cores), time_networks(plan)
        checked = preview(plan, workers, slowness(), timed, engine_here(plan))
    show(checked if as_json else preview_display(checked))


def init(
    file: Annotated[str, argument("FILE", "A data file, or builtin:NAME.")],
    target: Annotated[
        str | None,
        option("COLUMN", "The column that holds the class: its name, or its position from 1."),
    ] = None,
    to: Annotated[Path, option("FILE", "The study file to write.")] = Path("study.yaml"),
    as_json: Json = False,
) -> None:
    """Write a commented study file for a data file, and its schema for editors.

    Example: skewtune init patients.csv --target diagnosis
    """
    from skewtune.data import load_dataset, starter_study
    from skewtune.planning.source import read_study
    from skewtune.running.heartbeat import announced
    from skewtune.spec.study import StudySpec
    from skewtune.store.destinations import check_destination
    from skewtune.store.files import write_for_user

    if to.resolve().exists():
        raise InputError(f"{to} exists already. Choose another name with --to.")
    check_destination(to)
    entry = read_study(file, target).datasets[0]
    with announced("Reading the data"):
        dataset = load_dataset(entry)
    write_for_user(to, starter_study(entry, dataset, to.resolve().parent))
    schema = to.with_name(SCHEMA_FILE)
    write_for_user(schema, json.dumps(StudySpec.model_json_schema(), indent=1))
    written = {"path": str(to.resolve()), "schema": str(schema.resolve())}
    show(written if as_json else f"Wrote {to}. Read it, then: skewtune run {to}")


def datasets(as_json: Json = False) -> None:
    """List the built-in data sets.

    Example: skewtune datasets --json
    """
    from rich.table import Table

    from skewtune.data import builtin_datasets

    listed = builtin_datasets()
    table = Table("name", "kind", "what it is", box=None, pad_edge=False)
    for dataset in listed:
        table.add_row(dataset.name, dataset.kind, dataset.summary)
    show({"datasets": list(map(asdict, listed))} if as_json else table)
