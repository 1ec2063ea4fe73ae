"""The model card: what an exported model is, and how well it can be expected to do."""

import json
import re
from collections.abc import Iterator

import numpy as np

from skewtune.data.schema import Schema
from skewtune.data.wording import LEAK, counted
from skewtune.export.winner import Winner
from skewtune.results.scores import HeldOutScore
from skewtune.results.wording import ScoreFormat, both_sides, in_rows, misses
from skewtune.store.manifest import FINAL_FOLD
from skewtune_trainables.decisions.metrics import METRICS
from skewtune_trainables.decisions.objectives import objective_title

CARD = "model_card.md"
MOST_COLUMNS_NAMED = 50

_TESTED_ON = {
    "nested": "Nested cross-validation: every row was scored by a search that never saw it.",
    "holdout": "Held-out rows, which took no part in training or in the choice of the config.",
    "given": "The data's own test set, which took no part in training or in the choice of the "
    "config.",
}
_BY_TIME = "Split by {}: each test row was scored by a model that learnt from earlier rows only."
_TESTED = "This is the very model that was tested."
_NOT_TESTED = (
    "**This is not the model that was tested.** The scores are those of the procedure that made it."
)
_SEARCHED_AGAIN = "It comes from one more search, on all rows, the test rows included."
_REFITTED = (
    "It was refitted after its probabilities and its operating point had been set on the scores "
    "of other models, so check both on recent rows."
)
_PROBABILITIES = (
    "Its probabilities were calibrated out of fold, for the classes' shares in the study. Where "
    "the positive class is rarer or commoner, give `--prevalence`. Its scores are no probabilities."
)
_NO_PROBABILITIES = "Its scores rank classes and rows. They are not calibrated probabilities."


def model_card(winner: Winner) -> str:
    dataset, method, manifest = winner.dataset, winner.method, winner.manifest
    alerts = [note for note in dataset.notes if note.startswith(LEAK)]
    warnings = [n for n in (*dataset.notes, *dataset.warnings, *method.notes) if n not in alerts]
    if method.test and (missed := misses(method.test)):
        alerts.append(f"This model {missed}.")
    settings = method.best_params or {}
    origin = f"the best of {counted(method.trials, 'config')} of the method `{method.method}`"
    origin = "a blend of the best configs" if winner.entry.method.is_blend else origin
    blocks = [
        f"# {_text(method.name)} on {_text(dataset.name)}",
        *([f"**Warning:** {_text(winner.shortfall)}"] if winner.shortfall else []),
        f"Predicts {_text(dataset.target)}. It is {origin} on {dataset.rows:,} rows, "
        f"in the study {_text(manifest.id)} (skewtune {_text(manifest.versions['skewtune'])}).",
        *(f"**Warning:** {_text(alert)}" for alert in alerts),
        "## Operating point",
        _text(_operating_point(winner)),
        "## Score",
        *(_tested(winner, method.test) if method.test else _untested(winner)),
        "## Config",
        _table(
            ["setting", "value"],
            [[_text(key), _text(json.dumps(v).strip('"'))] for key, v in settings.items()],
        ),
        "## Inputs",
        _inputs(winner),
        *_preparation(winner.plan.data_schema),
        "## Limits",
        f"- {_PROBABILITIES if winner.entry.exported_decision else _NO_PROBABILITIES}\n"
        "- The figures hold for rows like those of the study."
        + "".join(f"\n- {_text(warning)}" for warning in warnings),
    ]
    return "\n\n".join(blocks) + "\n"


def _operating_point(winner: Winner) -> str:
    objective, point, test = (
        winner.entry.objective,
        winner.method.operating_point,
        winner.method.test,
    )
    rule = "The class of the highest score is predicted."
    if point:
        sure = f", with confidence {objective.confidence:g}" if objective.confidence else ""
        rule = f"It was placed on out-of-fold scores, for the best {objective.title}{sure}."
    if point and point.threshold is not None:
        positive = objective.classes[objective.positive]
        rule += f" A row is flagged as {positive!r} above a probability of {point.threshold:.4g}."
    share = winner.method.flagged_share
    expected = [both_sides(test, objective), in_rows(test, objective, share)] if test else []
    return " ".join([rule, *expected])


def _tested(winner: Winner, test: HeldOutScore) -> list[str]:
    objective, dataset = winner.entry.objective.text, winner.dataset
    metric, score = _text(objective_title(objective)), ScoreFormat.of(objective, [test.objective])
    share = ScoreFormat()
    others = [
        [objective_title(name), share(value), share.span(getattr(test, f"{name}_interval"))]
        for name in (*METRICS, "mcc", "log_loss")
        if name != objective and (value := getattr(test, name)) is not None
    ]
    blocks = [
        _BY_TIME.format(_text(dataset.time)) if dataset.time else _TESTED_ON[dataset.evaluation],
        " ".join(_relation_to_test(winner)),
        _table(
            ["metric", "test", "95 % interval"],
            [[metric, score(test.objective), score.span(test.objective_interval)], *others],
        ),
        _table(
            ["class", "test rows", "test recall", "95 % interval", "precision", "95 % interval"],
            [
                [
                    *(_text(name), f"{rows:,}"),
                    *(share(test.recall[name]), share.span(test.recall_interval[name])),
                    *(share(test.precision[name]), share.span(test.precision_interval[name])),
                ]
                for name, rows in test.rows.items()
                if rows
            ],
        ),
    ]
    selected, rivals = dataset.selected, sum(bool(method.test) for method in dataset.methods)
    led = selected and selected.method == winner.method.name and not winner.entry.moved
    favoured = winner.entry.method.is_blend and dataset.budget == "unequal"
    if led and selected and selected.test and rivals > 1 and not favoured:
        blocks.append(
            f"It led {rivals} methods on these test rows, so its score is optimistically biased. "
            f"Corrected for that, expect {metric} of about {score(selected.test[objective])}."
        )
    return blocks


def _relation_to_test(winner: Winner) -> list[str]:
    search = winner.entry.exported_search
    splits = winner.entry.directory.splits(search.dataset)
    last, validated = splits.inner_folds(search.fold)[-1], splits.validation_rows(search.fold)
    sentences = [_NOT_TESTED, _SEARCHED_AGAIN] if search.fold == FINAL_FOLD else [_TESTED]
    saw_all_rows = last.is_refit and np.isin(validated, last.train).all()
    return [*sentences, _REFITTED] if saw_all_rows else sentences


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


def _preparation(schema: Schema) -> Iterator[str]:
    """What `predict` does that no ONNX graph holds."""
    if any(column.type == "date" for column in schema.columns):
        yield "An ONNX graph leaves it to its caller to turn each date into its calendar numbers."
    if encoder := schema.encoder:
        revision = f" at revision `{_text(encoder.revision)}`" if encoder.revision else ""
        yield (
            f"{'Images are' if schema.image_shape else 'Text is'} embedded by "
            f"{_text(encoder.name)}{revision}, with the checksum `{encoder.checksum}`. The export "
            "does not hold that model: `predict` finds it by its name, and an ONNX graph takes "
            "its embeddings."
        )


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _text(text: str) -> str:
    """Markdown shows it as it is, on one line. An underscore inside a word needs no escape."""
    return re.sub(r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
