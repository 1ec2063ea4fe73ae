"""Where a command asks for something else than a stored study ran.

What neither of the two states is no change, whatever its default or preset says by now.
"""

from typing import Any, NamedTuple

from skewtune.data.schema import CONVENTIONS
from skewtune.planning.plan import Plan
from skewtune.store.manifest import DatasetPlan, Manifest, MethodPlan
from skewtune_spaces import Params, overlaid
from skewtune_trainables.own_code import is_code

FOLDS = "evaluation.inner_folds"

Values = dict[str, Any]


class _Space(NamedTuple):
    values: Values
    stated: Values


def changes(stored: Manifest, plan: Plan) -> list[str]:
    """In the data, and in what all methods share."""
    planned = plan.manifest
    old_names, new_names = ({each.name for each in m.datasets} for m in (stored, planned))
    found = [f"the data set '{name}' is gone" for name in sorted(old_names - new_names)]
    sweeps = {each.swept.of for each in stored.datasets if each.swept}
    joining = {each.name for each in planned.datasets if each.swept and each.swept.of in sweeps}
    found += [f"the data set '{name}' is new" for name in sorted(new_names - old_names - joining)]
    found += _changed_code("", stored.code, planned.code)
    before, after = _settings(stored), _settings(planned)
    changed = {k for k in (*stored.stated, *planned.stated) if before.get(k) != after.get(k)}
    if any(method.of_best for _, method in stored.entries()) and FOLDS not in planned.stated:
        changed.discard(FOLDS)  # They follow the time limit, which may change.
    by_data = {"evaluation.test", "subsample"}
    found += _differences("", {key: before[key] for key in sorted(changed - by_data)}, after)
    for entry in (entry for entry in plan.spec.datasets if entry.label in old_names):
        old, new, where = stored.dataset(entry.label), planned.dataset(entry.label), entry.label
        if old.fingerprint != new.fingerprint:
            found.append(f"{where}: the data has changed{_reading_changes(old, new)}")
        was, now = (
            {
                "positive": each.positive,
                "evaluation.test": each.evaluation,
                "subsample": each.subsample or False,
            }
            for each in (old, new)
        )
        compared = {"positive"} | changed | (by_data if entry.planned.test else set())
        found += _differences(f"{where}: ", {k: was[k] for k in was if k in compared}, now)
        shared = _space(stored, old), _space(planned, new)
        is_other_preset = stored.search_space.extends != planned.search_space.extends
        ran = [method.space.written() for method in old.methods]
        for key in _changed_keys(*shared, all_stored=is_other_preset):
            value, taken = shared[1].values.get(key), [space[key] for space in ran if key in space]
            if not taken or any(each != value for each in taken):  # Else `auto` gave that value.
                found += _differences(f"{where}: params.", *(_only(key, s) for s in shared))
    return found


def method_changes(stored: Manifest, plan: Plan) -> list[str]:
    """On the data sets that both have."""
    found, datasets = [], {each.name: each for each in stored.datasets}
    for entry, new in zip(plan.spec.datasets, plan.manifest.datasets, strict=True):
        if not (old := datasets.get(new.name)):
            continue
        if not plan.manifest.search_space.extends:  # The shared space, written out, is its preset.
            params = {k: d for k, d in new.params if d != old.space.domains().get(k)}
            new = new.model_copy(update={"params": Params.of(params)})
        earlier = {method.name: method for method in (*old.methods, *old.shelved)}
        for after in new.methods:
            if not (before := earlier.get(after.name)):
                continue
            where = f"{new.name}, {after.name}: "
            if before.method != after.method:
                found.append(f"{where}method was {before.method}, is {after.method}")
                continue
            if before.of_best and after.of_best:
                after = after.model_copy(
                    update={"params": before.params, "patience": before.patience}
                )
            spaces = _space(stored, old, before), _space(plan.manifest, new, after)
            pinned = entry.planned.methods.get(after.name, Params()).written()
            edited = [k for k, v in pinned.items() if v != spaces[0].values.get(k, v)]
            for key in dict.fromkeys([*_changed_keys(*spaces), *edited]):
                found += _differences(f"{where}params.", *(_only(key, s) for s in spaces))
            found += _differences(where, *({"patience": m.patience} for m in (before, after)))
            found += _changed_code(where, before.code, after.code)
    return found


def _settings(manifest: Manifest) -> Values:
    settings = manifest.settings.model_dump(mode="json")
    return {f"evaluation.{key}": v for key, v in settings.pop("evaluation").items()} | settings


def _space(manifest: Manifest, dataset: DatasetPlan, method: MethodPlan | None = None) -> _Space:
    """A method's, or else the data set's."""
    space, builtin = manifest.search_space, dataset.source.get("builtin")
    layers = [
        *space.layers(dataset.kind, builtin, method.method if method else None),
        dataset.params,
    ]
    stated = Params.of(overlaid([*layers, method.params] if method else layers))
    return _Space((method or dataset).space.written(), stated.written())


def _changed_keys(old: _Space, new: _Space, all_stored: bool = False) -> list[str]:
    def is_asked_anew(key: str) -> bool:
        if key in new.stated:
            return new.stated[key] not in (old.stated.get(key), old.values.get(key))
        return key in old.stated or (all_stored and key in old.values)

    differing = [k for k in old.values | new.values if old.values.get(k) != new.values.get(k)]
    return list(filter(is_asked_anew, differing))


def _only(key: str, space: _Space) -> Values:
    return {key: space.values.get(key)}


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
    if not (found := _differences("", before, after)):
        return ""
    is_older = old.data_schema.conventions != CONVENTIONS
    return f"{', or an earlier skewtune read it otherwise' * is_older}: {'; '.join(found)}"


def _differences(prefix: str, before: Values, after: Values) -> list[str]:
    return [f"{prefix}{k} was {v}, is {after[k]}" for k, v in before.items() if v != after[k]]


def _changed_code(prefix: str, before: dict[str, str], after: dict[str, str]) -> list[str]:
    changed = [name for name in before if after.get(name, before[name]) != before[name]]
    return [
        f"{prefix}the code of '{name}' has changed"
        if is_code(name)
        else f"{prefix}the files of '{name}' have changed. Set 'network__revision' to use an "
        "earlier commit on the hub"
        for name in changed
    ]
