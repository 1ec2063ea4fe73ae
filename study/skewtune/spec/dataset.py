"""One entry of a study file's `datasets`."""

import codecs
import io
import os
import re
from collections.abc import Callable
from numbers import Number, Real
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol, Self
from urllib.parse import unquote, urlsplit

from pydantic import (
    BeforeValidator,
    Field,
    StrictBool,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from skewtune.spec.duration import parse_seconds
from skewtune.spec.settings import Mode, StudyParams, Subsample
from skewtune.spec.sweep import Sweep, Swept, checked_sweep, combinations
from skewtune_spaces import ANY_INTEGER, Params, Section
from skewtune_trainables.decisions.arguments import CostTerms
from skewtune_trainables.methods import SETTINGS
from skewtune_trainables.own_code import is_code
from skewtune_trainables.own_code.naming import name_of_dataset

ColumnType = Literal["number", "category", "date", "text"]
Positive = Annotated[int, Field(ge=1, strict=True), ANY_INTEGER]
ClassName = Annotated[
    str,
    BeforeValidator(
        lambda name: str(name) if isinstance(name, Number) or hasattr(name, "item") else name,
        json_schema_input_type=str | float | bool,
    ),
]
Direction = Literal["increasing", "decreasing"]
Side = Annotated[int, Field(ge=1, le=1024)]

_ONE_OR_MORE = BeforeValidator(
    lambda names: [names] if isinstance(names, str) else names,
    json_schema_input_type=str | list[str],
)
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_SOURCES = ("builtin", "path", "data", "dataset", "test_path")
_NEVER_SWEPT = (*_SOURCES, "name", "params", "sweep", "swept", "planned")


class ImageScaling(Protocol):
    """How a pretrained model scales a Pillow image, and to which height and width."""

    @property
    def size(self) -> tuple[int, int]: ...

    def __call__(self, image: Any, size: tuple[int, int]) -> Any: ...


class ReadOptions(Section, coerce_numbers_to_str=True):
    """How to read a data set's file. If one of these is needed, an error message names it."""

    separator: str | None = None
    """The character between a text file's cells, or `tab` or `space`. By default, whichever of tab,
    `;`, `|` and `,` cuts the lines evenly, or else spaces."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. By default, the file's numbers decide. If all of them look like `1,234`,
    you must state it."""
    day_first: bool | None = None
    """Whether `3/4/2021` is in April. State it if no date in the column shows the order."""
    encoding: str = "utf-8"
    """A text file's encoding, such as `cp1252` or `utf-16`. It is never guessed."""
    sheet: str | Positive | None = None
    """A workbook's sheet: its name, or its position from 1. By default, the only one with content,
    or the one with the target."""
    header: StrictBool | Positive | None = None
    """The line that holds the column names, or `false` if none does. By default, the row with the
    target's name, or else a first row that is unlike those below it."""
    types: dict[str, ColumnType] = Field(default_factory=dict)
    """Types for columns that are not what they look like, such as `{zip: category}`."""
    missing: tuple[str, ...] = ()
    """More spellings of a missing value, such as `[-999]`. They count in the target too."""
    case_sensitive: bool = False
    """Whether classes and categories that differ only in letter case or spaces stay apart."""
    image_size: tuple[Side, Side] | None = None
    """The height and width to which a folder's images, and any for a pretrained model, are scaled.
    Without it, all must have one size, or they get the pretrained model's."""
    encoder: Annotated[str, Field(pattern=r"^[^\x00]{1,255}$")] | None = None
    """A pretrained model that embeds the images or texts: its name on Hugging Face, or a folder."""
    _scaling: Callable[[], ImageScaling] | None = None

    def scaling_images(self, scaling: Callable[[], ImageScaling]) -> Self:
        """A copy that scales image files in this way. Only reading them calls `scaling`."""
        copy = self.model_copy()
        copy._scaling = scaling
        return copy

    def image_scaling(self) -> ImageScaling | None:
        return self._scaling() if self._scaling else None

    @field_validator("separator")
    @classmethod
    def _is_one_character(cls, separator: str | None) -> str | None:
        separator = _SEPARATOR_NAMES.get(separator or "", separator)
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise ValueError("should be one character, 'tab' or 'space'")
        return separator

    @field_validator("encoding")
    @classmethod
    def _is_text_encoding(cls, encoding: str) -> str:
        try:
            return codecs.lookup(io.TextIOWrapper(io.BytesIO(), encoding).encoding).name
        except LookupError:
            raise ValueError("unknown encoding. Common ones are utf-8, cp1252 and utf-16") from None


class Chosen(Section):
    """The roles that columns got because of their content, where the study named none."""

    group: str | None = None
    """The column that became the group."""
    time: str | None = None
    """The column that became the time."""
    drop: tuple[str, ...] = ()
    """The columns that were left out."""
    together: tuple[str, ...] = ()
    """Text columns that stay features, and whose equal cells stay on one side of every split."""


class Planned(Section):
    """What planning chose for a data set. It takes the place of the preset and of every `auto`."""

    test: Mode | None = None
    """The value of `evaluation.test`."""
    subsample: Subsample = "auto"
    """The value of `subsample`."""
    methods: dict[str, Params] = Field(default_factory=dict)
    """Each entry's whole search space, by its name."""
    chosen: Chosen | None = None
    """The roles that columns were given. With this key, no other column gets one."""
    costs: CostTerms | None = None
    """The objective's costs, if one of them is a column."""
    folder: str | None = None
    """The folder of the first study file, in which its own code and models lie."""


class DatasetSpec(ReadOptions):
    """An entry of `datasets`. It needs `builtin`, `path` or `dataset`.

    Column names match in any letter case, and with or without spaces and underscores. Unnamed
    columns are called `column_1`, `column_2` and so on. A number is read as a name first, and
    otherwise as a position from 1.
    """

    builtin: str | None = None
    """The name of a built-in data set. `skewtune datasets` lists them."""
    path: str | None = None
    """The path or URI of a data file, or of a folder with a subfolder for each class."""
    data: SkipJsonSchema[Any] = Field(default=None, exclude=True, repr=False)
    """In Python only: a DataFrame that holds `target`, or a pair of arrays `(X, y)`."""
    dataset: str | None = None
    """A `module:function` that gives a torch Dataset of (tensor, label), or (train, test)."""
    test_path: str | None = None
    """A file of test rows, with the same columns in any order."""
    target: str | int | None = None
    """The column that holds the class: its name, or its position from 1."""
    positive: ClassName | None = None
    """The class that objectives and plots set against the rest. By default, the rarest."""
    name: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    """What results call this data set. By default, the built-in's or the file's name."""
    drop: tuple[str, ...] = ()
    """Columns to leave out."""
    group: str | None = None
    """A column whose rows stay on one side of every split if they share a value. It is not a
    feature. By default, skewtune looks for such a column, and `none` turns that off."""
    time: str | None = None
    """A column of dates or numbers. Splits then train on earlier rows and score later ones. It is
    not a feature. By default, skewtune looks for such a column, and `none` turns that off."""
    gap: float | str = 0.0
    """The time left out before the scored rows, such as `7d`. For a column of numbers, a number."""
    id: str | None = None
    """A column that identifies each row. It is not a feature, and comes back with predictions."""
    weight: str | None = None
    """A column that says how many rows of the population each row represents."""
    split: str | None = None
    """A column of `train`, `validation` and `test`, in place of random splits."""
    baseline: str | None = None
    """A column with today's model's score for the positive class. It joins the leaderboard."""
    subgroups: Annotated[tuple[str, ...], Field(max_length=20), _ONE_OR_MORE] = ()
    """Columns whose values each get scores of their own. They stay features unless dropped."""
    monotone: dict[str, Direction] = Field(default_factory=dict)
    """For number columns: which way the positive class's probability must move as they rise."""
    equal_rows: Literal["together", "separate"] = "together"
    """Whether rows that are equal in every feature stay on one side of every split."""
    rare_share: Annotated[float, Field(gt=0, le=1)] | None = None
    """Subsample the rarest class to this share of the largest, in a given test set too."""
    rows_per_class: dict[str, Positive] = Field(default_factory=dict)
    """Subsample the named classes to this many rows each. A given test set stays whole."""
    imbalance: Annotated[float, Field(ge=1, le=10**6)] | None = None
    """Make a long tail: the training rows fall exponentially from class to class, until the first
    has this many times as many as the last. A given test set stays whole."""
    params: StudyParams = StudyParams()
    """Settings for this data set, which override the study's."""
    sweep: Sweep = Field(default_factory=dict)
    """Lists of values for keys of this data set, such as `{imbalance: [10, 100]}`. Each value
    becomes a data set, such as `mnist imbalance=10`. Several keys give every combination, up to
    100. Tests across data sets count them all as one."""
    swept: Swept | None = None
    """The sweep that this data set came from. skewtune writes it into the stored `study.yaml`."""
    planned: Planned = Planned()
    """What ran. skewtune writes it into the stored `study.yaml`."""

    @field_validator("path", "test_path", "encoder", mode="before")
    @classmethod
    def _as_text(cls, path: Any) -> Any:
        return os.fspath(path) if isinstance(path, os.PathLike) else path

    @field_validator("path", "test_path")
    @classmethod
    def _can_be_a_path(cls, path: str | None) -> str | None:
        if path is not None and (not path or "\0" in path):
            raise ValueError("should name a file")
        return path

    @field_validator("gap", mode="before")
    @classmethod
    def _is_a_length_of_time(cls, gap: Any) -> Any:
        if isinstance(gap, str) and not re.fullmatch(r"\d+(\.\d+)?", gap):
            gap_seconds(gap)
            return gap
        if type(gap) is bool or not isinstance(gap, str | Real) or not 0 <= float(gap) < 1e300:
            raise ValueError("should be a length of time such as 7d, or a number from 0")
        return float(gap)

    @field_validator("dataset", mode="before")
    @classmethod
    def _names_code(cls, given: Any) -> Any:
        """In Python it may be the function, the Dataset or the pair itself."""
        if given is None or is_code(given):
            return given
        if isinstance(given, str | dict) or not (callable(given) or hasattr(given, "__getitem__")):
            raise ValueError("should be module:function. For a file or folder use 'path'")
        return name_of_dataset(given)

    @field_validator("data")
    @classmethod
    def _is_in_memory(cls, data: Any) -> Any:
        is_pair = isinstance(data, tuple) and len(data) == 2
        if not (data is None or is_pair or hasattr(type(data), "columns")):
            raise ValueError("takes a DataFrame or a pair (X, y), in Python. For a file use 'path'")
        return data

    @field_validator("sweep")
    @classmethod
    def _is_over_own_keys(cls, sweep: Sweep, info: ValidationInfo) -> Sweep:
        def checked(key: str, value: Any) -> Any:
            if key in _NEVER_SWEPT:
                raise ValueError(f"'{key}' cannot be swept. List a data set for each value")
            if key in SETTINGS and key not in cls.model_fields:
                raise ValueError(f"'{key}' is a setting. Sweep it in an entry of 'methods'")
            alone = cls.model_validate({"builtin": "any", "time": "any", key: value})
            default = cls.model_fields[key].get_default(call_default_factory=True)
            if info.data.get(key, default) != default:
                raise ValueError(f"'{key}' is both stated and swept. Remove one of the two")
            return alone.model_dump(mode="json", include={key})[key]

        return checked_sweep(sweep, checked)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        sources = self.builtin, self.path, self.dataset, self.data
        if sum(source is not None for source in sources) != 1:
            raise ValueError("give either 'builtin' or 'path' or 'dataset' (or, in Python, 'data')")
        if self.gap and self.time is None:
            raise ValueError("'gap' needs 'time', the column that says when each row was")
        return self

    @property
    def label(self) -> str:
        """The data set's name in results."""
        stem = Path(file_name(self.path or "").removesuffix(".gz")).stem
        return self.name or self.builtin or stem or (self.dataset or "data").rpartition(":")[2]

    def entries(self) -> list[Self]:
        """Those that its sweep stands for, or else itself."""
        if not self.sweep:
            return [self]
        stated = {key: getattr(self, key) for key in self.model_fields_set - {"sweep"}}
        return [
            self.model_validate({**stated, **swept.values, "name": swept.name, "swept": swept})
            for swept in combinations(self.label, self.sweep)
        ]

    def with_roles(self, chosen: Chosen) -> Self:
        """A copy that states what was chosen."""
        roles = {"group": self.group or chosen.group, "time": self.time or chosen.time}
        drop = tuple(dict.fromkeys(self.drop + chosen.drop))
        return self.model_copy(update={**roles, "drop": drop})

    def planned_with(self, **planned: Any) -> Self:
        return self.model_copy(update={"planned": self.planned.model_copy(update=planned)})

    def located_in(self, folder: Path) -> Self:
        """A copy whose relative paths are resolved against `folder`."""
        paths = {"path": self.path, "test_path": self.test_path}
        model = local_path(self.encoder) if self.encoder else None
        paths |= {"encoder": self.encoder} if model and (folder / model).is_dir() else {}
        return self.model_copy(
            update={
                key: str((folder / local).resolve())
                for key, path in paths.items()
                if path and (local := local_path(path))
            }
        )


def gap_seconds(gap: str) -> float:
    if (seconds := parse_seconds(gap)) is None:
        raise ValueError("should be a length of time such as 30min, 12h, 7d, 2 months or 1 year")
    return seconds


def local_path(location: str) -> Path | None:
    """None for the URI of a file that lies elsewhere."""
    if location.startswith("file://"):
        from urllib.request import url2pathname

        return Path(url2pathname(location.removeprefix("file://").removeprefix("localhost")))
    if "://" in location:
        return None
    return Path(location).expanduser() if location.startswith("~/") else Path(location)


def file_name(location: str) -> str:
    """The last part of a path or URI, and so free of credentials."""
    if "://" not in location:
        return Path(location).name
    after_host = location.partition("://")[2].partition("/")[2]
    return Path(unquote(urlsplit(f"/{after_host.lstrip('/')}").path)).name
