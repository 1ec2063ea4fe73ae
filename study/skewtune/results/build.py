"""Puts a study's results together."""

import math
from collections.abc import Collection
from functools import partial
from pathlib import Path

from skewtune.data.wording import listed
from skewtune.results.bootstrap import Bootstrap
from skewtune.results.entry import Entry
from skewtune.results.kept import kept_result
from skewtune.results.leaderboard import compare
from skewtune.results.model import (
    AgainstBaseline,
    Budget,
    ColumnRoles,
    DatasetResult,
    DatasetSummary,
    Feature,
    MethodResult,
    Results,
)
from skewtune.results.periods import periods_of
from skewtune.results.ranking import rank_methods
from skewtune.results.scores import Comparison, FoldPredictions, Selected
from skewtune.results.training_noise import Validation
from skewtune.results.untried import seconds_needed, untried
from skewtune.results.verdict import Findings, untested_verdict, verdict
from skewtune.results.wording import listing, none_reached, paragraph
from skewtune.store.directory import RUN_AGAIN, StudyDirectory
from skewtune.store.manifest import BASELINE, DatasetPlan, Manifest, check_reference
from skewtune.store.records import Status, best_round
from skewtune.store.watcher import Announce, quietly
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.methods import BLEND

ALL_BUDGETS = "It is built from the other methods' models, so its training time includes theirs."
BUDGET_WARNINGS: dict[Budget, str] = {
    "seconds": "The time limit ended the study, so the methods had equal time, not equal trials.",
    "unequal": "Methods got more trials while they kept improving, so their budgets differ.",
}


def load_results(directory: str | Path | StudyDirectory, reference: str | None = None) -> Results:
    """The results in a study directory, of an unfinished study too. It needs no data.

    A `reference` takes the place of the study's own.
    """
    study = directory if isinstance(directory, StudyDirectory) else StudyDirectory(directory)
    status = study.status()
    if status.state in ("queued", "running") and not study.in_use:
        status = status.model_copy(update={"state": "stopped"})
    if reference != study.manifest.reference:  # Its own may be a method that a later run left out.
        check_reference(reference, study.manifest.method_names())
    return build_results(study, status, reference=reference)


def build_results(
    directory: StudyDirectory,
    status: Status,
    announce: Announce = quietly,
    reference: str | None = None,
) -> Results:
    manifest = directory.manifest
    objective, sign = manifest.settings.objective, Objective(manifest.settings.objective).sign
    reference = reference or manifest.reference

    def result_of(plan: DatasetPlan) -> DatasetResult:
        build = partial(_dataset_result, directory, status, plan, announce, reference)
        is_own = reference == manifest.reference
        return kept_result(directory, status, plan, build) if is_own else build()

    datasets = tuple(map(result_of, manifest.datasets))
    test_scores = {
        dataset.name: {
            m.name: 0 if m.off_floor else sign * m.test.objective for m in dataset.methods if m.test
        }
        for dataset in datasets
    }
    lacking = [m.name for dataset in datasets for m in dataset.methods if m.state != "finished"]
    lacking = [] if status.out_of_time else lacking
    if status.state == "finished" and lacking:
        error = f"Files of {listed(list(dict.fromkeys(lacking)))} are missing. {RUN_AGAIN}"
        status = status.model_copy(update={"state": "stopped", "error": error})
    sweeps = {dataset.name: dataset.swept.of for dataset in datasets if dataset.swept}
    ranking = rank_methods(test_scores, sweeps, reference)
    if ranking:
        unreached = ""
        if short := [dataset.name for dataset in datasets if dataset.off_floor]:
            goal = manifest.objective(manifest.dataset(short[0]))
            unreached = f"{none_reached(goal).removesuffix('.')} on {listing(short)}."
        entries = (Entry(directory, status, d, m) for d in manifest.datasets for m in d.methods)
        # The ranking itself names the methods that lack only some of their scores.
        states = {m.name: m.state for dataset in datasets for m in dataset.methods}
        states |= {name: "finished" for scores in test_scores.values() for name in scores}
        answer = paragraph(unreached, ranking.verdict, untried(seconds_needed(entries), states))
        ranking = ranking.model_copy(update={"verdict": answer})
    return Results(
        id=manifest.id,
        name=manifest.name,
        state=status.state,
        error=status.error,
        objective=objective,
        confidence=manifest.settings.confidence,
        trials=manifest.trials,
        directory=str(directory.path),
        tracking_uri=directory.tracking_uri,
        datasets=datasets,
        ranking=ranking,
        method_names=manifest.method_names(),
        reference=reference,
    )


def ranked_entries(directory: StudyDirectory, dataset: DatasetResult) -> list[Entry]:
    plan, status = directory.manifest.dataset(dataset.name), directory.status()
    by_name = {method.name: Entry(directory, status, plan, method) for method in plan.methods}
    return [by_name[method.name] for method in dataset.methods]


def summarise(manifest: Manifest, plan: DatasetPlan) -> DatasetSummary:
    return DatasetSummary(
        name=plan.name,
        rows=plan.rows,
        features=tuple(
            Feature(name=column.name, type=column.type, missing_share=column.missing_share)
            for column in plan.data_schema.columns
        ),
        class_counts=plan.class_counts,
        target=plan.data_schema.target,
        positive=plan.data_schema.classes[manifest.objective(plan).positive],
        evaluation=plan.evaluation,
        time=plan.source.get("time"),
        notes=plan.notes,
        training_counts=plan.training_counts,
        roles=ColumnRoles.of(plan),
        swept=plan.swept,
    )


def _dataset_result(
    directory: StudyDirectory,
    status: Status,
    plan: DatasetPlan,
    announce: Announce,
    reference: str | None,
) -> DatasetResult:
    objective, seed = directory.manifest.objective(plan), directory.manifest.settings.seed
    methods: dict[str, MethodResult] = {}
    predictions: dict[str, list[FoldPredictions]] = {}
    own: dict[str, Bootstrap] = {}
    entries = [Entry(directory, status, plan, method) for method in plan.methods]
    for done, entry in enumerate(entries):
        method = entry.method
        announce(f"Calibration on {plan.name}: {done}/{len(entries)} methods")
        own_keys = {"swept": method.swept, "is_reference": method.name == reference}
        methods[method.name] = entry.result().model_copy(update=own_keys)
        if entry.is_scored:
            predictions[method.name] = entry.predictions
            own |= {method.name: stored} if (stored := entry.own_objective()) else {}
        elif entry.state == "finished" and plan.evaluation != "none":
            unscored = {"state": "running" if status.state == "running" else "stopped"}
            methods[method.name] = methods[method.name].model_copy(update=unscored)

    trained = [result for name, result in methods.items() if result.method != BLEND.name]
    blends = [name for name, result in methods.items() if result.method == BLEND.name]
    for name in blends:
        spent = methods[name].seconds + sum(result.seconds for result in trained)
        methods[name] = methods[name].model_copy(update={"seconds": spent, "notes": (ALL_BUDGETS,)})
    budget: Budget = "seconds" if status.out_of_time else "trials"
    budget = "unequal" if any(method.patience for method in plan.methods) else budget
    favourite = blends[0] if blends and budget == "unequal" else None
    warnings = [BUDGET_WARNINGS[budget]] if budget in BUDGET_WARNINGS else []
    left_out = untried(seconds_needed(entries), {name: m.state for name, m in methods.items()})
    if counted := status.equal_trials.get(plan.name):
        asked = directory.manifest.trials
        warnings.append(f"The time limit allowed {counted} of {asked} trials for every method.")
    points = {name: method.operating_point for name, method in methods.items()}
    shortfalls = {name: p.shortfall for name, p in points.items() if p and p.shortfall}
    ranked = sorted(methods, key=lambda name: _standing(methods[name], objective))
    if favourite and methods[favourite].state == "finished":
        ranked.sort(key=lambda name: (*_standing(methods[name], objective)[:2], name != favourite))
    selected: Selected | None
    against = None
    if predictions:
        splits, scored = directory.splits(plan.name), [e for e in entries if e.is_scored]
        folds = predictions[scored[0].method.name]
        has_one_split = len(scored) > 1 and (len(folds) == 1 or plan.evaluation == "given")
        key = "comparison", favourite, reference, *(entry.tested_key for entry in scored)
        if key not in directory.derived:
            directory.derived[key] = compare(
                splits.rows,
                predictions,
                objective,
                seed,
                own,
                shortfalls,
                favourite,
                lambda done: announce(f"Intervals on {plan.name}: {done}/{len(scored)} methods"),
                {entry.method.name: _validation(entry) for entry in scored if has_one_split},
                BASELINE if plan.data_schema.roles.baseline else None,
                plan.training_counts,
                reference,
            )
        comparison: Comparison = directory.derived[key]
        for entry in scored:
            directory.derived[entry.tested_key] = comparison.scores[entry.method.name]
        shown = comparison.from_reference if reference else comparison.differences
        for name, test in comparison.scores.items():
            behind = comparison.differences.get(name)
            tested = {"test": test, "difference": shown.get(name), "from_leader": behind}
            methods[name] = methods[name].model_copy(update=tested)
        seconds = {name: m.seconds for name, m in methods.items() if m.method != BASELINE}
        against = _against_baseline(plan, comparison, shortfalls)
        selected, places = comparison.selected, list(comparison.scores)
        share = methods[selected.method].flagged_share
        said = verdict(
            Findings(
                comparison, objective, seconds, shortfalls, share, against, left_out, reference
            )
        )
        warnings += comparison.warnings
        if reference and reference not in predictions:
            warnings.append(_without_reference(reference, methods.get(reference)))
        by_name = {entry.method.name: entry for entry in scored}
        if best := next((name for name in places if name != BASELINE), None):
            warnings += by_name[best].by_subgroup().warnings(best)
        ranked = sorted(ranked, key=lambda name: [*places, name].index(name))
    else:
        leader = methods[ranked[0]]
        selected = Selected(method=leader.name, test=None) if leader.state == "finished" else None
        said = untested_verdict(leader, objective, left_out)
    return DatasetResult(
        **dict(summarise(directory.manifest, plan)),
        selected=selected,
        methods=tuple(methods[name] for name in ranked),
        warnings=tuple(warnings),
        verdict=said.answer,
        statistics=said.statistics,
        periods=periods_of(directory, plan, predictions),
        budget=budget,
        baseline=against,
        reference=reference,
    )


def _without_reference(name: str, result: MethodResult | None) -> str:
    cause = "is not one of this data set's methods"
    if result:
        cause = "failed" if result.state == "failed" else "has not finished"
    return f"The reference, {name}, {cause}, so no differences are given."


def _against_baseline(
    plan: DatasetPlan, comparison: Comparison, out_of_reach: Collection[str]
) -> AgainstBaseline | None:
    column = plan.data_schema.roles.baseline
    trained = [name for name in comparison.scores if name != BASELINE]
    if not (column and trained and BASELINE in comparison.scores):
        return None
    leads = comparison.selected.method == BASELINE
    behind, sign = (comparison.differences[trained[0] if leads else BASELINE], 1 if leads else -1)
    floor = comparison.scores[trained[0]].floor
    is_off_floor = floor and (floor.broken or trained[0] in out_of_reach)
    return AgainstBaseline(
        column=column,
        method=trained[0],
        difference=sign * behind.mean,
        interval=sorted(sign * end for end in behind.interval),
        switch=not (leads or behind.tie or is_off_floor),
    )


def _validation(entry: Entry) -> Validation:
    """Of the first search that was tested."""
    directory, (search, rounds) = entry.directory, next(iter(entry.rounds.items()))
    splits, best = directory.splits(search.dataset), best_round(rounds)
    assert best
    record, winner = best
    others = [trial for each in rounds for trial in each.trials if trial is not winner]
    others.sort(key=lambda trial: -(trial.standing or 0))
    return Validation.of(
        entry.objective,
        splits.rows,
        [fold.validation for fold in splits.inner_folds(search.fold)],
        directory.out_of_fold(search, record) if entry.has_out_of_fold else None,
        [trial.score for trial in (winner, *others) if trial.score is not None],
        winner.params.get("ensemble", True) and not directory.manifest.settings.evaluation.refit,
    )


def _standing(method: MethodResult, objective: Objective) -> tuple[bool, bool, float]:
    """By validation rows. The least is the best."""
    scores = method.validation
    value = -objective.sign * scores.objective if scores else math.inf
    return method.state != "finished", method.off_floor, value
