"""An exported model, ready to predict."""

import logging
import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skewtune.data.new_rows import NewRows, read_new_rows
from skewtune.errors import InputError
from skewtune.export.folder import Contents, ExportFolder, Files
from skewtune.spec.dataset import ReadOptions
from skewtune.spec.validation import validated
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.model import Model
from skewtune_trainables.own_code import CodeError, importable
from skewtune_trainables.predictor import ModelError

PREDICTION = "prediction"

logger = logging.getLogger("skewtune")


class ExportedModel:
    """`rows` are a DataFrame, an array, or a file in any format that a study reads.

    `reading` are a data set's keys for reading a file, such as `encoding` and `decimal`.
    """

    def __init__(self, model: Model, contents: Contents) -> None:
        self._model, self._contents = model, contents
        self.classes = contents.data_schema.classes
        """As the training data spelled them, in the order of the scores."""
        self.columns = tuple(column.name for column in contents.data_schema.columns)

    def scores(self, rows: Any, **reading: Any) -> Floats:
        """`[rows, classes]`. The highest is the prediction. They are not probabilities."""
        new_rows = self.read(rows, **reading)
        for note in new_rows.notes:
            logger.warning(note)
        return self._model.scores(new_rows.features)

    def predict(self, rows: Any, **reading: Any) -> NDArray[np.object_]:
        """`[rows]` class names."""
        return self._labels(self.scores(rows, **reading))

    def read(self, rows: Any, **reading: Any) -> NewRows:
        """What a cell means is settled as it was in the study, and a file's format by the file."""
        contents = self._contents
        options = validated(ReadOptions, {"case_sensitive": contents.case_sensitive, **reading})
        options = options.model_copy(update={"missing": (*contents.missing, *options.missing)})
        return read_new_rows(rows, contents.data_schema, options, self._learnt_categories)

    def answers(self, rows: NewRows) -> pd.DataFrame:
        """The column `prediction`, and `score_<class>` for each class."""
        scores = self._model.scores(rows.features)
        table = pd.DataFrame(scores, columns=[score_column(name) for name in self.classes])
        table.insert(0, PREDICTION, self._labels(scores))
        return table

    def __repr__(self) -> str:
        return f"<ExportedModel of {self._contents.study}: {len(self.classes)} classes>"

    @cached_property
    def _learnt_categories(self) -> list[Ints]:
        """The schema also lists those that only test rows had."""
        encoders = [fold.encoder.categories for fold in self._model.folds]
        columns = sum(column.type == "category" for column in self._contents.data_schema.columns)
        return [
            np.concatenate([each.code[each.column == column] for each in encoders])
            for column in range(columns)
        ]

    def _labels(self, scores: Floats) -> NDArray[np.object_]:
        return np.asarray(np.array(self.classes, dtype=object)[scores.argmax(1)])


def load_model(folder: str | os.PathLike[str], *, trust_code: bool = False) -> ExportedModel:
    """The model in one data set's folder of an export.

    A network or estimator of the user's own loads only with `trust_code`, since that imports its
    module: an installed one, else one in the export's folder or the working folder.
    """
    export = ExportFolder(Path(folder))
    contents = export.contents()
    model = restore_model(export.model_files(contents), trust_code, export.path, Path.cwd())
    if len(model.offsets) != len(contents.data_schema.classes):
        raise InputError(f"{export.path} is damaged: its classes are not those of its model.")
    return ExportedModel(model, contents)


def restore_model(files: Files, trust_code: bool, *module_folders: Path) -> Model:
    try:
        with importable(*module_folders if trust_code else ()):
            return Model.from_files(files, trust_code)
    except (ModelError, CodeError) as error:
        places = " or ".join(dict.fromkeys(map(str, module_folders)))
        unfound = isinstance(error.__cause__, ImportError)
        hint = f" Install it, or put it in {places}." if unfound else ""
        raise InputError(f"{error}{hint}") from None


def score_column(name: str) -> str:
    return f"score_{name}"
