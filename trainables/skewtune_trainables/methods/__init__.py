"""Every method by name. Importing this loads neither torch nor scikit-learn."""

from skewtune_trainables.cost import trial_seconds
from skewtune_trainables.method import Method
from skewtune_trainables.methods import (
    adasyn,
    balanced_forest,
    boosted_trees,
    borderline_smote,
    cost_sensitive,
    gamo,
    logit_adjusted,
    mfe,
    msfe,
    oversample,
    plain,
    smote,
    st1,
    undersample,
)
from skewtune_trainables.obstacles import obstacle

__all__ = ["DEFAULT_METHODS", "METHODS", "obstacle", "trial_seconds"]

METHODS: dict[str, Method] = {
    method.name: method
    for method in (
        cost_sensitive.METHOD,
        plain.METHOD,
        st1.METHOD,
        mfe.METHOD,
        msfe.METHOD,
        oversample.METHOD,
        undersample.METHOD,
        smote.METHOD,
        borderline_smote.METHOD,
        adasyn.METHOD,
        gamo.METHOD,
        logit_adjusted.METHOD,
        balanced_forest.METHOD,
        boosted_trees.METHOD,
    )
}

DEFAULT_METHODS = ("cost_sensitive", "plain", "oversample", "smote", "gamo", "balanced_forest")
