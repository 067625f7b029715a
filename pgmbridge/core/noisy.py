"""Diagrams as the samplers' kernels take them, and one entry of a noisy-MAX's table, worked out when it is needed.

Let h(k) be the log-probability that a draw is below level k, given that it is not above. A maximum is below k only if
every draw is, so its h is the sum of theirs. Then log P(k) = log(1 − exp h(k)) + Σ_{j > k} h(j).
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.dag import Dag
from pgmbridge.core.diagrams import MAXIMUM
from pgmbridge.core.jit import inline_kernel


class FlatDiagrams(NamedTuple):
    """The arrays of `Diagrams`, each leaf's log value under some evidence, and a noisy-MAX's h by leaf and level."""

    cards: Ints
    kind: Ints
    variable: Ints
    start: Ints
    child: Ints
    at: Ints
    table_logs: Floats
    leaf_logs: Floats
    escapes: Floats

    @classmethod
    def of(cls, dag: Dag, leaf_logs: Floats) -> FlatDiagrams:
        roots = np.flatnonzero(dag.kind == MAXIMUM).tolist()
        cards = [dag.cards[dag.variable[dag.children(root)[0]]] for root in roots]
        escapes = np.zeros((len(dag) if roots else 0, max(cards, default=0)))
        for root, card in zip(roots, cards, strict=True):
            leak, *tests = dag.children(root).tolist()
            leaves = np.concatenate([[leak], *map(dag.children, tests)])
            rows = dag.leaf_rows(leaves).logs.reshape(-1, card)
            escapes[leaves, :card] = log_escapes(rows[:, ::-1] if dag.at[root] else rows)
        return cls(dag.cards, dag.kind, dag.variable, dag.start, dag.child, dag.at, dag.tables.logs, leaf_logs, escapes)


@np.errstate(invalid="ignore")
def log_escapes(logs: Floats) -> Floats:
    """h for log-distributions over levels, along the last axis. Under a level that is certain to be passed it is 0."""
    below = np.logaddexp.accumulate(logs, axis=-1)[..., :-1]
    escapes = np.full_like(logs, -math.inf)
    escapes[..., 1:] = np.where(logs[..., 1:] == -math.inf, 0.0, -np.logaddexp(0.0, logs[..., 1:] - below))
    return escapes


@inline_kernel
def noisy_log(noisy: FlatDiagrams, root: int, states: Ints, own_state: int) -> float:
    """The log-probability of one state of a noisy-MAX's variable, given the `states` of its causes."""
    leak = noisy.child[noisy.start[root]]
    card = noisy.cards[noisy.variable[leak]]
    own_level = card - 1 - own_state if noisy.at[root] else own_state
    total = 0.0
    for level in range(max(own_level, 1), card):
        escape = noisy.escapes[leak, level]
        for edge in range(noisy.start[root] + 1, noisy.start[root + 1]):
            test = noisy.child[edge]
            escape += noisy.escapes[noisy.child[noisy.start[test] + np.int64(states[noisy.variable[test]])], level]
        if level > own_level:
            total += escape
        else:
            total += math.log(-math.expm1(escape)) if escape < 0 else -math.inf
    return total
