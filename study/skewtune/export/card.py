"""The model card: what an exported model is, and how well it can be expected to do."""

import json
import re

from skewtune.comparison import METRIC_NAMES
from skewtune.comparison.model import HeldOutScore, Interval
from skewtune.data.wording import counted
from skewtune.export.winner import Winner

CARD = "model_card.md"
MOST_COLUMNS_NAMED = 50

_TESTED_ON = {
    "nested": "Nested cross-validation: every row was scored by a search that never saw it. That "
    "tests the procedure. This model comes from one more search, on all rows.",
    "holdout": "Held-out rows, which took no part in training or in the choice of the config.",
    "given": "The data's own test set, which took no part in training or in the choice of the "
    "config.",
}


def model_card(winner: Winner) -> str:
    dataset, method, manifest = winner.dataset, winner.method, winner.manifest
    warnings = [*dataset.notes, *dataset.warnings, *method.notes]
    blocks = [
        f"# {_text(method.name)} on {_text(dataset.name)}",
        f"Predicts {_text(dataset.target)}. It is the best of {counted(method.trials, 'config')} "
        f"of the method `{method.method}` on {dataset.rows:,} rows, "
        f"in the study {_text(manifest.id)} (skewtune {_text(manifest.versions['skewtune'])}).",
        "## Score",
        *(_tested(winner, method.test) if method.test else _untested(winner)),
        "## Config",
        _table(
            ["setting", "value"],
            [[key, _text(json.dumps(v).strip('"'))] for key, v in winner.config.params.items()],
        ),
        "## Inputs",
        _inputs(winner),
        "## Limits",
        "- Its scores rank classes and rows. They are not calibrated probabilities.\n"
        "- The figures hold for rows like those of the study."
        + "".join(f"\n- {_text(warning)}" for warning in warnings),
    ]
    return "\n\n".join(blocks) + "\n"


def _tested(winner: Winner, test: HeldOutScore) -> list[str]:
    objective, dataset = winner.config.objective, winner.dataset
    intervals = {"gmean": test.gmean_interval, objective: test.objective_interval}
    blocks = [
        _TESTED_ON[dataset.evaluation],
        _table(
            ["metric", "test", "95 % interval"],
            [
                [name, f"{getattr(test, key):.3f}", _span(intervals.get(key))]
                for key, name in METRIC_NAMES.items()
            ],
        ),
        _table(
            ["class", "rows in the data", "test recall", "95 % interval"],
            [
                [_text(name), f"{dataset.class_counts[name]:,}", f"{recall:.3f}", _span(span)]
                for name, recall in test.recall.items()
                for span in [test.recall_interval[name]]
            ],
        ),
    ]
    selected, rivals = dataset.selected, sum(bool(method.test) for method in dataset.methods)
    if selected and selected.test and selected.method == winner.method.name and rivals > 1:
        blocks.append(
            f"It led {rivals} methods on these test rows, which flatters it. With that luck taken "
            f"out, expect {METRIC_NAMES[objective]} of about {selected.test[objective]:.3f}."
        )
    return blocks


def _untested(winner: Winner) -> list[str]:
    objective = winner.config.objective
    return [
        f"The study had no test rows, so there is no honest score. Its validation "
        f"{METRIC_NAMES[objective]} of {winner.record.validation[objective]:.3f} flatters it: "
        "the config and the epoch were picked on those rows."
    ]


def _inputs(winner: Winner) -> str:
    schema = winner.plan.data_schema
    if schema.image_shape:
        return "Images of {} channels, {} by {} pixels.".format(*schema.image_shape)
    rows = [[_text(column.name), column.type] for column in schema.columns]
    if (more := len(rows) - MOST_COLUMNS_NAMED) > 0:
        rows[MOST_COLUMNS_NAMED:] = [[f"{more:,} more, listed in `export.json`", ""]]
    return _table(["column", "type"], rows)


def _span(interval: Interval | None) -> str:
    return "{:.3f} to {:.3f}".format(*interval) if interval else ""


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _text(text: str) -> str:
    """Markdown shows it as it is, on one line. An underscore inside a word needs no escape."""
    return re.sub(r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
