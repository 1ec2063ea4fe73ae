"""Test scores with intervals, and which differences between methods are more than noise."""

from skewtune.comparison.leaderboard import compare
from skewtune.comparison.ranking import rank_methods
from skewtune.comparison.scoring import method_metrics, score_method
from skewtune.comparison.wording import METRIC_NAMES, verdict

__all__ = ["METRIC_NAMES", "compare", "method_metrics", "rank_methods", "score_method", "verdict"]
