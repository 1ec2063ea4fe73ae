"""The schema of search spaces, and the presets. It knows no setting by name."""

from skewtune_spaces.domains import (
    ANY_INTEGER,
    UNION_TAGS,
    Choices,
    Domain,
    Pick,
    Range,
    Section,
    Span,
)
from skewtune_spaces.space import PRESETS, Params, Space

__all__ = [
    "ANY_INTEGER",
    "PRESETS",
    "UNION_TAGS",
    "Choices",
    "Domain",
    "Params",
    "Pick",
    "Range",
    "Section",
    "Space",
    "Span",
]
