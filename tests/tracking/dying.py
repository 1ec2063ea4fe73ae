"""Mirrors a study in a process that kills itself with SIGKILL at a chosen write."""

import multiprocessing
import os
import signal
import sys
from itertools import count

import sqlalchemy

import skewtune.report
from skewtune.report import figures
from skewtune.tracking import internals, mirror
from skewtune.tracking.connection import mlflow_settings
from tracking.playing import conclude, mirroring, show_live, small_study

OVERTAKEN = {"round_size": 1, "seed": 2}
"""A study whose second trial beats its first."""


def dies(target, *arguments):
    """Whether it came to the kill. The libraries are imported once for all these processes."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["skewtune.tracking.study_runs", figures.__name__, "pytest"])
    with mlflow_settings():
        process = context.Process(target=target, args=arguments)
        process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def extend_until_commit(path, fatal, by_calls):
    """`by_calls` writes a run in several steps, as a server needs."""
    mirror.LIVE_SECONDS = 0
    skewtune.report.render_report = lambda *_: "<h1>Verdict</h1>"
    figures.pictures = lambda *_: {}
    if by_calls:
        internals.Tables.can_insert = False
    commits = count()

    @sqlalchemy.event.listens_for(sqlalchemy.Engine, "commit")
    def before_commit(connection):
        if connection.connection.driver_connection.in_transaction and next(commits) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    study = small_study(path, trials=2, **OVERTAKEN)
    with mirroring(study) as watcher:
        show_live(study, watcher, study.directory.tracking_uri, first=1, epochs=2)
        conclude(study, watcher)


def start_until(path, moment):
    """`moment` is `migrating`, or the name of a file that is about to be put in place."""
    os.environ["XDG_CACHE_HOME"] = str(path / "cache")

    @sqlalchemy.event.listens_for(sqlalchemy.Engine, "before_cursor_execute")
    def before_statement(connection, cursor, statement, *_):
        if moment == "migrating" and "CREATE TABLE latest_metrics" in statement:
            os.kill(os.getpid(), signal.SIGKILL)

    def before_event(event, arguments):
        if event == "os.rename" and os.fspath(arguments[1]).endswith(moment):
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(before_event)
    study = small_study(path / "study")
    with mirroring(study) as watcher:
        conclude(study, watcher)
