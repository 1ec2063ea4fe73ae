"""What is known of a data set's columns and classes. Studies and exports store it."""

from itertools import accumulate
from typing import Literal

from pydantic import BaseModel

from skewtune.spec.dataset import Direction
from skewtune_trainables.decisions.arguments import CostTerms

Mark = Literal[".", ","]
Preparation = Literal["library", "generic"]
PixelRanges = dict[str, tuple[float, float]]
LabelType = Literal["text", "bool", "int", "float"]
Notation = Literal["duration", "epoch_seconds", "digits_with_hours", "unpadded_months"]

CALENDAR = ("days", "month", "day", "weekday", "hour", "year_sin", "year_cos")
"""The numbers that a date gives."""


class Conventions(BaseModel, frozen=True):
    """How cells become features. A study or a model keeps those that it was trained with.

    They do not cover how a file is cut into rows and columns, or which column a number names.
    Where those have changed, a stored study does not resume, and says what differs.
    """

    strips_quotes: bool = True
    """Of single quotes around a cell or a column's name."""
    skips_placeholders: bool = True
    """Whether words such as `na` count for nothing when a column's type is found."""
    finds_dates: bool = True
    """Else they are categories."""
    splits_by_script: bool = True
    """Else terms are scikit-learn's words, also in a script with marks or with no spaces."""
    encodes_by_label: bool = True
    """Whether text may become a linear model's scores, and many categories their class shares."""
    cross_fits_apart: bool = True
    """Whether the folds in which those are learnt keep to groups and to time."""
    skips_row_names: bool = True
    """Else a first column with no name is always a feature."""
    renders_images: bool = True
    """Else only a JPEG is turned upright, alpha is ignored, and 16 bits lose their lower 8."""
    hashes_texts: bool = True
    """Else the fingerprint has a lone text's terms alone, and a tokenizer reads more than those."""
    reads_notations: bool = True
    """Of durations, long ids, other scripts' digits, and dates by `Column.zone` and `years`.

    Else dates are in UTC, a short year is from 1969 to 2068, and fewer spellings are dates.
    """


CONVENTIONS = Conventions()


class Column(BaseModel, frozen=True):
    name: str
    type: Literal["number", "category", "date", "text"]
    categories: tuple[str, ...] = ()
    """Sorted. `Features.categories` holds positions in this."""
    missing_share: float = 0.0
    decimal: Mark | None = None
    """The decimal mark of numbers that were text, where the file or the study showed one."""
    marks: tuple[Mark, ...] = ()
    """Those that stood in its numbers: `decimal`, and the other if that grouped thousands."""
    day_first: bool | None = None
    """Of dates such as 3/4/2021, where the file or the study showed their order."""
    zone: str | None = None
    """Whose clock its dates are read on, where they had one zone."""
    years: tuple[int, int] | None = None
    """Its first and last. They give a short year its century, and tell 1900-01-01 from a date."""
    notation: Notation | None = None
    """What the whole column showed, and one cell would not."""

    @property
    def numbers(self) -> tuple[str, ...]:
        """The names of its columns in `Features.numbers`, which are in the file's order."""
        if self.type == "date":
            return tuple(f"{self.name}:{part}" for part in CALENDAR)
        return (self.name,) if self.type == "number" else ()


class Pretrained(BaseModel, frozen=True):
    """The frozen model that embeds the images, or the text columns."""

    name: str
    """On Hugging Face, or a folder."""
    revision: str | None
    checksum: str
    """SHA-256, over its weights, settings and tokenizer."""
    image_size: tuple[int, int] | None = None
    """The height and width at which it sees images. None for text, and for the model's own."""
    white: int = 255
    """The brightest pixel."""
    preparation: Preparation = "library"
    """`library` follows the model's own files. `generic` treats all models alike."""

    @property
    def identity(self) -> str:
        """All that its embeddings depend on."""
        fields = {"checksum", "image_size", "white"}
        own = {"preparation"} if self.preparation == "library" else set()
        return self.model_dump_json(include=fields | own)


class InputSchema(BaseModel, frozen=True):
    """All that it takes to read new rows as the training rows were read."""

    columns: tuple[Column, ...]
    """The inputs, in the file's order. Images have one, `pixels`, of type `number`."""
    terms: tuple[str, ...] = ()
    """Sorted names of the columns of `Features.term_counts`."""
    image_shape: tuple[int, int, int] | None = None
    """Channels, height and width."""
    pixel_ranges: PixelRanges = {}
    """The values of black and white in image files of more than 8 bits, by their pixels' type."""
    encoder: Pretrained | None = None
    conventions: Conventions = CONVENTIONS

    @property
    def packages(self) -> tuple[str, ...]:
        """Those that its encoder needs."""
        if self.encoder is None:
            return ()
        is_sentence_model = self.encoder.preparation == "library" and not self.image_shape
        return ("transformers", "sentence-transformers") if is_sentence_model else ("transformers",)

    def number_places(self) -> dict[str, range]:
        """By column, its places in `Features.numbers`."""
        ends = list(accumulate(len(column.numbers) for column in self.columns))
        pairs = zip(self.columns, ends, strict=True)
        return {c.name: range(end - len(c.numbers), end) for c, end in pairs if c.numbers}

    def term_owners(self) -> list[int]:
        """For each term, the position of its column among the text columns."""
        texts = [column.name for column in self.columns if column.type == "text"]
        positions = {name: position for position, name in enumerate(texts)}
        return [positions[t.rpartition(":")[0]] if len(texts) > 1 else 0 for t in self.terms]


class Roles(BaseModel, frozen=True):
    """The columns that the study gave a role, as the table spells them."""

    id: str | None = None
    weight: str | None = None
    split: str | None = None
    baseline: str | None = None
    costs: CostTerms | None = None
    """None unless one of them is a column."""
    subgroups: tuple[str, ...] = ()
    monotone: dict[str, Direction] = {}
    numbers: tuple[Column, ...] = ()
    """How the weights, the costs and the baseline were written."""

    @property
    def cost_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(term for term in self.costs or () if isinstance(term, str)))

    @property
    def withheld(self) -> tuple[str, ...]:
        """Those that are never features."""
        return tuple(filter(None, (self.id, self.weight, self.split, self.baseline)))


class Schema(InputSchema, frozen=True):
    target: str
    classes: tuple[str, ...]
    """As the user spelled them. A label is a position in this."""
    label_type: LabelType = "text"
    """That in which the labels went in, and so come back."""
    roles: Roles = Roles()
