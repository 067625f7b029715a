"""The search for an elimination order with a small junction tree.

Greedy passes give a start. The search then takes one costly region of the tree at a time and orders it afresh, which
keeps what is good elsewhere. Effort is counted in steps and not in seconds, so the result is the same on every run.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Ints, offsets, spans, take_rows
from pgmbridge.core.budget import settings
from pgmbridge.core.errors import check_choice
from pgmbridge.core.jit import kernel
from pgmbridge.core.random import uniform
from pgmbridge.graphs.greedy import HEURISTICS, MIN_FILL, MIN_SIZE, WEIGHTED_MIN_FILL, Scoring, greedy_order
from pgmbridge.graphs.plan import Hypergraph, Plan

THOROUGH = math.inf
"""The `uses` of a plan whose size is itself the result."""

_OUT_OF_REACH = 1e22  # no search brings a tree this large within reach
_SWEPT_FROM = 1e8  # a smaller tree takes less time than importing SciPy
_ROTATION = (WEIGHTED_MIN_FILL, MIN_FILL, MIN_SIZE)


def plan_elimination(
    graph: Hypergraph, *, uses: float = 1, late: Sequence[int] | Ints = (), heuristic: str | None = None
) -> Plan:
    """A good plan, searched for in proportion to the cost of running it `uses` times.

    The variables in `late` are eliminated after all others. A named `heuristic` makes one plain greedy pass instead.
    """
    is_late = _marked(graph, late)
    if heuristic is not None:
        check_choice("heuristic", heuristic, HEURISTICS)
        return Plan.of(graph, greedy_order(graph, is_late, Scoring(HEURISTICS[heuristic])))
    plan = Plan.of(graph, greedy_order(graph, is_late, Scoring(WEIGHTED_MIN_FILL)))
    if plan.size > _SWEPT_FROM:
        plan = min(plan, Plan.of(graph, swept_order(graph, is_late)), key=lambda plan: plan.size)
    return improve(plan, uses, late, attempt=1)


def plan_within(graph: Hypergraph, entries: float, late: Sequence[int] | Ints = ()) -> Plan | None:
    """The plan of one greedy pass, or None as soon as that meets a table of more entries than this."""
    order = greedy_order(graph, _marked(graph, late), Scoring(WEIGHTED_MIN_FILL), float(entries))
    return Plan.of(graph, order) if len(order) == len(graph.cards) else None


def improve(plan: Plan, uses: float, late: Sequence[int] | Ints = (), attempt: int = 0) -> Plan:
    """A plan that is no larger. Attempts 0 to 2 are the plain greedy passes, and each later one has its own noise."""
    if _patience(plan, uses) < costs.seconds(calls=40) or (plan.width <= 1 and not len(late)):
        return plan
    is_late = _marked(plan.graph, late)
    spent = _seconds(plan)
    while spent < _patience(plan, uses):
        if attempt < 3 or attempt % 8 == 0:
            candidate, seconds = _restart(plan, is_late, attempt, 1)
        else:
            candidate, seconds = _reorder_region(plan, is_late, attempt)
        if candidate.size <= plan.size:
            plan = candidate
        spent += seconds
        attempt += 1
    return plan


def _marked(graph: Hypergraph, variables: Sequence[int] | Ints) -> Bools:
    marks = np.zeros(len(graph.cards), np.bool_)
    marks[np.asarray(variables, np.int64)] = True
    return marks


def _seconds(plan: Plan) -> float:
    """Roughly how long one greedy pass over this graph takes."""
    lengths = np.minimum(plan.start[1:] - plan.start[:-1], 64.0)
    hashed = 30 * len(lengths) + 0.8 * float(lengths**2 @ lengths) + 10 * len(plan.graph.scope)
    return costs.seconds(calls=40, logs=hashed)


def _patience(plan: Plan, uses: float) -> float:
    """How many seconds of search this plan deserves: about a quarter of what running it will take."""
    deserved = uses * costs.seconds(entries=0.8 * min(plan.size, _OUT_OF_REACH))
    if plan.size > _OUT_OF_REACH:
        return min(0.2, deserved)
    if uses == THOROUGH:
        return min(2.0, 1e-3 * math.sqrt(plan.size), 1000 * _seconds(plan))
    return min(6.0, deserved, settings.seconds / 2)


def _restart(best: Plan, late: Bools, attempt: int, passes: int) -> tuple[Plan, float]:
    """The best of a few fresh randomised passes, or else `best` itself, and the time that they took."""
    seconds = passes * _seconds(best)
    for key in range(attempt * passes, (attempt + 1) * passes):
        noise = 0.0 if key < 3 else 2 * uniform(key, -1) ** 2
        order = greedy_order(best.graph, late, Scoring(_ROTATION[key % 3], key, noise), best.size)
        if len(order) and (candidate := Plan.of(best.graph, order)).size <= best.size:
            best = candidate
    return best, seconds


def _reorder_region(plan: Plan, late: Bools, attempt: int) -> tuple[Plan, float]:
    """Order the steps around one costly clique afresh, as a small problem of its own."""
    graph = plan.graph
    limit = int(8 * (len(plan.order) / 8) ** uniform(attempt, -2))
    region = _grow_region(plan.parent, plan.sizes, plan.maximal, attempt, limit)
    steps = np.flatnonzero(region)
    region = np.append(region, False)  # position -1 stands for no step
    # The problem holds the region's factors, the messages that enter it, and the one that leaves.
    messages = np.append(np.flatnonzero(region[plan.parent] & ~region[:-1]), steps[-1])
    factor_start, entries = take_rows(graph.start, np.flatnonzero(region[plan.home]))
    lengths = np.diff(plan.start)[messages] - 1
    scope = np.append(graph.scope[entries], plan.members[spans(plan.start[messages] + 1, lengths)])
    boundary = plan.members[plan.start[steps[-1]] + 1 : plan.start[steps[-1] + 1]]
    variables = np.append(plan.order[steps], boundary)
    local = np.empty(len(graph.cards), np.int64)
    local[variables] = np.arange(len(variables))
    part = Hypergraph(graph.cards[variables], offsets(np.append(np.diff(factor_start), lengths)), local[scope])
    if len(set(late[variables[: len(steps)]].tolist())) > 1:
        return plan, costs.seconds(calls=100)
    before = Plan.of(part, np.arange(len(variables)))
    after, seconds = _restart(before, before.order >= len(steps), attempt, 3)
    seconds += costs.seconds(calls=150, logs=3 * len(plan.members))
    if after is before:
        return plan, seconds
    kept = np.flatnonzero(~region[:-1])
    cut = steps[-1] + 1 - len(steps)
    order = np.concatenate([plan.order[kept[:cut]], variables[after.order[: len(steps)]], plan.order[kept[cut:]]])
    return Plan.of(graph, order), seconds


@kernel
def _grow_region(parent: Ints, sizes: np.ndarray, maximal: Bools, key: int, limit: int) -> Bools:
    """A connected set of about `limit` steps around a clique that is drawn with a bias to the large ones."""
    count = len(parent)
    first_child = np.full(count, -1)
    sibling = np.full(count, -1)
    queue = np.full(count, -1)
    top = -1.0
    for step in range(count):
        if parent[step] >= 0:
            sibling[step] = first_child[parent[step]]
            first_child[parent[step]] = step
        ticket = maximal[step] * math.sqrt(sizes[step]) / -math.log(uniform(key, step))
        if ticket > top:
            top = ticket
            queue[0] = step
    region = np.zeros(count, np.bool_)
    region[queue[0]] = True
    found = 1
    for at in range(min(limit, count)):
        if at == found or found >= limit:
            break
        step = queue[at]
        other = parent[step]
        upward = True
        while other >= 0 or upward:
            if other >= 0 and not region[other]:
                region[other] = True
                queue[found] = other
                found += 1
            other = first_child[step] if upward else sibling[other]
            upward = False
    return region


def swept_order(graph: Hypergraph, late: Bools) -> Ints:
    """The reverse Cuthill-McKee order, which sweeps across a grid where greedy passes leave large fronts."""
    from scipy.sparse import csgraph, csr_array

    shape = (len(graph.start) - 1, len(graph.cards))
    incidence = csr_array((np.ones(len(graph.scope), np.bool_), graph.scope, graph.start), shape=shape)
    order = csgraph.reverse_cuthill_mckee((incidence.T @ incidence).tocsr(), symmetric_mode=True).astype(np.int64)
    return order[np.argsort(late[order], kind="stable")]
