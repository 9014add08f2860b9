"""Carrying what was learned over to another set of sensors."""

from collections.abc import Mapping

import numpy as np

from kofd.arrays import Array, Floats, Indices


def hand_over(old: Mapping[str, Array], new: Mapping[str, Array], origin: Indices) -> None:
    """Fill the fresh state `new`, whose sensor j was `old`'s `origin[j]`, unless that is -1."""
    kept = np.flatnonzero(origin >= 0)
    for name in _learned(new["sensors"], but=("cost", "period", "phase")):
        new["sensors"][name][kept] = old["sensors"][name][origin[kept]]
    for name in _learned(new["network"], but=("budget", "seed")):
        new["network"][name] = old["network"][name]
    _regroup(old["covariances"], new["covariances"], origin)
    if "label" in new:
        new["label"][:] = old["label"]
        _move_rings(old, new, origin)
        _move_regression(old, new, origin)


def _learned(records: Array, but: tuple[str, ...]) -> list[str]:
    return [name for name in records.dtype.names or () if name not in but]


def _regroup(old: Floats, new: Floats, origin: Indices) -> None:
    """Sensors keep their covariance if they were in one block and still are."""
    size = new.shape[2]
    for block, pair in enumerate(new):
        was_in, was_at = np.divmod(origin[block * size : (block + 1) * size], old.shape[2])
        for source in np.unique(was_in[was_in >= 0]):
            to = np.flatnonzero(was_in == source)
            pair[:, to[:, None], to] = old[source][:, was_at[to, None], was_at[to]]


def _move_rings(old: Mapping[str, Array], new: Mapping[str, Array], origin: Indices) -> None:
    newest, before, after = int(old["label"]["newest"][0]), len(old["ring"]), len(new["ring"])
    steps = np.arange(max(newest + 1 - min(before, after), 0), newest + 1)
    new["notes"][steps % after] = old["notes"][steps % before]
    new["ring"][steps % after] = old["ring"][steps % before][:, origin] * (origin >= 0)


def _move_regression(old: Mapping[str, Array], new: Mapping[str, Array], origin: Indices) -> None:
    """Listed sensors stay listed, with their moments; any free places go to the first others."""
    place = np.full(len(old["sensors"]) + 1, -1)  # the last entry answers for an origin of -1
    place[old["shortlist"]] = np.arange(len(old["shortlist"]))
    shortlist, was = new["shortlist"], len(old["shortlist"])
    shortlist[:] = np.argsort(place[origin] < 0, kind="stable")[: len(shortlist)]
    places = place[origin[shortlist]]
    lags, rest = np.where(places < 0, -1, places + was), np.arange(2 * was, old["moments"].shape[2])
    sources = np.concatenate([places, lags, rest])
    to = np.flatnonzero(sources >= 0)
    at = sources[to]
    lower = np.maximum(at[:, None], at), np.minimum(at[:, None], at)  # the triangle that is kept
    new["moments"][:, to[:, None], to] = np.tril(old["moments"][:, *lower])
    new["moments"][:, -1, to] = old["moments"][:, -1, at]
    new["models"][..., to] = old["models"][..., at]
    if "logistic" in new:
        new["corrections"][:] = old["corrections"]
        sources = np.concatenate([places, np.arange(was, old["logistic"].shape[1])])
        to, at = np.flatnonzero(sources >= 0), sources[sources >= 0]
        new["logistic"][to[:, None], to] = old["logistic"][at[:, None], at]
        new["logistic"][-1, to] = old["logistic"][-1, at]
