"""The regression's inputs at a step, rebuilt from the rings."""

from kofd.arrays import Array, Floats, Indices
from kofd.compiled import kernel
from kofd.methods.adaptive.options import LEAF
from kofd.methods.adaptive.state import Record


@kernel(**LEAF)
def gather(
    example: Floats,
    shortlist: Indices,
    ring: Array,
    note: Record,
    step: int,
    newest: int,
    means: Floats,
) -> None:
    m, then = len(shortlist), step - note.age
    now_row, then_row = ring[step % len(ring)], ring[then % len(ring)]
    known = note.age > 0 and newest - then < len(ring)
    for i in range(m):
        example[i] = now_row[shortlist[i]]
        example[m + i] = then_row[shortlist[i]] if known else means[m + i]
    example[2 * m] = note.anchor if known else means[2 * m]
    example[2 * m + 1] = note.older if known else means[2 * m + 1]
    example[2 * m + 2] = note.label
