"""Finds a submitted study in storage, whichever release gave it its id."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from skewtune.cluster.storage import open_storage, study_ids
from skewtune.common.errors import InputError
from skewtune.planning.plan import Plan, plan_study
from skewtune.planning.resuming import plan_as, same_study
from skewtune.spec.study import StudySpec
from skewtune.store import migrate
from skewtune.store.directory import MANIFEST
from skewtune.store.files import folder_name, parse_stored
from skewtune.store.manifest import Manifest


def planned_or_stored(spec: StudySpec, location: Callable[[], str]) -> Plan:
    """A stored study goes on, also where a new one would refuse its data."""
    try:
        plan = plan_study(spec)
    except InputError:
        for stored in _namesakes(spec, location()):
            with suppress(InputError):
                if found := same_study(plan_as(spec, stored), stored):
                    return found
        raise
    return under_stored_id(plan, location())


def under_stored_id(plan: Plan, location: str) -> Plan:
    """With the id of a stored study of its name that it goes on with, or else as it is."""
    namesakes = list(_namesakes(plan.spec, location))
    for stored in () if plan.manifest.id in (each.id for each in namesakes) else namesakes:
        with suppress(InputError):
            if found := same_study(plan, stored):
                return found
    return plan


def _namesakes(spec: StudySpec, location: str) -> Iterator[Manifest]:
    """Storage that cannot be read is left to whoever writes there next, who names the cause."""
    prefix, ids = f"{folder_name(spec.label)}-", []
    with suppress(OSError):
        ids = [each for each in study_ids(location, prefix) if "-" not in each[len(prefix) :]]
    for study_id in sorted(ids):
        with suppress(OSError, InputError), open_storage(location, study_id) as storage:
            content = storage.read(MANIFEST)
            stored = parse_stored(content, Path(MANIFEST), Manifest, migration=migrate.manifest)
            if stored.id == study_id:
                yield stored
