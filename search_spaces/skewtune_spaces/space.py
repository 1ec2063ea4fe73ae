"""A search space file, and the presets that ship as such files."""

from pathlib import Path
from typing import Literal

from skewtune_spaces.domains import Domain, Section
from skewtune_spaces.params import Params

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.yaml"))}


class Space(Section):
    version: Literal[1] = 1
    """The format's version."""
    params: Params = Params()
    """Settings for all data."""
    kinds: dict[Literal["table", "text", "image"], Params] = {}
    """Overrides for a kind of data."""
    builtins: dict[str, Params] = {}
    """Overrides for built-in data sets, by name."""

    def domains(
        self, kind: Literal["table", "text", "image"], builtin: str | None
    ) -> dict[str, Domain]:
        layers = (self.params, self.kinds.get(kind), self.builtins.get(builtin or ""))
        return {key: domain for layer in layers if layer for key, domain in layer.domains().items()}
