"""A round that outgrows its share of a card gets a larger one. No card is involved."""

import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from inline import InlineEngine, run_inline
from skewtune.engine.dispatch import Dispatcher
from skewtune.engine.process import EngineProcess
from skewtune.engine.work import work
from skewtune_trainables.round import training
from stack.small_card_engine import small_card
from toy import outcome, toy_study


class Dispatching(InlineEngine):
    """One worker behind the real dispatcher."""

    def __init__(self):
        super().__init__()
        self.dispatcher, self.shares = Dispatcher(), defaultdict(list)

    def send(self, job):
        self.dispatcher.add(replace(job, bundle={"CPU": 1, "GPU": job.needs.gpu}))

    def receive(self, timeout):
        if self.reports:
            return self.reports.pop()
        dispatcher = self.dispatcher
        dispatcher.next_job("trial")
        dispatcher.take_handover()
        job = dispatcher.start("trial")
        self.shares[job.search.method].append(job.gpu_share)
        report = work(job, lambda progress: None)
        if report.state == "share too small":
            dispatcher.double_share("trial")
        dispatcher.lose("trial")
        return report


@pytest.mark.parametrize(("gpu", "tried"), [("auto", [0.25, 0.5]), (0.3, [0.3, 0.6])])
def test_shares_double_until_the_rounds_fit_and_stay_so(tmp_path, gpu, tried):
    methods = ["plain", "oversample", "cost_sensitive", "st1"]
    study, engine = toy_study(tmp_path, methods=methods, resources={"gpu": gpu}), Dispatching()
    with small_card():
        results = run_inline(study, tmp_path / "out", engine=engine)

    rounds = len(engine.shares["plain"])
    assert rounds > 2
    assert engine.shares["plain"] == tried[:1] * rounds
    assert engine.shares["oversample"] == tried[:1] + tried[1:] * rounds
    assert engine.shares["cost_sensitive"] == tried + [1] * rounds
    assert engine.shares["st1"][:3] == [*tried, 1]
    [dataset] = results.datasets
    assert [method.name for method in dataset.methods if method.state != "finished"] == ["st1"]
    for words in ("a whole GPU", "batch_size", "resources.gpu to 0", "9.00 GiB"):
        assert words in dataset.method("st1").error
    calm = run_inline(study | {"resources": {"gpu": 0}}, tmp_path / "calm").datasets[0]
    for name in methods[:3]:
        assert dataset.method(name).test == calm.method(name).test


@pytest.mark.parametrize(
    "fail", [lambda: np.empty(2**59), lambda: torch.empty(2**60), torch.ones(2).item]
)
def test_no_larger_share_is_tried_where_it_cannot_help(tmp_path, fail, monkeypatch):
    monkeypatch.setattr(training, "run_round", lambda *_: fail())
    engine = Dispatching()
    with small_card():
        results = run_inline(
            toy_study(tmp_path, methods=["plain"]), tmp_path / "out", engine=engine
        )
    assert engine.shares == {"plain": [0.25]}
    assert "GPU" not in results.datasets[0].method("plain").error


class OnSmallCard(EngineProcess):
    module = "small_card_engine"


def test_ray_frees_the_card_for_a_round_that_needs_all_of_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"GPU": 1}')
    study = toy_study(tmp_path, trials=2, evaluation={"test": "holdout", "inner_folds": 1})
    engine = OnSmallCard(tmp_path / "ray.log", cores=2)
    results = run_inline(study | {"resources": {"gpu": 0.5}}, tmp_path / "out", engine=engine)
    assert results.state == "finished"
    assert "CUDA out of memory" in (tmp_path / "ray.log").read_text()
    assert outcome(results) == outcome(run_inline(study, tmp_path / "calm"))
