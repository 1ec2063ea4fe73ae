"""Reads search spaces, and tells what a preset gives a data set from what its study states."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from skewtune.common.errors import InputError, spelling_hint
from skewtune.spec.dataset import DatasetSpec
from skewtune.spec.settings import SearchSpace, Subsample
from skewtune.spec.study import Evaluation, StudySpec
from skewtune.spec.validation import validated
from skewtune.spec.yaml_file import read_yaml
from skewtune_spaces import PRESETS, Params, overlaid
from skewtune_spaces.space import Kind
from skewtune_trainables.methods import SETTINGS

HEADING = ("version", "extends", "subsample", "evaluation")
"""The keys of a flat search space file that are no settings."""


@dataclass(frozen=True)
class Layers:
    presets: list[SearchSpace]
    space: SearchSpace
    kind: Kind
    builtin: str | None
    params: Params
    """The study's, then the data set's."""
    stored: Params | None
    """A stored study's shared space, which stands in for that of the presets."""
    fitted: Params = field(default_factory=Params)
    """What planning adds to the presets for this very data."""

    @classmethod
    def of(cls, spec: StudySpec, entry: DatasetSpec, kind: Kind, stored: Params | None) -> Self:
        space = own_space(spec.search_space)
        decision = Params.of({"decision": spec.decision} if spec.decision else {})
        params = Params.of(overlaid([decision, spec.params, entry.params]))
        return cls(_presets_of(space), space, kind, entry.builtin, params, stored)

    @property
    def extends_default(self) -> bool:
        return any(space.extends == "default" for space in (*self.presets, self.space))

    def preset(self, method: str = "") -> Params:
        shared = [p for each in self.presets for p in each.layers(self.kind, self.builtin, None)]
        shared.append(self.fitted)
        own = [each.methods.get(method, Params()) for each in self.presets]
        return Params.of(overlaid([*(shared if self.stored is None else [self.stored]), *own]))

    def stated(self, method: str = "") -> Params:
        own = self.space.layers(self.kind, self.builtin, method)
        return Params.of(overlaid([*own, self.params]))

    def shared(self) -> Params:
        return Params.of(overlaid([self.preset(), self.stated()]))

    def subsample(self, asked: Subsample) -> Subsample:
        """The nearest space that has the key decides whether `auto` may leave rows out."""
        said = [s.subsample for s in (*self.presets, self.space) if s.subsample is not None]
        return False if asked == "auto" and said[-1:] == [False] else asked


def own_space(named: str | SearchSpace) -> SearchSpace:
    """A preset's name is short for a space that extends it."""
    if isinstance(named, str):
        named = SearchSpace(extends=named) if named in PRESETS else _read_space(named)
    if named.extends is not None and named.extends not in PRESETS:
        hint = spelling_hint(named.extends, PRESETS)
        raise InputError(f"search_space.extends: '{named.extends}' is not a preset. {hint}")
    return named


def evaluation_of(spec: StudySpec) -> Evaluation:
    """The study's own keys, over those of its search space and that one's presets."""
    space = own_space(spec.search_space)
    keys = {k: v for each in (*_presets_of(space), space) for k, v in each.evaluation.items()}
    keys |= spec.evaluation.model_dump(exclude_unset=True)
    return validated(Evaluation, keys, "search_space.evaluation")


def _presets_of(space: SearchSpace) -> list[SearchSpace]:
    """Those that it extends, the most general first."""
    if space.extends is None:
        return []
    return [*_presets_of(preset := _read_space(space.extends)), preset]


def _read_space(named: str) -> SearchSpace:
    path = PRESETS.get(named, Path(named))
    if not path.exists():
        hint = "" if path.suffix else f" {spelling_hint(path.name, PRESETS)}"
        raise InputError(
            f"search_space: '{path.name}' is not a preset, and there is no file {path}.{hint}"
        )
    content = read_yaml(path)
    if isinstance(content, dict) and content.keys() & SETTINGS.keys():
        heading = {key: content.pop(key) for key in HEADING if key in content}
        content = {**heading, "params": content}
    return validated(SearchSpace, content, path.name)
