"""The schema of search spaces, and the presets."""

from skewtune_spaces.domains import ANY_INTEGER, UNION_TAGS, Choices, Domain, Range, Section, Value
from skewtune_spaces.params import Decision, Params
from skewtune_spaces.space import PRESETS, Space

__all__ = [
    "ANY_INTEGER",
    "PRESETS",
    "UNION_TAGS",
    "Choices",
    "Decision",
    "Domain",
    "Params",
    "Range",
    "Section",
    "Space",
    "Value",
]
