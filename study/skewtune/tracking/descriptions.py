"""The descriptions of an experiment, a run and a registered version, which are Markdown."""

import hashlib
import re
from collections.abc import Iterable

from skewtune.results.model import DatasetResult, Results

DESCRIPTION = "mlflow.note.content"
LONGEST = 4900
"""MLflow takes 5,000 characters for a version's. The rest is for the checksum."""
UNFINISHED = "The study has not ended, so this page shows its best configs so far."
SUPERSEDED = "More trials found a better config. This run stays because its model is registered."

_MARKUP = re.compile(r"[\\`*\[\]<>|&~#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)|(?<=www)\.|^[-+]")


def description(paragraphs: Iterable[str]) -> str:
    """Plain text that ends in a hidden checksum, by which a user's edit is known."""
    text = "\n\n".join(_escaped(each) for each in paragraphs if each)
    if len(text) > LONGEST:
        text = f"{text[:LONGEST].rpartition(' ')[0]} ..."
    return _with_checksum(text)


def should_replace(present: str | None, wanted: str) -> bool:
    """Not if a user wrote or edited the one that is there."""
    if not present:
        return True
    return present != wanted and present == _with_checksum(present.rpartition("\n\n")[0])


def of_dataset(dataset: DatasetResult) -> str:
    return description([dataset.verdict, dataset.statistics])


def of_study(results: Results | None) -> str:
    if results is None:
        return description([UNFINISHED])
    if len(results.datasets) == 1:
        return of_dataset(results.datasets[0])
    verdicts = [f"{dataset.name}: {dataset.verdict}" for dataset in results.datasets]
    return description([results.ranking.verdict if results.ranking else "", *verdicts])


def _with_checksum(text: str) -> str:
    return f"{text}\n\n<!-- skewtune {hashlib.sha256(text.encode()).hexdigest()[:8]} -->"


def _escaped(text: str) -> str:
    """By character references, since MLflow's Markdown has no backslash escape for `<`."""
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", " ".join(text.split()))
