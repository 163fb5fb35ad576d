"""A table, and its forms in plain text, Markdown and LaTeX. Whatever a cell holds stays text in each."""

import re
import textwrap
from dataclasses import dataclass
from math import isfinite

LONG_TABLE_ROWS = 45
TEXT_WIDTH = 118
INTERVAL = "95 % interval"
LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # after \\ these would be its arguments
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "`": r"\textasciigrave{}",
        "–": "--",
        "×": r"$\times$",
        "†": r"\dag{}",
    }
)


@dataclass(frozen=True)
class Number:
    """A cell that is aligned right and sorts by its value, which is NaN if there is none."""

    text: str
    value: float
    faint: bool = False
    bar: float = 0  # the length of its bar on the page, from 0 to 1

    def __str__(self) -> str:
        return self.text


Cell = str | Number


def number(value: float, spec: str = ",") -> Number:
    return Number(format(value, spec) if isfinite(value) else "–", value)


def percent(fraction: float, spec: str = ".2f") -> Number:
    return number(100 * fraction, spec)


def percent_range(bounds: tuple[float, float], spec: str = ".1f", joint: str = "–") -> Number:
    low, high = (percent(bound, spec) for bound in bounds)
    return Number(f"{low}{joint}{high}", high.value, faint=True) if isfinite(high.value) else high


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[Cell]]
    note: str = ""
    chooser: bool = False  # the page shows the rows of one value of the first column at a time

    @property
    def numeric(self) -> list[bool]:
        return [isinstance(cell, Number) for cell in self.rows[0]]

    def texts(self) -> list[list[str]]:
        return [self.header, *([str(cell) for cell in row] for row in self.rows)]


def as_text(table: Table) -> list[str]:
    """A heading takes as many lines as it needs to be no wider than its longest word or its column."""
    body = table.texts()[1:]
    widths = [max(map(len, [*title.split(), *cells])) for title, *cells in zip(table.header, *body, strict=True)]
    headings = [textwrap.wrap(title, width) for title, width in zip(table.header, widths, strict=True)]
    depth = max(map(len, headings))
    head = zip(*([""] * (depth - len(heading)) + heading for heading in headings), strict=True)
    pads = [str.rjust if numeric else str.ljust for numeric in table.numeric]
    lines = [
        "  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)).rstrip()
        for row in [*head, ["-" * width for width in widths], *body]
    ]
    return [table.title, *lines, *textwrap.wrap(table.note, TEXT_WIDTH)]


def as_markdown(table: Table, source: str) -> list[str]:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(text.split()))

    header, *body = (f"| {' | '.join(map(escape, row))} |" for row in table.texts())
    rule = f"|{'|'.join('--:' if numeric else ':--' for numeric in table.numeric)}|"
    return [f"**{escape(table.title)}**", "", header, rule, *body, "", escape(f"{table.note} {source}")]


def as_latex(table: Table, source: str, label: str) -> list[str]:
    """A float, or a longtable if it would not fit a page; the first line names the packages that it needs."""

    def escape(text: str) -> str:
        return " ".join(text.split()).replace("--", "-\0-").translate(LATEX).replace("\0", "{}")

    def heading(title: str, side: str) -> str:
        lines = textwrap.wrap(title, 8, break_long_words=False, break_on_hyphens=False)
        return rf"\shortstack[{side}]{{" + r"\\".join(rf"\strut {escape(line)}" for line in lines) + "}"

    sides = "".join("r" if numeric else "l" for numeric in table.numeric)
    head = [r"\toprule", " & ".join(map(heading, table.header, sides)) + r" \\", r"\midrule"]
    body = [*(" & ".join(map(escape, row)) + r" \\" for row in table.texts()[1:]), r"\bottomrule"]
    title = table.title.removesuffix(".")
    caption = rf"\caption{{{escape(f'{title}. {table.note} {source}')}}}\label{{{label}}}"
    if len(table.rows) > LONG_TABLE_ROWS:
        begin = [r"% \usepackage{booktabs,longtable}", r"{\scriptsize\setlength{\tabcolsep}{3pt}"]
        heads = [caption + r" \\", *head, r"\endfirsthead", *head, r"\endhead"]
        return [*begin, rf"\begin{{longtable}}{{{sides}}}", *heads, *body, r"\end{longtable}}"]
    begin = [r"% \usepackage{booktabs,graphicx}", r"\begin{table*}", r"\centering", caption]
    shrink = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    return [*begin, shrink, rf"\begin{{tabular}}{{{sides}}}", *head, *body, r"\end{tabular}}", r"\end{table*}"]
