"""A plan in words and a table."""

import math

from kofd.planning.plans import Plan, Stage

MOST_LISTED = 60


def assumptions(plan: Plan) -> list[str]:
    return [f"Model: {plan.model.assumes}.", f"The error is {plan.model.measure}."]


def table(plan: Plan) -> list[list[str]]:
    """The error as the sites are added, under a row of headings."""
    names = [f"({len(plan.built)} built)" if len(plan.built) else "(none)"]
    names += plan.names(plan.chosen)
    rows = [["k", "Site", "Expected error", "Held-out error"]]
    for stage in plan.stages[:: -math.ceil(len(plan.chosen) / MOST_LISTED)][::-1]:
        rows.append([str(stage.k), names[stage.k], *map(_figure, (stage.expected, stage.held_out))])
    return rows if plan.model.validate else [row[:-1] for row in rows]


def verdict(plan: Plan, scored: Stage | None = None) -> list[str]:
    cost = "" if plan.cost is None else f" for {plan.cost:,.10g}"
    than = f" than {plan.lower_bound:.4g}" * (plan.gap > 0)
    lines = [
        f"Build {len(plan.chosen):,} of {len(plan.model.sites.names):,} sites{cost}: "
        + ", ".join(plan.names(plan.chosen)),
        f"Expected error {plan.objective:.4g}. No choice can do better{than} (gap {plan.gap:.1%}).",
    ]
    if scored:
        held_out = f", held-out error {_figure(scored.held_out)}" if plan.model.validate else ""
        lines.append(
            f"The {scored.k} sites to score: expected error {_figure(scored.expected)}{held_out}."
        )
    return lines


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.4g}" if math.isfinite(value) else "unbounded"
