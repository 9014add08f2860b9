"""The report's charts, as SVG. Their words stay text, which matplotlib escapes."""

import io
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from kofd.arrays import Array
from kofd.steps import Z90
from kofd.sweep.contenders import ALL, FIXED, LAST, MEAN, ROUND_ROBIN
from kofd.sweep.report.closeup import Closeup
from kofd.sweep.results import Point, Sweep
from kofd.sweep.trial import Trial

WIDTH = 8.6  # inches
MOST_SENSORS, LONGEST_NAME, MOST_TICKS = 40, 28, 16
BLUE, INK, RED = "#0b62a4", "#1c2430", "#b3261e"
LINES: dict[str, dict[str, Any]] = {
    "adaptive": {"color": BLUE, "marker": "o", "linewidth": 2.4, "zorder": 4},
    "algorithm1": {"color": "#d97706", "marker": "s"},
    "aerr": {"color": "#0f8a6a", "marker": "^"},
    "aelr": {"color": "#a855a0", "marker": "v"},
    FIXED: {"color": INK, "linestyle": "--", "marker": "."},
    ROUND_ROBIN: {"color": "#6b7280", "linestyle": "-.", "marker": "."},
    LAST: {"color": "#92703f", "linestyle": ":"},
    MEAN: {"color": "#6b7280", "linestyle": ":"},
    ALL: {"color": "#9ca3af", "linestyle": "-"},
}
STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,  # a name may hold dollar signs
    "date.converter": "concise",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8eaee",
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 5,
    "figure.constrained_layout.use": True,
}

Inputs = ParamSpec("Inputs")


def _svg(draw: Callable[Inputs, Figure]) -> Callable[Inputs, Markup]:
    @wraps(draw)
    def drawn(*args: Inputs.args, **kwargs: Inputs.kwargs) -> Markup:
        text, ids = io.StringIO(), {"svg.hashsalt": draw.__name__}  # the same page every time
        with matplotlib.style.context(["default", STYLE, ids]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # the browser has its own fonts
            unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
            draw(*args, **kwargs).savefig(text, format="svg", metadata=unsigned)
        return Markup("<svg" + text.getvalue().partition("<svg")[2])

    return drawn


@_svg
def budget_curve(found: Sweep, point: Point) -> Figure:
    figure = Figure(figsize=(WIDTH, 4.2))
    axes = figure.add_subplot()
    for name, points in found.curves().items():
        table = np.array([(p.budget, p.error, p.low, p.high) for p in points], float)
        budgets, errors, lows, highs = table.T
        if np.isnan(errors).all():
            continue
        if points[0].budget is None:
            axes.axhline(errors[0], label=name, **LINES[name])
        else:
            axes.plot(budgets, errors, label=name, **LINES[name])
            axes.fill_between(budgets, lows, highs, color=LINES[name]["color"], alpha=0.18, lw=0)
    if found.max_error is not None:
        axes.axhline(found.max_error, color=RED, linewidth=1, label="your limit")
    axes.plot(point.budget or 0, point.error or 0, "o", ms=15, mfc="none", mec=RED, zorder=5)
    # A method that has gone astray must not flatten the others.
    sensible = 1.5 * max(found.mean_error, point.error or 0, found.max_error or 0)
    axes.set_ylim(0, min(1.03 * axes.get_ylim()[1], sensible or 1))
    if found.budgets[-1] > 20 * found.budgets[0]:
        axes.set_xscale("log")
        axes.minorticks_off()
    ticks = found.budgets[:: -(-len(found.budgets) // MOST_TICKS)]
    axes.set_xticks(ticks, map(str, ticks))
    axes.set_xlabel(f"Sensors read at each step, of {len(found.trial.sensors):,}")
    axes.set_ylabel("RMS error" + (f" ({_short(found.trial.unit)})" if found.trial.unit else ""))
    axes.grid(axis="y")
    figure.legend(loc="outside right upper")
    return figure


@_svg
def estimates(trial: Trial, closeup: Closeup) -> Figure:
    shown = _shown_columns(trial, closeup)
    figure = Figure(figsize=(WIDTH, 1.2 + 1.8 * len(shown)))
    panels = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
    when = _when(trial, closeup.steps, panels[-1])
    for axes, (j, title) in zip(panels, shown.items(), strict=True):
        truth, estimate = closeup.truths[:, j], closeup.estimates[:, j]
        if closeup.stds is not None:
            reach = Z90 * closeup.stds[:, j]
            band = when, estimate - reach, estimate + reach
            axes.fill_between(*band, color=BLUE, alpha=0.2, lw=0, label="90% interval")
        axes.plot(when, truth, ".-", color=INK, linewidth=0.9, markersize=2.5, label="recorded")
        axes.plot(when, estimate, color=BLUE, label="estimated")
        if trial.target is None:
            read = closeup.read[:, j]
            axes.plot(when[read], truth[read], "o", color="#d97706", markersize=3.5, label="read")
        axes.set_title(title)
        axes.set_ylabel("" if trial.is_relative else _short(trial.unit or ""))
        axes.margins(x=0.01)
        axes.grid(axis="y")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=4)
    return figure


@_svg
def reads(trial: Trial, closeup: Closeup) -> Figure:
    sensors = closeup.most_read[:MOST_SENSORS]
    figure = Figure(figsize=(WIDTH, 1.3 + 0.2 * len(sensors)))
    whole, recent = figure.subplots(1, 2, sharey=True)
    style: dict[str, Any] = {"cmap": "Blues", "vmin": 0, "vmax": 1, "aspect": "auto"}
    for axes, shares, first, end in [
        (recent, closeup.read, closeup.steps[0], closeup.steps[-1] + 1),
        (whole, closeup.shares, 0, len(trial.truths)),
    ]:
        extent = first, end, len(sensors) - 0.5, -0.5
        image = axes.imshow(shares[:, sensors].T, extent=extent, interpolation="none", **style)
        axes.set_xlabel("Step")
        axes.locator_params(axis="x", nbins=5, integer=True)
        axes.tick_params(axis="y", length=0)
    whole.set_yticks(range(len(sensors)), [_short(trial.sensors[j]) for j in sensors])
    whole.set_title("The whole recording")
    recent.set_title(f"The last {len(closeup.steps)} steps, one by one")
    figure.colorbar(image, ax=recent, format=PercentFormatter(1), label="Steps read")
    return figure


def _shown_columns(trial: Trial, closeup: Closeup) -> dict[int, str]:
    """Of a field, a typical sensor and the worst: no picking of a flattering one."""
    if trial.target is not None:
        return {0: _short(trial.target)}
    order = np.argsort(closeup.score.squares * trial.weights**2)
    ranked = order[closeup.score.counts[order] > 0].tolist() or [0]
    roles = {ranked[len(ranked) // 2]: "a typical sensor", ranked[-1]: "which adds most error"}
    return {j: f"{_short(trial.sensors[j])}, {role}" for j, role in roles.items()}


def _when(trial: Trial, steps: Array, axes: Axes) -> Array:
    if trial.rows.times is None:
        axes.set_xlabel("Step")
        return steps
    times: Array = trial.rows.times[steps]
    return times


def _short(name: str) -> str:
    name = "".join(c if c.isprintable() else " " for c in name)
    return name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 1] + "…"
