"""Hyperparameter studies for imbalanced classification."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skewtune.cluster.submitting import submit
    from skewtune.errors import SkewtuneError
    from skewtune.estimator import SkewtuneClassifier
    from skewtune.export.loading import load_model
    from skewtune.local import run
    from skewtune.notebook import Results, load_results
    from skewtune.spec.study import StudySpec
    from skewtune_trainables.api import Method, Setting
    from skewtune_trainables.losses.module import CostSensitiveLoss
    from skewtune_trainables.nn.settings import NETWORK_SETTINGS

__all__ = [
    "NETWORK_SETTINGS",
    "CostSensitiveLoss",
    "Method",
    "Results",
    "Setting",
    "SkewtuneClassifier",
    "SkewtuneError",
    "StudySpec",
    "load_model",
    "load_results",
    "run",
    "submit",
]

# Imported on first use, so that `--help` and a worker's start stay quick.
_HOMES = {
    "NETWORK_SETTINGS": "skewtune_trainables.nn.settings",
    "Method": "skewtune_trainables.api",
    "Setting": "skewtune_trainables.api",
    "CostSensitiveLoss": "skewtune_trainables.losses.module",
    "SkewtuneClassifier": "skewtune.estimator",
    "SkewtuneError": "skewtune.errors",
    "StudySpec": "skewtune.spec.study",
    "load_model": "skewtune.export.loading",
    "Results": "skewtune.notebook",
    "load_results": "skewtune.notebook",
    "run": "skewtune.local",
    "submit": "skewtune.cluster.submitting",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'skewtune' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
