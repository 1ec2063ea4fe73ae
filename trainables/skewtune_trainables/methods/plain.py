"""The baseline that every remedy has to beat."""

from skewtune_trainables.method import LOSS_SETTINGS, NETWORK_SETTINGS, ROW_LOSSES, Method

METHOD = Method(
    name="plain",
    summary="Trains on the rows as they are, with no remedy for the imbalance.",
    settings=(*NETWORK_SETTINGS, *LOSS_SETTINGS),
    losses=ROW_LOSSES,
)
