"""Which sensors the regression looks at, when there are more than it can afford."""

import numpy as np

from kofd.arrays import Array, Floats, Indices
from kofd.compiled import kernel
from kofd.methods.adaptive.examples import gather
from kofd.methods.adaptive.regression import accumulate
from kofd.methods.adaptive.state import EXPERTS

MOST = 48.0
INCUMBENT = 1.0
RESIDUAL = 1.0
REVIEW = 0.2


@kernel(no_cfunc_wrapper=True)
def review(
    sensors: Array,
    labels: Array,
    shortlist: Indices,
    moments: Floats,
    models: Floats,
    ring: Array,
    notes: Array,
    newest: int,
) -> bool:
    label, d, m = labels[0], ring.shape[1], len(shortlist)
    label.next_review = label.scale.varied + min(REVIEW * label.scale.varied + 1, 512)
    rho = 0.0
    for e in range(EXPERTS):
        rho += label.shares[e] * models[e, 0, 2 * m]
    rho = min(max(rho, 0.0), 1.0)
    sums = np.zeros((4, d))
    mass = count = sy = syy = se = see = 0.0
    first = max(newest - len(ring) + 1, 0)
    for step in range(first, newest + 1):
        note = notes[step % len(ring)]
        if note.weight > 0 and step - note.age >= first:
            now, then = ring[step % len(ring)], ring[(step - note.age) % len(ring)]
            y, e, w = note.label - rho * note.anchor, note.label - note.served, float(note.weight)
            mass, count, sy, syy, se, see = (
                mass + w,
                count + 1,
                sy + w * y,
                syy + w * y * y,
                se + w * e,
                see + w * e * e,
            )
            for j in range(d):
                x = now[j] - rho * then[j]
                sums[0, j] += w * x
                sums[1, j] += w * x * x
                sums[2, j] += w * x * y
                sums[3, j] += w * x * e
    if count < 4:
        return False
    merit, news, listed = np.zeros(d), np.zeros(d), np.zeros(d, np.bool_)
    for j in range(d):
        spread = sums[1, j] - sums[0, j] ** 2 / mass
        if spread > 1e-9 * sums[1, j]:
            news[j] = (
                count
                * (sums[3, j] - sums[0, j] * se / mass) ** 2
                / spread
                / (see - se**2 / mass + 1e-300)
            )
            merit[j] = (
                count
                * (sums[2, j] - sums[0, j] * sy / mass) ** 2
                / spread
                / (syy - sy**2 / mass + 1e-300)
                + RESIDUAL * news[j]
            )
    for i in range(m):
        j = shortlist[i]
        listed[j] = True
        merit[j] = 1.1 * merit[j] + INCUMBENT * count * (
            sensors[j].weight * sensors[j].scale.std
        ) ** 2 / (label.noise + 1e-300)
    if label.examples[0] > 1.5 * count:
        most = 0.0
        for j in range(d):
            most = max(most, 0.0 if listed[j] else news[j])
        if most < 2 * np.log(d) + 0.02 * label.examples[0]:
            return False
    for _ in range(m):
        best, worst = -1, 0
        for j in range(d):
            if not listed[j] and (best < 0 or merit[j] > merit[best]):
                best = j
        for i in range(m):
            if merit[shortlist[i]] < merit[shortlist[worst]]:
                worst = i
        out = shortlist[worst]
        if merit[best] <= merit[out]:
            break
        sensors[out].weight = sensors[out].lag_weight = 0.0
        listed[out], listed[best], shortlist[worst] = False, True, best
        for e in range(EXPERTS):
            for part in range(3):
                models[e, part, worst] = models[e, part, m + worst] = 0.0
    label.mass[0] = label.mass[1] = label.examples[0] = 0.0
    example = np.empty(moments.shape[2])
    for step in range(first, newest + 1):
        note = notes[step % len(ring)]
        if note.weight > 0 and step - note.age >= first:
            gather(example, shortlist, ring, note, step, newest, moments[0, -1])
            accumulate(moments, label, example, float(note.weight))
    return True
