"""The queries that are fixed and not yet answered. There is always one, for the open step."""

import numpy as np

from kofd.arrays import Indices, Mask
from kofd.errors import TooLarge
from kofd.methods.base import Method, Plan
from kofd.settings import MAX_AHEAD


def blank(method: Method, steps: int) -> Plan:
    return Plan(np.full((steps, method.width), -1, np.int32), np.zeros((steps, method.notes)))


def extended(plan: Plan, steps: int, method: Method, step: int, available: Mask) -> Plan:
    """The plan from `step` on, with as many more queries drawn as make `steps`."""
    fixed = len(plan.sensors)
    if steps <= fixed:
        return plan
    if steps * method.width > MAX_AHEAD:
        raise TooLarge(f"at most {MAX_AHEAD // method.width:,} queries can be fixed ahead")
    longer = blank(method, steps)
    longer.sensors[:fixed], longer.notes[:fixed] = plan
    method.choose(step, longer, fixed, available)
    return longer


def carried_over(plan: Plan, method: Method, origin: Indices) -> Plan:
    """The plan under a method's new settings, less the readings that those no longer allow."""
    settings, new = method.settings, blank(method, len(plan.sensors))
    never = set(settings.never)
    now_at = {j: i for i, j in enumerate(origin.tolist()) if j >= 0}
    for t, row in enumerate(plan.sensors.tolist()):
        kept: list[int] = []
        spent = 0.0
        for i in (now_at[j] for j in row if j in now_at):
            cost = settings.costs.get(settings.sensors[i], 1.0)
            affordable = spent + cost <= settings.budget * (1 + 1e-9) and len(kept) < method.width
            if affordable and settings.sensors[i] not in never:
                kept.append(i)
                spent += cost
        new.sensors[t, : len(kept)] = kept
        new.notes[t] = plan.notes[t] if len(kept) == sum(j >= 0 for j in row) else np.nan
    return new
