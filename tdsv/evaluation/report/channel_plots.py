"""Plots of estimated channels against the true ones."""

import numpy as np
from matplotlib.figure import Figure

from tdsv.evaluation.inputs import shape_of
from tdsv.evaluation.report.canvas import COLOURS, LINE_INCHES, Panel, Style, inches, legend_entry, round_ticks, write
from tdsv.evaluation.results import Evaluation

MOST_PHONES = 8
TRUE: Style = {"color": "black", "linewidth": 1, "linestyle": "--"}
ESTIMATED: Style = {"color": COLOURS[0], "linewidth": 1.2}


def responses(evaluation: Evaluation) -> Figure | None:
    """A row for each system and a column for each phone, of the phones with a known response and most utterances."""
    systems = {result.name: result.system.channels for result in evaluation.results if result.system.channels}
    shapes = {
        (name, phone): shape_of(estimated)
        for name, channels in systems.items()
        for phone, estimated in channels.estimated_db.items()
        if len(estimated)
    }
    if not shapes:
        return None
    truths = {phone: shape_of(true) for channels in systems.values() for phone, true in channels.true_db.items()}
    sizes = {phone: len(shape) for (_, phone), shape in shapes.items()}
    phones = sorted(sorted(sizes, key=lambda phone: (phone not in truths, -sizes[phone], phone))[:MOST_PHONES])
    reach = max(np.abs(curve).max() for curve in [*truths.values(), *(shape.mean(0) for shape in shapes.values())])
    xlim = 0, max(channels.frequencies_hz.max() for channels in systems.values()) / 1000
    ylim = -1.15 * reach - 1, 1.15 * reach + 1
    xticks, yticks = round_ticks(xlim), round_ticks(ylim, 4)
    width, height, margin = min(2.6, 8.4 / len(phones)), 1.1, max(map(inches, systems)) + 0.2
    figure = Figure((max(0.6 + width * len(phones) + margin, 5), 1.0 + height * len(systems)))
    top = figure.get_figheight() - 0.5
    legend_entry(figure, 0.6, top + 0.35, "true", TRUE)
    legend_entry(figure, 1.5, top + 0.35, "estimated: mean and one standard deviation", ESTIMATED)
    for row, (name, channels) in enumerate(systems.items()):
        bottom, kilohertz = top - (row + 1) * height + 0.1, channels.frequencies_hz / 1000
        write(figure, 0.6 + width * len(phones), bottom + height / 2 - 0.05, name, va="center")
        for column, phone in enumerate(phones):
            panel = Panel(figure, (0.6 + column * width, bottom, width - 0.12, height - 0.1), xlim, ylim)
            panel.grid(xticks, yticks)
            if (shape := shapes.get((name, phone))) is not None:
                mean, spread = shape.mean(axis=0), shape.std(axis=0)
                panel.band(kilohertz, mean - spread, mean + spread, facecolor=COLOURS[0], alpha=0.25)
                panel.line(kilohertz, mean, **ESTIMATED)
            if phone in channels.true_db:
                panel.line(kilohertz, shape_of(channels.true_db[phone]), **TRUE)
            if row == 0:
                panel.title(phone)
            if row == len(systems) - 1:
                panel.label_x(xticks, "Frequency (kHz)")
            if column == 0:
                panel.label_y(yticks, "Gain (dB)")
    return figure


def convergence(evaluation: Evaluation) -> Figure | None:
    curves = {
        result.name: (channels.frame_seconds * np.arange(len(errors)), errors)
        for result in evaluation.results
        if (channels := result.system.channels) and (errors := channels.convergence_db) is not None and len(errors)
    }
    if not curves:
        return None
    figure = Figure((5.8 + max(map(inches, curves)), 3.0))
    xlim = 0, max(0.1, *(seconds[-1] for seconds, _ in curves.values()))
    ylim = 0, 1.1 * max(np.nanmax(errors, initial=1) for _, errors in curves.values())
    panel = Panel(figure, (0.6, 0.45, 4.5, 2.45), xlim, ylim)
    panel.grid(xticks := round_ticks(xlim, 8), yticks := round_ticks(ylim, 6))
    panel.label_x(xticks, "Time into the utterance (s)")
    panel.label_y(yticks, "RMS error of the channel (dB)")
    for place, (name, curve) in enumerate(curves.items()):
        style: Style = {"color": COLOURS[place % len(COLOURS)], "linewidth": 1.2}
        panel.line(*curve, **style)
        legend_entry(figure, 5.25, 2.8 - place * LINE_INCHES, name, style)
    return figure
