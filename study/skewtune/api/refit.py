"""What `skewtune refit` does: an export's config on other rows, or its threshold alone."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any

from pydantic import BaseModel

from skewtune.common.credentials import without_credentials
from skewtune.common.errors import InputError, SkewtuneError
from skewtune.common.terminal import console
from skewtune.data.joining import Joined, joined_table
from skewtune.data.schema import Roles, Schema
from skewtune.data.table import Table
from skewtune.data.wording import listed, quoted
from skewtune.engine.inline import InlineEngine
from skewtune.export.bundle import Bundle
from skewtune.export.evaluating import promise_of
from skewtune.export.folder import STUDY_FILE, ExportFolder
from skewtune.export.later_rows import read_later_rows
from skewtune.export.loading import ExportedModel, restore_model
from skewtune.export.promise import BaselineScore
from skewtune.export.recalibrating import recalibrated
from skewtune.export.recipe import Recipe
from skewtune.export.winner import finished_winners
from skewtune.export.writing import check_free, write_bundles
from skewtune.planning.plan import Plan, plan_study
from skewtune.results.scores import HeldOutScore
from skewtune.results.wording import ScoreFormat, both_sides, in_rows
from skewtune.running.heartbeat import PLAIN_LINE_SECONDS, PLANNING, QUIET_SECONDS, announced
from skewtune.running.study import run_study
from skewtune.spec.dataset import ReadOptions, local_path
from skewtune.spec.settings import objective_for
from skewtune.store import migrate
from skewtune.store.directory import StudyDirectory
from skewtune.store.files import FORMAT_VERSION
from skewtune.store.records import Status
from skewtune.store.watcher import Watcher
from skewtune_trainables.own_code import importable, is_code
from skewtune_trainables.predictors.decided import Decided
from skewtune_trainables.predictors.files import Saved


class Refitted(BaseModel, frozen=True):
    """What `refit` returns. You can use it as the path of the new export."""

    shortfall: str | None
    """If the objective's floor was not reached, a sentence that says so."""
    format_version: int = FORMAT_VERSION
    """The version of the format."""
    folder: str
    """The new export."""
    rows: int
    """The number of rows that it was fitted on."""
    objective: str
    """Its objective."""
    threshold: float | None
    """The probability above which it flags a row, where its rule is a threshold."""
    test: HeldOutScore
    """The scores to expect of the new model."""
    baseline: BaselineScore | None
    """The baseline's scores on the same rows, if they have its column."""
    summary: str
    """What to expect of it, in words."""
    notes: tuple[str, ...]
    """Remarks on the rows and the training."""

    def __fspath__(self) -> str:
        return self.folder


class _Progress(Watcher):
    def __init__(self) -> None:
        self._due = monotonic() + QUIET_SECONDS

    def status_changed(self, status: Status) -> None:
        if monotonic() >= self._due:
            self._due = monotonic() + PLAIN_LINE_SECONDS
            console(stderr=True).print(f"Training: {status.trials_done}/{status.trials_total} fits")


def refit(
    export: str | os.PathLike[str],
    rows: Any,
    to: str | os.PathLike[str],
    *,
    threshold_only: bool = False,
    trust_code: bool = False,
    target: str | int | None = None,
    objective: Any = None,
    positive: Any = None,
    confidence: float | None = None,
    progress: bool = True,
    **reading: Any,
) -> Refitted:
    """Trains an export's config on other rows with no search, and writes a new export.

    Args:
        export: One data set's folder of an export, or an earlier refit. It stays as it is.
        rows: A file, a DataFrame or a pair `(X, y)`, or a list of those.
        to: The new export's folder.
        threshold_only: Keep the predictor, and fit only its calibration and operating point. The
            rows must then be others than it was trained on.
        trust_code: Whether your own network, method or objective may be imported.
        target: The class column, if these rows name it otherwise.
        objective: Replaces the export's objective.
        positive: Replaces the export's positive class.
        confidence: Replaces the probability with which the objective's floor must hold.
        progress: Whether to show progress on standard error.
        **reading: A data set's keys for reading a file, such as `encoding`, over the study's.

    Returns:
        The new `folder`, and its `test` score. `load_model` takes it as it is.

    Example:
        >>> refitted = skewtune.refit("exports/loans", ["q1.csv", "q2.csv"], to="exports/july")
        >>> model = skewtune.load_model(refitted)
    """
    source, destination = ExportFolder(Path(export)), ExportFolder(Path(to))
    recipe = Recipe.of(source, objective=objective, positive=positive, confidence=confidence)
    if destination.path == source.path:
        raise InputError(f"--to: {to} is the export that is being refitted. Name another folder.")
    check_free(destination, [source.path])
    if not (threshold_only or trust_code) and (code := recipe.code):
        raise InputError(
            f"Refitting this model runs the code {listed(code)}. If you trust that code, give "
            "--trust-code (in Python, trust_code=True)."
        )
    if not (given := rows if isinstance(rows, list) else [rows]):
        raise InputError("rows: give a file or a table.")
    names, options = _names(given), recipe.reading(reading)
    with announced("Reading the data") if progress else nullcontext():
        columns = recipe.needed_columns, recipe.optional_columns
        joined = joined_table(given, recipe.contents.data_schema, options, *columns, target)
    folders = (source.path, Path.cwd()) if trust_code else ()
    with importable(*folders):
        if threshold_only:
            bundle = _recalibrated(recipe, joined.table, options, names, trust_code)
        else:
            bundle = _trained(recipe, joined, options, names, progress)
        notes = write_bundles([(destination, bundle)], trust_code)
    if own := bundle.contents.own_network:
        notes.append(f"The model needs {quoted(own)}: install that module, or put it in {to}.")
    return _report(bundle, destination, notes)


def _names(sources: Sequence[Any]) -> list[str]:
    paths = [os.fspath(source) for source in sources if isinstance(source, str | os.PathLike)]
    names = [str(local.resolve()) if (local := local_path(p)) else p for p in paths]
    if len(set(names)) < len(names):
        raise InputError("A file is given twice, so each of its rows would count twice.")
    return list(map(without_credentials, names))


def _saved(recipe: Recipe) -> Saved:
    return migrate.model(recipe.folder.model_files(recipe.contents))


def _recalibrated(
    recipe: Recipe, table: Table, options: ReadOptions, names: list[str], trust_code: bool
) -> Bundle:
    config, saved = recipe.config, _saved(recipe)
    if is_code(config.objective):
        raise InputError(
            f"--threshold-only: your own objective {quoted(config.objective)} cannot set a "
            "threshold. Name a built-in one with --objective."
        )
    decided = restore_model(saved, trust_code, recipe.folder.path, Path.cwd())
    model = ExportedModel(decided, recipe.contents_with_costs)
    later = read_later_rows(model, table, **options.model_dump(exclude_defaults=True))
    counts = {name: 1 + (name != promise_of(model, later).flags) for name in model.classes}
    goal = objective_for(config.objective, counts, config.positive, config.confidence)
    predictor = saved.stored.parts[0] if saved.kind == Decided.kind else saved
    bundle = recalibrated(model, predictor, later, goal, config, names)
    study_file = recipe.folder.path / STUDY_FILE
    return replace(
        bundle,
        study_file=study_file.read_text("utf-8") if study_file.is_file() else "",
        story=replace(bundle.story, method=recipe.name),
    )


def _trained(
    recipe: Recipe, joined: Joined, options: ReadOptions, names: list[str], progress: bool
) -> Bundle:
    has_point = bool(_saved(recipe).stored.settings.get("point"))
    with announced(PLANNING) if progress else nullcontext():
        plan = _planned(recipe, joined, options, has_point, names)
    with TemporaryDirectory(prefix="skewtune-refit-") as scratch:
        directory = StudyDirectory(scratch)
        results = run_study(plan, directory, InlineEngine, [_Progress()] if progress else [])
        causes = [f"{m.name}: {m.error}" for m in results.datasets[0].methods if m.error]
        if results.state != "finished":
            raise SkewtuneError(" ".join(["The refit failed.", *(causes or [results.error or ""])]))
        (winner,) = finished_winners(directory, recipe.name, results=results).values()
        assert winner
        bundle = replace(winner, refit_sources=tuple(names)).bundle
    schema = _with_roles(bundle.contents.data_schema, recipe.contents.data_schema.roles)
    carried = {"study": recipe.contents.study, "data_schema": schema}
    return replace(bundle, contents=bundle.contents.model_copy(update=carried))


def _with_roles(schema: Schema, earlier: Roles) -> Schema:
    """Later rows may have a column that the refit's files lacked."""
    kept = earlier.model_dump(include={"id", "weight", "baseline", "subgroups"})
    numbers = {column.name: column for column in (*earlier.numbers, *schema.roles.numbers)}
    roles = schema.roles.model_copy(update={**kept, "numbers": tuple(numbers.values())})
    return schema.model_copy(update={"roles": roles})


def _planned(
    recipe: Recipe, joined: Joined, options: ReadOptions, has_point: bool, names: list[str]
) -> Plan:
    schema, table = recipe.contents.data_schema, joined.table
    spec = recipe.study(table, options, has_point)
    plan = plan_study(spec, {spec.datasets[0].label: schema} if schema.encoder else None)
    (dataset,) = plan.manifest.datasets
    notes = [
        f"There is no column {quoted(name)}, so every row has the same weight."
        if name == schema.roles.weight
        else f"Not every file has the column {quoted(name)}, so it is left out."
        for name in recipe.optional_columns
        if name not in table.names
    ]
    source = dataset.source
    if len(names) == 1:  # The new study.yaml reads that file, and must find the same features.
        drop = [*source.get("drop", ()), *joined.unused]
        source = source | {"path": names[0], "target": joined.target, "drop": drop}
    update = {
        "source": source,
        "data_schema": dataset.data_schema.model_copy(update={"label_type": schema.label_type}),
        "notes": (*dataset.notes, *notes),
    }
    datasets = (dataset.model_copy(update=update),)
    return replace(plan, manifest=plan.manifest.model_copy(update={"datasets": datasets}))


def _report(bundle: Bundle, folder: ExportFolder, notes: list[str]) -> Refitted:
    promise, reference = bundle.contents.promise, bundle.contents.reference
    assert reference
    test = promise.test
    assert test
    goal = promise.goal(bundle.contents.data_schema.classes)
    number = ScoreFormat.of(goal.text, [test.objective])
    expect = (
        f"Expect its {goal.title} on new data to be about {number(test.objective)} "
        f"(95 % interval {number.span(test.objective_interval)})."
    )
    sentences = [both_sides(test, goal) or expect, in_rows(test, goal, promise.flagged_share)]
    sentences += [promise.baseline.sentence(goal.text)] if promise.baseline else []
    return Refitted(
        shortfall=bundle.contents.shortfall,
        folder=str(folder.path),
        rows=sum(reference.class_counts.values()),
        objective=promise.objective,
        threshold=promise.threshold,
        test=test,
        baseline=promise.baseline,
        summary=" ".join(sentences),
        notes=(*bundle.story.warnings, *notes),
    )
