"""What the plots share: style, layout and saving."""

import textwrap
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from tdsv.evaluation.report.notes import supervision
from tdsv.evaluation.results import Evaluation
from tdsv.files import atomic

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c8c8c"]
GRID, FAINT = "#d9d9d9", "#555555"
DASHES = ["-", (0, (5, 2)), (0, (1, 1.5)), (0, (6, 1.5, 1, 1.5)), (0, (3, 1))]
MARKERS = "os^DvPX*<>h"
LINE_INCHES = 0.17
STYLE: dict[Any, Any] = {
    "font.size": 8,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "text.parse_math": False,  # a name between dollar signs is not a formula
    "text.usetex": False,
    "axes.unicode_minus": False,  # each PDF would embed a second subset of the font for it
    "axes.edgecolor": GRID,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 8,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # fixed, since finding a place for each title is slow
    "axes.titlepad": 4,
    "grid.color": GRID,
    "grid.linewidth": 0.6,
    "xtick.bottom": False,
    "ytick.left": False,
    "xtick.major.pad": 0,
    "ytick.major.pad": 0,
    "xtick.labelcolor": FAINT,
    "ytick.labelcolor": FAINT,
    "legend.frameon": False,
    "legend.borderaxespad": 0,
    "legend.handlelength": 4.5,
    "lines.linewidth": 1.2,
    "svg.fonttype": "none",
    "svg.hashsalt": "tdsv",
    "pdf.fonttype": 42,  # publishers refuse Type 3
}
UNDATED = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}
Plot = Callable[[Evaluation], Figure | None]
Style = dict[str, Any]


def save_figure(plot: Plot, evaluation: Evaluation, source: str, paths: Sequence[Path]) -> bool:
    """Draw a plot with its source line below. If it has nothing to show, remove earlier copies and return False."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the page draws names with the browser's fonts
        figure = plot(evaluation)
        if figure is None:
            for path in paths:
                path.unlink(missing_ok=True)
            return False
        width, height = figure.get_size_inches()
        texts = figure.findobj(Text)
        marked = any("†" in text.get_text() for text in texts)
        lines = textwrap.wrap(f"{source} {supervision(evaluation) if marked else ''}".strip(), int(width * 19))
        texts.append(figure.text(0.08 / width, 0, "\n".join(lines), va="top", size=6, color=FAINT))
        for text in texts:
            text.set_fontfeatures(["-liga"])  # one "fi" would make a PDF subset the font twice, which is slow
        page = Bbox([[0, -0.115 * len(lines) - 0.03], [width, height]])
        for path in paths:
            with atomic(path) as scratch:
                figure.savefig(scratch, dpi=150, bbox_inches=page, metadata=UNDATED.get(path.suffix))
    return True


def line_style(number: int) -> Style:
    """Dashes and markers tell lines apart without their colours. Markers are staggered, as curves often coincide."""
    return {
        "color": COLOURS[number % len(COLOURS)],
        "linestyle": DASHES[number % len(DASHES)],
        "marker": MARKERS[number % len(MARKERS)],
        "markevery": (0.02 * (number % 6), 0.12),
        "markersize": 4.5,
        "markerfacecolor": "white" if number % 2 else None,
        "markeredgewidth": 0.8,
    }


def grid_of_axes(
    rows: int, columns: int, size: tuple[float, float], gaps: tuple[float, float], margins: Sequence[float]
) -> tuple[Figure, np.ndarray]:
    """Axes [rows, columns], each of `size`, on a figure that fits them. `margins` are left, bottom, right and top.

    All are in inches. Matplotlib's own layout engines would draw every figure once more.
    """
    left, bottom, right, top = margins
    width = left + columns * size[0] + (columns - 1) * gaps[0] + right
    height = bottom + rows * size[1] + (rows - 1) * gaps[1] + top
    layout = {
        "left": left / width,
        "right": 1 - right / width,
        "bottom": bottom / height,
        "top": 1 - top / height,
        "wspace": gaps[0] / size[0],
        "hspace": gaps[1] / size[1],
    }
    figure = Figure((width, height))
    return figure, figure.subplots(rows, columns, squeeze=False, gridspec_kw=layout)


def inches(text: str) -> float:
    """About how wide a label is; asking the renderer would cost a draw."""
    return 0.066 * len(text)
