"""Results to work with in Python: as DataFrames, plots and models."""

import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pandas as pd

from skewtune.api.export import export_study
from skewtune.api.notebook import MOST_DATASETS_SHOWN, results_html
from skewtune.common.errors import InputError
from skewtune.common.paths import user_path
from skewtune.data import load_dataset
from skewtune.data.typed import typed_labels
from skewtune.data.wording import listed
from skewtune.export.loading import ExportedModel, probability_column, restore_model
from skewtune.export.winner import Winner, finished_winners
from skewtune.report import phrases
from skewtune.report.matrix import matrix_records, matrix_table
from skewtune.report.metric_columns import chosen_metrics
from skewtune.report.tables import subgroup_rows, table_rows
from skewtune.results import build
from skewtune.results.entry import Entry
from skewtune.results.model import DatasetResult
from skewtune.results.model import Results as StoredResults
from skewtune.spec.dataset import DatasetSpec, local_path
from skewtune.spec.validation import validated
from skewtune.store.directory import StudyDirectory
from skewtune.store.manifest import BASELINE
from skewtune_trainables.arrays import Ints
from skewtune_trainables.own_code import GIVEN

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NO_ORIGINS = (
    "This study did not record each row's position in your table. In place of `row`, `kept_row` "
    "is the position among the rows that it used. Run it again to get `row`: that trains nothing."
)


class Results(StoredResults, frozen=True):
    """A study's results. Its attributes are the keys of `skewtune results --json`.

    Example:
        >>> results = skewtune.run("builtin:pid")
        >>> print(results.datasets[0].verdict)
    """

    def leaderboard(self, dataset: str | None = None, metrics: str | None = None) -> pd.DataFrame:
        """A row for each method, as `skewtune results --format csv` gives it.

        Args:
            dataset: The data set's name. By default, all data sets.
            metrics: Comma-separated metrics, or `"all"`, to show in place of the usual columns.

        Example:
            >>> results.leaderboard(metrics="sensitivity,precision")
        """
        chosen = chosen_metrics(metrics, self.datasets) if metrics else None
        table = pd.DataFrame(table_rows(self, chosen))
        if dataset is None:
            return table
        return table[table["dataset"] == self.dataset(dataset).name].reset_index(drop=True)

    @overload
    def matrix(self, metrics: str | None = None, *, format: None = None) -> pd.DataFrame: ...
    @overload
    def matrix(self, metrics: str | None = None, *, format: str) -> str: ...
    def matrix(self, metrics: str | None = None, *, format: str | None = None) -> Any:
        """Data sets by methods, with mean ranks, as `skewtune results --matrix` gives it.

        Args:
            metrics: Comma-separated metrics, or `"all"`. By default, the objective.
            format: `latex`, `markdown` or `csv`, for text in place of a DataFrame.

        Example:
            >>> print(results.matrix("gmean,auc", format="latex"))
        """
        chosen = chosen_metrics(metrics, self.datasets) if metrics else None
        if format is not None:
            return matrix_table(self, format, chosen)
        names, *rows = matrix_records(self, chosen)
        return pd.DataFrame(rows, columns=list(map(str, names)))

    def subgroups(self) -> pd.DataFrame:
        """A row for each method and subgroup, as `skewtune results --subgroups` gives it.

        Example:
            >>> results.subgroups().query("worse_off")
        """
        return pd.DataFrame(subgroup_rows(self))

    def trials_frame(self, dataset: str | None = None, method: str | None = None) -> pd.DataFrame:
        """A row for each config of each search, with its validation score and its settings.

        Args:
            dataset: The data set's name. By default, all data sets.
            method: The method's name. By default, all methods.

        Example:
            >>> results.trials_frame(method="cost_sensitive").plot.scatter("tau", "validation")
        """
        rows: list[dict[str, Any]] = []
        for result in self.datasets if dataset is None else [self.dataset(dataset)]:
            name = method and result.method(method).name
            for entry in build.ranked_entries(self._directory, result):
                if name in (None, entry.method.name):
                    rows += _trial_rows(entry)
        return pd.DataFrame(rows)

    def predictions(self, dataset: str | None = None, method: str | None = None) -> pd.DataFrame:
        """Each test row's `row`, `fold`, `label`, `prediction`, probabilities and any `id`.

        `row` is its position, from 0, in the table or test file that it came from. If rows of
        both are tested, the column `in_test_file` tells which.

        Args:
            dataset: The data set's name, if the study has several.
            method: The method's name. By default, the leader.

        Example:
            >>> results.predictions().query("label != prediction")
        """
        result = self._one(dataset)
        if method == BASELINE and result.baseline:
            entries = build.ranked_entries(self._directory, result)
            entry = next(each for each in entries if each.method.is_baseline)
        else:
            entry = self._winner(dataset, method).entry
        if not entry.predictions:
            raise InputError("The study has no test rows: its evaluation is 'none'.")
        splits = entry.directory.splits(entry.dataset.name)
        labels, ids = splits.labels, splits.roles.ids
        schema, tables = entry.dataset.data_schema, []
        classes = typed_labels(schema.classes, schema.label_type)
        drawn = [f"draw{number + 1}" for number in range(len(entry.predictions))]
        folds = drawn if entry.draws else [outer.name for outer in entry.dataset.folds]
        for outer, fold in zip(folds, entry.predictions, strict=False):
            columns = {"row": fold.rows, "fold": outer, "label": classes[labels[fold.rows]]}
            columns["prediction"] = classes[fold.predicted]
            if (logs := fold.log_probabilities) is not None:
                names = map(probability_column, schema.classes)
                columns |= zip(names, np.exp(logs).T, strict=True)
            tables.append(pd.DataFrame(columns))
        table = pd.concat(tables).sort_values("row", kind="stable", ignore_index=True)
        if ids is not None and (name := schema.roles.id):
            named = ids[table["row"]]
            named = np.char.decode(named) if named.dtype.kind == "S" else named
            table.insert(0, f"{name}_id" if name in table else name, named)
        if (origins := _origins(entry)) is None:
            logging.getLogger("skewtune").warning(_NO_ORIGINS)
            return table.rename(columns={"row": "kept_row"})
        in_test_file, table["row"] = origins[table["row"]].T.astype(np.int64)
        if in_test_file.any() and not in_test_file.all():
            table.insert(1, "in_test_file", in_test_file.astype(bool))
        return table

    def model(
        self,
        dataset: str | None = None,
        method: str | None = None,
        *,
        objective: Any = None,
        positive: Any = None,
        confidence: float | None = None,
        trust_code: bool = False,
        label_type: Any = None,
    ) -> ExportedModel:
        """The trained model, as `export` and then `load_model` would give it.

        Args:
            dataset: The data set's name, if the study has several.
            method: The method's name. By default, the leader.
            objective: Moves the operating point, with no training. By default, the study's.
            positive: The class that the objective flags.
            confidence: The probability with which the objective's floor must hold.
            trust_code: Whether to import the module of a network or estimator of your own.
            label_type: What `predict` turns the classes into. By default, their own type.

        Example:
            >>> results.model(objective="recall_at_precision=0.8").predict(new_rows)
        """
        winner = self._winner(dataset, method).moved_to(objective, positive, confidence)
        if winner.shortfall:
            logging.getLogger("skewtune").warning(winner.shortfall)
        restored = restore_model(winner.saved_model, trust_code or _given(winner), Path.cwd())
        return ExportedModel(restored, winner.contents, label_type)

    def export(
        self,
        folder: str | os.PathLike[str],
        dataset: str | None = None,
        method: str | None = None,
        **options: Any,
    ) -> Path:
        """Writes the best config, its model and a model card, as `skewtune export` does.

        Args:
            folder: Where to write. Each data set gets a subfolder.
            dataset: The data set's name. By default, all data sets.
            method: The method's name. By default, the leader.
            **options: `objective`, `positive`, `confidence`, `register`, `optuna`, `trust_code`.

        Returns:
            The first data set's subfolder.

        Example:
            >>> model = skewtune.load_model(results.export("exports"))
        """
        options |= {"method": method, "dataset": dataset}
        exported = export_study(Path(self.directory), Path(folder), **options)
        for note in exported.notes:
            logging.getLogger("skewtune").warning(note)
        return Path(exported.datasets[0].folder or folder)

    def plot(
        self,
        kind: str = "scores",
        dataset: str | None = None,
        method: str | None = None,
        *,
        data: Any = None,
    ) -> "Figure":
        """One of the report's plots, as a matplotlib figure.

        Args:
            kind: `scores`, `differences`, `roc`, `precision_recall`, `calibration`, `cost`,
                `curves`, `sweep` or `importance`.
            dataset: The data set's name, if the study has several.
            method: The method's name. By default, all methods, or the leader for `importance`.
            data: The study's DataFrame, for an importance that its run did not store.

        Example:
            >>> results.plot("precision_recall").savefig("pr.pdf")
        """
        from skewtune.api.explain import importance_of
        from skewtune.report import figures

        if kind == "sweep":
            return figures.sweep_plot(self._directory, self, dataset, method)
        if kind == "importance":
            winner = self._winner(dataset, method)
            return figures.importance_plot(importance_of(winner, _given(winner), data))
        result = self._one(dataset)
        return figures.plot(kind, self._directory, result, method and result.method(method).name)

    def report(
        self,
        to: str | os.PathLike[str] | None = None,
        figures: str | os.PathLike[str] | None = None,
    ) -> Path:
        """Writes the HTML report, as `skewtune report` does.

        Args:
            to: The file to write. By default, `report.html` in the study directory.
            figures: A folder that also gets each plot as PDF and PNG, for a paper.

        Returns:
            The report's path.

        Example:
            >>> results.report(figures="figures")
        """
        from skewtune.report.files import write_report

        page, folder = (None if path is None else user_path(path) for path in (to, figures))
        return write_report(self._directory, page, folder, self.reference).path

    def __repr__(self) -> str:
        leaders = [
            f"{dataset.name}: {dataset.selected.method if dataset.selected else 'no leader'}"
            for dataset in self.datasets[:MOST_DATASETS_SHOWN]
        ]
        more = ["..."] * (len(self.datasets) > MOST_DATASETS_SHOWN)
        return f"<Results of {self.name}, {phrases.progress(self)}; {', '.join(leaders + more)}>"

    __str__ = __repr__

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        return results_html(self, self.leaderboard())

    @property
    def _directory(self) -> StudyDirectory:
        return StudyDirectory(self.directory)

    def _one(self, dataset: str | None) -> DatasetResult:
        if dataset is None and len(self.datasets) > 1:
            names = listed(each.name for each in self.datasets)
            raise InputError(f"The study has several data sets. Set dataset to one of {names}.")
        return self.dataset(self.datasets[0].name if dataset is None else dataset)

    def _winner(self, dataset: str | None, method: str | None) -> Winner:
        directory, result = self._directory, self._one(dataset)
        known = (
            self if directory.manifest.id == self.id and _is_current(result, directory) else None
        )
        (winner,) = finished_winners(directory, method, result.name, known).values()
        assert winner
        return winner


def _origins(entry: Entry) -> Ints | None:
    """Where the study has not recorded them, its own files tell, if they are here and the same."""
    plan, origins = entry.dataset, entry.directory.splits(entry.dataset.name).origins
    paths = [plan.source[key] for key in ("path", "test_path") if key in plan.source]
    if origins is None and paths and all(map(local_path, paths)) and not plan.data_schema.encoder:
        with suppress(InputError):
            data = load_dataset(validated(DatasetSpec, plan.source), plan.data_schema.conventions)
            return data.origins if data.fingerprint == plan.fingerprint else None
    return origins


def _trial_rows(entry: Entry) -> Iterator[dict[str, Any]]:
    for search, rounds in entry.rounds.items():
        for trial in (trial for record in rounds for trial in record.trials):
            row = {**search._asdict(), "trial": trial.number, "state": trial.state}
            row |= {"validation": trial.score, "best_epoch": trial.best_epoch}
            yield row | {f"param_{k}" if k in row else k: v for k, v in trial.params.items()}


def _is_current(result: DatasetResult, directory: StudyDirectory) -> bool:
    """Not if the study has gone on since."""
    plan, status = directory.manifest.dataset(result.name), directory.status()
    entries = (Entry(directory, status, plan, method) for method in plan.methods)
    stored = {
        e.method.name: (e.state, e.trials_done, e.winner and e.winner[1].params) for e in entries
    }
    return stored == {m.name: (m.state, m.trials_done, m.best_params) for m in result.methods}


def _given(winner: Winner) -> bool:
    """Code that was handed over as an object in this very process needs no further trust."""
    return winner.contents.own_network in GIVEN


def load_results(directory: str | Path, reference: str | None = None) -> Results:
    """Reads a study's results, finished or not. It needs no data.

    Args:
        directory: The study directory, as `run` or `skewtune fetch` wrote it.
        reference: The method that differences and tests are against. By default, the study's.

    Example:
        >>> skewtune.load_results("studies/claims").leaderboard()
    """
    return Results(**dict(build.load_results(directory, reference)))
