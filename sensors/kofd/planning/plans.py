"""From a model and a budget to a plan: which sites, in what order, and how good they will be."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kofd import design
from kofd.arrays import Array, Floats, Mask
from kofd.errors import KofdError
from kofd.planning.model import Model
from kofd.planning.sites import Sites

VALIDATED = 20  # stages, evenly spread; each takes a pass over the held-out rows


@dataclass(frozen=True)
class Stage:
    """How things stand with the first `k` of the chosen sites, and those built before."""

    k: int
    expected: float  # infinite while they cannot identify the model
    held_out: float | None


@dataclass(frozen=True)
class Plan:
    model: Model
    chosen: Array  # most needed first
    built: Array
    objective: float
    lower_bound: float
    stages: tuple[Stage, ...]  # from none of the chosen sites to all
    remaining_std: Floats  # at every candidate, in its own unit

    @property
    def gap(self) -> float:
        return self.objective / self.lower_bound - 1

    @property
    def network(self) -> Array:
        """Every site that will have a sensor."""
        return np.concatenate([self.built, self.chosen])

    @property
    def cost(self) -> float | None:
        costs = self.model.sites.costs
        return None if costs is None else float(costs[self.chosen].sum())

    def names(self, sites: Array) -> list[str]:
        return [self.model.sites.names[site] for site in sites]

    def assess(self, names: Sequence[str]) -> Stage:
        """How other sites would do in place of the chosen ones."""
        sites = np.setdiff1d(self.model.sites.find(names, "the design to score"), self.built)
        options: design.ModelOptions = {**self.model.options, "built": self.built}
        expected = design.score(self.model.rows, sites, **options) + self.model.floor
        return Stage(len(sites), expected, _held_out(self.model, self.built, sites))


def plan(
    model: Model,
    budget: float,
    *,
    built: Sequence[str] = (),
    ruled_out: Sequence[str] = (),
    min_distance: float = 0.0,
    method: design.Method = "auto",
    seed: int = 0,
    time_limit: float | None = None,
) -> Plan:
    """Choose `budget` new sites or, if the sites have costs, new sites that cost no more than that.

    `min_distance` is in km over the ground, or in the unit of x and y.
    """
    sites = model.sites
    standing = _marked(sites, sites.built, built, "built")
    barred = _marked(sites, sites.ruled_out, ruled_out, "ruled out")
    if model.unusable is not None:
        barred = np.union1d(barred, model.unusable)
    options: design.ModelOptions = {**model.options, "built": standing}
    chosen = design.select(
        model.rows,
        budget,
        method,
        seed,
        time_limit,
        costs=_prices(sites, np.union1d(standing, barred)),
        excluded=barred,
        positions=sites.points("a least distance") if min_distance else None,
        min_distance=sites.straight(min_distance),
        **options,
    )
    order, objectives = design.build_order(model.rows, chosen.rows, **options)
    floor, validated = model.floor, np.linspace(0, len(order), VALIDATED + 1).round()
    stages = tuple(
        Stage(
            k,
            float(value) + floor,
            _held_out(model, standing, order[:k]) if k in validated else None,
        )
        for k, value in enumerate(objectives)
    )
    remaining = _remaining_std(model, np.union1d(standing, order))
    return Plan(
        model,
        order,
        standing,
        chosen.objective + floor,
        chosen.lower_bound + floor,
        stages,
        remaining,
    )


def _marked(sites: Sites, mask: Mask | None, names: Sequence[str], what: str) -> Array:
    named = sites.find(names, f"the list of sites {what}")
    return np.unique(named) if mask is None else np.union1d(named, np.flatnonzero(mask))


def _prices(sites: Sites, not_for_sale: Array) -> Floats | None:
    if sites.costs is None:
        return None
    costs = sites.costs.copy()
    costs[not_for_sale] = 1
    for site in np.flatnonzero(~(costs > 0))[:1]:
        raise KofdError(
            f"site {sites.names[site]!r} needs a cost above 0, unless it is built or ruled out"
        )
    return costs


def _remaining_std(model: Model, network: Array) -> Floats:
    # A site's own reading also reveals the part of its variance that no parameter carries.
    total_noise = np.square(np.asarray(model.options["noise_std"]))
    unrevealed = np.ones(len(model.rows))
    unrevealed[network] -= (model.unexplained / total_noise)[network]
    carried = design.variances(model.rows, network, **model.options)
    remaining: Floats = (
        np.sqrt(unrevealed * (unrevealed * carried + model.unexplained)) * model.scale
    )
    if model.unusable is not None:
        remaining[model.unusable] = np.nan
    return remaining


def _held_out(model: Model, built: Array, new: Array) -> float | None:
    return model.validate(np.union1d(built, new)) if model.validate else None
