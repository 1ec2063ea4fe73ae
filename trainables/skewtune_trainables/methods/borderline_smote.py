"""Borderline-SMOTE: SMOTE from the rows whose neighbours are mostly of other classes."""

from functools import partial

from skewtune_trainables.api import Method
from skewtune_trainables.nn.settings import NETWORK_SETTINGS
from skewtune_trainables.resampling import NEIGHBOURS, synthesise

METHOD = Method(
    "borderline_smote",
    "SMOTE, from the rows whose 10 neighbours are mostly of other classes (Han et al.).",
    {**NETWORK_SETTINGS, "neighbours": NEIGHBOURS},
    resample=partial(synthesise, "borderline_smote"),
)
