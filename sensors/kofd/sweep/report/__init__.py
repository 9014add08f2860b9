"""A sweep as one HTML page, which loads nothing else and runs no script."""

from importlib.resources import files

import jinja2
import numpy as np

from kofd.sweep import wording
from kofd.sweep.report import charts
from kofd.sweep.report.closeup import Closeup, close_up
from kofd.sweep.results import Sweep


def page(found: Sweep) -> str:
    """This plays the featured run once more, to look at it closely."""
    template: jinja2.Template = jinja2.Template(
        files(__name__).joinpath("page.html").read_text("utf-8"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    point, trial = found.featured, found.trial
    details = {}
    if point:
        closeup = close_up(trial, point)
        details = {
            "curve": charts.budget_curve(found, point),
            "estimates": charts.estimates(trial, closeup),
            "reads": charts.reads(trial, closeup),
            "window": len(closeup.truths),
            "charted": charts.MOST_SENSORS,
            "sensors": _sensor_rows(found, closeup),
        }
    return template.render(
        found=found,
        trial=trial,
        point=point,
        headline=wording.headline(found),
        explanation=wording.explanation(found),
        caveats=wording.caveats(found),
        table=wording.table(found),
        **details,
    )


def _sensor_rows(found: Sweep, closeup: Closeup) -> list[tuple[str, str, str]]:
    """Name, share of steps read and error in its own unit, the most read first."""
    trial, rows = found.trial, []
    for j in closeup.most_read:
        share = closeup.score.reads[j] / (len(trial.truths) - trial.start)
        error = np.nan if trial.target is not None else closeup.errors[j]
        figure = wording.figure(None if np.isnan(error) else float(error))
        rows.append((trial.sensors[j], f"{share:.0%}", figure))
    return rows
