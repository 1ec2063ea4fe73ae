"""pdfLaTeX compiles every table, whatever the names."""

import shutil
import string
import subprocess

import pytest

from made_up_study import make_study
from skewtune import load_results
from skewtune.report.tables import results_table, subgroups_table
from skewtune.results.model import Point
from skewtune.results.scores import Difference, Subgroup, SubgroupScore
from skewtune.spec.sweep import Swept

NAMES = (
    r"[1] \input{x} \fi",
    f"*{string.punctuation}",
    "猫 \U0001f600 Жð ą\u0301 e\u0301 ßøłİǩ",
    "τ=2 Λλ ± † -- !` \x1b\n\u202e",
)
SWEPT = Swept(of="[a]_b", values={"[x]": "5%"})
MARKED = {
    SWEPT.name: {"swept": SWEPT, "operating_point": Point(threshold=0.5, shortfall="Too high.")},
    NAMES[0]: {"difference": Difference(mean=-0.2, interval=(-0.3, -0.1), tie=False)},
    NAMES[2]: {"difference": Difference(mean=0.2, interval=(0.1, 0.3), tie=False, better=True)},
}

pytestmark = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")


def with_subgroups_marks_and_a_sweep(results):
    def changed(method):
        test = SubgroupScore(**dict(method.test), positive_share_interval=(0, 1))
        groups = [Subgroup(column=name, value=name, rows=1000, test=test) for name in NAMES[:1]]
        return method.model_copy(update={"subgroups": groups, **MARKED.get(method.name, {})})

    datasets = [
        d.model_copy(update={"methods": [*map(changed, d.methods)]}) for d in results.datasets
    ]
    return results.model_copy(update={"datasets": datasets})


def test_every_table_compiles(tmp_path):
    methods = ("cost_sensitive", *NAMES, SWEPT.name)
    keys = {"datasets": NAMES, "methods": methods, "evaluation": "holdout", "trials": 2}
    directory = make_study(tmp_path / "study", **keys)
    results = with_subgroups_marks_and_a_sweep(load_results(directory.path, NAMES[1]))
    tables = [
        results.matrix("objective,sensitivity,brier", format="latex"),
        results_table(results, "latex"),
        results_table(results, "latex", ["auc", "mcc"]),
        subgroups_table(results, "latex"),
    ]
    start = r"\documentclass{article}\usepackage{booktabs}\pdfpagewidth=60cm\begin{document}"
    (tmp_path / "paper.tex").write_text("\n\n".join([start, *tables, r"\end{document}"]), "utf-8")
    command = [
        "pdflatex",
        "-halt-on-error",
        "-interaction=nonstopmode",
        "-no-shell-escape",
        "paper",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert "Missing character" not in (tmp_path / "paper.log").read_text(errors="replace")
    assert "U+732B" in tables[0]
    assert r"\'{e}" in tables[0]
    assert r"$\tau$=2 $\Lambda$$\lambda$" in tables[0]
