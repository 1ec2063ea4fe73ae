"""Real studies with neither Ray nor MLflow, and an engine that can be made to misbehave."""

from skewtune.engine import inline
from skewtune.engine.messages import Capacity
from skewtune.planning.plan import plan_study
from skewtune.planning.source import read_study
from skewtune.running.study import run_study
from skewtune.store.directory import StudyDirectory


class InlineEngine(inline.InlineEngine):
    """`backwards` finishes the newest job first. `rounds` interrupts after that many."""

    def __init__(self, window=4, backwards=False, rounds=None):
        super().__init__()
        self.reports = [Capacity(workers=1, window=window)]
        self.backwards, self.rounds_left = backwards, rounds

    def receive(self, timeout):
        if self.reports:
            return self.reports.pop(0)
        if self.rounds_left is not None:
            if not self.rounds_left:
                raise KeyboardInterrupt
            self.rounds_left -= 1
        return self.do(self.jobs.pop() if self.backwards else self.jobs.popleft())


def run_inline(study, out, target=None, *, engine=None, watchers=(), **overrides):
    """Takes what `skewtune.run` takes, and any top-level key of a study file."""
    plan = plan_study(read_study(study, target, **overrides))
    return run_study(plan, StudyDirectory(out), lambda: engine or InlineEngine(), watchers)
