"""Reads a study's data, and settles what will run."""

import hashlib
import json
import platform
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from skewtune.credentials import without_credentials
from skewtune.data import load_dataset
from skewtune.data.dataset import Dataset
from skewtune.data.wording import counted
from skewtune.errors import InputError
from skewtune.planning import spaces, splitting
from skewtune.spec.dataset import DatasetSpec
from skewtune.spec.study import StudySpec
from skewtune.store.files import folder_name
from skewtune.store.manifest import DatasetPlan, Manifest, Settings
from skewtune.store.splits import UNUSED, Splits
from skewtune_spaces import Params, Space
from skewtune_trainables.encoders.categories import MOST_IN_ALL, MOST_PER_COLUMN
from skewtune_trainables.methods import METHODS
from skewtune_trainables.round.records import DataShape

RECORDED_VERSIONS = (
    *("skewtune", "torch", "numpy", "scikit-learn", "imbalanced-learn"),
    *("ray", "optuna", "mlflow"),
)


@dataclass(frozen=True)
class Plan:
    spec: StudySpec
    manifest: Manifest
    datasets: dict[str, Dataset]
    splits: dict[str, Splits]


def plan_study(spec: StudySpec) -> Plan:
    """Writes nothing. Raises one InputError for all that is wrong."""
    problems: list[str] = []
    search_spaces: list[Space] = []
    try:
        search_spaces = spaces.read_spaces(spec.search_space)
    except InputError as error:
        problems += error.problems

    plans, datasets, splits = [], {}, {}
    for entry in spec.datasets:
        try:
            dataset = datasets[entry.label] = load_dataset(entry)
            plan, splits[entry.label] = _plan_dataset(spec, entry, dataset, search_spaces)
            plans.append(plan)
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*dict.fromkeys(problems))

    settings = Settings(**{key: getattr(spec, key) for key in Settings.model_fields})
    manifest = Manifest(
        id=study_id(spec.label, settings, plans),
        name=spec.label,
        settings=settings,
        trials=spec.trials,
        datasets=tuple(plans),
        tracking_uri=None,
        versions={
            "python": platform.python_version(),
            **{p: version(p) for p in RECORDED_VERSIONS},
        },
    )
    return Plan(spec, manifest, datasets, splits)


def study_id(name: str, settings: Settings, datasets: list[DatasetPlan]) -> str:
    shaping = {
        "settings": settings.model_dump(mode="json"),
        "datasets": {
            plan.name: [plan.fingerprint, plan.space.model_dump(mode="json", exclude_none=True)]
            for plan in datasets
        },
    }
    digest = hashlib.sha256(json.dumps(shaping, sort_keys=True).encode()).hexdigest()
    return f"{folder_name(name)}-{digest[:10]}"


def _plan_dataset(
    spec: StudySpec, entry: DatasetSpec, dataset: Dataset, search_spaces: list[Space]
) -> tuple[DatasetPlan, Splits]:
    mode = splitting.evaluation_mode(dataset, spec.evaluation)
    splits = splitting.make_splits(dataset, mode, spec.evaluation, spec.seed)
    folds = splitting.outer_folds(mode, spec.evaluation)
    shape = _shape(dataset, splits, folds[0].name)

    def layers(method: str | None) -> list[Params]:
        kind, builtin = dataset.features.kind, entry.builtin
        preset = [layer for space in search_spaces for layer in space.layers(kind, builtin, method)]
        return [*preset, Params(decision=spec.decision), spec.params, entry.params]

    shared = spaces.overlaid(layers(None))
    methods, problems, notes = [], [], list(dataset.notes)
    for chosen in spec.methods:
        own_space = spaces.overlaid([*layers(chosen.method), chosen.params])
        problems += spaces.missing_modules(own_space, spec.folder or Path.cwd())
        try:
            method, inner_folds = METHODS[chosen.method], spec.evaluation.inner_folds
            planned = spaces.plan_method(chosen.label, method, own_space, shape, inner_folds)
            overrides = spaces.overlaid([spaces.departures(own_space, shared), chosen.params])
            methods.append(planned.model_copy(update={"overrides": overrides}))
            if unread := [key for key in chosen.params.domains() if key not in method.settings]:
                notes.append(f"{chosen.label} does not read its own params: {', '.join(unread)}.")
        except InputError as error:
            problems.append(f"{dataset.name}: {error}")
    if problems:
        raise InputError(*problems)

    if unused := int((splits.roles[folds[0].name] == UNUSED).sum()):
        notes.append(f"Left out {counted(unused, 'test row')} with a copy or group in training.")
    plan = DatasetPlan(
        name=entry.label,
        source=_source(entry),
        fingerprint=dataset.fingerprint,
        data_schema=dataset.schema,
        class_counts=dataset.class_counts,
        notes=tuple(notes),
        space=shared,
        evaluation=mode,
        folds=folds,
        methods=tuple(methods),
    )
    return plan, splits


def _source(entry: DatasetSpec) -> dict[str, Any]:
    given = entry.model_dump(mode="json", exclude_defaults=True, exclude={"params"})
    return {k: without_credentials(v) if k.endswith("path") else v for k, v in given.items()}


def _shape(dataset: Dataset, splits: Splits, fold: str) -> DataShape:
    schema = dataset.schema
    if schema.image_shape:
        inputs = int(np.prod(schema.image_shape))
    else:
        one_hot = sum(min(len(c.categories), MOST_PER_COLUMN) for c in schema.columns)
        inputs = len(schema.terms) + dataset.features.numbers.shape[1] + min(one_hot, MOST_IN_ALL)
    training_labels = splits.labels[splits.inner_folds(fold)[0].train]
    return DataShape(dataset.features.kind, tuple(np.bincount(training_labels).tolist()), inputs)
