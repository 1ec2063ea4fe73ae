"""The reference of the study file, from its JSON Schema and from the registries."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from skewtune.data.builtin.catalogue import RECIPES
from skewtune.spec.dataset import ReadOptions
from skewtune.spec.study import StudySpec
from skewtune.spec.yaml_file import read_yaml
from skewtune_spaces import BEST, DEEP, PRESETS
from skewtune_trainables.api import Method, Setting
from skewtune_trainables.decisions.objectives import OBJECTIVES
from skewtune_trainables.methods import BLEND, DEFAULT_METHODS, METHODS, SETTINGS
from skewtune_trainables.nn.networks import NETWORKS
from skewtune_trainables.nn.settings import NETWORK_SETTINGS

Schema = Mapping[str, Any]

SCHEMA = StudySpec.model_json_schema()
MAPPINGS = {
    "DatasetSpec": "Data set keys",
    "MethodSpec": "Method entry keys",
    "Evaluation": "Evaluation keys",
    "Resources": "Resource keys",
    "SearchSpace": "Search space keys",
    "Planned": "Planned keys",
    "Chosen": "Chosen keys",
    "Swept": "Swept keys",
}
"""The schema's nested mappings, each with the title of its section."""
SHOWN_DEFAULTS = {("Study keys", "methods"): "default", ("Method entry keys", "method"): None}
"""Where the schema's default is not what a user would write."""
TYPES = {
    "string": "text",
    "boolean": "`true` or `false`",
    "integer": "a whole number",
    "number": "a number",
}


def page() -> Iterator[str]:
    parts = list(_parts())
    titles = (part[3:].partition("\n")[0] for part in parts if part.startswith("## "))
    yield " · ".join(f"[{title}](#{_anchor(title)})" for title in titles)
    yield from parts


def _parts() -> Iterator[str]:
    yield from _keys("Study keys", SCHEMA["properties"])
    for name, title in MAPPINGS.items():
        mapping = SCHEMA["$defs"][name]
        keys = dict(mapping["properties"])
        is_dataset = name == "DatasetSpec"
        reading = {key: keys.pop(key) for key in ReadOptions.model_fields if is_dataset}
        yield from _keys(title, keys, mapping["description"])
        if reading:
            yield from _keys("Reading keys", reading, ReadOptions.__doc__ or "")
    for section in (_settings, _methods, _networks, _objectives, _presets, _datasets):
        yield from section()


def _keys(title: str, keys: Mapping[str, Schema], description: str = "") -> Iterator[str]:
    yield f"## {title}\n\n{_paragraphs(description)}"
    for key, schema in keys.items():
        yield _heading(key, title.removesuffix(" keys"))
        yield _paragraphs(schema["description"])
        default = SHOWN_DEFAULTS.get((title, key), schema.get("default"))
        is_plain = default not in (None, []) and not isinstance(default, dict)
        yield _facts(Type=_type(schema), Default=_code(default) if is_plain else "")


def _type(schema: Schema) -> str:
    if reference := schema.get("$ref"):
        name = reference.rpartition("/")[2]
        if name.endswith("Params"):
            return "[settings](#settings)"
        if title := MAPPINGS.get(name):
            return f"[{title.lower()}](#{_anchor(title)})"
        return _type(SCHEMA["$defs"][name])
    if schema.keys() & {"anyOf", "oneOf", "enum", "const"}:
        return _either(dict.fromkeys(_options(schema)))
    if items := schema.get("prefixItems"):
        return f"a list of {len(items)}, each {_either(dict.fromkeys(map(_type, items)))}"
    if schema.get("type") == "array":
        return (
            f"a list of which each item is {_type(schema['items'])}"
            if schema.get("items")
            else "a list"
        )
    if schema.get("type") == "object":
        values = schema.get("additionalProperties")
        return f"a mapping of names to {_type(values)}" if isinstance(values, dict) else "a mapping"
    limits = (schema.get(key) for key in ("minimum", "exclusiveMinimum", "maximum"))
    below = schema.get("exclusiveMaximum")
    return TYPES.get(schema.get("type", ""), "any value") + _bounds(*limits, below=below)


def _options(schema: Schema) -> Iterator[str]:
    if options := schema.get("anyOf") or schema.get("oneOf"):
        for option in options:
            yield from _options(option)
    elif "const" in schema or "enum" in schema:
        yield from map(_code, schema.get("enum") or [schema["const"]])
    elif schema.get("type") == "boolean":
        yield from ("`true`", "`false`")
    elif schema.get("type") != "null":
        yield _type(schema)


def _settings() -> Iterator[str]:
    yield "## Settings"
    yield (
        "These go under `params`. Each takes a constant, `{choices: [...]}` or, for a number, "
        "`{low, high, log}`. A method ignores those that it does not read. "
        "[The preset `default`](#preset-default) is quoted as it is for tables. It has other "
        "values for text, images and some methods."
    )
    preset = read_yaml(PRESETS["default"])
    on_tables = preset["params"] | preset["kinds"]["table"]
    for key, setting in SETTINGS.items():
        yield _heading(key, "setting")
        yield setting.description
        default = _code(setting.search or setting.default)
        if key in on_tables and _code(on_tables[key]) != default:
            default = f"{_code(on_tables[key])} in the preset `default`, and otherwise {default}"
        values = _values(setting, has_auto=on_tables.get(key) == "auto")
        yield _facts(Type=values, Default=default, **{"Read by": _readers(key)})


def _values(setting: Setting, has_auto: bool = False) -> str:
    bounds = _bounds(setting.at_least, setting.above, setting.at_most)
    kinds = {
        bool: TYPES["boolean"],
        str: TYPES["string"],
        int: TYPES["integer"] + bounds,
        float: TYPES["number"] + bounds,
        tuple: f"a list of whole numbers{bounds}",
    }
    values = list(map(_code, setting.among)) or [kinds[type(setting.default)]]
    others = {"`auto`": has_auto or setting.auto, "`owner/model`": setting.models}
    others |= {"`module:function`": setting.code}
    return _either([*values, *(other for other, allowed in others.items() if allowed)])


def _readers(key: str) -> str:
    readers = [name for name, method in METHODS.items() if key in method.settings]
    if len(readers) == len(METHODS):
        return "every method"
    if key not in NETWORK_SETTINGS:
        return _links(readers, "method")
    others = [name for name in readers if not METHODS[name].has_network]
    without = [name for name, each in METHODS.items() if each.has_network and name not in readers]
    text = "the methods that train a network"
    text += f", except {_links(without, 'method')}" if without else ""
    return text + (f"; also {_links(others, 'method')}" if others else "")


def _methods() -> Iterator[str]:
    yield "## Methods"
    yield (
        f"The set `default` is {_links(DEFAULT_METHODS, 'method')}. `all` is every method here, "
        "and [`best`](#preset-best) is a blend of trees, networks and a linear model. "
        "`n_m` is the number of rows of class `m` in the training fold."
    )
    for name, method in {**dict(sorted(METHODS.items())), BLEND.name: BLEND}.items():
        yield _heading(name, "method")
        yield method.summary
        defaults = {
            key: each.default
            for key, each in method.settings.items()
            if each.default != SETTINGS[key].default
        }
        facts = {"Settings": _own_settings(method), "Own defaults": _pairs(defaults)}
        facts |= {"Fixed": _pairs(method.fixed)}
        yield _facts(**facts, **{"Holds `monotone`": "yes" * method.holds_monotone})


def _own_settings(method: Method) -> str:
    if not method.has_network:
        return _links(method.settings, "setting")
    own = _links((key for key in method.settings if key not in NETWORK_SETTINGS), "setting")
    return f"{own}, and the network's" if own else "the network's"


def _networks() -> Iterator[str]:
    yield "## Networks\n\nThese are the values of the setting [`network`](#setting-network)."
    for name, network in NETWORKS.items():
        yield _heading(name, "network")
        yield network.summary
        shared = [key for key, each in network.settings.items() if SETTINGS.get(key) is each]
        yield _facts(
            Settings=_links(shared, "setting"), **{"Own defaults": _pairs(network.defaults)}
        )
        for key, setting in network.settings.items():
            if key not in shared:
                yield f"#### `network__{key}`\n\n{setting.description}"
                default = _code("auto" if setting.auto else setting.default)
                yield _facts(Type=_values(setting), Default=default)


def _objectives() -> Iterator[str]:
    yield "## Objectives"
    yield (
        "Write one with an argument as `{name: X}` in a study file, and as `name=X` in a flag. "
        "With more than two classes, F1, AUC and average precision are means over the classes, "
        "unless you name `positive`."
    )
    rows = (
        (
            _code({name: "X"} if each.argument else name),
            each.summary + " Less is better." * each.is_loss,
        )
        for name, each in OBJECTIVES.items()
    )
    yield _table(("Objective", "Meaning"), rows)


def _presets() -> Iterator[str]:
    yield "## Presets"
    yield "`search_space` takes each of these but the last two, which their comments explain."
    for name, path in (
        {"default": PRESETS["default"]} | PRESETS | {"deep": DEEP, "best": BEST}
    ).items():
        yield _heading(name, "preset")
        yield f"```yaml\n{path.read_text(encoding='utf-8')}```"


def _datasets() -> Iterator[str]:
    yield "## Built-in data sets"
    rows = ((_code(name), each.kind, each.summary, each.credit) for name, each in RECIPES.items())
    yield _table(("Name", "Kind", "What it is", "Credit"), rows)


def _bounds(least: Any, above: Any, most: Any, below: Any = None) -> str:
    """Limits that only guard against absurd input are left out."""
    words = {"from": least, "above": above, "up to": most, "to below": below}
    stated = {word: n for word, n in words.items() if n is not None and n < 10**6}
    return "".join(f" {word} {number:,.10g}" for word, number in stated.items())


def _heading(name: str, kind: str) -> str:
    """The same name may be a key of several mappings."""
    return f"### `{name}` {{#{_anchor(f'{kind} {name}')}}}"


def _anchor(title: str) -> str:
    return title.lower().translate(str.maketrans(" /:", "---"))


def _links(names: Iterable[str], kind: str) -> str:
    return ", ".join(f"[`{name}`](#{kind}-{name})" for name in names)


def _facts(**facts: str) -> str:
    return "\n".join(f"- {name}: {fact}" for name, fact in facts.items() if fact)


def _table(titles: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (titles, ("---",) * len(titles), *rows))


def _either(options: Iterable[str]) -> str:
    *first, last = options
    return f"{', '.join(first)} or {last}" if first else last


def _pairs(values: Mapping[str, Any]) -> str:
    return ", ".join(f"`{key}: {_code(value)[1:]}" for key, value in values.items())


def _code(value: Any) -> str:
    """As YAML writes it on one line."""
    return f"""`{json.dumps(value).replace('"', "")}`"""


def _paragraphs(docstring: str) -> str:
    return "\n".join(line.strip() for line in docstring.splitlines())
