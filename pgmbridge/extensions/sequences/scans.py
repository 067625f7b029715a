"""The upward and the downward pass of a recurrent SPN, one slice at a time, with nothing unrolled."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.budget import require_memory
from pgmbridge.core.dag import CATEGORICAL, NUMERIC, SUM, leaf_log
from pgmbridge.core.jit import inline_kernel, kernel
from pgmbridge.core.jit.instructions import tally
from pgmbridge.core.leaves import add_statistics
from pgmbridge.core.parallel import over_ranges
from pgmbridge.core.passes import Graph, downward, log_node
from pgmbridge.extensions.sequences.templates import Template
from pgmbridge.inference.circuit.flows import Flows

_TRUSTED = 1e-150  # beside a total of this times the largest weight, what has underflowed is negligible


class Sequences(NamedTuple):
    """Sequence i is the rows `start[i]:start[i + 1]` of `steps`, which has a column per variable, bottom first."""

    start: Ints
    steps: Floats


class _Slice(NamedTuple):
    """The circuit of a `Template`, as in `Dag`.

    Attributes:
        inner: Its sums and products, but for the root.
        outputs: The output nodes of the bottom, the template and the top, in rows. The top's is repeated.
        trusted: The least total of a sum that is sure not to have lost anything.
    """

    graph: Graph
    variable: Ints
    at: Ints
    leaves: Ints
    inner: Ints
    outputs: Ints
    alike: Ints
    weights: Floats
    table_logs: Floats
    params: Floats
    trusted: float


class _Work(NamedTuple):
    """What a pass over one slice leaves behind: `logs` and `shares` as in `core.passes`.

    For the first of the sums that are `alike`, `tops` has the largest log among the children, and `scaled` has each
    child's value beside that one's.
    """

    logs: Floats
    shares: Floats
    tops: Floats
    scaled: Floats


def scan(parts: Template, sequences: Sequences, with_flows: bool = False) -> Flows:
    """Each sequence's log weight and, if they are wanted, the flows totalled over all slices."""
    c = parts.circuit
    outputs = np.array(np.broadcast_arrays(*parts.outputs), np.uint32)  # an unsigned index needs no check for its sign
    arrays = _Slice(
        c.graph,
        c.variable.astype(np.uint32),
        c.at,
        c.leaves.astype(np.uint32),
        np.flatnonzero(c.variable[:-1] < 0).astype(np.uint32),
        outputs,
        parts.alike.astype(np.uint32),
        c.weights.linear,
        c.tables.logs,
        c.params,
        _TRUSTED * c.weights.linear.max(initial=1.0),
    )
    log_weights = np.empty(len(sequences.start) - 1)
    kept = int(np.diff(sequences.start).max(initial=1)) if with_flows else 1
    require_memory(8 * kept * outputs.shape[1], f"A pass through a sequence of {kept:,} steps", "Cut it into pieces.")

    def piece(first: int, stop: int) -> Flows:
        flows = Flows(log_weights[first:stop], *map(np.zeros, (c.size, len(c.tables), 2 * len(c.params))))
        work = _Work(*map(np.zeros, (len(c), c.size, len(c), c.size)))
        some = sequences._replace(start=sequences.start[first : stop + 1])
        _scan(arrays, work, some, np.zeros((kept, outputs.shape[1])), with_flows, flows)
        return flows

    cost = 10 * c.size * len(sequences.steps) / max(len(log_weights), 1)
    _, *totals = zip(*over_ranges(piece, len(log_weights), cost, "Scanning the sequences"), strict=True)
    return Flows(log_weights, *(np.sum(total, axis=0) for total in totals))


@kernel
def _scan(c: _Slice, work: _Work, sequences: Sequences, kept: Floats, with_flows: bool, totals: Flows) -> None:
    """The way up keeps only each slice's outputs, from which the way down evaluates the slice above again.

    The top comes after the last slice, and reads none of its variables.
    """
    count = sequences.steps.shape[1]
    width = kept.shape[1]
    flows = np.zeros(len(work.logs))
    owed = np.zeros(width)
    for i in range(len(totals.log_weights)):
        first = sequences.start[i]
        length = sequences.start[i + 1] - first
        for t in range(length + 1):
            _evaluate(c, sequences.steps[first + min(t, length - 1)], kept[(t - 1) % len(kept)], work, False)
            for j in range(width if t < length else 0):
                kept[t % len(kept), j] = work.logs[c.outputs[min(t, 1), j]]
        totals.log_weights[i] = work.logs[c.outputs[2, 0]]
        if not with_flows or totals.log_weights[i] == -math.inf:
            continue
        owed[0] = 1.0
        for t in range(length, -1, -1):
            step = sequences.steps[first + min(t, length - 1)]
            _evaluate(c, step, kept[t - 1], work, True)
            for node in range(len(flows)):
                flows[node] = 0.0
            for j in range(width):  # each output of this part gets the flow that the slice above owes it
                flows[c.outputs[2 if t == length else min(t, 1), j]] += owed[j]
                owed[j] = 0.0
            downward(c.graph, c.inner, work.shares, flows)
            for edge in range(len(work.shares)):
                totals.edges[edge] += work.shares[edge]
            for leaf in c.leaves:
                v = c.variable[leaf]
                at = c.at[leaf]
                if v >= count:
                    owed[v - count] += flows[leaf]
                elif c.graph.kind[leaf] == CATEGORICAL and step[v] >= 0:
                    totals.tables[at + int(step[v])] += flows[leaf]
                elif c.graph.kind[leaf] >= NUMERIC and flows[leaf] > 0:
                    statistics = totals.statistics[2 * at :]
                    add_statistics(
                        c.graph.kind[leaf], c.params[at:], step[v : v + 1], flows[leaf : leaf + 1], statistics
                    )


@inline_kernel
def _evaluate(c: _Slice, step: Floats, inputs: Floats, work: _Work, with_shares: bool) -> None:
    """The upward pass over one slice, whose `inputs` are the outputs of the slice below."""
    for leaf in c.leaves:
        v = c.variable[leaf]
        if v >= len(step):
            work.logs[leaf] = inputs[v - len(step)]
        else:
            work.logs[leaf] = leaf_log(c.graph.kind[leaf], c.at[leaf], c.table_logs, c.params, step[v])
    for node in c.inner:
        total = _dot_product(c, node, work, with_shares) if c.graph.kind[node] == SUM else 0.0
        if c.trusted < total < math.inf:
            work.logs[node] = work.tops[c.alike[node]] + math.log(total)
        else:
            work.logs[node] = log_node(c.graph, node, work.logs, work.shares)


@inline_kernel
def _dot_product(c: _Slice, node: int, work: _Work, with_shares: bool) -> float:
    """A sum's value beside its largest child's. Sums with the same children, such as the k rows of an HMM's
    transitions, then take k exponentials between them, and not k²."""
    first = np.uint64(c.graph.start[node])
    stop = np.uint64(c.graph.start[node + 1])
    if c.alike[node] == node:
        top = -math.inf
        for edge in range(first, stop):
            top = max(top, work.logs[np.uint32(c.graph.child[edge])])
        for edge in range(first, stop):
            work.scaled[edge] = math.exp(work.logs[np.uint32(c.graph.child[edge])] - top) if top > -math.inf else 0.0
        work.tops[node] = top
    weights = c.weights[first:stop]
    shares = work.shares[first:stop]
    values = work.scaled[np.uint64(c.graph.start[c.alike[node]]) :]
    total = 0.0
    for k in range(len(weights)):
        total = tally(total, weights[k] * values[k])
    for k in range(len(weights) if with_shares else 0):
        shares[k] = weights[k] * values[k]
    return total
