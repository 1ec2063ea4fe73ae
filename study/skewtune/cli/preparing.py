"""Commands for before a study: `check`, `init` and `datasets`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from skewtune.cli import options
from skewtune.cli.output import show, show_json
from skewtune.common.errors import InputError

SCHEMA_FILE = "study.schema.json"


@options.takes_overrides
def check(
    study: options.Study,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also check that it can run in here.")
    ] = None,
    engine: options.Engine = None,
    cores: options.Cores = None,
    as_json: options.Json = False,
    **overrides: Any,
) -> None:
    """Show how the data is read, what would run, and for how long."""
    from skewtune.api.machine import plan_here, workers_here
    from skewtune.cli.preview import preview_display
    from skewtune.engine.speed import slowness
    from skewtune.planning.preview import preview
    from skewtune.planning.resuming import as_stored, continued
    from skewtune.planning.source import read_study
    from skewtune.running.dry_run import mistakes_in_code
    from skewtune.running.heartbeat import PLANNING, announced
    from skewtune.store.directory import StudyDirectory

    spec = read_study(study, engine=engine, **overrides)
    with announced(PLANNING):
        plan = plan_here(spec, cores)
    with plan.code.loadable():
        if mistakes := dict.fromkeys(mistakes_in_code(plan)):
            raise InputError(*mistakes)
    if out:
        plan = as_stored(plan, StudyDirectory(out))
        continued(plan.manifest, StudyDirectory(out))
    checked = preview(plan, workers_here(spec, cores), slowness())
    if as_json:
        show_json(checked)
    else:
        show(preview_display(checked))


def init(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A data file, or builtin:NAME.")],
    target: options.Target = None,
    to: Annotated[Path, typer.Option(metavar="FILE", help="Where to write.")] = Path("study.yaml"),
    as_json: options.Json = False,
) -> None:
    """Write a commented study file for a data file, and its schema for editors."""
    from skewtune.data import load_dataset, starter_study
    from skewtune.planning.source import read_study
    from skewtune.running.heartbeat import announced
    from skewtune.spec.study import StudySpec
    from skewtune.store.files import write_for_user

    if to.exists():
        raise InputError(f"{to} exists already. Choose another name with --to.")
    entry = read_study(file, target).datasets[0]
    with announced("Reading the data"):
        dataset = load_dataset(entry)
    write_for_user(to, starter_study(entry, dataset, to.resolve().parent))
    schema = to.with_name(SCHEMA_FILE)
    write_for_user(schema, json.dumps(StudySpec.model_json_schema(), indent=1))
    if as_json:
        show_json({"path": str(to.resolve()), "schema": str(schema.resolve())})
    else:
        show(f"Wrote {to}. Look it over, then: skewtune run {to}")


def datasets(as_json: options.Json = False) -> None:
    """List the built-in data sets."""
    from dataclasses import asdict

    from rich.table import Table

    from skewtune.data import builtin_datasets

    listed = builtin_datasets()
    if as_json:
        show_json({"datasets": [asdict(dataset) for dataset in listed]})
        return
    table = Table("name", "kind", "what it is", box=None, pad_edge=False)
    for dataset in listed:
        table.add_row(dataset.name, dataset.kind, dataset.summary)
    show(table)
