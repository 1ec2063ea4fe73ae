"""What each method searches on each data set."""

import importlib.machinery
import importlib.util
import math
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from skewtune.errors import InputError, spelling_hint
from skewtune.spec.validation import validated
from skewtune.spec.yaml_file import read_yaml
from skewtune.store.manifest import MethodPlan
from skewtune_spaces import PRESETS, Choices, Domain, Params, Range, Space
from skewtune_trainables.config import Config
from skewtune_trainables.method import Method
from skewtune_trainables.methods import obstacle, trial_seconds
from skewtune_trainables.round.records import DataShape

ROUND_SIZES = (8, 4, 2, 1)
AUTO_STEPS = 200
LONGEST_ROUND_SECONDS = 240
"""By the estimate. Shorter rounds lose less to an interruption, and spread over more workers."""


def read_spaces(named: str | Space) -> list[Space]:
    """The space, after the presets that it extends."""
    space = named if isinstance(named, Space) else _read_space(named)
    if space.extends is None:
        return [space]
    if space.extends not in PRESETS:
        hint = spelling_hint(space.extends, PRESETS)
        raise InputError(f"search_space.extends: '{space.extends}' is no preset. {hint}")
    return [*read_spaces(space.extends), space]


def _read_space(named: str) -> Space:
    path = PRESETS.get(named, Path(named))
    if not path.exists():
        hint = "" if path.suffix else f" {spelling_hint(path.name, PRESETS)}"
        raise InputError(f"search_space: '{path.name}' is no preset, and {path} is no file.{hint}")
    content = read_yaml(path)
    if isinstance(content, dict) and content.keys() & Params.model_fields.keys():
        heading = {key: content.pop(key) for key in ("version", "extends") if key in content}
        content = {**heading, "params": content}
    return validated(Space, content, path.name)


def overlaid(layers: Iterable[Params]) -> Params:
    domains = {key: domain for layer in layers for key, domain in layer.domains().items()}
    return Params().model_copy(update=domains)


def departures(space: Params, base: Params) -> Params:
    differing = {key: domain for key, domain in space if domain != getattr(base, key)}
    return Params().model_copy(update=differing)


def plan_method(
    name: str, method: Method, space: Params, shape: DataShape, inner_folds: int
) -> MethodPlan:
    domains = {key: d for key, d in space.domains().items() if key in method.settings}
    if isinstance(losses := domains.get("loss"), Choices):
        own = [loss for loss in losses.choices if loss in method.losses]
        domains["loss"] = losses.model_copy(update={"choices": tuple(own)}) if own else losses
    domains |= method.fixed
    domains |= _sized_by_data(domains, training_rows=sum(shape.class_counts))

    configs = list(_telling_configs(domains))
    if reason := next(filter(None, (obstacle(method, config, shape) for config in configs)), None):
        raise InputError(f"{name} cannot run: {reason}")
    seconds = inner_folds * sum(trial_seconds(method, c, shape) for c in configs) / len(configs)
    return MethodPlan(
        name=name,
        method=method.name,
        space=Params().model_copy(update=domains),
        round_size=next((n for n in ROUND_SIZES if n * seconds <= LONGEST_ROUND_SECONDS), 1),
        trial_seconds=seconds,
    )


def own_network_modules(space: Params) -> list[str]:
    """The top-level modules that `network: module:function` names."""
    networks = space.network.choices if isinstance(space.network, Choices) else [space.network]
    return [name.replace(":", ".").split(".")[0] for name in networks if name and ":" in name]


def missing_modules(space: Params, folder: Path) -> list[str]:
    places = [*sys.path, str(folder)]
    return [
        f"params.network: there is no module '{module}' in {folder}, and none is installed."
        for module in own_network_modules(space)
        if not importlib.machinery.PathFinder.find_spec(module, places)
        and not importlib.util.find_spec(module)
    ]


def _sized_by_data(domains: dict[str, Domain], training_rows: int) -> dict[str, Domain]:
    batch = _middle(domains.get("batch_size", Config.batch_size))
    if batch == "auto":
        batch = min(max(1 << round(math.log2(training_rows) / 2), 32), 512)
    epochs = min(max(math.ceil(AUTO_STEPS / math.ceil(training_rows / batch)), 10), 100)
    sizes = {"batch_size": batch, "epochs": epochs}
    return {key: size for key, size in sizes.items() if domains.get(key) == "auto"}


def _telling_configs(domains: dict[str, Domain]) -> Iterator[Config]:
    """A middling config, varied in each choice that bears on cost or fit."""
    middle = {key: _middle(domain) for key, domain in domains.items()}
    yield Config.from_params(middle)
    for key in ("network", "hidden", "batch_size", "epochs", "encoding"):
        if isinstance(domain := domains.get(key), Choices):
            yield from (Config.from_params({**middle, key: other}) for other in domain.choices[1:])


def _middle(domain: Domain) -> Any:
    if isinstance(domain, Choices):
        return domain.choices[0]
    if not isinstance(domain, Range):
        return domain
    low, high = domain.low, domain.high
    if "auto" in (low, high):
        return 1.0
    return type(low)(math.sqrt(low * high) if domain.log else (low + high) / 2)
