"""Whether a planned study may go on in a directory, and as what."""

from dataclasses import replace
from typing import Any

from skewtune.common.errors import InputError
from skewtune.data.schema import RULES
from skewtune.planning.plan import Plan, plan_study
from skewtune.planning.spaces import SHORTCUTS
from skewtune.results.entry import Entry
from skewtune.spec.settings import SearchSpace
from skewtune.store.directory import LOCK, MANIFEST, StudyDirectory
from skewtune.store.files import PARTIAL_SUFFIX, DamagedError
from skewtune.store.manifest import DatasetPlan, Manifest, MethodPlan
from skewtune.store.records import State
from skewtune_trainables.methods import SETTINGS


def as_stored(plan: Plan, directory: StudyDirectory) -> Plan:
    """With what the stored study settled: its rules for reading cells, and what `auto` chose."""
    if not directory.holds_study:
        return plan
    stored = {dataset.name: dataset for dataset in directory.manifest.datasets}
    manifest = plan.manifest
    if older := {
        new.name: old.data_schema.rules
        for new in manifest.datasets
        if (old := stored.get(new.name, new)).fingerprint != new.fingerprint
        and old.data_schema.rules != RULES
    }:
        plan = plan_study(plan.spec, older)
    datasets = tuple(
        new.model_copy(
            update={
                "evaluation": old.evaluation,
                "folds": old.folds,
                "methods": _adapted_as(old, new, plan.spec.search_space == SearchSpace()),
            }
        )
        for new in plan.manifest.datasets
        for old in [stored.get(new.name, new)]
    )
    kept = {"datasets": datasets, "tracking_uri": manifest.tracking_uri}
    rules = {name: dataset.data_schema.rules for name, dataset in stored.items()}
    rows = {name: data.under(rules.get(name, RULES)) for name, data in plan.datasets.items()}
    return replace(plan, manifest=plan.manifest.model_copy(update=kept), datasets=rows)


def _adapted_as(old: DatasetPlan, new: DatasetPlan, is_resolved: bool) -> tuple[MethodPlan, ...]:
    """The first release adapted nothing, so nor does a method that joins one of its studies.

    Nor does a directory's own study file, so that takes what the directory holds. And a method
    that began without the shortcuts goes on without them.
    """
    stored = {method.name: method.adapted for method in (*old.methods, *old.shelved)}

    def adapted(method: MethodPlan) -> dict[str, Any]:
        if is_resolved or old.data_schema.rules != RULES:
            stated = method.overrides.domains()
            return {k: v for k, v in stored.get(method.name, {}).items() if k not in stated}
        untaken = SHORTCUTS.keys() - stored.get(method.name, SHORTCUTS).keys()
        return {k: v for k, v in method.adapted.items() if k not in untaken}

    return tuple(method.model_copy(update={"adapted": adapted(method)}) for method in new.methods)


def continued(planned: Manifest, directory: StudyDirectory) -> Manifest:
    """The stored study, extended by the planned one's trials and methods. Writes nothing."""
    if not directory.holds_study:
        _check_free(directory)
        return planned
    stored = _binding_part(planned, directory)
    if changes := _changes(stored, planned):
        raise InputError(
            f"{directory.path} holds a study with other data or settings:",
            *(f"  {change}" for change in changes),
            "Undo the change to go on with it, or choose another directory with --out.",
        )
    datasets = tuple(
        _extended(old, planned.dataset(old.name), directory) for old in stored.datasets
    )
    taken = {"tracking_uri": planned.tracking_uri, "code": planned.code}
    trials = max(stored.trials, planned.trials)
    return stored.model_copy(update={"trials": trials, "datasets": datasets, **taken})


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


def _check_free(directory: StudyDirectory) -> None:
    path, leftovers = directory.path, {LOCK, MANIFEST + PARTIAL_SUFFIX}
    if path.exists() and (not path.is_dir() or {p.name for p in path.iterdir()} - leftovers):
        raise InputError(f"{path} is neither a study nor an empty folder. Choose another --out.")


def _changes(stored: Manifest, planned: Manifest) -> list[str]:
    changes = _differences("", *(m.settings.model_dump(mode="json") for m in (stored, planned)))
    changes += _changed_code("", stored.code, planned.code)
    old_names, new_names = ({plan.name for plan in m.datasets} for m in (stored, planned))
    changes += [f"the data set '{name}' is gone" for name in sorted(old_names - new_names)]
    changes += [f"the data set '{name}' is new" for name in sorted(new_names - old_names)]
    for name in sorted(old_names & new_names):
        old, new = stored.dataset(name), planned.dataset(name)
        if old.fingerprint != new.fingerprint:
            changes.append(f"{name}: the data has changed{_reading_changes(old, new)}")
        changes += _differences(f"{name}: ", {"positive": old.positive}, {"positive": new.positive})
        shared = _differences(f"{name}: params.", old.space.written(), new.space.written())
        changes += shared
        earlier = {method.name: method for method in (*old.methods, *old.shelved)}
        for method in new.methods:
            if (before := earlier.get(method.name)) and not shared:
                where = f"{name}, {method.name}: "
                if before.method != method.method:
                    changes.append(f"{where}method was {before.method}, is {method.method}")
                else:
                    changes += _differences(f"{where}params.", _params(before), _params(method))
                    patience = ({"patience": plan.patience} for plan in (before, method))
                    changes += _differences(where, *patience)
                    changes += _changed_code(where, before.code, method.code)
    return changes


def _params(method: MethodPlan) -> dict[str, Any]:
    """To state a shortcut's default is no change."""
    defaults = {key: SETTINGS[key].default for key in SHORTCUTS}
    return defaults | method.space.written() | method.adapted


def _reading_changes(old: DatasetPlan, new: DatasetPlan) -> str:
    before, after = (
        {
            "the target": repr(plan.data_schema.target),
            "the number of rows": plan.rows,
            "the number of columns": len(plan.data_schema.columns),
            "the first column": repr(plan.data_schema.columns[0].name),
        }
        for plan in (old, new)
    )
    if not (changes := _differences("", before, after)):
        return ""
    misread = ", or an earlier skewtune read it otherwise" * (old.data_schema.rules != RULES)
    return f"{misread}: {'; '.join(changes)}"


def _differences(prefix: str, before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    return [
        f"{prefix}{key} was {before.get(key)}, is {after.get(key)}"
        for key in before | after
        if before.get(key) != after.get(key)
    ]


def _changed_code(prefix: str, before: dict[str, str], after: dict[str, str]) -> list[str]:
    changed = [name for name in before if after.get(name, before[name]) != before[name]]
    return [f"{prefix}the code of '{name}' has changed" for name in changed]


def _extended(old: DatasetPlan, new: DatasetPlan, directory: StudyDirectory) -> DatasetPlan:
    """A finished method stays even if it is no longer asked for; an unfinished one is shelved."""
    asked = {method.name for method in new.methods}
    known = {method.name: method for method in (*old.methods, *old.shelved)}
    active = {
        method.name: method
        for method in old.methods
        if method.name in asked or _state(directory, old, method) == "finished"
    }
    active |= {
        method.name: known.get(method.name, method).model_copy(update={"code": method.code})
        for method in new.methods
    }
    shelved = tuple(method for name, method in known.items() if name not in active)
    return old.model_copy(
        update={"methods": tuple(active.values()), "shelved": shelved, "source": new.source}
    )
