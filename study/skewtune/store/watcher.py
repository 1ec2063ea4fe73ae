"""What follows a running study from the side: the display, MLflow, remote storage."""

from skewtune.store.manifest import Search
from skewtune.store.records import Status
from skewtune_trainables.round.records import LiveRound, RoundRecord


class Watcher:
    """Called on the scheduling thread, so all but `ended` return at once."""

    def started(self) -> None:
        """The directory is locked and holds the manifest, the splits and any earlier records."""

    def round_progressed(self, search: Search, live: LiveRound) -> None:
        """Sent every few seconds for a long round."""

    def round_recorded(self, search: Search, record: RoundRecord) -> None:
        """The record is on disk."""

    def method_ended(self, dataset: str, method: str) -> None:
        """It finished or failed in this run, and the status on disk says so."""

    def status_changed(self, status: Status) -> None:
        """Sent about once a second."""

    def ended(self, status: Status) -> str | None:
        """Called last, after Ctrl-C too, with the lock held. Returns a warning for the user."""
        return None
