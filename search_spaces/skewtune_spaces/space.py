"""Settings with their domains, a search space file, and the presets that ship as such files."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Generic, Literal, Self, TypeVar

from pydantic import Field, StrictBool

from skewtune_spaces.domains import AnyDomain, Domain, Section

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.yaml"))}


# Its fields have no docstrings, and looking for those of a generated subclass is slow.
class Params(Section, extra="allow", use_attribute_docstrings=False):
    """Any settings. A subclass checks those that it declares."""

    __pydantic_extra__: dict[str, AnyDomain] = Field(init=False)

    @classmethod
    def of(cls, domains: Mapping[str, Domain]) -> Self:
        """From domains that another class has checked."""
        plain = {k: d.model_dump() if isinstance(d, Section) else d for k, d in domains.items()}
        return cls.model_validate(plain)

    def domains(self) -> dict[str, Domain]:
        """The settings that are given."""
        return {k: d for k, d in self if d is not None or k not in type(self).model_fields}

    def searched(self) -> list[str]:
        """The settings that are not constant."""
        return [key for key, domain in self.domains().items() if isinstance(domain, Section)]

    def written(self) -> dict[str, Any]:
        """The settings that are given, as a file holds them."""
        content = self.model_dump(mode="json")
        return {key: content[key] for key in self.domains()}


Checked = TypeVar("Checked", bound=Params)
Kind = Literal["table", "text", "image", "embedding"]


class Space(Section, Generic[Checked], use_attribute_docstrings=False):
    version: Literal[1] = Field(1, description="The version of the file's format.")
    extends: str | None = Field(None, description="A preset, which this file overrides.")
    subsample: StrictBool | None = Field(
        None, description="If false, a study's `subsample: auto` keeps all rows."
    )
    evaluation: dict[str, Any] = Field(
        {}, description="Defaults for the keys of a study's `evaluation`."
    )
    params: Checked = Field({}, validate_default=True, description="Settings for all data.")
    kinds: dict[Kind, Checked] = Field(
        {}, description="Overrides by kind of data: `table`, `text`, `image` or `embedding`."
    )
    builtins: dict[str, Checked] = Field(
        {}, description="Overrides by the name of a built-in data set."
    )
    methods: dict[str, Checked] = Field({}, description="Overrides by the name of a method.")

    def layers(self, kind: Kind, builtin: str | None, method: str | None) -> list[Params]:
        """Those that apply, each overriding the ones before."""
        overrides = (
            self.kinds.get(kind),
            self.builtins.get(builtin or ""),
            self.methods.get(method or ""),
        )
        return [self.params, *filter(None, overrides)]

    def written(self) -> dict[str, Any]:
        """As a file holds it, with no empty section."""
        sections = {
            section: {name: params.written() for name, params in getattr(self, section).items()}
            for section in ("kinds", "builtins", "methods")
        }
        content: dict[str, Any] = {"extends": self.extends, "subsample": self.subsample}
        content |= {"evaluation": self.evaluation, "params": self.params.written(), **sections}
        return {key: value for key, value in content.items() if value not in (None, {})}


def overlaid(layers: Iterable[Params]) -> dict[str, Domain]:
    """Each layer overrides the ones before."""
    return {key: domain for layer in layers for key, domain in layer.domains().items()}
