"""A search space file, and the presets that ship as such files."""

from pathlib import Path
from typing import Literal

from skewtune_spaces.domains import Section
from skewtune_spaces.params import Params

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.yaml"))}


class Space(Section):
    version: Literal[1] = 1
    """The format's version."""
    extends: str | None = None
    """A preset, which gives what this file leaves out."""
    params: Params = Params()
    """Settings for all data."""
    kinds: dict[Literal["table", "text", "image"], Params] = {}
    """Overrides for a kind of data."""
    builtins: dict[str, Params] = {}
    """Overrides for built-in data sets, by name."""
    methods: dict[str, Params] = {}
    """Overrides for a method, by its name."""

    def layers(
        self, kind: Literal["table", "text", "image"], builtin: str | None, method: str | None
    ) -> list[Params]:
        """Those that apply, each overriding the ones before."""
        overrides = (
            self.kinds.get(kind),
            self.builtins.get(builtin or ""),
            self.methods.get(method or ""),
        )
        return [self.params, *filter(None, overrides)]
