"""MLflow as a mirror of the study directory. MLflow itself is imported only once it is needed."""

from skewtune.tracking.connection import check_tracking_uri
from skewtune.tracking.content import SyncReport
from skewtune.tracking.mirror import Mirror
from skewtune.tracking.syncing import sync
from skewtune.tracking.ui import experiment_link, serve_ui

__all__ = ["Mirror", "SyncReport", "check_tracking_uri", "experiment_link", "serve_ui", "sync"]
