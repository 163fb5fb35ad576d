"""What the plots share: style, saving, and the panel that they are drawn in."""

import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D, Bbox, BboxTransform, Transform, TransformedBbox

from tdsv.evaluation.report.notes import supervision
from tdsv.evaluation.results import Evaluation
from tdsv.files import atomic

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c8c8c"]
GRID, FAINT = "#d9d9d9", "#555555"
LINE_INCHES = 0.17
STYLE: dict[Any, Any] = {
    "font.size": 8,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "text.parse_math": False,  # a name between dollar signs is not a formula
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "tdsv",
    "pdf.fonttype": 42,  # publishers refuse Type 3
}
UNDATED = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}
Plot = Callable[[Evaluation], Figure | None]
Ticks = Mapping[Any, str]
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
        marked = any("†" in text.get_text() for text in figure.texts)
        lines = textwrap.wrap(f"{source} {supervision(evaluation) if marked else ''}".strip(), int(width * 19))
        write(figure, 0.08, 0, "\n".join(lines), va="top", size=6, color=FAINT)
        page = Bbox([[0, -0.115 * len(lines) - 0.03], [width, height]])
        for path in paths:
            with atomic(path) as scratch:
                figure.savefig(scratch, dpi=150, bbox_inches=page, metadata=UNDATED.get(path.suffix))
    return True


def _in_inches(figure: Figure) -> Transform:
    return Affine2D().scale(*1 / figure.get_size_inches()) + figure.transFigure


def write(figure: Figure, x: float, y: float, text: str, **style: Any) -> None:
    """Text at a place in inches from the bottom left."""
    if text:
        figure.text(x, y, text, transform=_in_inches(figure), **style)


def legend_entry(figure: Figure, x: float, y: float, text: str, style: Style) -> None:
    figure.add_artist(Line2D([x, x + 0.3], [y, y], transform=_in_inches(figure), **style))
    write(figure, x + 0.38, y, text, va="center")


def inches(text: str) -> float:
    """About how wide a label is; asking the renderer would cost a draw."""
    return 0.066 * len(text)


def round_ticks(limits: Sequence[float], most: int = 5) -> Ticks:
    low, high = limits
    ticks = MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high)
    return {tick: f"{tick:g}" for tick in ticks if low <= tick <= high}


class Panel:
    """A plot area drawn straight on the figure, in a box of inches. Dozens of Axes would take seconds."""

    def __init__(self, figure: Figure, box: Sequence[float], xlim: Sequence[float], ylim: Sequence[float]) -> None:
        self.figure, self.box, self.xlim, self.ylim = figure, Bbox.from_bounds(*box), xlim, ylim
        self._to_inches = BboxTransform(Bbox(np.transpose([xlim, ylim])), self.box)
        self._placing: Style = {
            "transform": self._to_inches + _in_inches(figure),
            "clip_box": TransformedBbox(self.box.padded(0.03), _in_inches(figure)),
        }

    def line(self, x: Any, y: Any, **style: Any) -> None:
        self.figure.add_artist(Line2D(x, y, **self._placing, **style))

    def strokes(self, x0: Any, y0: Any, x1: Any, y1: Any, **style: Any) -> None:
        """Separate straight lines, as one artist."""
        x0, y0, x1, y1, gap = np.broadcast_arrays(x0, y0, x1, y1, np.nan)
        self.line(np.ravel([x0, x1, gap], "F"), np.ravel([y0, y1, gap], "F"), solid_capstyle="butt", **style)

    def band(self, x: np.ndarray, low: np.ndarray, high: np.ndarray, **style: Any) -> None:
        outline = np.column_stack([np.append(x, x[::-1]), np.append(high, low[::-1])])
        self.figure.add_artist(Polygon(outline, **self._placing, **style))

    def grid(self, xs: Ticks, ys: Ticks) -> None:
        ends = [(x, self.ylim[0], x, self.ylim[1]) for x in (*self.xlim, *xs)]
        ends += [(self.xlim[0], y, self.xlim[1], y) for y in (*self.ylim, *ys)]
        self.strokes(*np.transpose(ends), color=GRID, linewidth=0.6, zorder=0)

    def label_x(self, ticks: Ticks, title: str = "", **style: Any) -> None:
        for x, text in ticks.items():
            place = self._to_inches.transform((x, 0))[0]
            write(self.figure, place, self.box.y0 - 0.05, text, ha="center", va="top", color=FAINT, **style)
        write(self.figure, self.box.x0 + self.box.width / 2, self.box.y0 - 0.35, title, ha="center")

    def label_y(self, ticks: Ticks, title: str = "") -> None:
        for y, text in ticks.items():
            place = self._to_inches.transform((0, y))[1]
            write(self.figure, self.box.x0 - 0.05, place, text, ha="right", va="center", color=FAINT)
        middle = self.box.y0 + self.box.height / 2
        write(self.figure, self.box.x0 - 0.36, middle, title, ha="right", va="center", rotation=90)

    def title(self, text: str) -> None:
        write(self.figure, self.box.x0, self.box.y1 + 0.05, text)
