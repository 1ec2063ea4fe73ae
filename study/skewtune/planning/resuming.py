"""Goes on with a stored study: its plan stands, and a command may only extend it."""

from collections.abc import Iterator
from dataclasses import replace

from skewtune.common.errors import InputError
from skewtune.data.columns import with_encodings
from skewtune.planning.budget import with_methods
from skewtune.planning.changes import changes, method_changes
from skewtune.planning.plan import Plan, plan_dataset, plan_study
from skewtune.planning.time_splitting import TimeSplitter
from skewtune.results.entry import Entry
from skewtune.spec.dataset import Chosen
from skewtune.spec.study import StudySpec
from skewtune.store.directory import LOCK, MANIFEST, StudyDirectory
from skewtune.store.files import PARTIAL_SUFFIX, DamagedError
from skewtune.store.manifest import DatasetPlan, Manifest, MethodPlan, Search
from skewtune.store.records import State
from skewtune_trainables.models.estimator import has_threshold
from skewtune_trainables.own_code import importable
from skewtune_trainables.round.training import CUT_SHORT


class OtherStudyError(InputError):
    def __init__(self, directory: StudyDirectory, found: list[str]) -> None:
        self.changes = [f"  {change}" for change in found]
        super().__init__(
            f"{directory.path} holds a study with other data or settings:",
            *self.changes,
            "Undo the change to resume it, or choose another directory with --out.",
        )


def plan_as(spec: StudySpec, stored: Manifest) -> Plan:
    """Reads the data as the stored study did: by its conventions, roles and encoders."""
    schemas = {old.name: old.data_schema for old in stored.datasets}
    chosen = {old.name: _chosen(old) for old in stored.datasets}
    entries = tuple(
        entry.planned_with(chosen=chosen[entry.label]) if entry.label in chosen else entry
        for entry in spec.datasets
    )
    return plan_study(spec.model_copy(update={"datasets": entries}), schemas, stored.method_names())


def as_stored(plan: Plan, directory: StudyDirectory) -> Plan:
    """The plan with all that the directory's study has settled. Refuses another study."""
    if not directory.holds_study:
        _check_free(directory)
        return plan
    stored = _binding_part(plan.manifest, directory)
    plan = _read_as_stored(plan, stored)
    if found := changes(stored, plan) or method_changes(stored, plan):
        raise OtherStudyError(directory, found)
    _check_trains_alike(plan, stored, directory)
    return _settled(plan, stored)


def same_study(plan: Plan, stored: Manifest) -> Plan | None:
    """The plan under a stored study's id, if it asks for that study, with whatever methods."""
    plan = _read_as_stored(plan, stored)
    if changes(stored.model_copy(update={"code": {}}), plan):
        return None
    return replace(plan, manifest=plan.manifest.model_copy(update={"id": stored.id}))


def continued(planned: Manifest, directory: StudyDirectory) -> Manifest:
    """The stored study, with the trials, methods and swept values of what `as_stored` gave."""
    if not directory.holds_study:
        return planned
    stored = _binding_part(planned, directory)
    extended = {
        old.name: _extended(old, planned.dataset(old.name), directory) for old in stored.datasets
    }
    if len(planned.datasets) > len(extended):
        extended = {new.name: extended.get(new.name, new) for new in planned.datasets}
    datasets = tuple(extended.values())
    taken = {key: getattr(planned, key) for key in ("tracking_uri", "code", "reference")}
    trials = max(stored.trials, planned.trials)
    return stored.model_copy(update={"trials": trials, "datasets": datasets, **taken})


def _chosen(stored: DatasetPlan) -> Chosen:
    return Chosen(**stored.source["planned"]["chosen"])


def _read_as_stored(plan: Plan, stored: Manifest) -> Plan:
    """The data is read again only where the stored way of reading may give other features."""
    if not any(
        (new := plan.datasets.get(old.name))
        and new.fingerprint != old.fingerprint
        and (new.schema.conventions, new.schema.encoder, new.chosen)
        != (old.data_schema.conventions, old.data_schema.encoder, _chosen(old))
        for old in stored.datasets
    ):
        return plan
    again = plan_as(plan.spec, stored)
    kept = {"tracking_uri", "versions"}
    manifest = again.manifest.model_copy(update=plan.manifest.model_dump(include=kept))
    return replace(again, manifest=manifest)


def _settled(plan: Plan, stored: Manifest) -> Plan:
    """Stored methods keep their plans. One that joins is planned as they were."""
    spec = plan.spec.model_copy(update=dict(stored.settings))
    spec = with_methods(spec, stored.default_methods or plan.manifest.default_methods)
    is_alike = plan.manifest.settings == stored.settings and (
        plan.manifest.default_methods in ((), tuple(method.label for method in spec.methods))
    )
    plans, datasets, splits = [], dict(plan.datasets), dict(plan.splits)
    earlier = {each.name: each for each in stored.datasets}
    for entry, new in zip(spec.datasets, plan.manifest.datasets, strict=True):
        old, data = earlier.get(new.name), plan.datasets[new.name]
        if old is None:  # A value that joins a sweep.
            with plan.code.loadable(), importable(spec.folder):
                new, splits[entry.label] = plan_dataset(spec, entry, data)
            plans.append(new)
            continue
        old = _with_roles_of(new, old)
        features = with_encodings(data.features, old.data_schema)
        datasets[old.name] = data = replace(data, schema=old.data_schema, features=features)
        settled = {"evaluation": old.evaluation, "subsample": old.subsample, "space": old.space}
        if not is_alike or new.model_copy(update=settled) != new:
            entry = entry.planned_with(test=old.evaluation, subsample=old.subsample or False)
            with plan.code.loadable(), importable(spec.folder):
                new, splits[old.name] = plan_dataset(spec, entry, data, old.space)
        if new.folds != old.folds and data.times is not None:
            splits[old.name] = TimeSplitter(data, spec.evaluation).splits(old.evaluation, old.folds)
        known = {method.name: method for method in (*old.methods, *old.shelved)}
        methods = tuple(
            known.get(method.name, method).model_copy(
                update={"code": method.code, "swept": method.swept}
            )
            for method in _with_members_of(old, new.methods)
        )
        plans.append(old.model_copy(update={"methods": methods, "source": new.source}))
    kept = {key: getattr(stored, key) for key in ("id", "settings", "stated", "search_space")}
    kept["races"] = stored.races
    if plan.manifest.races and not stored.races:
        kept["trials"] = plan.spec.trials
    manifest = plan.manifest.model_copy(update=kept | {"datasets": tuple(plans)})
    return replace(plan, manifest=manifest, datasets=datasets, splits=splits)


def _with_members_of(old: DatasetPlan, asked: tuple[MethodPlan, ...]) -> tuple[MethodPlan, ...]:
    """`best` keeps the members that it began with, whichever it has now."""
    before, now = (
        [method for method in methods if method.of_best and not method.is_blend]
        for methods in ((*old.methods, *old.shelved), asked)
    )
    if min(len(before), len(now)) < 2:  # A lone entry may be like one of the set's by chance.
        return asked
    replaced = {method.name for method in (*before, *now)}
    return (*before, *(method for method in asked if method.name not in replaced))


def _with_roles_of(new: DatasetPlan, old: DatasetPlan) -> DatasetPlan:
    """The id, the subgroups and the baseline may change, since no training reads them."""
    schema = old.data_schema.model_copy(update={"roles": new.data_schema.roles})
    methods = tuple(m for m in old.methods if schema.roles.baseline or not m.is_baseline)
    return old.model_copy(update={"data_schema": schema, "methods": methods})


def mended_methods(planned: Manifest, directory: StudyDirectory) -> set[tuple[str, str]]:
    """By data set and name, those that failed and whose code has changed since. They start anew."""
    if not directory.holds_study:
        return set()
    stored = directory.manifest
    new = {(dataset.name, method.name): method.code for dataset, method in planned.entries()}
    return {
        (dataset.name, method.name)
        for dataset, method in stored.entries()
        if (dataset.name, method.name) in new
        and method.code not in ({}, new[dataset.name, method.name])
        and _state(directory, dataset, method) == "failed"
    }


def cut_short_searches(plan: Plan, directory: StudyDirectory) -> Iterator[Search]:
    """Those whose only round a time limit cut short, if there is none now. They train again."""
    manifest = directory.manifest
    for dataset, method in manifest.entries() if plan.spec.time_limit is None else ():
        for search in dataset.searches(method.name):
            if directory.round_starts(search) == [0]:
                record = directory.round(search, 0)
                if CUT_SHORT in record.notes and record.end == method.trials(manifest.trials):
                    yield search


def _binding_part(planned: Manifest, directory: StudyDirectory) -> Manifest:
    """The stored study, less the code that has given no result and so may change."""
    stored, mended = directory.manifest, mended_methods(planned, directory)
    datasets = tuple(
        dataset.model_copy(
            update={"methods": [m for m in dataset.methods if (dataset.name, m.name) not in mended]}
        )
        for dataset in stored.datasets
    )
    trained = any(
        directory.round_starts(s) for d, m in stored.entries() for s in d.searches(m.name)
    )
    return stored.model_copy(update={"datasets": datasets, "code": stored.code if trained else {}})


def _state(directory: StudyDirectory, dataset: DatasetPlan, method: MethodPlan) -> State:
    try:
        return Entry(directory, directory.status(), dataset, method).state
    except DamagedError:
        return "finished"  # It stays, and is repaired.


def _check_trains_alike(plan: Plan, stored: Manifest, directory: StudyDirectory) -> None:
    """A command that would train such a method no further may still run."""
    for dataset, old in stored.entries():
        is_asked = any(m.name == old.name for m in plan.manifest.dataset(dataset.name).methods)
        if not (old.ignored_threshold and is_asked):
            continue
        with plan.code.loadable(), importable(plan.spec.folder):
            differs = has_threshold(str(old.space.written()["estimator"]))
        has_more = plan.manifest.trials > stored.trials
        if differs and (has_more or _state(directory, dataset, old) != "finished"):
            raise InputError(
                f"{directory.path} cannot go on with '{old.name}': its trials ignored the "
                "estimator's own threshold, and new ones would not. Give the entry another "
                "'name', or choose another --out."
            )


def _check_free(directory: StudyDirectory) -> None:
    path, leftovers = directory.path, {LOCK, MANIFEST + PARTIAL_SUFFIX}
    if path.exists() and (not path.is_dir() or {p.name for p in path.iterdir()} - leftovers):
        raise InputError(f"{path} is neither a study nor an empty folder. Choose another --out.")


def _extended(old: DatasetPlan, new: DatasetPlan, directory: StudyDirectory) -> DatasetPlan:
    """A finished method stays even if it is no longer asked for; an unfinished one is shelved."""
    old, asked = _with_roles_of(new, old), {method.name for method in new.methods}
    known = {method.name: method for method in (*old.methods, *old.shelved)}
    active = {
        method.name: method
        for method in old.methods
        if method.name in asked or _state(directory, old, method) == "finished"
    }
    active |= {method.name: method for method in new.methods}
    if any(method.swept and method.name not in known for method in new.methods):
        active = {method.name: method for method in new.methods} | active  # In the sweep's order.
    shelved = tuple(method for name, method in known.items() if name not in active)
    return old.model_copy(
        update={"methods": tuple(active.values()), "shelved": shelved, "source": new.source}
    )
