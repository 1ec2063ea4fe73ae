"""SMOTE: new rows on the lines between neighbours of one class."""

from functools import partial

from skewtune_trainables.api import Method
from skewtune_trainables.nn.settings import NETWORK_SETTINGS
from skewtune_trainables.resampling import NEIGHBOURS, synthesise

METHOD = Method(
    "smote",
    "Adds rows on the lines between neighbours of one class (Chawla et al.).",
    {**NETWORK_SETTINGS, "neighbours": NEIGHBOURS},
    resample=partial(synthesise, "smote"),
)
