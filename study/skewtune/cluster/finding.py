"""Finds a submitted study in storage, whichever release gave it its id."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from skewtune.cluster.storage import open_storage, study_ids
from skewtune.common.errors import InputError
from skewtune.planning.plan import Plan, plan_study
from skewtune.planning.resuming import same_study, with_roles_of
from skewtune.spec.study import StudySpec
from skewtune.store import migrate
from skewtune.store.directory import MANIFEST
from skewtune.store.files import parse_stored
from skewtune.store.manifest import Manifest


def planned_or_stored(spec: StudySpec, location: Callable[[], str]) -> Plan:
    """A stored study that chose no roles goes on, also where choosing them would be refused."""
    try:
        return under_stored_id(plan_study(spec), location())
    except InputError:
        plan = plan_study(with_roles_of(spec, ()))
        if (found := under_stored_id(plan, location())) is plan:
            raise
        return found


def under_stored_id(plan: Plan, location: str) -> Plan:
    """With the id of a stored study of its name that it goes on with, or else as it is.

    Storage that cannot be read is left to whoever writes there next, who names the cause.
    """
    own = plan.manifest.id
    prefix, ids = own.rpartition("-")[0] + "-", []
    with suppress(OSError):
        ids = [each for each in study_ids(location, prefix) if each.count("-") == own.count("-")]
    for study_id in sorted(ids, key=lambda each: (each != own, each)):
        with suppress(OSError, InputError), open_storage(location, study_id) as storage:
            content = storage.read(MANIFEST)
            if study_id == own:
                break
            stored = parse_stored(content, Path(MANIFEST), Manifest, migration=migrate.manifest)
            if stored.id == study_id and (found := same_study(plan, stored)):
                return found
    return plan
