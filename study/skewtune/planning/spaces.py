"""What each method searches on each data set."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from skewtune.common.errors import InputError, spelling_hint
from skewtune.planning.passed_on import passed_on, values_of
from skewtune.planning.pretrained import find_networks
from skewtune.planning.subsampling import subsampled
from skewtune.spec.settings import StudyParams, params_model, plain_range
from skewtune.spec.study import MethodSpec, StudySpec
from skewtune.spec.validation import validated
from skewtune.store.manifest import MethodPlan
from skewtune_spaces import PORTFOLIOS, Choices, Domain, Params, Range
from skewtune_trainables.api import Config, DataShape, Method
from skewtune_trainables.cost import row_seconds, trial_seconds, why_infeasible
from skewtune_trainables.losses.class_weights import balancing_tau, cost_weights
from skewtune_trainables.methods import BLEND, METHODS, SETTINGS, find_method, method_code
from skewtune_trainables.nn.networks import NETWORKS, PRETRAINED, network_of
from skewtune_trainables.own_code import is_code
from skewtune_trainables.own_code.naming import digest
from skewtune_trainables.predictors.blend import WEIGHT
from skewtune_trainables.round.pruning import share_of_epochs

ROUND_SIZES = (8, 4, 2, 1)
LONGEST_ROUND_SECONDS = 240
"""By the estimate. Shorter rounds lose less to an interruption, and spread over more workers."""
TURNS = 8
DROWNED_SHARE = 0.05
NO_PARAMS = Params()
DEEP_NETWORKS = {NETWORKS["resnet"], NETWORKS[PRETRAINED]}

Domains = dict[str, Domain]


class Sizes(NamedTuple):
    shape: DataShape
    """Of a training fold, before any subsampling."""
    inner_folds: int
    subsample: int | None = None
    scored_rows: int = 0
    search_counts: Sequence[int] = ()
    """By class, the training and validation rows of the first search."""


def plan_method(
    entry: MethodSpec,
    sizes: Sizes,
    preset: Params = NO_PARAMS,
    planned: Params = NO_PARAMS,
    stated: Params = NO_PARAMS,
    round_seconds: float = LONGEST_ROUND_SECONDS,
    pruning: bool = False,
    folder: Path | None = None,
) -> tuple[MethodPlan, list[str]]:
    """Also the entry's own params that nothing reads.

    Each of these overrides the ones before: the method's defaults, the `preset`, those of
    its network, what was `planned` in an earlier run, what the study has `stated` for the data set,
    the entry's params. `folder` is the study file's.
    """
    method, shape = find_method(entry.method), sizes.shape
    own = _checked(entry, method, entry.params)
    earlier = _checked(entry, method, planned) if planned.domains() else {}
    asked = {k: d for k, d in stated if k in method.settings or method.owner(k)}
    asked |= {key: domain for key, domain in own.items() if method.reads(key)}
    given = _defaults(method, preset, earlier | asked) | earlier | asked
    given = {k: _filled(d, earlier.get(k)) for k, d in given.items() if method.reads(k)}
    checksums = find_networks(given, shape, folder) if method.has_network else {}
    domains = _declared_domains(method, given, sizes)
    needed = {key for key, _ in stated if _is_for_all(key, method, given, stated)} | own.keys()
    domains |= passed_on(method, domains, given, needed, method.config(middle(domains)), shape)
    if "network__hidden" in domains and not all(map(is_code, values_of(domains.get("network")))):
        domains.pop("hidden", None)
    if domains.get("decision") == "auto":
        domains["decision"] = "tuned" if outweighs_costs(shape) else "argmax"

    if isinstance(rule := domains.get("decision"), Choices) and "calibrated" in rule.choices:
        raise InputError(
            "params.decision: 'calibrated' ranks configs by another score, so it cannot be one "
            "of several choices. Set it alone."
        )
    if isinstance(domains.get("pruner"), Choices):
        raise InputError("params.pruner: the pruner cannot be searched. Give one value.")
    configs = list(_telling_configs(method, domains))
    trained = subsampled(shape, sizes.subsample)
    if reason := next(filter(None, (why_infeasible(method, c, trained) for c in configs)), None):
        raise InputError(f"cannot run: {reason}")
    seconds = sizes.inner_folds * fmean(trial_seconds(method, c, trained) for c in configs)
    size = next((n for n in ROUND_SIZES if n * seconds <= round_seconds), 1)
    code = [
        method_code(entry.method),
        *(name for k in domains for name in _code(method, k, domains)),
    ]
    plan = MethodPlan(
        name=entry.name or (method.name if is_code(entry.method) else entry.label),
        method=entry.method,
        space=Params.of(domains),
        params=Params.of(own),
        code={name: digest(name) for name in filter(None, code)} | checksums,
        round_size=size,
        trial_seconds=seconds,
        pruned_share=_pruned_share(method, configs[0], trained, size) if pruning else 1,
        scoring_seconds=sizes.scored_rows * fmean(row_seconds(method, c, shape) for c in configs),
        has_network=method.has_network,
        portfolio=_portfolio(entry, method, domains),
        patience=entry.patience,
        swept=entry.swept,
    )
    read = {*domains, *(key for key in own if key.startswith(WEIGHT) and plan.is_blend)}
    return plan, [k for k in own if k not in read or own[k] != method.fixed.get(k, own[k])]


def round_seconds(spec: StudySpec, searches: int) -> float:
    """Under a time limit rounds are short, so that every search gets its turns."""
    turns = TURNS * searches * len(spec.methods) * len(spec.datasets)
    return min(LONGEST_ROUND_SECONDS, (spec.time_limit or math.inf) / turns)


def _pruned_share(method: Method, config: Config, shape: DataShape, round_size: int) -> float:
    if config.pruner == "asha" and method.low_fidelity and round_size > 1:
        cheap = Config({**config, **method.low_fidelity(config)})
        share = trial_seconds(method, cheap, shape) / trial_seconds(method, config, shape)
        return share + 1 / min(round_size, 5)
    alone = round_size == 1 and config.pruner != "asha"
    return share_of_epochs(config.epochs, config.pruner) if method.has_network and not alone else 1


def outweighs_costs(shape: DataShape) -> bool:
    """Class costs are nearly equal for all small classes, so a tiny one needs offsets too."""
    counts = np.array(shape.class_counts)
    weighted = counts * cost_weights(counts, balancing_tau(shape.class_counts))
    return bool(weighted.min() < DROWNED_SHARE * weighted.max())


def _defaults(method: Method, preset: Params, stated: Domains) -> Domains:
    """The preset's, less any `key__name` for a user's code, and under the network's own."""
    domains = {key: d for key, d in preset.domains().items() if _follows_presets(method, key)}
    meant_for = preset.domains().get("optimizer")
    chosen = domains | stated
    for key in list(domains):
        if any(map(is_code, values_of(chosen.get(method.owner(key) or "")))):
            del domains[key]
    names = values_of(chosen.get("network")) if method.has_network else ()
    if len(families := {network_of({"network": name}) for name in names}) == 1:
        defaults = families.pop().defaults
        own = {k: v for k, v in defaults.items() if _follows_presets(method, k)}
        domains |= validated(StudyParams, own).domains()
        meant_for = defaults.get("optimizer", meant_for)
    # Added to the gradient, as the other optimizers do, AdamW's decay would outweigh the loss.
    optimizer = method.fixed.get("optimizer", stated.get("optimizer", meant_for))
    if meant_for == "adamw" and optimizer != meant_for:
        domains.pop("weight_decay", None)
    return domains


def _follows_presets(method: Method, key: str) -> bool:
    """Presets are written for the built-in settings, and a user's own may only share a name."""
    if method.owner(key):
        return True
    setting = method.settings.get(key)
    return bool(setting) and any(setting == each.settings.get(key) for each in METHODS.values())


def _filled(domain: Domain, planned: Domain) -> Domain:
    """Each `auto` becomes what it was planned as."""
    if isinstance(domain, Range) and isinstance(planned, Range):
        return domain.model_copy(update={k: v for k, v in planned if getattr(domain, k) == "auto"})
    return planned if domain == "auto" and planned is not None else domain


def _portfolio(entry: MethodSpec, method: Method, domains: Domains) -> list[dict[str, Any]]:
    """Of each learnt config, the values that this search could have drawn."""

    def holds(domain: Domain, value: Any) -> bool:
        if isinstance(domain, Range):
            return bool(domain.low <= value <= domain.high)
        return isinstance(domain, Choices) and value in domain.choices

    if not (method.warm_start if entry.warm_start is None else entry.warm_start):
        return []
    learnt = json.loads(PORTFOLIOS.read_bytes())
    configs = learnt.get(entry.swept.of if entry.swept else entry.label)
    configs = configs or learnt.get(entry.method, [])
    fitting = ({k: v for k, v in each.items() if holds(domains.get(k), v)} for each in configs)
    return list(filter(None, fitting))


def _checked(entry: MethodSpec, method: Method, params: Params) -> Domains:
    if entry.method in METHODS:
        return validated(StudyParams, params.written(), "params").domains()
    wrapped = entry.estimator or entry.trainable
    written = params.written() | ({method.name: wrapped} if wrapped else {})
    weights = {k: written.pop(k) for k in list(written) if method is BLEND and k.startswith(WEIGHT)}
    for key, weight in weights.items():
        if not isinstance(weight, int | float) or not 0 < weight < math.inf:
            raise InputError(f"params.{key}: should be one number above 0.")
    if method.parameters and method.name not in written:
        raise InputError(f"{method.name}: this key is required.")
    if unknown := [key for key in written if not method.reads(key) and key not in method.fixed]:
        hints = (f"params.{k}: unknown key. {spelling_hint(k, method.settings)}" for k in unknown)
        raise InputError(*hints)
    return validated(params_model(method.settings), written, "params").domains() | weights


def _declared_domains(method: Method, given: Domains, sizes: Sizes) -> Domains:
    """In the order of their declaration, which is the order in which they are drawn."""
    searched = {key: each.search for key, each in method.settings.items() if each.search}
    defaults = {key: s.default for key, s in method.settings.items() if _is_plain(s.default)}
    defaults |= validated(params_model({k: method.settings[k] for k in searched}), searched)
    domains: Domains = {}
    for key, setting in method.settings.items():
        if key not in given and key not in defaults:
            continue
        domain = given.get(key, defaults.get(key))
        if isinstance(domain, Choices):
            kept = tuple(choice for choice in domain.choices if choice not in setting.skips)
            domain = domain.model_copy(update={"choices": kept or domain.choices})
        elif isinstance(domain, Range):
            domain = plain_range(domain, setting, sizes.search_counts or sizes.shape.class_counts)
        elif domain == "auto" and setting.auto:
            later = {k: d for k, d in given.items() if not isinstance(d, Range) and d != "auto"}
            domain = setting.auto(method.config(middle(later | domains)), sizes.shape)
        domains[key] = domain
    return domains | dict(method.fixed)


def _is_plain(default: object) -> bool:
    """Whether JSON gives it back as it is. Any other default stays in the method's code."""
    parts = default if isinstance(default, tuple) else (default,)
    return all(
        type(p) in (bool, int, str) or (type(p) is float and math.isfinite(p)) for p in parts
    )


def _is_for_all(key: str, method: Method, given: Domains, stated: Params) -> bool:
    """Whether the study states a `network__x` beside the very networks that this method trains.

    A study may hold those of a `resnet` and of a pretrained network, and switch between the two.
    """
    networks = given.get("network")
    if method.owner(key) != "network" or networks != stated.domains().get("network", networks):
        return False
    families = {network_of({"network": name}) for name in values_of(networks)}
    is_deep = bool(families) and families <= DEEP_NETWORKS
    name = key.removeprefix("network__")
    return not (is_deep and any(name in family.settings for family in DEEP_NETWORKS))


def _code(method: Method, key: str, domains: Domains) -> list[str]:
    """The user's `module:name`s among a setting's values."""
    setting = method.settings.get(key) or (SETTINGS.get(key) if key in method.fixed else None)
    values = values_of(domains.get(key))
    return [str(value) for value in values if setting and setting.code and is_code(value)]


def _telling_configs(method: Method, domains: Domains) -> Iterator[Config]:
    """A middling config, varied in each choice that bears on cost or fit."""
    keys: tuple[str, ...] = (
        "network",
        "hidden",
        "batch_size",
        "epochs",
        "encoding",
        "augment",
        "mixup",
        "warmup",
    )
    keys += tuple(key for key in domains if method.owner(key) == "network")
    return map(method.config, variations(domains, keys))


def variations(domains: Mapping[str, Domain], keys: Iterable[str]) -> Iterator[dict[str, Any]]:
    """The middling params, then the same with each other choice of these keys."""
    yield (params := middle(domains))
    for key in keys:
        if isinstance(domain := domains.get(key), Choices):
            yield from ({**params, key: other} for other in domain.choices[1:])


def middle(domains: Mapping[str, Domain]) -> dict[str, Any]:
    def of(domain: Domain) -> Any:
        if not isinstance(domain, Range):
            return domain.choices[0] if isinstance(domain, Choices) else domain
        low, high = domain.low, domain.high
        return type(low)(math.sqrt(low * high) if domain.log else (low + high) / 2)

    return {key: of(domain) for key, domain in domains.items()}
