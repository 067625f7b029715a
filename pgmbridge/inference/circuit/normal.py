"""The normal form of a circuit (Zhao, Melibari and Poupart, 2015)."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints, offsets
from pgmbridge.core.budget import require_memory
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, SUM
from pgmbridge.core.jit import kernel, lean_kernel
from pgmbridge.core.passes import Graph
from pgmbridge.core.weights import Weights


def normal_form(circuit: Circuit) -> Circuit:
    """The same function, normalised up to `log_scale`, with no zero weight and no node of one child.

    A sum over one discrete variable becomes a categorical leaf. A mixture of Gaussians or of Poissons stays a sum.
    """
    c = circuit.normalized
    live = c.weights.positive
    stand_in, only = _stand_ins(c.variable, c.start, c.child, live)
    child = stand_in[c.child]
    merged = np.flatnonzero((c.kind == SUM) & (stand_in == np.arange(len(c))) & (only >= 0) & (c.cards[only] > 0))
    table_start = offsets(c.cards[only[merged]]) + len(c.tables)
    require_memory(32 * int(table_start[-1]), "The leaves of the normal form")
    kind = c.kind.copy()
    variable = c.variable.copy()
    at = c.at.copy()
    kind[merged] = CATEGORICAL
    variable[merged] = only[merged]
    at[merged] = table_start[:-1]
    logs = np.append(c.tables.logs, np.full(table_start[-1] - len(c.tables), -math.inf))
    _mix(Graph(kind, c.start, child, c.weights.logs), merged, c.cards[variable[merged]], at, logs)
    tables = Weights.join([c.tables, Weights.from_logs(logs[len(c.tables) :])])
    kept = np.flatnonzero(live & np.repeat(kind < INDICATOR, np.diff(c.start)))
    start = np.searchsorted(kept, c.start)
    dag = replace(c, kind=kind, variable=variable, start=start, child=child[kept], at=at, tables=tables)
    return Circuit.rooted(dag, c.weights[kept], int(stand_in[-1]), c.log_scale)


@kernel
def _stand_ins(variable: Ints, start: Ints, child: Ints, live: Bools) -> tuple[Ints, Ints]:
    """For each node, the first at or below it that is not a mere link to one child, and its only variable or -1."""
    stand_in = np.empty(len(variable), np.int32)
    only = np.empty(len(variable), np.int32)
    for node in range(len(variable)):
        count = 0
        last = 0
        shared = variable[node]
        for edge in range(start[node], start[node + 1]):
            if live[edge]:
                last = child[edge]
                shared = only[last] if count == 0 or shared == only[last] else -1
                count += 1
        stand_in[node] = stand_in[last] if count == 1 else node
        only[node] = shared
    return stand_in, only


@lean_kernel
def _mix(graph: Graph, sums: Ints, cards: Ints, at: Ints, logs: Floats) -> None:
    """Add up the children of each of these sums, which have so many states, in its own table among the `logs`."""
    for k in range(len(sums)):
        node = sums[k]
        for edge in range(graph.start[node], graph.start[node + 1]):
            leaf = graph.child[edge]
            weight = graph.weight_logs[edge]
            if graph.kind[leaf] == INDICATOR:
                logs[at[node] + at[leaf]] = np.logaddexp(logs[at[node] + at[leaf]], weight)
            else:
                for state in range(cards[k]):
                    logs[at[node] + state] = np.logaddexp(logs[at[node] + state], weight + logs[at[leaf] + state])
