from pathlib import Path

from inline import run_inline

ROOT = Path(__file__).parents[2]


def test_the_demo_has_a_clear_answer_where_the_makefile_looks_for_it(tmp_path):
    results = run_inline(ROOT / "examples/demo.yaml", tmp_path)
    (dataset,) = results.datasets
    assert dataset.verdict.startswith("Switch to linear: it beats the baseline")
    assert "The recall of 0.95 that you asked for held" in dataset.verdict
    assert "unclear" not in dataset.verdict + dataset.statistics
    recipe = (ROOT / "Makefile").read_text()
    assert f"report studies/{results.name}\n" in recipe
    assert f"exports/{dataset.name}," in recipe
