"""Any product of factors → SPN, by *tracing*: recording the sums and products that variable elimination makes.

Read `textbook/tracing.py` first: it does the same on labelled tables in a few lines. This is the version for millions
of edges, which skips what zeros rule out (`contexts.py`) and stores equal nodes once.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pgmbridge.converters.contexts import BATCH, MOST_CONTEXTS, Reached, fan_in, hash_slots, reach
from pgmbridge.converters.route import EliminationRoute, Forecast
from pgmbridge.core import costs
from pgmbridge.core.arrays import Floats, Ints, offsets, owners
from pgmbridge.core.budget import format_bytes, format_count, require_memory, require_time, settings
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import INDICATOR, PRODUCT, SUM, Dag
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import NotRepresentable, TooLarge
from pgmbridge.core.evidence import no_distribution
from pgmbridge.core.factors import Factors
from pgmbridge.core.jit import inline_kernel, kernel
from pgmbridge.core.progress import progress
from pgmbridge.core.random import scramble
from pgmbridge.core.weights import Weights
from pgmbridge.graphs.plan import Plan
from pgmbridge.models.model import Model

_WALK_BYTES = 16  # at most, per entry and per link, with their share of the contexts
_STORED_BYTES = 18  # per edge, with its share of the nodes, while they are made
_EDGE_BYTES = 64  # at the peak, while the nodes are put in their final order
_MOST_ITEMS = 1_000_000_000  # nodes are numbered by 32-bit integers
_DRIFT = 2e-10  # the most that sharing nearly equal sums may change the log-weight of any assignment
_ADVICE = "Keep the model as it is, and use an approximate method such as 'gibbs' or 'loopy' if exact queries fail too."


def trace(factors: Factors, plan: Plan) -> Circuit:
    """The circuit with the same value as the factors at every assignment.

    1. Find the assignments of each bucket that the zeros allow.
    2. Eliminate the variables in turn, with messages that hold nodes in place of numbers. To eliminate X, make for
       each assignment u of the bucket's other variables the sum

           message(u) = Σ_x factors(x, u) · [X = x] · Π incoming messages(x, u).

    3. The root is the product of the messages that are left.

    Each sum is normalised and its total is passed up, so that proportional sums become equal and are stored once.
    Every sum decides one variable, so the circuit is selective.
    """
    reached = _reachable(factors, plan)
    nodes, last_messages, log_total = _eliminate_all(reached, plan)
    del reached
    constants = factors.weights.logs[factors.start[:-1][plan.home < 0]]
    log_scale = math.fsum([factors.log_scale, log_total, *constants])
    if log_scale == -math.inf:
        raise no_distribution()
    return _product_of(last_messages, nodes, factors.cards, log_scale)


def with_leaves(circuit: Circuit, network: Network, choices: dict[int, Ints]) -> Circuit:
    """The circuit with the network's leaf in place of each indicator of a choice among leaves."""
    if not choices or (diagrams := network.diagrams) is None:
        return circuit
    nodes = circuit.leaves[network.cards[circuit.variable[circuit.leaves]] == 0]
    leaves = np.array([choices[circuit.variable[node]][circuit.at[node]] for node in nodes])
    chosen, _ = diagrams.select(leaves)
    kind = circuit.kind.copy()
    kind[nodes] = chosen.kind
    at = circuit.at.copy()
    at[nodes] = chosen.at
    return replace(circuit, cards=network.cards, kind=kind, at=at, params=chosen.params)


class Trace(EliminationRoute):
    """Any product of factors to an SPN. A continuous variable or a count is traced as the choice among its leaves."""

    def steps(self) -> list[str]:
        return [
            *self._factoring_steps(),
            "Eliminate the variables in turn, and record each sum and product as a node.",
            "Drop the edges of weight zero, and store equal nodes once.",
        ]

    def forecast(self) -> Forecast:
        return forecast_trace(self.network, self.plan)

    def run(self) -> Model:
        if not len(self.source.variables):
            raise NotRepresentable("An SPN needs at least one variable, and this model has none.")
        factors, choices = self.network.by_leaf()
        plan = Plan.of(self.plan.graph._replace(cards=factors.cards), self.plan.order) if choices else self.plan
        return self._model(with_leaves(trace(factors, plan), self.network, choices))


def forecast_trace(network: Network, plan: Plan) -> Forecast:
    """The edges and bytes before zeros are pruned and equal sums shared, and the bytes whatever the zeros prune.

    No zero rules out a state of a variable that is in no table with one, so all combinations of those are reached.
    How many of their nodes are shared is known only once they are made.
    """
    edges, memory = edges_and_bytes(plan, plan.sizes)
    if plan.message_sizes.max(initial=1) > MOST_CONTEXTS:
        return Forecast(edges, memory, exact=False, least=memory)
    tables = network.tables
    sure_states = plan.graph.cards.astype(np.float64)
    sure_states[tables.scope[tables.has_zeros[owners(tables.scope_start)]]] = 1.0
    if network.diagrams is not None:
        sure_states[network.diagrams.variable] = 1.0
    with np.errstate(over="ignore"):
        sure_entries = np.multiply.reduceat(sure_states[plan.members], plan.start[:-1])
        return Forecast(edges, memory, exact=False, least=float(_WALK_BYTES * (sure_entries @ (1 + fan_in(plan)))))


def edges_and_bytes(plan: Plan, sizes: Floats) -> tuple[float, float]:
    """What tracing takes if the buckets have this many entries."""
    fans = fan_in(plan)
    sent = plan.parent >= 0
    trees = int(np.sum(~sent))
    cards = plan.graph.cards[plan.order]
    # A step has no more distinct products than there are ways to choose a state and then one node from each message.
    choices = np.log(cards)
    np.add.at(choices, plan.parent[sent], np.log(plan.message_sizes[sent] / cards[plan.parent[sent]]))
    with np.errstate(over="ignore"):
        products = np.minimum(sizes, np.rint(np.exp(choices)))
        edges = float(sizes.sum() + products[fans > 0] @ (1 + fans[fans > 0])) + (trees if trees > 1 else 0)
        return edges, float(max(_EDGE_BYTES * edges, _WALK_BYTES * (sizes @ (1 + fans)) + _STORED_BYTES * edges))


def _reachable(factors: Factors, plan: Plan) -> Reached:
    """The entries that survive the zeros, or `TooLarge` as soon as they are known not to fit."""
    forecast = forecast_trace(Network(factors), plan)
    what = f"An SPN of up to {format_count(forecast.size)} edges, from an elimination of width {plan.width},"
    require_memory(forecast.least, what, _ADVICE)
    require_time(costs.seconds(entries=8 * forecast.least), what, _ADVICE)
    allowance = int(min(settings.memory / _WALK_BYTES, _MOST_ITEMS))
    reached = reach(factors, plan, allowance) if plan.message_sizes.max() <= MOST_CONTEXTS else None
    if reached is None:
        raise TooLarge(
            f"{what} needs up to {format_bytes(forecast.memory)}. Even with its zeros pruned it is past the budget "
            f"(pgmbridge.settings.memory) of {format_bytes(settings.memory)}. {_ADVICE}"
        )
    return reached


class _Nodes(NamedTuple):
    """The circuit so far: the first `made[0]` nodes of arrays like those of `Dag`, with a log-weight per edge.

    It begins with an indicator for every state of every variable. Sums whose log-weights differ by at most
    `tolerance` count as equal.
    """

    made: Ints
    kind: Ints
    start: Ints
    child: Ints
    logs: Floats
    tolerance: float


class _Messages(NamedTuple):
    """For each context, its node and the log of that node's total weight.

    Each step's largest log is moved to `shifts`, so that precision does not fall along a chain.
    """

    node: Ints
    log_total: Floats
    shifts: Floats


class _Terms(NamedTuple):
    """Room for the sum that is being made: a child and its log-weight for each state that is possible."""

    child: Ints
    logs: Floats


def _eliminate_all(reached: Reached, plan: Plan) -> tuple[_Nodes, Ints, float]:
    """The nodes of every step, those of the messages that no step receives, and the log of the total weight."""
    steps = len(plan.order)
    spans = reached.spans
    fans = fan_in(plan)
    indicator_start = offsets(plan.graph.cards)
    indicators = int(indicator_start[-1])
    contexts = int(spans.contexts.sum())
    walked = 12 * (spans.entries.sum() + 2 * contexts + 2 * spans.entries.max()) + 8 * (spans.entries @ fans)
    room = min(settings.memory / _EDGE_BYTES, max(settings.memory - walked, 0) / _STORED_BYTES)
    most_edges = int(min(spans.entries @ (2 + fans), room)) + steps
    most_nodes = indicators + min(int(spans.entries.sum()) + contexts, most_edges // 2) + 2
    nodes = _Nodes(
        made=np.array([indicators]),
        kind=np.empty(most_nodes, np.int8),
        start=np.empty(most_nodes, np.int64),
        child=np.empty(most_edges, np.int32),
        logs=np.empty(most_edges),
        tolerance=min(_DRIFT / steps, 1e-12),
    )
    nodes.kind[:indicators] = INDICATOR
    nodes.start[: indicators + 1] = 0
    messages = _Messages(np.empty(contexts, np.int32), np.empty(contexts), np.empty(steps))
    most_states = plan.graph.cards.max()
    terms = _Terms(np.empty(most_states, np.int32), np.empty(most_states))
    first_indicator = indicator_start[plan.order]
    step = 0
    with progress("Tracing the elimination", int(spans.entries.sum())) as advance:
        while step < steps:
            before = step
            step = _eliminate(step, first_indicator, fans, reached, messages, nodes, terms)
            if step < 0:
                raise TooLarge(
                    f"An SPN of over {format_count(most_edges)} edges, from an elimination of width {plan.width}, is "
                    f"past the budget (pgmbridge.settings.memory) of {format_bytes(settings.memory)}. {_ADVICE}"
                )
            advance(int(spans.entries[before:step].sum()))
    return nodes, messages.node[spans.first_context[plan.parent < 0]], math.fsum(messages.shifts.tolist())


def _product_of(children: Ints, nodes: _Nodes, cards: Ints, log_scale: float) -> Circuit:
    """The finished circuit, whose root is the product of these nodes."""
    count = int(nodes.made[0])
    root = int(children[0])
    if len(children) > 1:
        root = count
        count += 1
        nodes.kind[root] = PRODUCT
        nodes.start[count] = nodes.start[root] + len(children)
        nodes.child[nodes.start[root] : nodes.start[count]] = children
        nodes.logs[nodes.start[root] : nodes.start[count]] = 0.0
    edges = int(nodes.start[count])
    indicator_start = offsets(cards)
    indicators = np.arange(indicator_start[-1])
    variable = np.full(count, -1, np.int32)
    variable[indicators] = owners(indicator_start)
    state = np.zeros(count, np.int64)
    state[indicators] = indicators - indicator_start[variable[indicators]]
    arrays = nodes.kind[:count], variable, nodes.start[: count + 1], nodes.child[:edges], state
    dag = Dag(cards, *arrays, Weights(np.empty(0)), np.empty(0))
    return Circuit.rooted(dag, Weights.from_logs(nodes.logs[:edges]), root, log_scale)


@kernel
def _eliminate(
    step: int, first_indicator: Ints, fans: Ints, reached: Reached, messages: _Messages, nodes: _Nodes, terms: _Terms
) -> int:
    """Make the messages of a batch of steps, from `step` on. Returns the next step, or -1 if `nodes` is full.

    Each context gets a sum, with a term for each of its entries: the indicator of the entry's state, times the nodes
    of the incoming messages. The term's weight is the entry's factors, times the totals of those nodes.
    """
    spans, stop, state, logs, links = reached
    message, log_total, shifts = messages
    done = 0
    while step < len(fans) and done < BATCH:
        fan = fans[step]
        entry = spans.first_entry[step]
        link = spans.first_link[step]
        contexts = range(spans.first_context[step], spans.first_context[step] + spans.contexts[step])
        sums = hash_slots(spans.contexts[step])
        products = hash_slots(spans.entries[step] if fan else 0)
        shift = -math.inf
        for context in contexts:
            if nodes.start[nodes.made[0]] + (stop[context] - entry) * (fan + 2) + len(fans) > len(nodes.child):
                return -1
            count = 0
            while entry < stop[context]:
                weight = logs[entry]
                for k in range(link, link + fan):
                    weight += log_total[links[k]]
                if weight > -math.inf:
                    indicator = first_indicator[step] + state[entry]
                    terms.child[count] = _product(nodes, products, indicator, message, links, link, fan)
                    terms.logs[count] = weight
                    count += 1
                entry += 1
                link += fan
            message[context], log_total[context] = _sum(nodes, sums, terms, count)
            shift = max(shift, log_total[context])
        if shift > -math.inf:
            for context in contexts:
                log_total[context] -= shift
        shifts[step] = shift
        done += spans.entries[step]
        step += 1
    return step


@inline_kernel
def _product(nodes: _Nodes, known: Ints, indicator: int, message: Ints, links: Ints, link: int, fan: int) -> int:
    """The node for an indicator times the incoming messages in the contexts `links[link:link + fan]`."""
    if fan == 0:
        return indicator
    edge = nodes.start[nodes.made[0]]
    nodes.child[edge] = indicator
    nodes.logs[edge] = 0.0
    for j in range(fan):
        nodes.child[edge + 1 + j] = message[links[link + j]]
        nodes.logs[edge + 1 + j] = 0.0
    return _add_once(nodes, known, PRODUCT, fan + 1)


@inline_kernel
def _sum(nodes: _Nodes, known: Ints, terms: _Terms, count: int) -> tuple[int, float]:
    """The node for the normalised sum of the first `count` terms, and the log of the total of their weights."""
    if count == 0:
        return 0, -math.inf
    if count == 1:
        return terms.child[0], terms.logs[0]
    top = -math.inf
    for i in range(count):
        top = max(top, terms.logs[i])
    total = 0.0
    for i in range(count):
        total += math.exp(terms.logs[i] - top)
    log_total = math.log(total)
    edge = nodes.start[nodes.made[0]]
    for i in range(count):
        nodes.child[edge + i] = terms.child[i]
        nodes.logs[edge + i] = terms.logs[i] - top - log_total
    return _add_once(nodes, known, SUM, count), top + log_total


@inline_kernel
def _add_once(nodes: _Nodes, known: Ints, kind: int, arity: int) -> int:
    """The node with the edges that were just written: an equal one in the hash table `known`, or else a new one.

    The hash rounds the weights far more coarsely than the comparison, so that rounding error seldom parts equal nodes.
    """
    made, _, start, child, logs, tolerance = nodes
    node = made[0]
    first = start[node]
    scale = 1 / (256 * tolerance)
    key = 0
    for edge in range(first, first + arity):
        rounded = np.float64(np.floor(logs[edge] * scale + 0.5)).view(np.int64)
        key = np.int64(scramble(key ^ rounded, np.int64(child[edge])))  # type: ignore[arg-type, assignment]
    at = key & (len(known) - 1)
    while known[at] >= 0:
        other = start[known[at]]
        same = 0
        if start[known[at] + 1] - other == arity:
            while (
                same < arity
                and child[other + same] == child[first + same]
                and abs(logs[other + same] - logs[first + same]) <= tolerance
            ):
                same += 1
        if same == arity:
            return known[at]
        at = (at + 1) & (len(known) - 1)
    known[at] = node
    nodes.kind[node] = kind
    start[node + 1] = first + arity
    made[0] += 1
    return node
