"""The model card: what an exported model is, and how well it can be expected to do."""

import json
import re

from skewtune.comparison.model import HeldOutScore
from skewtune.comparison.wording import ScoreFormat, misses
from skewtune.data.wording import LEAK, counted
from skewtune.export.winner import Winner
from skewtune_trainables.decisions.metrics import METRICS
from skewtune_trainables.decisions.objectives import objective_title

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
    alerts = [note for note in dataset.notes if note.startswith(LEAK)]
    warnings = [n for n in (*dataset.notes, *dataset.warnings, *method.notes) if n not in alerts]
    if method.test and (missed := misses(method.test)):
        alerts.append(f"This model {missed}.")
    settings = method.best_params or {}
    blocks = [
        f"# {_text(method.name)} on {_text(dataset.name)}",
        f"Predicts {_text(dataset.target)}. It is the best of {counted(method.trials, 'config')} "
        f"of the method `{method.method}` on {dataset.rows:,} rows, "
        f"in the study {_text(manifest.id)} (skewtune {_text(manifest.versions['skewtune'])}).",
        *(f"**Warning:** {_text(alert)}" for alert in alerts),
        "## Score",
        *(_tested(winner, method.test) if method.test else _untested(winner)),
        "## Config",
        _table(
            ["setting", "value"],
            [[_text(key), _text(json.dumps(v).strip('"'))] for key, v in settings.items()],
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
    objective, dataset = winner.manifest.settings.objective, winner.dataset
    metric, score = _text(objective_title(objective)), ScoreFormat.of(objective, [test.objective])
    share = ScoreFormat()
    intervals = {"gmean": share.span(test.gmean_interval)}
    others = [
        [title, share(getattr(test, name)), intervals.get(name, "")]
        for name, title in zip(METRICS, map(objective_title, METRICS), strict=True)
        if name != objective
    ]
    blocks = [
        _TESTED_ON[dataset.evaluation],
        _table(
            ["metric", "test", "95 % interval"],
            [[metric, score(test.objective), score.span(test.objective_interval)], *others],
        ),
        _table(
            ["class", "test rows", "test recall", "95 % interval"],
            [
                [_text(name), f"{test.rows[name]:,}", share(recall), share.span(span)]
                for name, recall in test.recall.items()
                for span in [test.recall_interval[name]]
                if test.rows[name]
            ],
        ),
    ]
    selected, rivals = dataset.selected, sum(bool(method.test) for method in dataset.methods)
    if selected and selected.test and selected.method == winner.method.name and rivals > 1:
        blocks.append(
            f"It led {rivals} methods on these test rows, so its score is optimistically biased. "
            f"Corrected for that, expect {metric} of about {score(selected.test[objective])}."
        )
    return blocks


def _untested(winner: Winner) -> list[str]:
    objective, validation = winner.manifest.settings.objective, winner.method.validation
    assert validation
    score = ScoreFormat.of(objective, [validation.objective])(validation.objective)
    return [
        f"The study had no test rows. Its validation {_text(objective_title(objective))} of "
        f"{score} is optimistically biased: the config was picked on those rows."
    ]


def _inputs(winner: Winner) -> str:
    schema = winner.plan.data_schema
    if schema.image_shape:
        return "Images of {} channels, {} by {} pixels.".format(*schema.image_shape)
    rows = [[_text(column.name), column.type] for column in schema.columns]
    if (more := len(rows) - MOST_COLUMNS_NAMED) > 0:
        rows[MOST_COLUMNS_NAMED:] = [[f"{more:,} more, listed in `export.json`", ""]]
    return _table(["column", "type"], rows)


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _text(text: str) -> str:
    """Markdown shows it as it is, on one line. An underscore inside a word needs no escape."""
    return re.sub(r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
