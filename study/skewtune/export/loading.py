"""An exported model, ready to predict."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skewtune.common.errors import InputError
from skewtune.data.cells import as_text
from skewtune.data.formats.frames import from_records
from skewtune.data.new_rows import NewRows, RowReader
from skewtune.data.plain_rows import PlainRows
from skewtune.data.row_stream import RowStream
from skewtune.data.schema import Schema
from skewtune.data.typed import typed_labels
from skewtune.data.wording import listed
from skewtune.export.folder import Contents, ExportFolder
from skewtune.export.reasons import checked_top, reasons_table
from skewtune.spec.dataset import ReadOptions
from skewtune.spec.validation import validated
from skewtune.store import migrate
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.own_code import CodeError, importable
from skewtune_trainables.predictor import ModelError
from skewtune_trainables.predictors.decided import Decided
from skewtune_trainables.predictors.files import Saved

if TYPE_CHECKING:
    from skewtune.export.evaluating import Evaluation

PREDICTION = "prediction"
PART_CELLS = 2**21
"""Of the inputs and answers that are held at a time."""

logger = logging.getLogger("skewtune")


class ExportedModel:
    """What `load_model` returns. To scikit-learn it is a fitted, frozen classifier.

    Example:
        >>> model = skewtune.load_model("exports/payments")
        >>> model.predict({"amount": 120.5, "country": "NL"})
    """

    def __init__(
        self,
        model: Decided,
        contents: Contents,
        label_type: Callable[[str], Any] | None = None,
        trusts_code: bool = False,
        folder: Path | None = None,
    ) -> None:
        self.folder = folder
        self.decided, self.contents, self.trusts_code = model, contents, trusts_code
        self.schema = contents.data_schema
        self.classes = self.schema.classes
        """The classes as text, in the order of the scores and probabilities."""
        self.columns = tuple(column.name for column in self.schema.columns)
        try:
            self.classes_ = typed_labels(self.classes, label_type or self.schema.label_type)
            """The classes as `predict` gives them: by default, in the type that went in."""
        except ValueError:
            raise InputError(
                f"label_type: it does not fit the classes {listed(self.classes)}."
            ) from None
        self.follows_prevalence = bool(model.decision and model.decision.follows_prevalence)
        """Whether `prevalence` moves the predictions, and not the probabilities alone."""
        self.reads_costs = bool(model.decision and model.decision.reads_costs)
        """Whether a prediction depends on the row's own costs."""

    def scores(self, rows: Any, **reading: Any) -> Floats:
        """The method's raw scores `[rows, classes]`, which are not probabilities.

        Args:
            rows: As for `predict`.
            **reading: As for `predict`.
        """
        return self._scored(rows, reading, with_costs=False)[0]

    def predict(self, rows: Any, prevalence: float | None = None, **reading: Any) -> NDArray[Any]:
        """The class of each row, at the model's operating point.

        Args:
            rows: A DataFrame, an array, a dict of one row's cells, a list of such dicts, or a file
                in any format that a study reads. It needs any column of costs too.
            prevalence: The positive class's share in these rows, if it is not the study's. It
                changes the predictions only under the objectives `cost` and `log_loss`.
            **reading: A data set's keys for reading a file, such as `encoding` and `decimal`.

        Example:
            >>> model.predict("new.csv", encoding="cp1252")
        """
        scores, costs = self._scored(rows, reading, self.reads_costs)
        return np.asarray(self.classes_[self._predicted(scores, prevalence, costs)])

    def predict_proba(self, rows: Any, prevalence: float | None = None, **reading: Any) -> Floats:
        """Calibrated probabilities `[rows, classes]`, in the order of `classes`.

        Args:
            rows: As for `predict`.
            prevalence: The positive class's share in these rows, if it is not the study's.
            **reading: As for `predict`.

        Example:
            >>> model.predict_proba(table, prevalence=0.01)
        """
        return self._probabilities(self.scores(rows, **reading), prevalence)

    def reasons(
        self, rows: Any, top: int = 3, prevalence: float | None = None, **reading: Any
    ) -> pd.DataFrame:
        """For each row, the columns that raise its positive probability most.

        Args:
            rows: As for `predict`.
            top: How many columns to name.
            prevalence: As for `predict_proba`.
            **reading: As for `predict`.

        Returns:
            `reason_1`, `reason_1_effect` and so on, empty where no further column raises it.

        Example:
            >>> model.reasons(applications, top=2)["reason_1"].value_counts()
        """
        checked_top(top, self.schema)
        tables = [self.reasons_of(part, top, prevalence) for part in self._parts(rows, reading)]
        table = pd.concat(tables, ignore_index=True)
        return table.set_axis(rows.index) if isinstance(rows, pd.DataFrame) else table

    def evaluate(self, rows: Any, target: str | int | None = None, **reading: Any) -> "Evaluation":
        """Scores later rows beside the export's promise, and finds the columns that drifted.

        Args:
            rows: As for `predict`, with the class column if there are labels. Or a pair `(X, y)`.
            target: That column, if it has another name than in the study.
            **reading: As for `predict`.

        Example:
            >>> evaluation = model.evaluate("march.csv")
            >>> evaluation.promise, [each.column for each in evaluation.drift if each.drifted]
        """
        from skewtune.export.evaluating import evaluate

        return evaluate(self, rows, target, **reading)

    def fit(self, X: Any = None, y: Any = None, **params: Any) -> Self:
        """It trains nothing, as scikit-learn's `FrozenEstimator`."""
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The balanced accuracy, since plain accuracy would hide a rare class."""
        from sklearn.metrics import balanced_accuracy_score

        truth, predicted = (list(map(as_text, each)) for each in (np.asarray(y), self.predict(X)))
        return float(balanced_accuracy_score(truth, predicted, sample_weight=sample_weight))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {}

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        if list(self.classes_) != sorted(self.classes_):  # It would mix up the columns.
            raise InputError(
                "scikit-learn takes the classes to be sorted, and as text these are not. Load the "
                "model with label_type=int or float, and give the labels as such numbers."
            )
        inputs = InputTags(allow_nan=True, categorical=True, string=True)
        return Tags("classifier", TargetTags(True), None, ClassifierTags(), input_tags=inputs)

    def read(self, rows: Any, **reading: Any) -> NewRows:
        """What a cell means is settled as it was in the study, and a file's format by the file."""
        reader = self._reader(rows, reading)
        return reader.read(reader.whole_table())

    def stream(
        self,
        rows: Any,
        reading: Mapping[str, Any],
        most_rows: int = PART_CELLS,
        on_rows: Callable[[int], object] = int,
    ) -> RowStream:
        """As `read`, a part at a time. `on_rows` is told of a first pass through a large file."""
        fitting = max(1, PART_CELLS // (len(self.columns) + 2 * len(self.classes)))
        return RowStream(self._reader(rows, reading), min(most_rows, fitting), on_rows)

    def answers(self, rows: NewRows, prevalence: float | None = None) -> pd.DataFrame:
        """The column `prediction`, then `score_<class>` and `probability_<class>` by class."""
        costs = rows.read_costs() if self.reads_costs else None
        scores = self.decided.scores(rows.features)
        table = pd.DataFrame(scores, columns=[score_column(name) for name in self.classes])
        table.insert(0, PREDICTION, self.classes_[self._predicted(scores, prevalence, costs)])
        if not self.decided.decision and prevalence is None:
            return table
        names = [probability_column(name) for name in self.classes]
        return table.join(pd.DataFrame(self._probabilities(scores, prevalence), columns=names))

    def reasons_of(self, rows: NewRows, top: int, prevalence: float | None = None) -> pd.DataFrame:
        """`reasons`, for rows that are read already."""
        training, share = self.contents.training, checked_prevalence(prevalence)
        profile = training.profile if training else None
        with _refusing():
            return reasons_table(self.decided, self.schema, profile, rows.features, top, share)

    def __repr__(self) -> str:
        return f"<ExportedModel of {self.contents.study}: {len(self.classes)} classes>"

    @cached_property
    def _learnt_categories(self) -> list[Ints]:
        """The schema also lists those that only test rows had."""
        encoders = [fold.encoder for fold in self.decided.model.folds]
        columns = sum(column.type == "category" for column in self.schema.columns)
        return [
            np.concatenate([each.known_categories(column) for each in encoders])
            for column in range(columns)
        ]

    @cached_property
    def _plain_rows(self) -> PlainRows:
        return PlainRows(self.schema, self.contents.reading, self._learnt_categories)

    def _reader(self, rows: Any, reading: Mapping[str, Any]) -> RowReader:
        contents = self.contents
        options = validated(ReadOptions, {"case_sensitive": contents.case_sensitive, **reading})
        options = options.model_copy(update={"missing": (*contents.missing, *options.missing)})
        return RowReader(from_records(rows), self.schema, options, self._learnt_categories)

    def _parts(self, rows: Any, reading: Mapping[str, Any]) -> Iterator[NewRows]:
        for part in self.stream(rows, reading):
            yield part
        for note in part.notes:
            logger.warning(note)

    def _scored(
        self, rows: Any, reading: Mapping[str, Any], with_costs: bool
    ) -> tuple[Floats, Floats | None]:
        """With the rows' costs."""
        if not reading and (plain := self._plain_rows.read(rows, with_costs)):
            return self.decided.scores(plain[0]), plain[1]
        scores, costs = [], list[Any]()
        for part in self._parts(rows, reading):
            costs += [part.read_costs()] if with_costs else []
            scores.append(self.decided.scores(part.features))
        return np.concatenate(scores), np.concatenate(costs) if with_costs else None

    def _predicted(self, scores: Floats, prevalence: float | None, costs: Floats | None) -> Ints:
        margins = self.decided.margins(scores, checked_prevalence(prevalence), costs)
        return np.asarray(margins.argmax(1))

    def _probabilities(self, scores: Floats, prevalence: float | None) -> Floats:
        with _refusing():
            return self.decided.probabilities(scores, checked_prevalence(prevalence))


def checked_prevalence(prevalence: float | None) -> float | None:
    if prevalence is not None and not (isinstance(prevalence, Real) and 0 < prevalence < 1):
        raise InputError(f"prevalence: should be a share above 0 and below 1, not {prevalence!r}.")
    return prevalence


def load_model(
    folder: str | os.PathLike[str],
    *,
    trust_code: bool = False,
    label_type: Callable[[str], Any] | None = None,
) -> ExportedModel:
    """Loads an exported model.

    Args:
        folder: One data set's folder of an export.
        trust_code: Whether a network or estimator of your own may load, which imports its module:
            an installed one, else one in the export's folder or the working folder.
        label_type: What the classes come back as, such as `str`. By default, as they went in.

    Returns:
        A model with `predict`, `predict_proba`, `scores`, `reasons`, `evaluate` and `classes`.

    Example:
        >>> model = skewtune.load_model("exports/patients")
        >>> model.predict_proba("new.csv")
    """
    export = ExportFolder(Path(folder))
    contents = export.contents()
    with _refusing():
        saved = migrate.model(export.model_files(contents))
    model = restore_model(saved, trust_code, export.path, Path.cwd())
    if len(model.model.offsets) != len(contents.data_schema.classes):
        raise InputError(f"{export.path} is damaged: its classes are not those of its model.")
    return ExportedModel(model, contents, label_type, trust_code, export.path)


def restore_model(saved: Saved, trust_code: bool, *module_folders: Path) -> Decided:
    with _refusing(*module_folders), importable(*module_folders if trust_code else ()):
        model = saved.restore(trust_code)
    return model if isinstance(model, Decided) else Decided(model, None)


@contextmanager
def _refusing(*module_folders: Path) -> Iterator[None]:
    try:
        yield
    except (ModelError, CodeError) as error:
        places = " or ".join(dict.fromkeys(map(str, module_folders)))
        unfound = isinstance(error.__cause__, ImportError)
        hint = f" Install it, or put it in {places}." if unfound else ""
        raise InputError(f"{error}{hint}") from None


def input_columns(schema: Schema, reads_costs: bool) -> list[str]:
    """All that a prediction needs: the features, then any other column of costs."""
    costs = schema.roles.cost_columns if reads_costs else ()
    return list(dict.fromkeys([*(column.name for column in schema.columns), *costs]))


def score_column(name: str) -> str:
    return f"score_{name}"


def probability_column(name: str) -> str:
    return f"probability_{name}"
