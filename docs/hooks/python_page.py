"""The reference of the public names: what mkdocstrings shows, and what it cannot read by itself."""

import json
from collections.abc import Iterator
from inspect import formatannotation
from typing import Any, get_args

import griffe

import skewtune
from skewtune.api import options

MODEL = "export.loading.ExportedModel"
SECTIONS = {
    "Run a study": ("run", "submit", "load_results", "Results", "StudySpec"),
    "Use a model": ("load_model", MODEL, "refit", "SkewtuneClassifier"),
    "Write your own": ("CostSensitiveLoss", "Method", "Setting", "NETWORK_SETTINGS"),
    "Errors": ("SkewtuneError",),
}
RECORDS = (
    "results.model.DatasetResult",
    "results.model.MethodResult",
    "results.scores.HeldOutScore",
    "results.scores.HeldFloor",
    "results.scores.Saving",
    "results.scores.Difference",
    "results.scores.Selected",
    "results.scores.Subgroup",
    "results.scores.SubgroupScore",
    "results.scores.Ranking",
    "export.evaluating.Evaluation",
    "api.refit.Refitted",
    "cluster.submitting.Submission",
)
"""What the public functions return. Their attributes are also the keys of `--json`."""
OPTIONS: dict[str, dict[str, Any]] = {
    "Results": {"inherited_members": ["dataset"]},
    MODEL: {
        "members": [
            *("classes", "classes_", "predict", "predict_proba", "scores"),
            *("reasons", "evaluate", "score"),
        ],
        "merge_init_into_class": False,
    },
    **{name: {"members": False} for name in ("StudySpec", "Method", "Setting", *RECORDS)},
}


def page() -> Iterator[str]:
    if unplaced := set(skewtune.__all__).difference(*SECTIONS.values()):
        raise LookupError(f"Give {', '.join(sorted(unplaced))} a section in {__file__}.")
    for title, names in {**SECTIONS, "Results and their JSON keys": RECORDS}.items():
        yield f"## {title}"
        for name in names:
            yield f"::: skewtune.{name}\n    options: {json.dumps(OPTIONS.get(name, {}))}"


class Completion(griffe.Extension):
    """Adds what the source's text does not say."""

    def on_object(self, *, obj: griffe.Object, **_: Any) -> None:
        """Griffe shows `>>>` as code only under the plural."""
        if obj.docstring:
            obj.docstring.value = obj.docstring.value.replace("\nExample:\n", "\nExamples:\n")

    def on_function(self, *, func: griffe.Function, **_: Any) -> None:
        """The keywords that `with_keywords` gives a function at run time."""
        if not any(each.callable_path.endswith(".with_keywords") for each in func.decorators):
            return
        *own, rest = func.parameters
        typed_dict = str(rest.annotation).removeprefix("Unpack[").removesuffix("]")
        keys = getattr(options, typed_dict).__annotations__
        kind = griffe.ParameterKind.keyword_only
        keywords = [
            griffe.Parameter(name, annotation=_written(each), kind=kind, default="None")
            for name, each in keys.items()
        ]
        func.parameters = griffe.Parameters(*own, *keywords)
        assert func.docstring
        func.docstring.value = options.documented(func.docstring.value, keys)

    def on_class(self, *, cls: griffe.Class, **_: Any) -> None:
        """A record's fields, inherited ones too."""
        if cls.path.removeprefix("skewtune.") not in (*RECORDS, "api.results.Results"):
            return
        lines = [
            f"    {name}: {_description(field)}"
            for owner in (*reversed(cls.mro()), cls)
            for name, field in owner.members.items()
            if field.is_attribute and "property" not in field.labels and not name.startswith("_")
        ]
        cls.docstring = cls.docstring or griffe.Docstring("", parent=cls, parser="google")
        cls.docstring.value = "\n".join([cls.docstring.value, "", "Attributes:", *lines])


def _description(field: griffe.Object | griffe.Alias) -> str:
    if field.docstring:
        return " ".join(field.docstring.value.split())
    figure = field.name.removesuffix("_interval")
    return f"The 95 % interval of `{figure}`." if figure != field.name else ""


def _written(key: Any) -> str:
    return formatannotation(get_args(key)[0]).replace("collections.abc.", "").replace("typing.", "")
