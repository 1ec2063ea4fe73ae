"""Writes a table as CSV, Markdown or LaTeX, in which a user's text stays text."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import Literal, NamedTuple, get_args

from skewtune.common.errors import InputError, spelling_hint
from skewtune.report.phrases import visible

TableFormat = Literal["csv", "markdown", "latex"]
Cell = str | float | None

_FORMULA_STARTS = ("=", "+", "-", "@")
_MARKDOWN_SPECIALS = re.compile(r"[\\`*\[\]<>|&~$!#:@]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.")
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def _greek(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    return f"$\\{name.capitalize() if letter.isupper() else name}$"


_LATEX = {
    **{special: f"\\{special}" for special in "&%$#_{}"},
    # After a row's `\\` or a rule, these would be read as its arguments.
    **{special: f"{{{special}}}" for special in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r'\texttt{"}',
    "`": r"\`{}",
    "±": r"$\pm$",
    "†": r"$\dagger$",
    **{letter: letter for letter in "ßæÆøØœŒłŁ\u2013\u2014"},
    **{letter: _greek(letter) for letter in _GREEK},
}


class Table(NamedTuple):
    """All of its text is escaped already."""

    header: Sequence[str]
    alignment: str
    """`l` or `r` for each column."""
    blocks: Iterable[Iterable[Sequence[str]]]
    """Rows, with a rule between two blocks."""
    notes: Sequence[str] = ()


class Markup(NamedTuple):
    escape: Callable[[str], str]
    write: Callable[[Table], str]
    bold: str
    """This and the rest are format strings."""
    signed: str
    mark: str
    two_lines: str


def markup_of(format: str) -> Markup:
    if format == "markdown":
        return Markup(_in_markdown, _markdown, "**{}**", "{}", " ({})", "{} {}")
    if format == "latex":
        mark, two_lines = r"\rlap{{\textsuperscript{{{}}}}}", r"\shortstack[r]{{{}\\\strut {}}}"
        return Markup(_in_latex, _latex, r"\textbf{{{}}}", "${}$", mark, two_lines)
    hint = spelling_hint(format, get_args(TableFormat))
    raise InputError(f"There is no table format '{format}'. {hint}")


def as_csv(rows: Iterable[Iterable[Cell]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(_spreadsheet_cell, row) for row in rows)
    return text.getvalue()


def _spreadsheet_cell(cell: Cell) -> Cell:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if not isinstance(cell, str):
        return cell
    text = visible(cell)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def _in_markdown(text: str) -> str:
    return _MARKDOWN_SPECIALS.sub(r"\\\g<0>", visible(text))


def _in_latex(text: str) -> str:
    """pdfLaTeX stops at a character that its fonts lack, so there it gets the code point.

    XeLaTeX and LuaLaTeX, which alone define `\\Umathcode`, get the character.
    """
    parts: list[str] = []
    letters = unicodedata.normalize("NFC", visible(text))
    for is_known, grouped in groupby(letters, lambda letter: bool(_latex_letter(letter))):
        if is_known:
            parts += map(_latex_letter, grouped)
        else:
            run = "".join(grouped)
            points = " ".join(f"U+{ord(letter):04X}" for letter in run)
            parts.append(rf"{{\ifdefined\Umathcode{{}}{run}\else{{}}{points}\fi}}")
    return re.sub("-(?=-)", "-{}", "".join(parts))  # Two hyphens would become a dash.


def _latex_letter(letter: str) -> str:
    """Empty for one that pdfLaTeX's standard fonts lack."""
    if letter in _LATEX or letter.isascii():
        return _LATEX.get(letter, letter)
    base, *marks = list(unicodedata.normalize("NFD", letter))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    return ""


def _markdown(table: Table) -> str:
    rows = [table.header, [":--" if side == "l" else "--:" for side in table.alignment]]
    rows += (row for block in table.blocks for row in block)
    notes = "".join(f"{note}\n" for note in table.notes)
    return "".join(f"| {' | '.join(row)} |\n" for row in rows) + (notes and f"\n{notes}")


def _latex(table: Table) -> str:
    lines = [r"% Needs \usepackage{booktabs}", rf"\begin{{tabular}}{{{table.alignment}}}"]
    lines += [r"\toprule", " & ".join(table.header) + r" \\"]
    for rows in table.blocks:
        lines += [r"\midrule", *(" & ".join(row).replace("±", r"$\pm$") + r" \\" for row in rows)]
    lines.append(r"\bottomrule")
    # A note has no width, so that it stretches no column.
    lines += (rf"\multicolumn{{1}}{{l}}{{\rlap{{\footnotesize {n}}}}} \\" for n in table.notes)
    return "\n".join([*lines, r"\end{tabular}", ""])
