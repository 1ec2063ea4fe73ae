"""`report --figures`, and the plots of thresholds, sweeps and differences."""

import html
import json
import re

import matplotlib
import numpy as np
import pytest
from matplotlib.text import Text
from PIL import Image
from scipy.special import expit
from typer.testing import CliRunner

from made_up_study import make_study
from report.conftest import ODD_NAMES
from skewtune import load_results
from skewtune.cli.app import app
from skewtune.common.errors import InputError
from skewtune.report import charts
from skewtune.report.column import fit_to_column
from skewtune.report.files import write_report
from skewtune.report.palette import method_styles
from skewtune.report.searches import Learning
from skewtune.report.section import Section, styles_of
from skewtune.report.sweeps import sweeps_of
from skewtune.spec.sweep import Swept


def test_each_plot_is_a_pdf_with_embedded_fonts_and_a_png_of_a_columns_width(plain_study, tmp_path):
    words = ["report", plain_study.path, "--to", tmp_path / "r.html", "--json"]
    with matplotlib.rc_context({"pdf.fonttype": 3, "savefig.bbox": "tight"}):
        outcome = CliRunner().invoke(app, [*map(str, words), "--figures", str(tmp_path / "new")])
    files = sorted((tmp_path / "new").iterdir())
    assert sorted(json.loads(outcome.stdout)["figures"]) == list(map(str, files))
    kinds = ["scores", "differences", "roc", "precision_recall", "calibration", "cost"]
    kinds += ["confusion", "curves", "search-tau", "search-lr"]
    assert {file.name for file in files} == {
        f"screening-{kind}.{suffix}" for kind in kinds for suffix in ("pdf", "png")
    }
    for file in files[::2]:
        pdf = file.read_bytes()
        assert (b"/FontFile2" in pdf, b"/Type3" in pdf) == (True, False)
        assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1]) == pytest.approx(3.3 * 72)
        assert Image.open(file.with_suffix(".png")).width in (989, 990)


def test_names_give_safe_files_that_differ_in_more_than_case(tmp_path, monkeypatch):
    monkeypatch.setattr("skewtune.report.files.column_files", lambda _: {"pdf": b""})
    names = ["a b", "A_b", "../up", "猫", "犬"]
    study = make_study(
        tmp_path / "study",
        datasets=names,
        methods=["balanced_forest"],
        trials=1,
        evaluation="holdout",
    )
    load_results(study.path).report(figures=tmp_path / "figures")
    files = [file.name.casefold() for file in (tmp_path / "figures").iterdir()]
    assert all(re.fullmatch(r"\w[\w-]*\.pdf", file, re.ASCII) for file in files)
    assert len({file for file in files if "-scores" in file}) == len(names)


def test_a_bad_folder_is_refused_before_anything_is_written(plain_study, unbegun_study, tmp_path):
    (file := tmp_path / "file").write_text("kept")
    for folder, cause in {file: "is a file", plain_study.path / "datasets": "belongs to"}.items():
        with pytest.raises(InputError, match=f"--figures: .* {cause}"):
            write_report(plain_study, tmp_path / "r.html", folder)
    assert list(tmp_path.iterdir()) == [file]
    with pytest.raises(InputError, match="nothing to plot yet"):
        write_report(unbegun_study, tmp_path / "r.html", tmp_path / "figures")


def test_lines_differ_in_grey_and_no_text_is_small_or_cut_off():
    styles = method_styles(ODD_NAMES)
    learnings = {name: Learning([0.1, 0.2 + n / 10], 2) for n, name in enumerate(ODD_NAMES)}
    curves = charts.learning_chart(learnings, styles, "validation recall at precision 0.8")
    bars = dict.fromkeys(ODD_NAMES, (0.0005, (0.0001, 0.0009)))
    for plot in (
        curves,
        charts.interval_chart(bars, styles, "difference in test balanced accuracy"),
    ):
        fit_to_column(plot)
        plot.canvas.draw()
        for text in plot.findobj(
            lambda t: isinstance(t, Text) and t.get_visible() and t.get_text()
        ):
            assert text.get_fontsize() >= 7
            corners = text.get_window_extent().corners()
            assert all(plot.bbox.padded(1).contains(*corner) for corner in corners), text
    lines = curves.named_lines()
    assert len({line.get_marker() for line in lines}) == len(ODD_NAMES)
    assert len({str(line._unscaled_dash_pattern) for line in lines}) == len(ODD_NAMES)


def test_the_calibration_plot_marks_the_exports_threshold_and_no_folds(tmp_path):
    study = make_study(tmp_path / "s", objective="recall_at_precision=0.5", methods=["smote"])
    (dataset,) = (results := load_results(study.path)).datasets
    exported = dataset.methods[0].operating_point.threshold
    folds = Section(study, dataset).entries[0].predictions
    assert exported not in [pytest.approx(expit(f.decision.point.threshold)) for f in folds]
    _, marker, line, _ = results.plot("calibration").axes[0].lines
    assert (marker.get_xdata()[0], line.get_xdata()[0]) == (exported, exported)
    assert f"above {exported:.3g}." in results.report().read_text()


def test_a_sweep_is_plotted_in_the_order_of_its_values(swept_study, results_of):
    results = results_of(swept_study)
    first = results.datasets[0]
    plot = results.plot("sweep", first.name, "cost_sensitive")
    (line,) = plot.named_lines()
    tests = [first.method(f"cost_sensitive tau={tau}").test for tau in (0, 1, 4)]
    assert line.get_ydata().tolist() == [test.objective for test in tests]
    assert [tuple(bar.get_ydata()) for bar in plot.ax.lines[:3]] == [
        test.objective_interval for test in tests
    ]
    assert [label.get_text() for label in plot.ax.get_xticklabels()] == ["0", "1", "4"]
    assert all(part in plot.note for part in ("not to scale", "the reference, plain"))

    lines = results.plot("sweep", "toy").named_lines()
    assert {name: line.get_ydata().tolist() for line, name in lines.items()} == {
        name: [each.method(name).test.objective for each in results.datasets]
        for name in results.method_names
    }
    with pytest.raises(InputError, match="3 plots of sweeps"):
        results.plot("sweep")


def test_two_keys_give_two_plots_and_names_become_rows(plain_study, results_of):
    results = results_of(plain_study)
    values = [{"loss": loss, "tau": tau} for loss in ("l2", "hinge") for tau in (1, 2)]
    methods = [
        method.model_copy(update={"swept": Swept(of="m", values=each)})
        for method, each in zip(results.datasets[0].methods, values, strict=True)
    ]
    dataset = results.datasets[0].model_copy(update={"methods": methods})
    loss, tau = sweeps_of(results.model_copy(update={"datasets": [dataset], "method_names": ()}))
    assert (list(loss.lines), list(tau.lines)) == (
        ["m tau=1", "m tau=2"],
        ["m loss=l2", "m loss=hinge"],
    )
    plot = loss.chart(styles_of(plain_study))
    assert [label.get_text() for label in plot.ax.get_yticklabels()] == ["l2", "hinge"]
    scores = [line.get_xdata() for line in plot.named_lines()]
    assert np.transpose(scores).ravel().tolist() == [method.test.objective for method in methods]


def test_differences_say_what_they_are_against(swept_study, plain_study, report_of, results_of):
    page = " ".join(html.unescape(report_of(swept_study)).split())
    assert ("vs plain" in page, "vs leader" in page) == (True, False)
    assert page.count("minus that of the reference, plain,") == 2
    assert page.count("Test recall against tau, for cost_sensitive") == 2
    assert "Test recall against rare_share, on toy" in page
    swept, plain = results_of(swept_study), results_of(plain_study)
    assert "minus the reference, plain" in swept.plot("differences", swept.datasets[0].name).note
    assert (
        f"minus the leader, {plain.datasets[0].methods[0].name}" in plain.plot("differences").note
    )
