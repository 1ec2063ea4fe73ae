"""The mean squared false error of Wang et al."""

from skewtune_trainables.method import NETWORK_SETTINGS, Method

METHOD = Method(
    name="msfe",
    summary="Sums the squares of each class's mean error, so that the worst class counts most.",
    settings=NETWORK_SETTINGS,
    fixed={"loss": "msfe"},
)
