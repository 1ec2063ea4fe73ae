"""ADASYN: the more of a row's neighbours are of other classes, the more rows start from it."""

from functools import partial

from skewtune_trainables.api import Method
from skewtune_trainables.nn.settings import NETWORK_SETTINGS
from skewtune_trainables.resampling import NEIGHBOURS, synthesise

METHOD = Method(
    "adasyn",
    "SMOTE, with more rows where more neighbours are of other classes (He et al.).",
    {**NETWORK_SETTINGS, "neighbours": NEIGHBOURS},
    resample=partial(synthesise, "adasyn"),
)
