from rich.console import Console

from inline import run_inline
from skewtune.report.leaderboard import summary
from tutorials.pages import BLOCK, ROOT
from tutorials.quotes import mismatches


def test_the_demo_has_the_readmes_answer_where_the_makefile_looks_for_it(tmp_path):
    results = run_inline(ROOT / "examples/demo.yaml", tmp_path)
    (dataset,) = results.datasets
    terminal = Console(width=80, record=True)
    terminal.print(summary(results))
    readme = (ROOT / "README.md").read_text()
    (quote,) = (block["body"] for block in BLOCK.finditer(readme) if block["language"] == "text")
    assert mismatches(quote, terminal.export_text(), readme) == []
    assert "unclear" not in dataset.verdict + dataset.statistics
    recipe = (ROOT / "Makefile").read_text()
    assert f"report studies/{results.name}\n" in recipe
    assert f"exports/{dataset.name}," in recipe
