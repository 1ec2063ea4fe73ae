"""SMOTE, then Wilson's edited nearest neighbours (Batista, Prati and Monard, 2004)."""

from functools import partial

from skewtune_trainables.api import Method
from skewtune_trainables.nn.settings import NETWORK_SETTINGS
from skewtune_trainables.resampling import NEIGHBOURS, smote_then_clean

METHOD = Method(
    "smote_enn",
    "SMOTE, then drops each row that one of its three neighbours disagrees with (Batista et al.).",
    {**NETWORK_SETTINGS, "neighbours": NEIGHBOURS},
    resample=partial(smote_then_clean, "EditedNearestNeighbours"),
)
