"""The report's plots of scores and errors."""

import re
from collections import Counter, defaultdict
from math import ceil

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtr, ndtri

from tdsv.evaluation.report import channel_plots
from tdsv.evaluation.report.canvas import (
    COLOURS,
    FAINT,
    LINE_INCHES,
    Panel,
    Plot,
    Style,
    inches,
    legend_entry,
    round_ticks,
)
from tdsv.evaluation.report.tables import HEADINGS, label
from tdsv.evaluation.results import Evaluation, Result

DET_PERCENTS = np.array([0.01, 0.1, 0.5, 2, 5, 10, 20, 40, 60, 80])
MOST_NAMED_SPEAKERS = 70


def det(evaluation: Evaluation) -> Figure:
    """DET curves on normal-deviate axes, in a panel for each family of systems if they are many."""
    families = _families(evaluation.results)
    side = max(4.2 if len(families) == 1 else 3.0, *(inches(label(result)) + 1 for result in evaluation.results))
    columns = min(3, len(families))
    legend = LINE_INCHES * max(map(len, families))
    cell_width, cell_height = side + 0.7, side + legend + 0.75
    figure = Figure((columns * cell_width + 0.1, ceil(len(families) / columns) * cell_height))
    eers = [result.measures["eer"] for result in evaluation.results]
    percents = DET_PERCENTS[(0 if min(eers) < 0.005 else 1) : (None if max(eers) > 0.35 else -1)]
    ticks = {float(ndtri(percent / 100)): f"{percent:g}" for percent in percents}
    limits = min(ticks), max(ticks)
    for index, family in enumerate(families):
        row, column = divmod(index, columns)
        left, bottom = column * cell_width + 0.6, figure.get_figheight() - row * cell_height - side - 0.15
        panel = Panel(figure, (left, bottom, side, side), limits, limits)
        panel.grid(ticks, ticks)
        panel.line(limits, limits, color=FAINT, linewidth=0.5, linestyle=":")
        panel.label_x(ticks, "False accepts (%)")
        panel.label_y(ticks, "Misses (%)")
        for place, (result, style) in enumerate(zip(family, _styles(family), strict=True)):
            panel.line(*_deviates(result), **style)
            text = f"{label(result)} ({100 * result.measures['eer']:.2f} %)"
            legend_entry(figure, left, bottom - 0.55 - place * LINE_INCHES, text, style)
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


def _styles(family: list[Result]) -> list[Style]:
    """A colour for each method, and dashes for its -adapt or -loose form."""
    methods = [re.sub("-(adapt|loose)$", "", result.name) for result in family]
    distinct = list(dict.fromkeys(methods))
    styles = []
    for result, method in zip(family, methods, strict=True):
        lap, colour = divmod(distinct.index(method), len(COLOURS))
        dashes = ["-", "--", ":", "-."][(2 * lap + (method != result.name)) % 4]
        styles.append({"color": COLOURS[colour], "linestyle": dashes, "linewidth": 1.2})
    return styles


def _deviates(result: Result) -> np.ndarray:
    """False accepts and misses [2, points], about a hundredth of a deviate apart."""
    miss, accept = result.curve
    # Tied scores make straight pieces of the ROC, which are curved on these axes: so add points along the way.
    corners, rates = np.arange(len(miss)), ndtr(np.linspace(-4, 4, 100))
    along = np.union1d(corners, np.append(np.interp(rates, miss, corners), np.interp(rates, 1 - accept, corners)))
    points = ndtri(np.clip([np.interp(along, corners, rate) for rate in (accept, miss)], 1e-6, 1 - 1e-6))
    return points[:, np.append(True, np.diff(np.round(100 * points)).any(axis=0))]


def intervals(evaluation: Evaluation) -> Figure:
    """Each system's pooled and mean per-speaker EER with its interval, best first."""
    results = sorted(evaluation.results, key=lambda result: -result.measures["eer"])
    left, height = max(inches(label(result)) for result in results) + 0.25, LINE_INCHES * (len(results) + 1)
    figure = Figure((left + 7.4, height + 0.55))
    rows = np.arange(len(results))
    estimates = {measure: [result.estimates[measure] for result in results] for measure in results[0].estimates}
    points = 100 * np.array([[(one.value, *one.interval) for one in column] for column in estimates.values()])
    top = 1.05 * np.nanmax(points, initial=1)
    for column, (measure, (values, lows, highs)) in enumerate(zip(estimates, points.transpose(0, 2, 1), strict=True)):
        panel = Panel(figure, (left + 3.75 * column, 0.45, 3.5, height), (0, top), (-1, len(results)))
        panel.grid(ticks := round_ticks(panel.xlim, 8), dict.fromkeys(rows, ""))
        panel.strokes(lows, rows, highs, rows, color=COLOURS[5], linewidth=2.5)
        panel.line(values, rows, color=COLOURS[0], linestyle="", marker="o", markersize=4.5)
        panel.label_x(ticks, f"{HEADINGS[measure]}, with its 95 % interval")
        panel.label_y({} if column else dict(enumerate(map(label, results))))
    return figure


def histograms(evaluation: Evaluation) -> Figure:
    results = evaluation.results
    width = max(2.4, *(inches(label(result)) for result in results))
    columns = min(len(results), max(1, int(10 // width)))
    figure = Figure((max(columns * (width + 0.3), 4.2) + 0.2, ceil(len(results) / columns) * 1.4 + 0.3))
    colours = dict(zip(results[0].histogram.counts, COLOURS, strict=False))
    for place, (name, colour) in enumerate(colours.items()):
        legend_entry(figure, 0.25 + 1.2 * place, figure.get_figheight() - 0.15, name, {"color": colour, "linewidth": 4})
    for index, result in enumerate(results):
        row, column = divmod(index, columns)
        edges = result.histogram.edges
        shares = {name: counts / counts.sum() for name, counts in result.histogram.counts.items()}
        box = 0.25 + column * (width + 0.3), figure.get_figheight() - 1.4 * (row + 1) - 0.03, width, 0.9
        panel = Panel(figure, box, (edges[0], edges[-1]), (0, 1.05 * max(share.max() for share in shares.values())))
        panel.grid(ticks := round_ticks(panel.xlim, 6), {})
        panel.label_x(ticks)
        panel.title(label(result))
        for name, share in reversed(shares.items()):
            steps = share.repeat(2)
            panel.band(edges.repeat(2)[1:-1], 0 * steps, steps, facecolor=colours[name], alpha=0.55)
    return figure


def speakers(evaluation: Evaluation) -> Figure | None:
    """The best system's EER for each speaker who has one, worst first."""
    best, names = evaluation.best, evaluation.key.speaker_ids.names
    ranked = np.argsort(-best.speaker_eers, kind="stable")[: np.isfinite(best.speaker_eers).sum()]
    if not len(ranked):
        return None
    named = {place: names[code] for place, code in enumerate(ranked)} if len(ranked) <= MOST_NAMED_SPEAKERS else {}
    bottom = max(map(inches, named.values()), default=0.3) + 0.2
    width = float(np.clip(0.25 * len(ranked), 4.5, 9.5))
    figure = Figure((width + 0.7, bottom + 2.1))
    eers, places = 100 * best.speaker_eers[ranked], np.arange(len(ranked))
    panel = Panel(figure, (0.6, bottom, width, 1.8), (-0.7, len(ranked) - 0.3), (0, 1.05 * max(eers[0], 1)))
    panel.grid({}, ticks := round_ticks(panel.ylim))
    panel.strokes(places, 0, places, eers, color=COLOURS[0], linewidth=min(0.8 * 72 * width / len(ranked), 20))
    panel.line(panel.xlim, [eers.mean()] * 2, color=COLOURS[1], linewidth=1, linestyle="--")
    panel.label_x(named, "" if named else f"{len(ranked):,} speakers, worst first", rotation=90)
    panel.label_y(ticks, "EER (%)")
    panel.title(f"{label(best)}: mean {eers.mean():.2f} % (dashed)")
    return figure


PLOTS: dict[str, Plot] = {
    "det": det,
    "intervals": intervals,
    "histograms": histograms,
    "speakers": speakers,
    "channels": channel_plots.responses,
    "convergence": channel_plots.convergence,
}
