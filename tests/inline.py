"""Real studies with neither Ray nor MLflow: rounds train one by one, in this process."""

from collections import deque

from skewtune.engine.messages import Capacity, Rows
from skewtune.engine.work import work
from skewtune.planning.plan import plan_study
from skewtune.planning.source import read_study
from skewtune.running.study import run_study
from skewtune.store.directory import StudyDirectory


class InlineEngine:
    """`backwards` finishes the newest job first. `rounds` interrupts after that many."""

    def __init__(self, window=4, backwards=False, rounds=None):
        self.rows, self.jobs = {}, deque()
        self.reports = deque([Capacity(workers=1, window=window)])
        self.backwards, self.rounds_left = backwards, rounds

    def send(self, message):
        if isinstance(message, Rows):
            self.rows[message.dataset] = message
        else:
            self.jobs.append(message)

    def receive(self, timeout):
        if self.reports:
            return self.reports.popleft()
        if self.rounds_left is not None:
            if not self.rounds_left:
                raise KeyboardInterrupt
            self.rounds_left -= 1
        return self.do(self.jobs.pop() if self.backwards else self.jobs.popleft())

    def do(self, job):
        return work(job, self.rows[job.dataset], False, lambda progress: None)

    def close(self):
        pass


def run_inline(study, out, target=None, *, engine=None, watchers=(), **overrides):
    """Takes what `skewtune.run` takes, and any top-level key of a study file."""
    plan = plan_study(read_study(study, target, **overrides))
    return run_study(plan, StudyDirectory(out), lambda: engine or InlineEngine(), watchers)
