"""The report's plots of scores and errors."""

from collections import Counter, defaultdict
from math import ceil

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtr, ndtri

from tdsv.evaluation.report import channel_plots
from tdsv.evaluation.report.figures import COLOURS, FAINT, LINE_INCHES, Plot, Style, grid_of_axes, inches, line_style
from tdsv.evaluation.report.notes import label
from tdsv.evaluation.report.tables import HEADINGS
from tdsv.evaluation.results import Evaluation, Result, best_of

DET_PERCENTS = np.array([0.01, 0.1, 0.5, 2, 5, 10, 20, 40, 60, 80])
MOST_NAMED_SPEAKERS = 70
CLASS_STYLES: dict[str, Style] = {  # dark, light and hollow, for print without colour
    "target": {"facecolor": (COLOURS[0], 0.75)},
    "impostor": {"facecolor": (COLOURS[4], 0.45)},
    "wrong phrase": {"facecolor": "none", "edgecolor": "black", "zorder": 2},
}


def det(evaluation: Evaluation) -> Figure:
    """DET curves on normal-deviate axes, in a panel for each family of systems if they are many."""
    families = [evaluation.plotted] if evaluation.settings.plot else _families(evaluation.results)
    side = max(4.2 if len(families) == 1 else 3.0, *(inches(label(result)) + 1.2 for result in evaluation.plotted))
    columns = min(3, len(families))
    below = LINE_INCHES * max(map(len, families)) + 0.6
    rows = ceil(len(families) / columns)
    figure, grid = grid_of_axes(rows, columns, (side, side), (0.7, below + 0.15), (0.6, below, 0.2, 0.15))
    eers = [result.measures["eer"] for result in evaluation.plotted]
    percents = DET_PERCENTS if min(eers) < 0.005 else DET_PERCENTS[1:]
    if max(eers) <= 0.35:
        percents = percents[:-1]
    ticks, tick_labels = ndtri(percents / 100), [f"{percent:g}" for percent in percents]
    limits = ticks[0], ticks[-1]
    for axes, family in zip(grid.flat, families, strict=False):
        axes.set_xticks(ticks, tick_labels)
        axes.set_yticks(ticks, tick_labels)
        axes.set(xlim=limits, ylim=limits, xlabel="False accepts (%)", ylabel="Misses (%)")
        axes.plot(limits, limits, color=FAINT, linewidth=0.5, linestyle=":")
        curves = [axes.plot(*_deviates(result), **line_style(number))[0] for number, result in enumerate(family)]
        names = [f"{label(result)} ({100 * result.measures['eer']:.2f} %)" for result in family]
        axes.legend(curves, names, loc="upper left", bbox_to_anchor=(0, -0.42 / side))
    for unused in grid.flat[len(families) :]:
        unused.remove()
    return figure


def _families(results: list[Result]) -> list[list[Result]]:
    """Systems whose names begin alike; those without a relative share a panel."""
    if len(results) <= len(COLOURS):
        return [results]
    prefixes = [result.name.partition("-")[0] for result in results]
    sizes = Counter(prefixes)
    families = defaultdict(list)
    for prefix, result in zip(prefixes, results, strict=True):
        families[prefix if sizes[prefix] > 1 else ""].append(result)
    return list(families.values())


def _deviates(result: Result) -> np.ndarray:
    """False accepts and misses [2, points], about a hundredth of a deviate apart."""
    miss, accept = result.curve
    # Tied scores make straight pieces of the ROC, which are curved on these axes: so add points along the way.
    corners, rates = np.arange(len(miss)), ndtr(np.linspace(-4, 4, 100))
    added = np.append(np.interp(rates, miss, corners), np.interp(rates, 1 - accept, corners))
    along = np.union1d(corners, added)
    points = np.array([np.interp(along, corners, accept), np.interp(along, corners, miss)])
    deviates = ndtri(points.clip(1e-6, 1 - 1e-6))
    has_moved = np.diff(np.round(100 * deviates)).any(axis=0)
    return deviates[:, np.append(True, has_moved)]


def intervals(evaluation: Evaluation) -> Figure:
    """Each system's pooled and mean per-speaker EER with its interval, best first."""
    results = sorted(evaluation.plotted, key=lambda result: -result.measures["eer"])
    names, rows = [label(result) for result in results], np.arange(len(results))
    size = 3.5, LINE_INCHES * (len(results) + 1)
    figure, grid = grid_of_axes(1, 2, size, (0.25, 0), (max(map(inches, names)) + 0.25, 0.45, 0.15, 0.1))
    highest = 1.0
    for axes, measure in zip(grid.flat, results[0].estimates, strict=True):
        estimates = [result.estimates[measure] for result in results]
        values, lows, highs = 100 * np.array([(each.value, *each.interval) for each in estimates]).T
        axes.hlines(rows, lows, highs, color=COLOURS[5], linewidth=2.5)
        axes.plot(values, rows, "o", color=COLOURS[0], markersize=4.5, clip_on=False)
        axes.set_xlabel(f"{HEADINGS[measure]}, with its 95 % interval")
        highest = np.nanmax(np.append(values, highs), initial=highest)
    for axes in grid.flat:
        axes.set_yticks(rows, names)
        axes.set(xlim=(0, 1.05 * highest), ylim=(-1, len(results)))
    grid[0, 1].tick_params(labelleft=False)
    return figure


def histograms(evaluation: Evaluation) -> Figure:
    results = evaluation.plotted
    width = max(2.4 if len(results) > 1 else 3.9, *(inches(label(result)) for result in results))
    columns = min(len(results), max(1, int(10 // width)))
    rows = ceil(len(results) / columns)
    figure, grid = grid_of_axes(rows, columns, (width, 0.9), (0.3, 0.5), (0.25, 0.27, 0.25, 0.53))
    for axes, result in zip(grid.flat, results, strict=False):
        edges = result.histogram.edges
        for name, counts in reversed(result.histogram.counts.items()):
            shares = np.append(counts, 0) / counts.sum()
            axes.fill_between(edges, shares, step="post", linewidth=0.9, **CLASS_STYLES[name])
        axes.set(title=label(result), xlim=(edges[0], edges[-1]), ylim=(0, None))
        axes.locator_params("x", nbins=4)
        axes.yaxis.set_visible(False)
    for unused in grid.flat[len(results) :]:
        unused.remove()
    classes = list(results[0].histogram.counts)
    figure.legend(grid[0, 0].collections[::-1], classes, loc="upper center", ncols=len(classes))
    return figure


def speakers(evaluation: Evaluation) -> Figure | None:
    """The best system's EER for each speaker who has one, worst first."""
    best, names = best_of(evaluation.plotted), evaluation.key.speaker_ids.names
    ranked = np.argsort(-best.speaker_eers, kind="stable")[: np.isfinite(best.speaker_eers).sum()]
    if not len(ranked):
        return None
    shown = [names[code] for code in ranked] if len(ranked) <= MOST_NAMED_SPEAKERS else []
    width = float(np.clip(0.25 * len(ranked), 4.5, 9.5))
    bottom = max(map(inches, shown), default=0.3) + 0.2
    figure, [[axes]] = grid_of_axes(1, 1, (width, 1.8), (0, 0), (0.6, bottom, 0.1, 0.3))
    eers, places = 100 * best.speaker_eers[ranked], np.arange(len(ranked))
    # Lines, since a patch for each of thousands of bars is slow.
    axes.vlines(places, 0, eers, color=COLOURS[0], linewidth=min(0.8 * 72 * width / len(ranked), 20))
    axes.axhline(eers.mean(), color="black", linewidth=1, linestyle="--")
    axes.set_xticks(places[: len(shown)], shown, rotation=90)
    axes.set(xlim=(-0.7, len(ranked) - 0.3), ylim=(0, 1.05 * max(eers[0], 1)), ylabel="EER (%)")
    axes.set_xlabel("" if shown else f"{len(ranked):,} speakers, worst first")
    axes.set_title(f"{label(best)}: mean {eers.mean():.2f} % (dashed)")
    axes.grid(False, axis="x")
    return figure


PLOTS: dict[str, Plot] = {
    "det": det,
    "intervals": intervals,
    "histograms": histograms,
    "speakers": speakers,
    "channels": channel_plots.responses,
    "convergence": channel_plots.convergence,
}
