"""Filling queries greedily: the compulsory readings, then those worth most for their cost."""

import numpy as np

from kofd.arrays import Array, Floats, Indices, Mask
from kofd.draws import key
from kofd.methods.adaptive.compiling import entry, local_floats, local_indices
from kofd.methods.adaptive.dynamics import propagate
from kofd.methods.adaptive.matrices import add_squares
from kofd.methods.adaptive.worth import APPEAL, appraise, best_of, suppose


@entry
def choose(
    sensors: Array,
    networks: Array,
    covariances: Floats,
    step: int,
    plan: Indices,
    fixed: int,
    available: Mask,
    tables: Floats,
    factors: Floats,
) -> None:
    """Fill `plan` from row `fixed` on. With several rows, this changes the state: pass a copy.

    A filter's covariance does not depend on the values read, so it can be played ahead.
    """
    network, blocks, size = networks[0], len(covariances), covariances.shape[2]
    d, width, is_field = len(available), plan.shape[1], network.is_field != 0
    counts, best = local_indices(blocks), local_indices(blocks)
    most, signs = local_floats(blocks), local_floats(size)
    for row in range(len(plan)):
        budget, is_last = network.budget, row + 1 == len(plan)
        for b in range(blocks):
            block, table = sensors[b * size : (b + 1) * size], tables[b]
            draws = key(network.seed, (step + row) * blocks + b)
            appraise(block, network, covariances[b], table, draws, d / width)
            for i in range(size):
                if b * size + i >= d or not available[b * size + i]:
                    table[APPEAL, i] = 0.0
                elif block[i].period and (step + row) % block[i].period == block[i].phase:
                    table[APPEAL, i] = np.inf
            counts[b] = 0
            best[b], most[b] = best_of(block, table, is_field, budget)
        for place in range(width):
            if row >= fixed:
                winner = 0
                for b in range(blocks):
                    if best[b] >= 0 and sensors[b * size + best[b]].cost > budget:
                        block = sensors[b * size : (b + 1) * size]
                        best[b], most[b] = best_of(block, tables[b], is_field, budget)
                    winner = b if most[b] > most[winner] else winner
                chosen = winner * size + best[winner] if best[winner] >= 0 else -1
                plan[row, place] = chosen
            if plan[row, place] < 0 or (place + 1 == width and is_last):
                continue
            b, i = plan[row, place] // size, plan[row, place] % size
            block, table = sensors[b * size : (b + 1) * size], tables[b]
            table[APPEAL, i], budget = 0.0, budget - block[i].cost
            if block[i].scale.varied > 0 and block[i].misses < 2:
                suppose(table, covariances[b, 0], factors[b], counts[b], i, is_field)
                counts[b] += 1
            best[b], most[b] = best_of(block, table, is_field, budget)
        if not is_last:
            for j in range(d):
                sensors[j].idle += 1
            for asked in plan[row]:
                if asked >= 0:
                    sensors[asked].idle = 0
                    sensors[asked].scale.count += 1
            for i in range(size):
                signs[i] = -1.0
            for b in range(blocks):
                add_squares(covariances[b, 0], signs, factors[b], counts[b])
                propagate(sensors[b * size : (b + 1) * size], covariances[b, 0], covariances[b, 1])
