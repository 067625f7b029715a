"""A hidden tree that learns from imaginary cases, which smooth models of the table draw. This is called distillation.

A hidden tree learns each of its leaves apart. So on a small table it can afford few, and misses the weak trends that a
regression finds. From many draws of the regressions it can afford many leaves, and learns what they know.
"""

from __future__ import annotations

import math

import numpy as np

from pgmbridge.core.arrays import Ints
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.parallel import thread_map
from pgmbridge.learn.circuits.coding import Coding, Rows
from pgmbridge.learn.circuits.copies import originals_of, with_copies
from pgmbridge.learn.circuits.hidden_trees import Trainer
from pgmbridge.learn.circuits.skeleton import HiddenTree
from pgmbridge.learn.circuits.slices import Slice
from pgmbridge.learn.circuits.teacher import Teacher

_TEACHERS = 4  # each has an order of its own, and their errors partly cancel
_MOST_DRAWS = 10_000  # by each
_DRAWS_PER_CASE = 50
_MOST_STATES = 96
_GROUP = 2


def student(coding: Coding, rows: Rows, max_size: float, steps: int, rng: np.random.Generator) -> Circuit:
    """A normalised circuit of about `max_size` edges at most. It and each teacher take `steps` steps."""
    whole = Slice.whole(coding, rows.levelled())
    originals = originals_of(whole)
    kept = np.flatnonzero(originals < 0)
    real = Slice.whole(coding.take(kept), whole.of_variables(kept).rows)
    cases = rows.counts.sum()
    teachers = [Teacher(real, own, words_first=i % 2 == 0) for i, own in enumerate(rng.spawn(_TEACHERS))]

    def imagine(teacher: Teacher) -> Ints:
        teacher.train(steps)
        return teacher.draw(int(min(_DRAWS_PER_CASE * cases, _MOST_DRAWS)))

    codes = np.hstack(list(thread_map(imagine, teachers)))
    imaginary = Rows(codes, np.ones(codes.shape[1]))
    information = Slice.whole(real.coding, imaginary).information()
    skeleton = HiddenTree(real.coding, information, np.ones(len(kept), np.bool_), _GROUP, root=0)
    states = skeleton.states_within(min(math.ceil(3 * cases**0.5), _MOST_STATES), max_size)
    numbers = Trainer(skeleton, imaginary, states, shrinkage=1.0).train(steps, tempering=1.0, rng=rng)
    return with_copies(skeleton.circuit(numbers), whole, originals)
