"""The method to export on one data set, and the files that hold its config and model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from skewtune.common.errors import InputError, spelling_hint
from skewtune.data.wording import about
from skewtune.export.bundle import Bundle, model_files, moved_config
from skewtune.export.config import ExportedConfig
from skewtune.export.folder import Contents, Files
from skewtune.export.promise import (
    BaselineRule,
    BaselineScore,
    Promise,
    RowKeys,
    RowsUsed,
    period_of,
    shortfall_of,
    threshold_of,
)
from skewtune.export.story import story_of
from skewtune.results.build import load_results, ranked_entries
from skewtune.results.entry import Entry
from skewtune.results.intervals import plain_interval
from skewtune.results.model import DatasetResult, MethodResult, Results
from skewtune.results.resampling import Resampler
from skewtune.results.scores import Interval
from skewtune.results.scoring import score_folds
from skewtune.spec.settings import objective_for
from skewtune.spec.yaml_file import to_yaml
from skewtune.store.directory import StudyDirectory
from skewtune.store.manifest import BASELINE, DatasetPlan, Manifest
from skewtune.store.resolved import resolved_study_file
from skewtune_trainables.decisions.objectives import OBJECTIVES
from skewtune_trainables.methods import METHODS, SETTINGS
from skewtune_trainables.predictors.blend import WEIGHT
from skewtune_trainables.predictors.decided import Decided
from skewtune_trainables.predictors.files import Saved


@dataclass(frozen=True)
class Winner:
    entry: Entry
    dataset: DatasetResult
    method: MethodResult
    refit_sources: tuple[str, ...] | None = None
    """If its study is a refit: the files that it read."""

    @property
    def manifest(self) -> Manifest:
        return self.entry.directory.manifest

    @property
    def plan(self) -> DatasetPlan:
        return self.entry.dataset

    def moved_to(self, objective: Any, positive: Any, confidence: float | None) -> "Winner":
        """At another operating point, with the test score that it has there.

        What is not given stays as in the study. So does its confidence, if there is a floor.
        """
        if objective is None and positive is None and confidence is None:
            return self
        wanted = moved_config(self.config, objective, positive, confidence)
        with about(self.dataset.name):
            goal = objective_for(
                wanted.objective, self.plan.class_counts, wanted.positive, wanted.confidence
            )
        if not goal.definition.place and goal.text != self.config.objective:
            placing = ", ".join(name for name, each in OBJECTIVES.items() if each.place)
            raise InputError(
                f"objective: '{goal.text}' has no threshold to choose. These objectives have one: "
                f"{placing}."
            )
        entry = replace(self.entry, moved=goal)
        scored: dict[str, Any] = {
            "test": entry.test_score(),
            "operating_point": entry.point,
            "difference": None,
            "from_leader": None,
        }
        scored |= {"flagged_share": entry.flagged_share, "subgroups": entry.by_subgroup().scores}
        return replace(self, entry=entry, method=self.method.model_copy(update=scored))

    @cached_property
    def config(self) -> ExportedConfig:
        settings, objective = self.manifest.settings, self.entry.objective
        params, members = _best_params(self.entry), None
        if self.entry.method.is_blend:
            entries = ranked_entries(self.entry.directory, self.dataset)
            members = {
                entry.method.name: {"method": entry.method.method, **_best_params(entry)}
                | ({"best_epoch": epoch} if (epoch := entry.result().best_epoch) else {})
                for entry in entries
                if WEIGHT + entry.method.name in params
            }
        return ExportedConfig(
            dataset=self.dataset.name,
            method=self.method.method,
            objective=objective.text,
            positive=objective.named_positive,
            confidence=objective.confidence,
            inner_folds=settings.evaluation.inner_folds,
            refit=settings.evaluation.refit,
            best_epoch=self.method.best_epoch,
            seed=settings.seed,
            members=members,
            **params,
        )

    @property
    def shortfall(self) -> str | None:
        """If the floor was out of reach on validation rows, or broke on test rows."""
        point = self.method.operating_point
        return shortfall_of(
            point.shortfall if point else None, self.method.test, self.entry.objective
        )

    @cached_property
    def contents(self) -> Contents:
        schema = self.plan.data_schema
        roles = schema.roles.model_copy(update={"costs": self.entry.objective.row_costs})
        return Contents(
            shortfall=self.shortfall,
            study=self.manifest.id,
            own_network=self.saved_model.code,
            missing=self.plan.source.get("missing", ()),
            case_sensitive=self.plan.source.get("case_sensitive", False),
            data_schema=schema.model_copy(update={"roles": roles}),
            promise=_promise(self),
            row_keys=RowKeys.of(self.plan.source),
            training=_training_rows(self),
        )

    @property
    def bundle(self) -> Bundle:
        story = story_of(self.entry, self.dataset, self.method, self.refit_sources is not None)
        return Bundle(self.contents, self.config, self.saved_model, self.study_file(), story)

    @cached_property
    def saved_model(self) -> Saved:
        """With its decision."""
        model: Any = self.entry.stored_model()
        return Saved(Decided.kind, Decided(model, self.entry.exported_decision).store())

    def model_files(self) -> Files:
        """The config and the model: all that it takes to predict."""
        return model_files(self.config, self.saved_model)

    def study_file(self) -> str:
        """A study of this one config, on the same splits. A blend takes the whole study."""
        is_blend = self.entry.method.is_blend
        comments = [] if is_blend else ["One config, with nothing left to search."]
        dataset = {"name": self.dataset.name, **self.plan.source}
        dataset |= {"positive": self.config.positive} if self.config.positive else {}
        if not dataset.keys() & {"builtin", "path", "dataset"}:
            schema = self.plan.data_schema
            dataset["path"] = "data.npz" if schema.image_shape else "data.parquet"
            dataset["target"] = schema.target
            place = "several files" if self.refit_sources else "memory"
            comments.append(
                f"The data was in {place}. Save it next to this file as {dataset['path']}."
            )
        if self.entry.method.code or self.manifest.code or self.contents.own_network:
            comments.append(
                "The modules that it names must be installed, or be in the same folder as this "
                "file."
            )
        study = self._whole_study(dataset) if is_blend else self._study_of_config(dataset)
        return "".join(f"# {comment}\n" for comment in comments) + study

    def _whole_study(self, dataset: dict[str, Any]) -> str:
        goal = self.config.model_dump(include={"objective", "confidence"})
        alone = {
            "datasets": (self.plan.model_copy(update={"source": dataset}),),
            "settings": self.manifest.settings.model_copy(update=goal),
            "tracking_uri": None,
        }
        return resolved_study_file(self.manifest.model_copy(update=alone))

    def _study_of_config(self, dataset: dict[str, Any]) -> str:
        own = {} if self.method.method in METHODS else self.config.params
        return to_yaml(
            {
                "version": 1,
                "name": f"{self.dataset.name}-{self.method.name}"[-200:],
                "datasets": [dataset],
                "methods": [
                    {"name": self.method.name, "method": self.method.method, "params": own}
                ],
                "search_space": {},
                "params": {k: v for k, v in self.config.params.items() if k not in own},
                "trials": 1,
                **self.manifest.settings.model_dump(mode="json", include={"evaluation", "seed"}),
                **({} if self.manifest.settings.pruning else {"pruning": False}),
                "subsample": self.plan.subsample or False,
                **self.config.model_dump(include={"objective", "confidence"}, exclude_none=True),
            }
        )


def _promise(winner: Winner) -> Promise:
    entry, dataset, method = winner.entry, winner.dataset, winner.method
    selected, rivals = dataset.selected, sum(bool(each.test) for each in dataset.methods)
    led = selected and selected.method == method.name and rivals > 1 and not entry.moved
    is_given = winner.refit_sources is not None
    is_given |= entry.method.is_blend and dataset.budget == "unequal"
    corrected = selected.test if selected and led and not is_given else None
    return Promise(
        **winner.config.model_dump(include={"objective", "positive", "confidence"}),
        threshold=threshold_of(entry.exported_decision),
        test=method.test,
        corrected=corrected[entry.objective.text] if corrected else None,
        flagged_share=method.flagged_share,
        flags=entry.objective.classes[entry.objective.positive],
        subgroups=entry.by_subgroup().scores,
        worse_off=entry.by_subgroup().warnings("this model"),
        **_baseline(winner),
    )


def _baseline(winner: Winner) -> dict[str, Any]:
    """The promise's fields on it, at the winner's objective."""
    entries = ranked_entries(winner.entry.directory, winner.dataset)
    entry = next((e for e in entries if e.method.is_baseline and e.state == "finished"), None)
    if not (entry and (column := winner.plan.data_schema.roles.baseline)):
        return {}
    entry, against = replace(entry, moved=winner.entry.moved), winner.dataset.baseline
    rule = BaselineRule(scale=entry.exported_baseline_scale, decision=entry.exported_decision)
    if not ((own := winner.method.test) and (test := entry.test_score())):
        return {"baseline_rule": rule}
    is_paired = against and against.method == winner.method.name and not entry.moved
    interval = against.interval if against and is_paired else None
    if winner.refit_sources is not None:
        interval = _paired_interval(winner.entry, entry)
    difference = own.objective - test.objective
    score = BaselineScore(column=column, test=test, difference=difference, interval=interval)
    return {"baseline": score, "baseline_rule": rule}


def _paired_interval(entry: Entry, baseline: Entry) -> Interval:
    """For a model that was not picked on these rows, though a blend's members were scored too."""
    rows, goal, seed = entry.rows, entry.objective, entry.directory.manifest.settings.seed
    resampler = Resampler(rows, len(goal.classes), entry.predictions, seed)
    own, theirs = (
        score_folds(rows, each.predictions, goal, resampler, each.own_objective(), None).draws
        for each in (entry, baseline)
    )
    return plain_interval(own - theirs)


def _training_rows(winner: Winner) -> RowsUsed:
    plan, directory = winner.plan, winner.entry.directory
    splits = directory.splits(plan.name)
    own = splits.search_rows(winner.entry.exported_search.fold)
    sources = [plan.source[key] for key in ("path", "dataset") if key in plan.source]
    sources += [f"builtin:{plan.source['builtin']}"] if "builtin" in plan.source else []
    return RowsUsed.of(
        splits.rows[own],
        plan.data_schema.classes,
        sources=winner.refit_sources or sources,
        fingerprint=plan.fingerprint,
        period=period_of(splits.times and replace(splits.times, values=splits.times.values[own])),
        profile=directory.profile(plan.name),
    )


def _best_params(entry: Entry) -> dict[str, Any]:
    """A record may leave out the settings that were at their defaults."""
    assert entry.winner
    space = entry.method.space
    constant = SETTINGS.keys() - space.searched()
    return {k: v for k, v in space.written().items() if k in constant} | entry.winner[1].params


def find_winners(
    directory: StudyDirectory, results: Results, method: str | None = None
) -> dict[str, Winner | None]:
    """By data set: the named method, else the leading one. None where it has not finished."""
    names = {plan.name: plan for _, plan in directory.manifest.entries()}
    if method is not None and method not in names:
        raise InputError(f"The study has no method '{method}'. {spelling_hint(method, names)}")
    return {dataset.name: _winner(directory, dataset, method) for dataset in results.datasets}


def _winner(directory: StudyDirectory, dataset: DatasetResult, name: str | None) -> Winner | None:
    if name and all(each.name != name for each in dataset.methods):
        return None
    method = dataset.method(name) if name else dataset.best_trained
    plan = directory.manifest.dataset(dataset.name)
    method_plan = next(each for each in plan.methods if each.name == method.name)
    entry = Entry(directory, directory.status(), plan, method_plan)
    if method.state != "finished" or entry.winner is None or method_plan.is_baseline:
        return None
    return Winner(entry, dataset, method)


def finished_winners(
    study: StudyDirectory,
    method: str | None,
    dataset: str | None = None,
    results: Results | None = None,
) -> dict[str, Winner | None]:
    """As `find_winners`, but it refuses a study that has none."""
    results = results or load_results(study)
    found = find_winners(study, results, method)
    if dataset is not None:
        found = {dataset: found[results.dataset(dataset).name]}
    if not any(found.values()):
        if method == BASELINE and any(each.baseline for each in results.datasets):
            raise InputError("The baseline is a column of scores, and has no model. Name a method.")
        subject = f"'{method}' has not" if method else "no method has"
        raise InputError(
            f"There is nothing to export: {subject} finished. `skewtune results` shows why, and "
            "running the study again resumes it."
        )
    return found
