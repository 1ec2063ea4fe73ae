"""Whether a planned study may go on in a directory, and as what."""

from pydantic import BaseModel

from skewtune.errors import InputError
from skewtune.results.entry import Entry
from skewtune.store.directory import LOCK, MANIFEST, StudyDirectory
from skewtune.store.files import PARTIAL_SUFFIX
from skewtune.store.manifest import DatasetPlan, Manifest


def continued(planned: Manifest, directory: StudyDirectory) -> Manifest:
    """The stored study, extended by the planned one's trials and methods. Writes nothing."""
    if not directory.holds_study:
        _check_free(directory)
        return planned
    stored = directory.manifest
    if changes := _changes(stored, planned):
        raise InputError(
            f"{directory.path} holds a study with other data or settings:",
            *(f"  {change}" for change in changes),
            "Undo the change to go on with it, or choose another directory with --out.",
        )
    datasets = tuple(
        _extended(old, planned.dataset(old.name), directory) for old in stored.datasets
    )
    return stored.model_copy(
        update={
            "trials": max(stored.trials, planned.trials),
            "datasets": datasets,
            "tracking_uri": planned.tracking_uri,
        }
    )


def _check_free(directory: StudyDirectory) -> None:
    path, leftovers = directory.path, {LOCK, MANIFEST + PARTIAL_SUFFIX}
    if path.exists() and (not path.is_dir() or {p.name for p in path.iterdir()} - leftovers):
        raise InputError(f"{path} is neither a study nor an empty folder. Choose another --out.")


def _changes(stored: Manifest, planned: Manifest) -> list[str]:
    changes = _differences("", stored.settings, planned.settings)
    old_names, new_names = ({plan.name for plan in m.datasets} for m in (stored, planned))
    changes += [f"the data set '{name}' is gone" for name in sorted(old_names - new_names)]
    changes += [f"the data set '{name}' is new" for name in sorted(new_names - old_names)]
    for name in sorted(old_names & new_names):
        old, new = stored.dataset(name), planned.dataset(name)
        if old.fingerprint != new.fingerprint:
            changes.append(f"{name}: the data has changed")
        shared = _differences(f"{name}: params.", old.space, new.space)
        changes += shared
        earlier = {method.name: method for method in (*old.methods, *old.shelved)}
        for method in new.methods:
            if (before := earlier.get(method.name)) and not shared:
                where = f"{name}, {method.name}: "
                if before.method != method.method:
                    changes.append(f"{where}method was {before.method}, is {method.method}")
                else:
                    changes += _differences(f"{where}params.", before.space, method.space)
    return changes


def _differences(prefix: str, old: BaseModel, new: BaseModel) -> list[str]:
    before, after = old.model_dump(mode="json"), new.model_dump(mode="json")
    return [
        f"{prefix}{key} was {before[key]}, is {after[key]}"
        for key in before
        if before[key] != after[key]
    ]


def _extended(old: DatasetPlan, new: DatasetPlan, directory: StudyDirectory) -> DatasetPlan:
    """A finished method stays even if it is no longer asked for; an unfinished one is shelved."""
    asked, status = {method.name for method in new.methods}, directory.status()
    known = {method.name: method for method in (*old.methods, *old.shelved)}
    active = {
        method.name: method
        for method in old.methods
        if method.name in asked or Entry(directory, status, old, method).state == "finished"
    }
    active |= {method.name: known.get(method.name, method) for method in new.methods}
    shelved = tuple(method for name, method in known.items() if name not in active)
    return old.model_copy(
        update={"methods": tuple(active.values()), "shelved": shelved, "source": new.source}
    )
