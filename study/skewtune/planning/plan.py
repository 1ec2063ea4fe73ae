"""Reads a study's data, and settles what will run."""

import hashlib
import json
import platform
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np

from skewtune.common.credentials import without_credentials
from skewtune.common.errors import InputError
from skewtune.data import load_dataset
from skewtune.data.dataset import Dataset
from skewtune.data.schema import RULES
from skewtune.data.wording import about
from skewtune.planning import spaces, splitting, subsampling
from skewtune.spec.dataset import DatasetSpec
from skewtune.spec.settings import SearchSpace, objective_for
from skewtune.spec.study import StudySpec
from skewtune.store.files import folder_name
from skewtune.store.manifest import DatasetPlan, Manifest, Settings
from skewtune.store.splits import Splits
from skewtune_spaces import Params
from skewtune_trainables.api import DataShape
from skewtune_trainables.arrays import Ints
from skewtune_trainables.cost import expected_width
from skewtune_trainables.own_code import Code, CodeError, importable, is_code, load_function
from skewtune_trainables.own_code.naming import digest

RECORDED_VERSIONS = (
    *("skewtune", "torch", "numpy", "scikit-learn", "imbalanced-learn", "lightgbm"),
    *("ray", "optuna", "mlflow"),
)


HASHED_SETTINGS: dict[str, Any] = {
    "objective": True,
    "pruning": True,
    "wave": True,
    "evaluation": {"test", "folds", "inner_folds", "repeats"},
    "seed": True,
}
"""These go into every id. Any other does only where it is not at its default."""


@dataclass(frozen=True)
class Plan:
    spec: StudySpec
    manifest: Manifest
    datasets: dict[str, Dataset]
    splits: dict[str, Splits]
    code: Code


def plan_study(spec: StudySpec, rules: Mapping[str, int] | None = None) -> Plan:
    """Writes nothing. Raises one InputError for all that is wrong.

    `rules` names, by data set, another version of the rules for reading cells than the latest.
    """
    with importable(spec.folder):
        return _plan_study(spec, rules or {})


def _plan_study(spec: StudySpec, rules: Mapping[str, int]) -> Plan:
    problems: list[str] = []
    code: dict[str, str] = {}
    for key, name in (("objective", spec.objective), ("sampler", spec.sampler)):
        try:
            code |= {name: digest(name)} if is_code(name) and load_function(name) else {}
        except CodeError as error:
            problems.append(f"{key}: {error}")
    search_spaces: list[SearchSpace] = []
    try:
        search_spaces = spaces.read_spaces(spec.search_space)
    except InputError as error:
        problems += error.problems

    plans, datasets, splits = [], {}, {}
    for entry in spec.datasets:
        try:
            dataset = datasets[entry.label] = load_dataset(entry, rules.get(entry.label, RULES))
            plan, splits[entry.label] = _plan_dataset(spec, entry, dataset, search_spaces)
            plans.append(plan)
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*dict.fromkeys(problems))

    settings = Settings(**{key: getattr(spec, key) for key in Settings.model_fields})
    embeds = any(plan.data_schema.encoder for plan in plans)
    manifest = Manifest(
        id=study_id(spec.label, settings, plans),
        name=spec.label,
        settings=settings,
        trials=spec.trials,
        datasets=tuple(plans),
        tracking_uri=None,
        code=code,
        versions={
            "python": platform.python_version(),
            **{p: version(p) for p in (*RECORDED_VERSIONS, *["transformers"] * embeds)},
        },
    )
    try:
        return Plan(spec, manifest, datasets, splits, Code.of(manifest.code_names(), spec.folder))
    except CodeError as error:
        raise InputError(str(error)) from None


def study_id(name: str, settings: Settings, datasets: list[DatasetPlan]) -> str:
    listed = settings.model_dump(mode="json", include=HASHED_SETTINGS)
    for key, value in settings.model_dump(mode="json", exclude_defaults=True).items():
        listed[key] = listed.get(key, {}) | value if isinstance(value, dict) else value
    shaping = {
        "settings": listed,
        "datasets": {
            plan.name: [plan.fingerprint, plan.space.written(), *filter(None, [plan.positive])]
            for plan in datasets
        },
    }
    hashed = hashlib.sha256(json.dumps(shaping, sort_keys=True).encode()).hexdigest()
    return f"{folder_name(name)}-{hashed[:10]}"


def _plan_dataset(
    spec: StudySpec, entry: DatasetSpec, dataset: Dataset, search_spaces: list[SearchSpace]
) -> tuple[DatasetPlan, Splits]:
    with about(entry.label):
        objective = objective_for(
            spec.objective, dataset.class_counts, entry.positive, spec.confidence
        )
    mode = splitting.evaluation_mode(dataset, spec.evaluation)
    splits = splitting.make_splits(dataset, mode, spec.evaluation, spec.seed)
    folds = splitting.outer_folds(mode, spec.evaluation, by_time=bool(splits.times))
    training_rows, inner_folds = splitting.typical_training(splits)
    shape = _shape(dataset, dataset.labels[training_rows])

    most = subsampling.most_of_a_class(subsampling.asked_for(spec), shape)
    sizes = spaces.Sizes(shape, inner_folds, most, _scored_rows(splits))

    decision = Params.of({"decision": spec.decision} if spec.decision else {})

    def domains(method: str | None) -> spaces.Domains:
        kind, builtin = dataset.features.kind, entry.builtin
        preset = [layer for space in search_spaces for layer in space.layers(kind, builtin, method)]
        return spaces.overlaid([*preset, decision, spec.params, entry.params])

    shared = domains(None)
    methods, problems, notes = [], [], list(dataset.notes)
    round_seconds = spaces.round_seconds(spec, len(folds))
    adapts = spec.search_space == "default" and dataset.schema.rules == RULES
    for chosen in spec.methods:
        try:
            inherited = domains(chosen.method)
            stated = spaces.overlaid([decision, spec.params, entry.params, chosen.params])
            adaptable = (inherited.keys() | spaces.SHORTCUTS) - stated.keys() if adapts else set()
            planned, unread = spaces.plan_method(
                chosen, inherited, shared, sizes, round_seconds, adaptable, spec.pruning
            )
            methods.append(planned)
            if unread:
                notes.append(f"{chosen.label} does not read its own params: {', '.join(unread)}.")
        except (InputError, CodeError) as error:
            problems += [
                f"{dataset.name}: {chosen.label}: {line}" for line in str(error).splitlines()
            ]
    names = Counter(method.name for method in methods)
    problems += [
        f"methods: several are called '{n}': give each its own 'name'."
        for n in names
        if names[n] > 1
    ]
    if problems:
        raise InputError(*problems)
    if tuned := [method.name for method in methods if "decision" in method.adapted]:
        notes.append(
            f"Class costs alone cannot weigh up the rarest class, so {', '.join(tuned)} will use "
            "'decision: tuned'. Set 'decision' to choose for yourself."
        )
    taken = {key for method in methods for key in method.space.domains()}
    if untaken := [key for key in shared if key.startswith("loss__") and key not in taken]:
        notes.append(f"No loss of the study has a parameter for: {', '.join(untaken)}.")

    if most:
        notes.append(subsampling.subsampling_note(most, shape, dataset.schema.classes))
    notes += splits.notes
    plan = DatasetPlan(
        name=entry.label,
        source=_source(entry),
        fingerprint=dataset.fingerprint,
        data_schema=dataset.schema,
        class_counts=dataset.class_counts,
        positive=entry.positive and objective.classes[objective.positive],
        notes=tuple(notes),
        space=Params.of(shared),
        evaluation=mode,
        folds=folds,
        subsample=most,
        methods=tuple(methods),
    )
    return plan, splits


def _source(entry: DatasetSpec) -> dict[str, Any]:
    given = entry.model_dump(mode="json", exclude_defaults=True, exclude={"params"})
    return {k: without_credentials(v) if k.endswith("path") else v for k, v in given.items()}


def _scored_rows(splits: Splits) -> int:
    """By a search's winner. Each fold's model scores its own validation rows and all test rows."""
    split = next(iter(splits.by_fold.values()))
    return sum(len(fold.validation) + len(split.test) for fold in split.inner)


def _shape(dataset: Dataset, training_labels: Ints) -> DataShape:
    inputs = expected_width(dataset.features, len(dataset.schema.classes))
    return DataShape(dataset.features.kind, tuple(np.bincount(training_labels).tolist()), inputs)
