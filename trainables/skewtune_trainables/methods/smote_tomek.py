"""SMOTE, then the removal of Tomek links (Batista, Bazzan and Monard, 2003)."""

from functools import partial

from skewtune_trainables.api import Method
from skewtune_trainables.nn.settings import NETWORK_SETTINGS
from skewtune_trainables.resampling import NEIGHBOURS, smote_then_clean

METHOD = Method(
    "smote_tomek",
    "SMOTE, then drops pairs of nearest neighbours that differ in class (Batista et al.).",
    {**NETWORK_SETTINGS, "neighbours": NEIGHBOURS},
    resample=partial(smote_then_clean, "TomekLinks"),
)
