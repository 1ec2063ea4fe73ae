"""One entry of a study file's `datasets`."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from skewtune_spaces import Params, Section


class DatasetSpec(Section):
    builtin: str | None = None
    """The name of a built-in data set. `skewtune datasets` lists them."""
    path: str | None = None
    """A data file, relative to the study file."""
    test_path: str | None = None
    """A second file of the same layout that holds the test rows, for `test: given`."""
    target: str | int | None = None
    """The column that holds the class: its name, or its position from 1."""
    name: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    """What results call this data set. By default, the built-in's or the file's name."""
    drop: tuple[str, ...] = ()
    """Columns to leave out."""
    group: str | None = None
    """A column whose rows belong together, and so stay on one side of every split."""
    equal_rows: Literal["together", "separate"] = "together"
    """Whether rows that are equal in every feature stay on one side of every split."""
    rare_share: Annotated[float, Field(gt=0, le=1)] | None = None
    """Thin the rarest class to this share of the largest."""
    params: Params = Params()
    """Overrides for this data set."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.builtin is None) == (self.path is None):
            raise ValueError("give either 'builtin' or 'path'")
        return self

    @property
    def label(self) -> str:
        """The data set's name in results."""
        return self.name or self.builtin or Path((self.path or "").removesuffix(".gz")).stem

    def located_in(self, folder: Path) -> Self:
        """A copy whose relative paths are resolved against `folder`."""
        paths = {"path": self.path, "test_path": self.test_path}
        return self.model_copy(
            update={
                key: str((folder / Path(path).expanduser()).resolve())
                for key, path in paths.items()
                if path and "://" not in path
            }
        )
