"""Test scores with intervals, and which differences between methods are more than noise."""

from skewtune.comparison.leaderboard import compare
from skewtune.comparison.ranking import rank_methods
from skewtune.comparison.wording import verdict

__all__ = ["compare", "rank_methods", "verdict"]
