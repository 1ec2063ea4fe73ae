"""Reads a study's data, and settles what will run."""

import hashlib
import json
import platform
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from skewtune.common.credentials import without_credentials
from skewtune.common.errors import InputError
from skewtune.data import load_dataset
from skewtune.data.dataset import Dataset
from skewtune.data.roles import ways_out
from skewtune.data.schema import InputSchema
from skewtune.data.wording import about, collecting
from skewtune.planning import budget, racing, spaces, splitting, subsampling
from skewtune.planning.baseline import plan_baseline
from skewtune.planning.grid import count_configs
from skewtune.planning.layers import Layers, evaluation_of, own_space
from skewtune.planning.monotone import holding_monotone
from skewtune.planning.on_disk import with_methods_for
from skewtune.planning.passed_on import ignored_by_networks, unread_notes
from skewtune.planning.pretrained import tuning_packages, with_image_size
from skewtune.spec.dataset import Chosen, DatasetSpec
from skewtune.spec.settings import SearchSpace, objective_for
from skewtune.spec.study import SETS, MethodSpec, StudySpec
from skewtune.store.files import folder_name
from skewtune.store.manifest import DatasetPlan, Manifest, MethodPlan, Settings, check_reference
from skewtune.store.splits import Splits
from skewtune_spaces import Params, overlaid
from skewtune_trainables.cost import data_shape
from skewtune_trainables.decisions.arguments import row_cost_terms
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.methods import find_method
from skewtune_trainables.own_code import Code, CodeError, importable, is_code, load_function
from skewtune_trainables.own_code.naming import digest

RECORDED_VERSIONS = (
    *("skewtune", "torch", "numpy", "scikit-learn", "imbalanced-learn", "lightgbm"),
    *("ray", "optuna", "mlflow"),
)


@dataclass(frozen=True)
class Plan:
    spec: StudySpec
    manifest: Manifest
    datasets: dict[str, Dataset]
    splits: dict[str, Splits]
    code: Code


def plan_study(
    spec: StudySpec, stored: Mapping[str, InputSchema] | None = None, earlier: Collection[str] = ()
) -> Plan:
    """Writes nothing. Raises one InputError for all that is wrong.

    `stored` says, by data set, how a stored study read it. The reference may be one of that
    study's `earlier` methods.
    """
    with importable(spec.folder):
        plan = _plan_study(spec, stored or {})
    check_reference(spec.reference, dict.fromkeys([*plan.manifest.method_names(), *earlier]))
    return plan


def _plan_study(spec: StudySpec, stored: Mapping[str, InputSchema]) -> Plan:
    problems: list[str] = []
    code: dict[str, str] = {}
    for key, name in (("objective", spec.objective), ("sampler", spec.sampler)):
        try:
            code |= {name: digest(name)} if is_code(name) and load_function(name) else {}
        except CodeError as error:
            problems.append(f"{key}: {error}")
    space = SearchSpace()
    with collecting(problems):
        space = own_space(spec.search_space)
    spec = spec.model_copy(update={"search_space": space})  # A cluster cannot read its file.

    datasets, entries = {}, []
    for entry in spec.datasets:
        with collecting(problems):
            old = stored.get(name := entry.label)
            entry = with_image_size(entry, spec)
            entry = entry.planned_with(costs=row_cost_terms(spec.objective))
            datasets[name] = (
                load_dataset(entry, old.conventions, old.encoder) if old else load_dataset(entry)
            )
            code |= {entry.dataset: digest(entry.dataset)} if entry.dataset else {}
            entries.append(entry.planned_with(chosen=datasets[name].chosen))
    spec = spec.model_copy(update={"datasets": tuple(entries)})
    with collecting(problems):
        settled, planned = _plan_datasets(spec, datasets)
    if problems:
        raise InputError(*dict.fromkeys(problems))
    plans, splits = [plan for plan, _ in planned], {plan.name: own for plan, own in planned}

    stated = [key for key in Settings.model_fields if key in spec.model_fields_set]
    stated += sorted(
        f"evaluation.{key}" for key in {*spec.evaluation.model_fields_set, *space.evaluation}
    )
    embedders = [name for plan in plans for name in plan.data_schema.packages]
    embedders += tuning_packages(plans)
    manifest = Manifest(
        id=study_id(spec, space, plans),
        name=spec.label,
        settings=Settings(**{key: getattr(settled, key) for key in Settings.model_fields}),
        stated=stated,
        search_space=space.written(),
        trials=settled.trials,
        races=racing.races(spec),
        default_methods=[
            m.label for m in settled.methods if "methods" not in spec.model_fields_set
        ],
        datasets=tuple(plans),
        tracking_uri=None,
        code=code,
        reference=spec.reference,
        versions={
            "python": platform.python_version(),
            **{p: version(p) for p in (*RECORDED_VERSIONS, *embedders)},
        },
    )
    try:
        return Plan(spec, manifest, datasets, splits, Code.of(manifest.code_names(), spec.folder))
    except CodeError as error:
        raise InputError(str(error)) from None


def _plan_datasets(
    spec: StudySpec, datasets: Mapping[str, Dataset]
) -> tuple[StudySpec, budget.Planned]:
    """Also the study with the evaluation, methods and trials that it left to the presets."""

    def plan_each(candidate: StudySpec) -> budget.Planned:
        planned, problems = [], list[str]()
        for entry in spec.datasets:
            with collecting(problems):
                planned.append(plan_dataset(candidate, entry, datasets[entry.label]))
        if problems:
            raise InputError(*problems)
        return planned

    spec = spec.model_copy(update={"evaluation": evaluation_of(spec)})
    layers = [Layers.of(spec, e, datasets[e.label].features.kind, None) for e in spec.datasets]
    if all(map(budget.is_costly, layers)) and not racing.races(spec):
        return budget.within_budget(spec, plan_each)
    if racing.wants_a_model(spec):
        return racing.within_limit(spec, plan_each)
    if all(each.extends_default and each.kind != "image" for each in layers):
        return budget.within_table_budget(spec, plan_each)
    return spec, plan_each(spec)


def study_id(spec: StudySpec, space: SearchSpace, datasets: list[DatasetPlan]) -> str:
    """A hash of the data and of what the study asks for: no default or preset's value is in it."""
    asked = [
        spec.model_dump(mode="json", include=set(Settings.model_fields), exclude_defaults=True),
        space.written(),
        {plan.name: [plan.fingerprint, plan.positive, plan.params.written()] for plan in datasets},
    ]
    hashed = hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()
    return f"{folder_name(spec.label)}-{hashed[:10]}"


def plan_dataset(
    spec: StudySpec, entry: DatasetSpec, dataset: Dataset, shared: Params | None = None
) -> tuple[DatasetPlan, Splits]:
    """`shared` is a stored study's space for the data set, which stands in for the preset's."""
    if not entry.positive and (
        len(dataset.class_counts) == 2 or Objective(spec.objective).places_point
    ):
        entry = entry.model_copy(update={"positive": dataset.rare_by_weight})
    with about(entry.label):
        objective = objective_for(
            spec.objective, dataset.class_counts, entry.positive, spec.confidence
        )
    evaluation = spec.evaluation
    if evaluation.test == "auto" and entry.planned.test:
        evaluation = evaluation.model_copy(update={"test": entry.planned.test})
    try:
        mode, splits = splitting.settled_splits(dataset, evaluation, spec.seed, racing.races(spec))
    except InputError as error:
        raise InputError(*error.problems, *ways_out(dataset.chosen)) from None
    folds = splitting.outer_folds(mode, evaluation, by_time=bool(splits.times))
    training_rows, inner_folds = splitting.typical_training(splits)
    training_counts = np.bincount(dataset.labels[training_rows]).tolist()
    shape = data_shape(dataset.features, training_counts, entry.image_size)

    layers = Layers.of(spec, entry, dataset.features.kind, shared)
    asked = entry.planned.subsample if spec.subsample == "auto" else spec.subsample
    asked = False if evaluation.refit and asked == "auto" else layers.subsample(asked)
    race_seconds = (spec.time_limit or 0) * racing.races(spec)
    most = subsampling.most_of_a_class(asked, shape, race_seconds)
    counts = splits.class_counts(folds[0].name)
    sizes = spaces.Sizes(shape, inner_folds, most, _scored_rows(splits), counts)
    layers = budget.with_network(layers, dataset, sizes, len(folds))
    notes = list(dataset.notes)
    spec = with_methods_for(dataset, spec, notes)
    methods = _plan_methods(
        spec, entry, layers, sizes, spaces.round_seconds(spec, len(folds)), notes
    )
    methods = tuple(racing.sized(spec, method, mode, sizes) for method in methods)
    with about(entry.label):
        if dataset.schema.roles.monotone:
            methods = holding_monotone(methods, notes)
        if dataset.schema.roles.baseline:
            methods = (*methods, plan_baseline(objective, methods))
    notes += budget.network_notes(layers, dataset, methods)
    if most:
        notes.append(subsampling.subsampling_note(most, shape, dataset.schema.classes))
    notes += splits.notes
    has_code = any(m.code for m in methods) or any(map(is_code, (spec.objective, spec.sampler)))
    plan = DatasetPlan(
        name=entry.label,
        source=_source(entry, dataset, spec.folder if has_code or entry.dataset else None),
        fingerprint=dataset.fingerprint,
        data_schema=dataset.schema,
        class_counts=dataset.class_counts,
        training_counts=splitting.training_counts(dataset, mode),
        positive=entry.positive and objective.classes[objective.positive],
        notes=tuple(notes),
        kind=layers.kind,
        params=layers.params,
        space=layers.shared(),
        evaluation=mode,
        folds=folds,
        subsample=most,
        methods=methods,
    )
    return plan, replace(splits, roles=dataset.roles)


def _plan_methods(
    spec: StudySpec,
    entry: DatasetSpec,
    layers: Layers,
    sizes: spaces.Sizes,
    round_seconds: float,
    notes: list[str],
) -> tuple[MethodPlan, ...]:
    methods, tuned, problems = [], [], []
    best = list(map(MethodSpec.model_validate, SETS["best"]()))
    for chosen in spec.methods:
        preset, stated = layers.preset(chosen.method), layers.stated(chosen.method)
        earlier = entry.planned.methods.get(chosen.label, Params())
        try:
            planned, unread = spaces.plan_method(
                chosen, sizes, preset, earlier, stated, round_seconds, spec.pruning, spec.folder
            )
        except (InputError, CodeError) as error:
            lines = str(error).splitlines()
            problems += [f"{entry.label}: {chosen.label}: {line}" for line in lines]
            continue
        configs = count_configs(planned.space, find_method(chosen.method).settings)
        methods.append(planned.model_copy(update={"of_best": chosen in best, "configs": configs}))
        if chosen.swept and (idle := ", ".join(k for k in unread if k in chosen.swept.values)):
            problems.append(
                f"{chosen.swept.of}: sweep: the method does not read {idle}, or fixes it, so its "
                "entries would all be the same."
            )
        elif unread:
            notes.append(
                f"{chosen.label} ignores these params that it was given: {', '.join(unread)}."
            )
        rule = overlaid([preset, stated, chosen.params]).get("decision")
        if rule == "auto" and planned.space.domains().get("decision") == "tuned":
            tuned.append(planned.name)
    names = Counter(method.name for method in methods)
    twice = [name for name, count in names.items() if count > 1]
    problems += [f"methods: several are called '{n}': give each its own 'name'." for n in twice]
    if problems:
        raise InputError(*problems)
    if tuned:
        who = "every method" if len(tuned) == len(methods) > 1 else ", ".join(tuned)
        notes.append(
            f"Class costs alone cannot give the rarest class enough weight, so {who} will use "
            "'decision: tuned'. Set 'decision' to choose for yourself."
        )
    notes += unread_notes(methods, layers.stated())
    if layers.space.written():  # An export's study has none, and states unused settings too.
        notes += ignored_by_networks(methods, layers.stated())
    return tuple(methods)


def _source(entry: DatasetSpec, dataset: Dataset, folder: Path | None) -> dict[str, Any]:
    """It reads the same columns in the same roles, whatever would be chosen by then."""
    chosen = entry.planned.chosen or Chosen()
    left_out = {"params", "planned", *["time"] * (dataset.times is None)}
    given = entry.with_roles(chosen).model_dump(
        mode="json", exclude_defaults=True, exclude=left_out
    )
    given["planned"] = {"chosen": chosen.model_dump(mode="json", exclude_defaults=True)}
    given["planned"] |= {"costs": list(entry.planned.costs)} if entry.planned.costs else {}
    given["planned"] |= {"folder": str(folder)} if folder else {}
    return {k: without_credentials(v) if k.endswith("path") else v for k, v in given.items()}


def _scored_rows(splits: Splits) -> int:
    """By a search's winner. Each fold's model scores its own validation rows and all test rows."""
    split = next(iter(splits.by_fold.values()))
    return sum(len(fold.validation) + len(split.test) for fold in split.inner)
