"""Plots of estimated channels against the true ones."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tdsv.evaluation.inputs import shape_of
from tdsv.evaluation.report.figures import COLOURS, FAINT, GRID, Style, grid_of_axes, inches, line_style
from tdsv.evaluation.results import Evaluation

MOST_PHONES = 8
TRUE: Style = {"color": "black", "linewidth": 1, "linestyle": "--"}
ESTIMATED: Style = {"color": COLOURS[0]}


def responses(evaluation: Evaluation) -> Figure | None:
    """A row for each system and a column for each phone, of the phones with a known response and most utterances."""
    systems = {result.title: result.system.channels for result in evaluation.plotted if result.system.channels}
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
    by_interest = sorted(sizes, key=lambda phone: (phone not in truths, -sizes[phone], phone))
    phones = sorted(by_interest[:MOST_PHONES])
    curves = [*truths.values(), *(shape.mean(axis=0) for shape in shapes.values())]
    reach = 1.15 * max(np.abs(curve).max() for curve in curves) + 1
    highest_khz = max(channels.frequencies_hz.max() for channels in systems.values()) / 1000
    width = min(2.6, 8.4 / len(phones)) - 0.12
    right = max(max(map(inches, systems)) + 0.3, 4.4 - width * len(phones))
    # The systems are stacked within one Axes for each phone, since dozens of Axes would take seconds to draw.
    figure, [columns] = grid_of_axes(1, len(phones), (width, 1.1 * len(systems)), (0.12, 0), (0.6, 0.5, right, 0.5))
    zeros = -2 * reach * np.arange(len(systems))
    for axes, phone in zip(columns, phones, strict=True):
        axes.set(title=phone, xlabel="Frequency (kHz)", xlim=(0, highest_khz), ylim=(zeros[-1] - reach, reach))
        axes.locator_params("x", nbins=4, steps=[1, 2, 5, 10])
        axes.yaxis.set_visible(axes is columns[0])
        axes.hlines(zeros, 0, highest_khz, color=GRID, linewidth=0.6, zorder=0)
        axes.hlines(zeros[1:] + reach, 0, highest_khz, color=FAINT, linewidth=0.6)
        for zero, (name, channels) in zip(zeros, systems.items(), strict=True):
            kilohertz = channels.frequencies_hz / 1000
            if (name, phone) in shapes:
                mean, deviation = zero + shapes[name, phone].mean(axis=0), shapes[name, phone].std(axis=0)
                axes.fill_between(kilohertz, mean - deviation, mean + deviation, facecolor=COLOURS[0], alpha=0.25)
                axes.plot(kilohertz, mean, **ESTIMATED)
            if phone in channels.true_db:
                axes.plot(kilohertz, zero + shape_of(channels.true_db[phone]), **TRUE)
    gains = np.array([-1, 0, 1]) * round(0.6 * reach)
    columns[0].set_yticks(np.add.outer(zeros, gains).ravel(), [str(gain) for gain in gains] * len(systems))
    columns[0].set_ylabel("Gain (dB)")
    columns[0].grid(False, axis="y")
    for zero, name in zip(zeros, systems, strict=True):
        columns[-1].text(1.05 * highest_khz, zero, name, va="center")
    samples = [Line2D([], [], **TRUE), Line2D([], [], **ESTIMATED)]
    figure.legend(samples, ["true", "estimated: mean and one standard deviation"], loc="upper center", ncols=2)
    return figure


def convergence(evaluation: Evaluation) -> Figure | None:
    curves = {}
    for result in evaluation.plotted:
        channels = result.system.channels
        if channels and channels.convergence_db is not None and len(channels.convergence_db):
            errors = channels.convergence_db
            curves[result.title] = channels.frame_seconds * np.arange(len(errors)), errors
    if not curves:
        return None
    figure, [[axes]] = grid_of_axes(1, 1, (4.5, 2.45), (0, 0), (0.6, 0.45, 0.9 + max(map(inches, curves)), 0.1))
    lines = [axes.plot(*curve, **line_style(number))[0] for number, curve in enumerate(curves.values())]
    axes.set(xlim=(0, None), ylim=(0, None))
    axes.set(xlabel="Time into the utterance (s)", ylabel="RMS error of the channel (dB)")
    axes.legend(lines, list(curves), loc="upper left", bbox_to_anchor=(1.02, 1))
    return figure
