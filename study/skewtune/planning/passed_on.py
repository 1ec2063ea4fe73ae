"""What a method passes on: to its loss or network as `key__name`, or to code that it wraps."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from skewtune.common.errors import InputError, spelling_hint
from skewtune.spec.settings import params_model
from skewtune.spec.validation import validated
from skewtune.store.manifest import MethodPlan
from skewtune_spaces import Choices, Domain, Params, Range
from skewtune_trainables.api import Config, DataShape, Method, Setting
from skewtune_trainables.methods import find_method
from skewtune_trainables.nn.networks import NAMED_NETWORKS, NETWORKS, network_of
from skewtune_trainables.own_code import is_code, located
from skewtune_trainables.own_code.parameters import ANY_NAME

RECIPE = "augment", "mixup", "optimizer", "schedule", "warmup"

Domains = dict[str, Domain]


def passed_on(
    method: Method,
    declared: Domains,
    given: Domains,
    asked: Collection[str],
    config: Config,
    shape: DataShape,
) -> Domains:
    """Of the `given` settings that it does not declare, those that something takes.

    One that nothing takes is an error if it was `asked` of this method. A built-in network's
    settings are checked, and all get a plain value. A range has the type that users' code expects.
    """
    others = {key: domain for key, domain in given.items() if key not in method.settings}
    domains: Domains = {}
    problems: list[str] = []
    for owner in ("", *(key for key, each in method.settings.items() if each.own_settings)):
        keys = [key for key in others if (method.owner(key) or "") == owner]
        takers = _takers(method, owner, declared)
        own: dict[str, Setting] = {}
        built_in: dict[str, Setting] = {}
        for name, settings in takers.items():
            (own if is_code(name) else built_in).update(settings)
        if any(key.endswith(ANY_NAME) for key in own):
            own = dict.fromkeys(keys, Setting(0.0 if owner == "loss" else None)) | own
        configs = {
            key: [
                Config(config | {owner: n}) for n in takers if key in takers[n] and not is_code(n)
            ]
            for key in built_in
        }
        domains |= _planned(method, built_in, others, own.keys(), configs, shape)
        domains |= {key: _typed(others[key], own[key].default) for key in keys if key in own}
        known = built_in | own
        unknown = [key for key in keys if key in asked and key not in known]
        if unknown and (known or any(map(is_code, takers))):
            who = " or ".join(located(name) if is_code(name) else f"'{name}'" for name in takers)
            hints = (f" {spelling_hint(key, known)}" if known else "" for key in unknown)
            pairs = zip(unknown, hints, strict=True)
            problems += [f"params.{key}: {who} has no such parameter.{hint}" for key, hint in pairs]
    if problems:
        raise InputError(*problems)
    return domains


def unread_notes(methods: Sequence[MethodPlan], stated: Params) -> Iterator[str]:
    """On what the study states for all methods, but none takes, or a network trains without."""
    taken = {key for method in methods for key in method.space.domains()}
    for owner in ("loss", "network"):
        keys = [key for key, _ in stated if key.startswith(f"{owner}__")]
        if untaken := ", ".join(key for key in keys if key not in taken):
            yield f"No {owner} of the study has a parameter for: {untaken}."
    recipe = {key: domain for key, domain in stated if key in RECIPE and domain not in (0, "none")}
    for plan in (method for method in methods if method.has_network):
        given, fixed = plan.space.domains(), find_method(plan.method).fixed
        unread = [k for k, d in recipe.items() if k not in given or fixed.get(k, d) != d]
        if unread:
            yield f"{plan.name} trains without the study's {', '.join(unread)}."


def ignored_by_networks(methods: Sequence[MethodPlan], stated: Params) -> Iterator[str]:
    """Notes on what the study, or one entry, states though none of its networks reads it."""
    plans = [method for method in methods if method.has_network]
    entries = [(f"{plan.name}: ", [plan], plan.params) for plan in plans if not plan.of_best]
    for prefix, covered, params in [("", plans, stated), *entries]:
        names = {n for plan in covered for n in values_of(plan.space.domains().get("network"))}
        for key in params.domains() if names else ():
            if all(network_of({"network": name}).ignores(key) for name in names):
                ignoring = " and ".join(f"'{name}'" for name in sorted(names))
                able = ", ".join(name for name in NAMED_NETWORKS if not NETWORKS[name].ignores(key))
                yield (
                    f"{prefix}'{key}' has no effect on the network {ignoring}. Remove it, or "
                    f"choose a network that reads it: {able}."
                )


def values_of(domain: Domain | None) -> tuple[Any, ...]:
    """Its choices, or its one value."""
    return () if domain is None else domain.choices if isinstance(domain, Choices) else (domain,)


def _takers(method: Method, owner: str, declared: Domains) -> dict[str, Mapping[str, Setting]]:
    """For each value of a setting, its own settings by key. No `owner` stands for wrapped code."""
    if not owner:
        if not method.parameters:
            return {}
        names = values_of(declared.get(method.name))
        return {n: {k: Setting(v) for k, v in method.parameters(n).items()} for n in names}
    own_settings = method.settings[owner].own_settings
    assert own_settings
    names = values_of(declared.get(owner))
    return {n: {f"{owner}__{k}": each for k, each in own_settings(n).items()} for n in names}


def _planned(
    method: Method,
    settings: Mapping[str, Setting],
    given: Domains,
    shared: Collection[str],
    configs: Mapping[str, list[Config]],
    shape: DataShape,
) -> Domains:
    """A default is left out where it would reach a user's code, or overrule `hidden`.

    `configs` has, by key, one for each network that takes it.
    """
    domains: Domains = {
        key: "auto" if each.auto else each.default
        for key, each in settings.items()
        if key not in shared and key.partition("__")[2] not in method.settings
    }
    if stated := {key: given[key] for key in settings if key in given}:
        for key, domain in stated.items():
            if isinstance(domain, Range) and (among := settings[key].among):
                listed = ", ".join(map(str, among))
                raise InputError(f"params.{key}: cannot be a range. Give 'choices' from {listed}.")
        model = params_model({key: settings[key] for key in stated})
        domains |= validated(model, Params.of(stated).written(), "params").domains()
    for key, domain in list(domains.items()):
        if domain == "auto" and (auto := settings[key].auto):
            domains[key], *others = {auto(each, shape) for each in configs[key]}
            if others or domains[key] is None:  # Each network then takes its default.
                del domains[key]
    return domains


def _typed(domain: Domain, default: object) -> Domain:
    if not isinstance(domain, Range):
        return domain
    if "auto" in (domain.low, domain.high):
        raise InputError("params: only the range of tau may have 'auto' as its low or high.")
    if isinstance(default, float) or float in (type(domain.low), type(domain.high)):
        return domain.model_copy(update={"low": float(domain.low), "high": float(domain.high)})
    return domain
