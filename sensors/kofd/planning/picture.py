"""A map of the chosen sites, over the uncertainty that remains at every candidate."""

import io
import warnings
from typing import TYPE_CHECKING

import numpy as np

from kofd.arrays import Floats
from kofd.errors import KofdError
from kofd.planning.plans import Plan
from kofd.planning.sites import Sites

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
MOST_LABELS, LONGEST_LABEL = 40, 24
RASTER = 5000  # more candidates than this go into a vector file as one image


def require_drawable(sites: Sites, kind: str) -> None:
    sites.points("a map")
    if kind not in FORMATS:
        raise KofdError(f"a map's file name must end in one of {', '.join(FORMATS)}, not {kind!r}")


def draw_map(plan: Plan, kind: str = "png") -> bytes:
    """The bytes of a picture file."""
    sites = plan.model.sites
    require_drawable(sites, kind)
    from matplotlib.figure import Figure  # half a second to import

    places, many = _places(sites), len(sites.names) > RASTER
    figure = Figure(figsize=(9, 7.5), dpi=130, layout="constrained")
    axes = figure.add_subplot()
    if plan.model.edges is not None:
        roads = np.insert(places[plan.model.edges], 2, np.nan, axis=1)  # one line, broken by NaN
        axes.plot(*roads.reshape(-1, 2).T, color="0.7", lw=0.6, zorder=0, rasterized=many)
    dots = axes.scatter(
        places[:, 0],
        places[:, 1],
        c=plan.remaining_std,
        s=float(np.clip(60_000 / len(places), 6, 130)),
        cmap="viridis_r",
        linewidths=0,
        rasterized=many,
    )
    figure.colorbar(dots, label="Remaining standard deviation", shrink=0.8)
    _mark_network(axes, plan, places)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    axes.set_title(
        f"{len(plan.chosen):,} of {len(places):,} sites: expected error {plan.objective:.3g}, "
        f"lower bound {plan.lower_bound:.3g}"
    )
    axes.set_xlabel("Longitude" if sites.geographic else "x")
    axes.set_ylabel("Latitude" if sites.geographic else "y")
    squeeze = np.cos(np.radians(places[:, 1].mean())) if sites.geographic else 1
    axes.set_aspect(1 / max(squeeze, 0.05), adjustable="datalim")
    axes.ticklabel_format(useOffset=False)
    axes.margins(0.08)
    picture = io.BytesIO()
    with warnings.catch_warnings():  # a name that the font cannot spell still has its number
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(picture, format=kind)
    return picture.getvalue()


def _places(sites: Sites) -> Floats:
    """Coordinates, with a network that crosses the 180th meridian kept in one piece."""
    assert sites.coordinates is not None
    places = sites.coordinates.copy()
    if sites.geographic and np.ptp(places[:, 0] % 360) < np.ptp(places[:, 0]) - 1:
        places[:, 0] %= 360
    return places


def _mark_network(axes: "Axes", plan: Plan, places: Floats) -> None:
    labelled = len(plan.network) <= MOST_LABELS
    for group, marker, colour, meaning in (
        (plan.built, "s", "black", "Built already"),
        (plan.chosen, "o", "crimson", "To build, most needed first" if labelled else "To build"),
    ):
        if len(group):
            east, north = places[group].T
            size = 190 if labelled else 40
            axes.scatter(
                east, north, size, "none", marker=marker, edgecolors=colour, lw=2, label=meaning
            )
    for order, site in enumerate(plan.network if labelled else (), 1 - len(plan.built)):
        name = "".join(filter(str.isprintable, plan.model.sites.names[site]))[:LONGEST_LABEL]
        axes.annotate(
            f"{order}: {name}" if order > 0 else name,
            tuple(places[site]),
            xytext=(0, 11),
            textcoords="offset points",
            ha="center",
            fontsize=8,
            parse_math=False,
            bbox={"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1},
        )
