"""Candidate sites: their names, where they are, and what is known about each."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Self

import numpy as np

from kofd.arrays import Array, Floats, Mask
from kofd.errors import KofdError
from kofd.recording import Table
from kofd.recording.names import listed

EARTH_RADIUS = 6371.0088  # km, the mean
HEADINGS = {
    "name": ("sensor", "site", "station", "node", "id", "code", "name"),
    "lat": ("lat", "latitude"),
    "lon": ("lon", "longitude", "lng", "long"),
    "x": ("x", "easting"),
    "y": ("y", "northing"),
    "cost": ("cost", "costs"),
    "noise": ("noise",),
    "built": ("built",),
    "ruled_out": ("ruledout", "excluded"),
    "from": ("from", "source", "start", "u"),
    "to": ("to", "target", "end", "v"),
    "length": ("length", "distance"),
}
YES, NO = ("1", "1.0", "yes", "y", "true", "x"), ("", "0", "0.0", "no", "n", "false")


@dataclass(frozen=True)
class Sites:
    names: tuple[str, ...]
    coordinates: Floats | None = None  # by site: lon and lat in degrees, or x and y
    geographic: bool = False
    costs: Floats | None = None  # of building each
    noise: Floats | None = None  # a reading's standard deviation; NaN where it is not stated
    built: Mask | None = None
    ruled_out: Mask | None = None
    notes: tuple[str, ...] = ()  # what was left out of their table

    @property
    def unit(self) -> str:
        """What follows a distance in a message."""
        return " km" * self.geographic

    def points(self, purpose: str) -> Floats:
        """Positions between which straight lines are distances: on the globe, chords in km."""
        if self.coordinates is None:
            raise KofdError(f"{purpose} needs sites with columns lat and lon, or x and y")
        if not self.geographic:
            return self.coordinates
        lon, lat = np.radians(self.coordinates).T
        ring = EARTH_RADIUS * np.cos(lat)
        return np.column_stack([ring * np.cos(lon), ring * np.sin(lon), EARTH_RADIUS * np.sin(lat)])

    def straight(self, distance: float) -> float:
        """A distance over the ground, as one between `points`."""
        if not self.geographic:
            return distance
        half_angle = distance / (2 * EARTH_RADIUS)
        return float(2 * EARTH_RADIUS * np.sin(half_angle)) if half_angle < np.pi / 2 else distance

    def affordable(self, budget: float) -> int:
        """About how many sites there will be, with those built already."""
        new = budget
        if self.costs is not None and (self.costs > 0).any():
            new /= float(np.median(self.costs[self.costs > 0]))
        return int(min(new, len(self.names))) + (0 if self.built is None else int(self.built.sum()))

    @cached_property
    def _places(self) -> dict[str, int]:
        folded = [name.casefold() for name in self.names]
        counts = Counter(folded)
        places = {name: place for place, name in enumerate(folded) if counts[name] == 1}
        return places | {name: place for place, name in enumerate(self.names)}

    def find(self, wanted: Iterable[str], asker: str) -> Array:
        """The sites of these names, in any letter case if only one site fits."""
        found = []
        for name in wanted:
            place = self._places.get(name)
            if place is None and (place := self._places.get(name.strip().casefold())) is None:
                near = get_close_matches(name, self.names[:10_000]) or self.names
                raise KofdError(
                    f"{asker} names {name!r}, which is not among the sites ({listed(near, 5)})"
                )
            found.append(place)
        return np.array(found, dtype=np.intp)

    def called(self, names: Sequence[str], asker: str) -> Self:
        """Only the sites of these names, in this order and spelling."""
        rows = self.find(names, asker)
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        taken = {
            key: value[rows] for key, value in columns.items() if isinstance(value, np.ndarray)
        }
        if self.built is not None and (lost := np.setdiff1d(np.flatnonzero(self.built), rows)).size:
            raise KofdError(f"site {self.names[lost[0]]!r} is built, but {asker} lacks it")
        absent = [self.names[site] for site in np.setdiff1d(np.arange(len(self.names)), rows)]
        note = (f"Left out {listed(absent, 8)}: not in {asker}.",) * bool(absent)
        return replace(self, names=tuple(names), notes=self.notes + note, **taken)  # type: ignore[arg-type]


def heading(table: Table, role: str) -> str | None:
    """The column for a role: `Latitude (°N)` serves as `lat`, and `Site ID` as `name`."""
    plain = [re.sub(r"[(\[].*|[\W_]", "", name.casefold()) for name in table.names]
    endings = ("", "id", "code", "name") if role == "name" else ("", "deg", "dd", "km", "m", "std")
    for word in (word + ending for word in HEADINGS[role] for ending in endings):
        if matches := [name for name, key in zip(table.names, plain, strict=True) if key == word]:
            if len(matches) > 1:
                raise KofdError(
                    f"{table.account.source}: {listed(matches)} could each be the {role}"
                )
            return matches[0]
    return None


def names_of(table: Table, column: str | None) -> tuple[str, ...]:
    """The names in a column, or without one the rows' numbers from 1."""
    if column is None:
        return tuple(map(str, range(1, table.rows + 1)))
    names, source = tuple(name.strip() for name in table.text(column)), table.account.source
    if "" in names:
        raise KofdError(f"{source}: site number {names.index('') + 1} has no {column}")
    if len(set(names)) < len(names):
        raise KofdError(f"{source} lists site {Counter(names).most_common(1)[0][0]!r} twice")
    return names


def sites_from(table: Table) -> Sites:
    """Sites from the columns site, lat and lon or x and y, cost, noise, built and ruled_out."""
    source = table.account.source
    role = {key: heading(table, key) for key in HEADINGS if key not in ("from", "to", "length")}
    spare = (name for name in table.names if name not in (*table.numeric, *role.values()))
    role["name"] = role["name"] or next(spare, None)
    names = names_of(table, role["name"])

    def numbers(key: str, least: float, most: float, *, gaps: bool = False) -> Floats | None:
        if (column := role[key]) is None:
            return None
        values = table.numbers(column)
        wrong = ~((values >= least) & (values <= most)) & ~(gaps & np.isnan(values))
        for row in np.flatnonzero(wrong)[:1]:
            found = "missing" if np.isnan(values[row]) else f"{values[row]:g}"
            need = "positive" if least > 0 else f"from {least:g} to {most:g}"
            raise KofdError(
                f"{source}: {column} of site {names[row]!r} is {found}, but must be {need}"
            )
        return values

    def marks(key: str) -> Mask | None:
        if (column := role[key]) is None:
            return None
        cells = [cell.strip().casefold() for cell in table.text(column)]
        for name, cell in zip(names, cells, strict=True):
            if cell not in YES + NO:
                raise KofdError(f"{source}: {column} of site {name!r} is {cell!r}, not yes or no")
        return np.isin(cells, YES)

    geographic = bool(role["lat"] or role["lon"])
    if geographic:
        east, north = numbers("lon", -180, 360), numbers("lat", -90, 90)
    else:
        east, north = numbers("x", -1e15, 1e15), numbers("y", -1e15, 1e15)
    coordinates = None if east is None or north is None else np.column_stack([east, north])
    if coordinates is None and not any(map(role.get, ("cost", "noise", "built", "ruled_out"))):
        raise KofdError(
            f"{source} needs columns lat and lon, or x and y; it has {listed(table.names)}"
        )
    if coordinates is not None and geographic:
        coordinates[coordinates[:, 0] > 180, 0] -= 360
    built, ruled_out = marks("built"), marks("ruled_out")
    costs = numbers("cost", 0, 1e30, gaps=True)  # a site that is not for sale needs no price
    noise = numbers("noise", 1e-30, 1e30, gaps=True)
    # A column of prices under another heading must not pass unnoticed.
    unused = [name for name in table.names if name not in role.values() and name != "name"]
    note = (f"Left out {listed(unused, 8)} of {source}: not a column that a plan uses.",)
    return Sites(
        names, coordinates, geographic, costs, noise, built, ruled_out, note * bool(unused)
    )
