"""A small seeded run of the simulation in benchmarks/coverage.py."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

simulation = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "benchmarks/coverage.py"))


@pytest.mark.parametrize(
    ("case", "least_found"),
    [
        (simulation.Case("copies", (120, 40), signal=3, methods=3, copies=3), 0.5),
        (simulation.Case("a class of ten", (100, 10), methods=3), 0),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_intervals_cover_and_only_real_differences_are_found(case, least_found):
    runs = [simulation.run_once(case, seed) for seed in range(30)]
    covered, claimed = simulation.coverage(runs), simulation.decisions(runs)
    assert min(covered["G-mean"], covered["rare recall"], covered["difference"]) >= 0.9
    assert max(claimed["2 equal"], claimed["all equal"]) <= 0.1
    assert claimed["found"] >= least_found
    gaps = simulation.gaps(runs)
    assert abs(gaps["selected bias"]) < gaps["leader bias"]
