"""The baseline that every remedy has to beat."""

from skewtune_trainables.api import Method
from skewtune_trainables.nn.settings import NETWORK_SETTINGS

METHOD = Method(
    "plain", "Trains on the rows as they are, with no remedy for the imbalance.", NETWORK_SETTINGS
)
