"""The model card: what an exported model is, and how well it can be expected to do."""

import json
from collections.abc import Iterator

from skewtune.data.schema import Schema
from skewtune.data.wording import LEAK
from skewtune.export.bundle import Bundle
from skewtune.export.promise import Promise, RowsUsed
from skewtune.export.story import escaped
from skewtune.results.expectation import Expectation
from skewtune.results.figures import SUBGROUP_FIGURES, other_way, subgroup_cells
from skewtune.results.scores import HeldOutScore
from skewtune.results.wording import ScoreFormat, misses, paragraph
from skewtune_trainables.decisions.arguments import cost_terms
from skewtune_trainables.decisions.metrics import METRICS
from skewtune_trainables.decisions.objectives import Objective, objective_title

CARD = "model_card.md"
MOST_COLUMNS_NAMED = 50
MOST_SUBGROUPS_NAMED = 100

_PROBABILITIES = (
    "Its probabilities were calibrated out of fold, for the class shares of the rows above. "
    "If the positive class is rarer or more common in your rows, give `--prevalence`. Its raw "
    "scores are not probabilities."
)
_NO_PROBABILITIES = "Its scores rank classes and rows. They are not calibrated probabilities."


def model_card(bundle: Bundle) -> str:
    story, contents = bundle.story, bundle.contents
    schema, test = contents.data_schema, contents.promise.test
    goal = contents.promise.goal(schema.classes)
    alerts = [note for note in story.warnings if note.startswith(LEAK)]
    warnings = [note for note in story.warnings if note not in alerts]
    if test and (missed := misses(test)):
        alerts.append(f"This model {missed}.")
    settings = bundle.config.params.items()
    blocks = [
        f"# {escaped(story.method)} on {escaped(story.dataset)}",
        *([f"**Warning:** {escaped(contents.shortfall)}"] if contents.shortfall else []),
        f"Predicts {escaped(schema.target)}. It is {story.origin}, from the study "
        f"{escaped(contents.study)} (skewtune {escaped(story.version)}).",
        *(f"**Warning:** {escaped(alert)}" for alert in alerts),
        *_verdict(bundle, goal),
        *_rows("Training rows", contents.training),
        *_rows("Rows for the calibration and the threshold", contents.calibration),
        "## Operating point",
        escaped(_operating_point(bundle, goal)),
        *_costs(goal),
        "## Score",
        *story.testing,
        *(_scores(bundle, test, goal) if test else []),
        *_baseline(contents.promise, goal),
        *(_savings(test) if test else []),
        *_subgroups(contents.promise, goal),
        "## Config",
        "These settings trained the model. Its decisions follow the operating point above.",
        _table(
            ["setting", "value"],
            [[escaped(key), escaped(json.dumps(value).strip('"'))] for key, value in settings],
        ),
        "## Inputs",
        _inputs(schema),
        *_preparation(schema),
        "## Limits",
        f"- {_PROBABILITIES if story.has_probabilities else _NO_PROBABILITIES}\n"
        "- The figures hold for rows like those above. Check new rows with `skewtune evaluate`."
        + "".join(f"\n- {escaped(warning)}" for warning in warnings),
    ]
    return "\n\n".join(blocks) + "\n"


def _verdict(bundle: Bundle, goal: Objective) -> Iterator[str]:
    story, promise = bundle.story, bundle.contents.promise
    answer, statistics = paragraph(story.caveat, story.untried), ""
    if story.verdict:
        answer, statistics = story.verdict.answer, story.verdict.statistics
    elif test := promise.test:
        number = ScoreFormat.of(goal.text, [test.objective])
        is_short = bool(bundle.contents.shortfall)
        expect = Expectation(
            test, goal, number, test.objective, promise.flagged_share, is_out_of_reach=is_short
        )
        expected = expect.score(), expect.rows(), expect.promise()
        answer = paragraph(story.caveat, *expected, story.untried)
        statistics = expect.tested("this model")
    if answer:
        yield "## Verdict"
        yield from map(escaped, filter(None, (answer, statistics)))


def _rows(title: str, rows: RowsUsed | None) -> Iterator[str]:
    if rows is None:
        return
    counts = rows.class_counts
    by_class = ", ".join(f"{count:,} of {name!r}" for name, count in counts.items())
    facts = {
        "source": ", ".join(rows.sources) or "data in memory",
        "rows": f"{sum(counts.values()):,}" + f": {by_class}" * (len(counts) <= 10),
        "period": rows.period and " to ".join(rows.period),
        "fingerprint of the source": rows.fingerprint,
    }
    yield f"## {title}"
    yield "\n".join(f"- {name}: {escaped(fact)}" for name, fact in facts.items() if fact)


def _operating_point(bundle: Bundle, goal: Objective) -> str:
    promise, placed_on = bundle.contents.promise, bundle.story.placed_on
    rule = "The class of the highest score is predicted."
    if placed_on:
        sure = f", with confidence {goal.confidence:g}" if goal.confidence else ""
        rule = f"The decision rule was chosen on {placed_on}, for the best {goal.title}{sure}."
    positive = goal.classes[goal.positive]
    if promise.threshold is not None:
        rule += f" A row is flagged as {positive!r} above a probability of {promise.threshold:.4g}."
    elif placed_on and bundle.contents.data_schema.roles.costs:
        rule += (
            f" A row is flagged as {positive!r} if its probability is above that row's cost of a "
            "false alarm, divided by the sum of its two costs."
        )
    return rule


def _costs(goal: Objective) -> Iterator[str]:
    if goal.name != "cost":
        return
    if not (terms := cost_terms(goal.argument)):
        assert goal.costs is not None
        names = list(map(escaped, goal.classes))
        rows = [[n, *(f"{c:g}" for c in row)] for n, row in zip(names, goal.costs, strict=True)]
        yield _table(["cost, by true class and prediction", *names], rows)
        return
    miss, false_alarm = (
        f"the row's {escaped(term)}" if isinstance(term, str) else f"{term:g}" for term in terms
    )
    yield f"A miss costs {miss}, and a false alarm {false_alarm}."


def _scores(bundle: Bundle, test: HeldOutScore, goal: Objective) -> Iterator[str]:
    promise, share = bundle.contents.promise, ScoreFormat()
    metric, score = escaped(goal.title), ScoreFormat.of(goal.text, [test.objective])
    others = [
        [objective_title(name), share(value), share.span(getattr(test, f"{name}_interval"))]
        for name in (*METRICS, "mcc", "log_loss")
        if name != goal.text and (value := getattr(test, name)) is not None
    ]
    yield _table(
        ["metric", "test", "95 % interval"],
        [[metric, score(test.objective), score.span(test.objective_interval)], *others],
    )
    yield _table(
        ["class", "test rows", "test recall", "95 % interval", "precision", "95 % interval"],
        [
            [
                *(escaped(name), f"{rows:,}"),
                *(share(test.recall[name]), share.span(test.recall_interval[name])),
                *(share(test.precision[name]), share.span(test.precision_interval[name])),
            ]
            for name, rows in test.rows.items()
            if rows
        ],
    )
    if promise.corrected is not None:
        yield (
            "It led other methods on these test rows, and a leader's score can be lucky. "
            f"Corrected for that, expect {metric} of about {score(promise.corrected)}."
        )


def _baseline(promise: Promise, goal: Objective) -> Iterator[str]:
    if not ((baseline := promise.baseline) and promise.test):
        return
    positive, share = goal.classes[goal.positive], ScoreFormat()
    score = ScoreFormat.of(goal.text, [promise.test.objective])
    rows = [
        [name, score(t.objective), *map(share, (t.recall[positive], t.precision[positive], t.auc))]
        for name, t in (("this model", promise.test), ("baseline", baseline.test))
    ]
    yield "## Baseline"
    yield escaped(baseline.sentence(goal.text))
    yield _table(["on the same rows", escaped(goal.title), "recall", "precision", "AUC"], rows)


def _savings(test: HeldOutScore) -> Iterator[str]:
    if not test.savings:
        return
    number, rows = ScoreFormat.of("cost", [each.cost for each in test.savings.values()]), []
    for name, each in test.savings.items():
        share = "" if each.share is None else f"{each.share:.1%}"
        figures = number(each.cost), number(each.total), number.span(each.total_interval), share
        rows.append([other_way(name), *figures])
    yield "## Savings"
    yield _table(["on the test rows, against", "its cost", "saved", "95 % interval", "share"], rows)


def _subgroups(promise: Promise, goal: Objective) -> Iterator[str]:
    if not promise.subgroups:
        return
    positive = goal.classes[goal.positive]
    rows = [
        [
            escaped(each.column),
            escaped(each.value),
            f"{each.rows:,}",
            *subgroup_cells(each, positive),
        ]
        for each in promise.subgroups[:MOST_SUBGROUPS_NAMED]
    ]
    yield "## Subgroups"
    yield from (f"**Warning:** {escaped(sentence)}" for sentence in promise.worse_off)
    yield f"The figures are for class {escaped(repr(positive))}, with 95 % intervals."
    yield _table(["column", "value", "test rows", *SUBGROUP_FIGURES], rows)
    if more := len(promise.subgroups) - len(rows):
        yield f"`export.json` has {more:,} more."


def _inputs(schema: Schema) -> str:
    if schema.image_shape:
        return "Images of {} channels, {} by {} pixels.".format(*schema.image_shape)
    rows = [[escaped(column.name), column.type] for column in schema.columns]
    if (more := len(rows) - MOST_COLUMNS_NAMED) > 0:
        rows[MOST_COLUMNS_NAMED:] = [[f"{more:,} more, listed in `export.json`", ""]]
    return _table(["column", "type"], rows)


def _preparation(schema: Schema) -> Iterator[str]:
    """What the columns do beyond their types, and what `predict` does that no ONNX graph holds."""
    for name, direction in schema.roles.monotone.items():
        never = "falls" if direction == "increasing" else "rises"
        yield f"Monotone: the positive class's probability never {never} as {escaped(name)} rises."
    if weight := schema.roles.weight:
        yield f"Rows are weighted by {escaped(weight)}, so the figures describe the population."
    if any(column.type == "date" for column in schema.columns):
        yield "If you use the ONNX graph, you must turn each date into its calendar numbers first."
    if encoder := schema.encoder:
        revision = f" at revision `{escaped(encoder.revision)}`" if encoder.revision else ""
        yield (
            f"{'Images are' if schema.image_shape else 'Text is'} embedded by "
            f"{escaped(encoder.name)}{revision}, with the checksum `{encoder.checksum}`. The "
            "export does not hold that model: `predict` finds it by its name, and an ONNX graph "
            "takes its embeddings."
        )


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
