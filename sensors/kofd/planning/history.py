"""A model from a recording of the candidate sites: their own correlations, with no kernel."""

from dataclasses import dataclass

import numpy as np

from kofd.arrays import Array, Floats
from kofd.covariance import RIDGE, moments, reconstruct
from kofd.errors import KofdError, TooLarge
from kofd.planning.model import SHARE, Model, field_options, stated_noise
from kofd.planning.sites import Sites
from kofd.recording import Recording
from kofd.recording.names import listed

MAX_SENSORS = 5000  # their covariance is a dense matrix
FEWEST_READINGS = 10
RANK, RANK_PER_SITE = 300, 4
STRETCHES = 20  # of time, each of at least as many rows
CALMEST = 0.1  # of the usual variance; a stretch in which nothing happens is not magnified further
WILD = 3.0  # a reading is cut off this many times the 1–99% range beyond that range


@dataclass(frozen=True)
class HeldOut:
    """Rows that the model has not seen, standardised as those that it has."""

    values: Floats
    covariance: Floats
    noise_variance: Floats

    def __call__(self, read: Array) -> float:
        """The mean squared error of estimating every site from these."""
        estimate = reconstruct(self.values, read, self.covariance, self.noise_variance)
        return float(np.nanmean((estimate - self.values) ** 2))


def from_history(
    recording: Recording,
    sites: Sites | None = None,
    *,
    holdout: float = 0.2,
    noise: float = 0.0,
    size: int = 0,
) -> Model:
    """Learn from the earlier rows, and keep the last share, `holdout`, to validate on.

    Each site counts equally, whatever its unit. `noise` adds to what the recording has already.
    `size` is about how many sites will be built.
    """
    source, names = recording.account.source, recording.sensors
    if not 0 <= holdout < 1:
        raise KofdError(f"holdout is {holdout:g}, but must be at least 0 and below 1")
    if len(names) > MAX_SENSORS:
        raise TooLarge(f"{source} has {len(names):,} sensors, and the limit is {MAX_SENSORS:,}")
    sites = sites.called(names, source) if sites else Sites(names)
    values = recording.load().values
    values = values[~np.isnan(values).all(axis=1)]
    seen = len(values) - int(holdout * len(values))
    values, spread = _standardised(values, seen)
    usable = spread > 0
    if not usable.any():
        raise KofdError(
            f"{source} is too short to plan from: no sensor has {FEWEST_READINGS} readings that "
            f"vary in the {seen} rows to learn from"
        )
    mean, covariance = np.zeros(len(names)), np.zeros((len(names), len(names)))
    mean[usable], covariance[np.ix_(usable, usable)] = _steady_moments(values[:seen, usable])
    factors = _factors(covariance, max(RANK, RANK_PER_SITE * size))
    unexplained = np.maximum(covariance.diagonal() - np.vecdot(factors, factors), 0)
    noise_variance = RIDGE + (stated_noise(sites, noise) / np.where(usable, spread, 1)) ** 2
    outage = _outage_noise(values[:seen], factors, size)
    held = values[seen:] - mean
    options = field_options(factors, noise_variance + unexplained + outage, int(usable.sum()))
    validate = None if np.isnan(held).all() else HeldOut(held, covariance, noise_variance)
    assumes = f"the correlations in the first {seen:,} of the {len(values):,} rows of {source}"
    unusable = np.flatnonzero(~usable)
    model = Model(
        sites, factors, options, assumes, SHARE, spread, unexplained, None, unusable, validate
    )
    if unusable.size:
        model.notes.append(
            f"Left out {listed([names[site] for site in unusable])}: constant, or fewer than "
            f"{FEWEST_READINGS} readings, in the rows to learn from."
        )
    return model


def _standardised(values: Floats, seen: int) -> tuple[Floats, Floats]:
    """Columns scaled by the first `seen` rows alone, and their spreads: 0 if they tell nothing."""
    scaled, spread = np.full(values.shape, np.nan), np.zeros(values.shape[1])
    for site, column in enumerate(values.T):
        known = column[:seen][~np.isnan(column[:seen])]
        if len(known) < FEWEST_READINGS or known.min() == known.max():
            continue
        # One spike would otherwise be most of a sensor's variance, and hide its correlations.
        low, high = np.quantile(known, [0.01, 0.99], method="nearest")
        reach = WILD * (high - low) or np.inf
        known, column = (part.clip(low - reach, high + reach) for part in (known, column))
        spread[site] = known.std()
        scaled[:, site] = (column - known.mean()) / spread[site]
    return scaled, spread


def _steady_moments(values: Floats) -> tuple[Floats, Floats]:
    """Each stretch of time counts equally, or one storm would decide where the sites go."""
    values = values[~np.isnan(values).all(axis=1)]
    mean, plain = moments(values)
    stretches = np.array_split(values - mean, np.clip(len(values) // STRETCHES, 1, STRETCHES))
    levelled = [part / np.maximum(np.nanmean(part**2), CALMEST) ** 0.5 for part in stretches]
    covariance = moments(np.vstack(levelled))[1]
    return mean, covariance * (plain.trace() / covariance.trace())


def _outage_noise(values: Floats, factors: Floats, size: int) -> Floats:
    """Noise that makes a site worth as much less as it reports less than the most reliable one.

    Noise ν keeps the share v/(v + ν) of a site's worth, where v is the variance that the other
    sites leave there. The `size` strongest patterns stand in for those sites.
    """
    present = np.maximum((~np.isnan(values)).sum(axis=0), 1)
    weaker = factors[:, : max(factors.shape[1] - size, 0)]
    noise: Floats = np.vecdot(weaker, weaker) * (present.max() / present - 1)
    return noise


def _factors(covariance: Floats, rank: int) -> Floats:
    """The field's patterns as columns, the strongest last."""
    spectrum, vectors = np.linalg.eigh(covariance)
    kept = np.flatnonzero(spectrum > 1e-9 * spectrum[-1])[-rank:]
    factors: Floats = vectors[:, kept] * np.sqrt(spectrum[kept])
    return factors
