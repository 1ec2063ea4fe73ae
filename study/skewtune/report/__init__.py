"""Results for people to read: a leaderboard, tables, one HTML page, and figures for a paper."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from skewtune.results.model import Results
    from skewtune.store.directory import StudyDirectory

__all__ = ["render_report"]


def render_report(directory: "StudyDirectory", results: "Results | None" = None) -> str:
    """One HTML page that works offline, of an unfinished study too. It needs no data."""
    from skewtune.report.page import render_page

    return render_page(directory, results)
