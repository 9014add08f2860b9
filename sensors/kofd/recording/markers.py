"""Numbers that are not readings: loggers' codes for "missing", and values beyond all measure."""

from collections import Counter

import numpy as np

from kofd.arrays import Floats, Mask
from kofd.recording.account import Account
from kofd.recording.cells import numbers_in
from kofd.recording.options import Options, is_none
from kofd.recording.spool import Readings
from kofd.settings import MAX_VALUE

_NINES = [99, 99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 99999.9, 999999]
CODES = np.array(
    sorted(
        [sign * nines for nines in _NINES for sign in (-1, 1)]
        + [-127, -200, -6999, -7999, -8888, -32767, -32768, 32767, 65535, -2147483648]
    )
)


def without_markers(readings: Readings, options: Options, account: Account) -> Readings:
    given = numbers_in(options.missing)
    codes = {} if is_none(options.missing) else _codes_in_use(readings)
    in_range = any(((readings.low <= value) & (value <= readings.high)).any() for value in given)
    if not (codes or in_range or (np.fmax(readings.high, -readings.low) > MAX_VALUE).any()):
        return readings
    everywhere = np.ones(readings.width, bool)
    markers = codes | dict.fromkeys(given, everywhere)
    cleaned, counts, huge = Readings(readings.width), Counter[float](), 0
    for rows in readings:
        beyond = np.abs(rows) > MAX_VALUE
        huge += int(beyond.sum())
        rows[beyond] = np.nan
        for value, columns in markers.items():
            marked = (rows == value) & columns
            counts[value] += int(marked.sum())
            rows[marked] = np.nan
        cleaned.append(rows)
    account.leave_cells(huge, f"beyond ±{MAX_VALUE:g}", "too large to be a reading")
    for value, count in counts.items():
        why = "a marker for a missing reading"
        doubt = ", far from all the readings (--missing none keeps it)"
        account.leave_cells(count, f"of {value:.10g}", why if value in given else why + doubt)
    return cleaned


def _codes_in_use(readings: Readings) -> dict[float, Mask]:
    """Each usual code that stands far outside some sensor's readings, and the sensors it marks.

    99 is a humidity, 999.9 a pressure and -200 a power, so the value alone proves nothing.
    """
    ends = np.stack([readings.low, readings.high])
    if not (np.isin(ends, CODES).any() or (np.abs(ends[:, readings.counts > 0]) > MAX_VALUE).any()):
        return {}
    counts, low, high = _survey(readings)
    in_use = {}
    for code, count in counts.items():
        gap = low - code if code < 0 else code - high  # infinite where there is nothing else
        far = (count > 0) & (gap > abs(code) / 2)
        proof = far & (high > low) & ((code < 0) | (gap > 1.5 * (high - low)))
        if code <= -999:
            proof |= far
        if proof.any() and (abs(code) > 100 or count[proof].sum() > 1):
            in_use[code] = (
                (count > 0) if code <= -999 else proof | (far & ((code < 0) | (high <= low)))
            )
    return in_use


def _survey(readings: Readings) -> tuple[dict[float, Floats], Floats, Floats]:
    """By sensor, the count of each code, and the range of everything else."""
    counts: dict[float, Floats] = {}
    others = Readings(readings.width)
    for rows in readings:
        coded = np.isin(rows, CODES)
        for code in np.unique(rows[coded]).tolist():
            counts[code] = counts.get(code, 0) + (rows == code).sum(axis=0)
        rows[coded | (np.abs(rows) > MAX_VALUE)] = np.nan
        others.tally(rows)
    return counts, others.low, others.high
