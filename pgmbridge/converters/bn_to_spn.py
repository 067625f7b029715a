"""A product of tables as a circuit, by recording the sums and products that variable elimination makes.

Each context of a step becomes a sum over the states of the step's variable. A child is the product of that state's
indicator and of the nodes that the incoming messages hold there. A sum is normalised and its total is passed up, so
that proportional sums become equal and are stored once. Every sum decides one variable, so the circuit is selective.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pgmbridge.converters.contexts import (
    BATCH,
    CONTEXTS,
    ENTRIES,
    FIRST_CONTEXT,
    FIRST_ENTRY,
    FIRST_LINK,
    MOST_CONTEXTS,
    Reached,
    fan_in,
    hash_slots,
    reach,
    with_zeros,
)
from pgmbridge.core import costs
from pgmbridge.core.arrays import Floats, Ints, offsets, owners
from pgmbridge.core.budget import format_bytes, format_count, require_memory, require_time, settings
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import INDICATOR, PRODUCT, SUM, Dag
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import TooLarge
from pgmbridge.core.evidence import no_distribution
from pgmbridge.core.factors import Factors
from pgmbridge.core.jit import kernel, lean_kernel
from pgmbridge.core.progress import progress
from pgmbridge.core.random import scramble
from pgmbridge.core.weights import Weights
from pgmbridge.graphs.plan import Plan

_WALK_BYTES = 24  # per entry and per link
_EDGE_BYTES = 64  # at the peak, while the nodes are put in their final order
_MOST_ITEMS = 1_000_000_000  # nodes are numbered by 32-bit integers
_DRIFT = 2e-10  # the most that sharing nearly equal sums may change the log-weight of any assignment
_ADVICE = "Keep the model as it is, and use an approximate method such as 'gibbs' or 'loopy' if exact queries fail too."


class Footprint(NamedTuple):
    """The edges of a traced circuit before zeros are pruned and equal sums shared, and the bytes to build it."""

    edges: float
    memory: float


def footprint(plan: Plan, sizes: Floats | None = None) -> Footprint:
    """What tracing takes if the buckets have this many entries: by default, all of them."""
    sizes, fans, sent = plan.sizes if sizes is None else sizes, fan_in(plan), plan.parent >= 0
    cards = plan.graph.cards[plan.order]
    # A step has no more distinct products than there are ways to choose a state and then one node from each input.
    choices = np.log(cards)
    np.add.at(choices, plan.parent[sent], np.log(plan.message_sizes[sent] / cards[plan.parent[sent]]))
    with np.errstate(over="ignore"):
        products = np.minimum(sizes, np.rint(np.exp(choices)))
        edges = float(sizes.sum() + products[fans > 0] @ (1 + fans[fans > 0]))
        edges += trees if (trees := int(np.sum(~sent))) > 1 else 0
        return Footprint(edges, float(max(_EDGE_BYTES * edges, _WALK_BYTES * (sizes @ (1 + fans)) + 24 * edges)))


def least_memory(network: Network, plan: Plan) -> float:
    """The bytes that tracing needs whatever the zeros prune. No zero rules out a state of a variable that is in no
    table with one, so every combination of such variables is reached."""
    if plan.message_sizes.max(initial=1) > MOST_CONTEXTS:
        return footprint(plan).memory
    tables, free = network.tables, plan.graph.cards.astype(np.float64)
    free[tables.scope[with_zeros(tables)[owners(tables.scope_start)]]] = 1.0
    if network.diagrams is not None:
        free[network.diagrams.variable] = 1.0
    return footprint(plan, np.multiply.reduceat(free[plan.members], plan.start[:-1])).memory


def trace_network(network: Network, plan: Plan) -> Circuit:
    """`trace` for tables and diagrams. A continuous variable or a count is traced as the choice among its leaves."""
    factors, choices = network.by_leaf()
    if not choices or (diagrams := network.diagrams) is None:
        return trace(factors, plan)
    circuit = trace(factors, Plan.of(plan.graph._replace(cards=factors.cards), plan.order))
    nodes = circuit.leaves[network.cards[circuit.variable[circuit.leaves]] == 0]
    leaves = np.array([choices[circuit.variable[node]][circuit.at[node]] for node in nodes])
    kind, at = circuit.kind.copy(), circuit.at.copy()
    kind[nodes], at[nodes] = diagrams.kind[leaves], 2 * np.arange(len(nodes))
    params = diagrams.params[diagrams.at[leaves, None] + np.arange(2)].ravel()
    return replace(circuit, cards=network.cards, kind=kind, at=at, params=params)


def trace(factors: Factors, plan: Plan) -> Circuit:
    """The circuit with the same value as the factors at every assignment. Its sums are normalised."""
    least, most = least_memory(Network(factors), plan), footprint(plan)
    what = f"An SPN of up to {format_count(most.edges)} edges, from an elimination of width {plan.width},"
    hopeless = plan.message_sizes.max() > MOST_CONTEXTS
    require_memory(least, what, _ADVICE)
    require_time(costs.seconds(entries=1.5 * least), what, _ADVICE)
    found = None if hopeless else reach(factors, plan, int(min(settings.memory / (2 * _WALK_BYTES), _MOST_ITEMS)))
    if found is None:
        raise TooLarge(
            f"{what} needs up to {format_bytes(most.memory)}. Even with its zeros pruned it is past the budget "
            f"(pgmbridge.settings.memory) of {format_bytes(settings.memory)}. {_ADVICE}"
        )
    dag, logs, shifts = _assemble(found, plan)
    del found
    log_scale = math.fsum([factors.log_scale, *factors.weights.logs[factors.start[:-1][plan.home < 0]], *shifts])
    if log_scale == -math.inf:
        raise no_distribution()
    require_memory(_EDGE_BYTES * len(logs), f"An SPN of {format_count(len(logs))} edges", _ADVICE)
    return Circuit.rooted(dag, Weights.from_logs(logs), len(dag) - 1, log_scale)


def _assemble(found: Reached, plan: Plan) -> tuple[Dag, Floats, list[float]]:
    """The nodes with the root last, the log-weight of each edge, and logs that add up to the total weight's."""
    cards, count, roots = plan.graph.cards, len(plan.order), np.flatnonzero(plan.parent < 0)
    entries, contexts, leaf_start = found.steps[:, ENTRIES], int(found.steps[:, CONTEXTS].sum()), offsets(cards)
    leaves = int(leaf_start[-1])
    nodes, edges = leaves + int(entries.sum()) + contexts + 2, int(entries @ (2 + fan_in(plan))) + len(roots)
    kind, start, child, logs = (
        np.empty(nodes, np.int8),
        np.empty(nodes, np.int64),
        np.empty(edges, np.int32),
        np.empty(edges),
    )
    kind[:leaves], start[: leaves + 1] = INDICATOR, 0
    message, totals, shifts = np.empty(contexts, np.int32), np.empty(contexts), np.empty(count)
    step, made, tolerance = 0, leaves, min(_DRIFT / count, 1e-12)
    first_leaf = leaf_start[plan.order]
    with progress("Tracing the elimination", int(entries.sum())) as advance:
        while step < count:
            before = step
            step, made = _ascend(
                step, made, tolerance, first_leaf, *found, message, totals, shifts, kind, start, child, logs
            )
            advance(int(entries[before:step].sum()))
    tops = message[found.steps[roots, FIRST_CONTEXT]]
    if len(tops) == 1:
        made = int(tops[0]) + 1
    else:
        kind[made], start[made + 1] = PRODUCT, start[made] + len(tops)
        child[start[made] : start[made + 1]], logs[start[made] : start[made + 1]] = tops, 0.0
        made += 1
    variable, at = np.full(max(made, leaves), -1, np.int32), np.zeros(max(made, leaves), np.int64)
    variable[:leaves] = owners(leaf_start)
    at[:leaves] = np.arange(leaves) - leaf_start[variable[:leaves]]
    nothing, used = np.empty(0), start[made]
    dag = Dag(
        cards, kind[:made], variable[:made], start[: made + 1], child[:used], at[:made], Weights(nothing), nothing
    )
    return dag, logs[:used], shifts.tolist()


@kernel
def _ascend(
    step: int,
    made: int,
    tolerance: float,
    first_leaf: Ints,
    steps: Ints,
    input_start: Ints,
    inputs: Ints,
    stop: Ints,
    state: Ints,
    entry_logs: Floats,
    links: Ints,
    message: Ints,
    totals: Floats,
    shifts: Floats,
    kind: Ints,
    start: Ints,
    child: Ints,
    logs: Floats,
) -> tuple[int, int]:
    """Make the nodes of a batch of steps. Returns the next step and the number of nodes.

    Each context gets its node in `message` and the log of its total in `totals`. A step's largest total is moved to
    `shifts`, so that precision does not fall along a chain.
    """
    done = 0
    while step < len(steps) and done < BATCH:
        fan, entry, link = input_start[step + 1] - input_start[step], steps[step, FIRST_ENTRY], steps[step, FIRST_LINK]
        first, last = steps[step, FIRST_CONTEXT], steps[step, FIRST_CONTEXT] + steps[step, CONTEXTS]
        sums, products = hash_slots(last - first), hash_slots(steps[step, ENTRIES] if fan else 0)
        shift = -math.inf
        for context in range(first, last):
            # The entries that still have weight are gathered at the front of the context's own, as nodes and logs.
            front, kept, top = entry, entry, -math.inf
            while entry < stop[context]:
                weight, node = entry_logs[entry], first_leaf[step] + state[entry]
                for j in range(fan):
                    weight += totals[links[link + j]]
                if weight > -math.inf:
                    if fan:
                        edge = start[made]
                        kind[made], start[made + 1], child[edge], logs[edge] = PRODUCT, edge + fan + 1, node, 0.0
                        for j in range(fan):
                            child[edge + 1 + j], logs[edge + 1 + j] = message[links[link + j]], 0.0
                        node = _share(products, made, start, child, logs, tolerance)
                        made += node == made
                    state[kept], entry_logs[kept], top = node, weight, max(top, weight)
                    kept += 1
                entry, link = entry + 1, link + fan
            message[context], totals[context] = state[front] if kept > front else 0, top
            if kept - front > 1:
                total, edge = 0.0, start[made] - front
                for i in range(front, kept):
                    total += math.exp(entry_logs[i] - top)
                total = math.log(total)
                for i in range(front, kept):
                    child[edge + i], logs[edge + i] = state[i], entry_logs[i] - top - total
                kind[made], start[made + 1], totals[context] = SUM, edge + kept, top + total
                message[context] = _share(sums, made, start, child, logs, tolerance)
                made += message[context] == made
            shift = max(shift, totals[context])
        if shift > -math.inf:
            for context in range(first, last):
                totals[context] -= shift
        shifts[step] = shift
        done += steps[step, ENTRIES]
        step += 1
    return step, made


@lean_kernel
def _share(slots: Ints, node: int, start: Ints, child: Ints, logs: Floats, tolerance: float) -> int:
    """A node in the table with the same children and the same log-weights within the tolerance, or else this one.

    The hash rounds the weights far more coarsely than the comparison, so that rounding error seldom parts equal nodes.
    """
    first, length = start[node], start[node + 1] - start[node]
    key, scale = 0, 1 / (256 * tolerance)
    for edge in range(first, first + length):
        rounded = np.float64(np.floor(logs[edge] * scale + 0.5)).view(np.int64)
        key = np.int64(scramble(key ^ rounded, np.int64(child[edge])))  # type: ignore[arg-type, assignment]
    at = key & (len(slots) - 1)
    while slots[at] >= 0:
        other, same = start[slots[at]], 0
        if start[slots[at] + 1] - other == length:
            while (
                same < length
                and child[other + same] == child[first + same]
                and abs(logs[other + same] - logs[first + same]) <= tolerance
            ):
                same += 1
        if same == length:
            return slots[at]
        at = (at + 1) & (len(slots) - 1)
    slots[at] = node
    return node
