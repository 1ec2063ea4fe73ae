"""Every method by name. Importing this loads neither torch nor scikit-learn."""

from importlib import import_module

from skewtune_trainables.cost import trial_seconds
from skewtune_trainables.method import Method
from skewtune_trainables.obstacles import obstacle

__all__ = ["DEFAULT_METHODS", "METHODS", "obstacle", "trial_seconds"]

_MODULES = (
    "cost_sensitive",
    "plain",
    "st1",
    "mfe",
    "msfe",
    "oversample",
    "undersample",
    "smote",
    "borderline_smote",
    "adasyn",
    "gamo",
    "logit_adjusted",
    "balanced_forest",
    "boosted_trees",
)

METHODS: dict[str, Method] = {name: import_module(f"{__name__}.{name}").METHOD for name in _MODULES}

DEFAULT_METHODS = ("cost_sensitive", "plain", "oversample", "smote", "gamo", "balanced_forest")
