"""A search for the heavy modes of a model, which samplers that start at random can miss.

Past a first-order transition, nearly every random state falls into one wide mode, while the weight sits in a narrow
one. The search grows ordered states on purpose, as a crystal grows from a seed: one variable is set to a state, and
the others, nearest first, take whatever state their interactions favour, with their own biases left out. Mean field
then climbs from there, and its bound weighs the mode that it reaches. No step depends on how states are numbered.
"""

from __future__ import annotations

import itertools
import math

import numpy as np

from pgmbridge.core.arrays import Floats, Ints, offsets, take_rows
from pgmbridge.core.boltzmann import logistic
from pgmbridge.core.factors import Factors
from pgmbridge.core.jit import lean_kernel
from pgmbridge.inference.approximate.reach import components
from pgmbridge.variational.ascent import (
    LayerAscent,
    Summit,
    TableAscent,
    both_states,
    entropy_terms,
    update,
    write_field,
)
from pgmbridge.variational.graph import FlatGraph, breadth_first
from pgmbridge.variational.iterations import Iterations

Ascent = TableAscent | LayerAscent

_ITERATIONS = 30
_TOLERANCE = 1e-3
_FEWEST_STARTS = 6
_MOST_STARTS = 64
_DISTINCT = 0.1  # beliefs further apart than this belong to different modes
_COLD = 1e12  # an inverse temperature at which only the best state is left
# A mode is negligible if its bound is this far below the best, in nats and in nats for each variable that differs.
# The second part allows for bounds that are looser in one mode than in another.
_MARGIN = 10.0
_MARGIN_EACH = 0.1


def heavy_modes(ascent: Ascent, seconds: float, rng: np.random.Generator, starts: Floats | None = None) -> list[Summit]:
    """The distinct modes that may hold a fair share of the weight, the heaviest first, in about this much work.

    `starts` are further rows of beliefs to climb from.
    """
    count = int(np.clip(seconds / (ascent.cost * _ITERATIONS / 2), _FEWEST_STARTS, _MOST_STARTS))
    limit = Iterations(_ITERATIONS, _TOLERANCE)
    fits = explore(ascent, count, limit, rng)
    if starts is not None:
        fits = _distinct(fits + ascent.fit(starts, limit))
    return _distinct(fits[:1] + [_combined(ascent, fits[0], fit, _MARGIN, _MARGIN_EACH) for fit in fits[1:]])


def lower_bound(tables: Factors, seconds: float, rng: np.random.Generator, starts: Floats | None = None) -> float:
    """A bound on log Z from the modes that are found in about this much work; -inf if none is.

    It is that of the heaviest or of their mixture, whose entropy is bounded by their Bhattacharyya overlaps (Kolchinsky
    and Tracey, 2017). Modes that do not overlap simply add up.
    """
    modes = heavy_modes(TableAscent(tables), seconds, rng, starts)
    modes = [mode for mode in modes if mode.bound > modes[0].bound - _MARGIN]
    if len(modes) < 2:
        return modes[0].bound if modes else -math.inf
    bounds = np.array([mode.bound for mode in modes])
    shares = np.exp(bounds - np.logaddexp.reduce(bounds))
    overlaps = np.array([overlap(tables.cards, mode, modes) for mode in modes])
    return max(modes[0].bound, float(shares @ (bounds - np.log(overlaps @ shares))))


def overlap(cards: Ints, fit: Summit, others: list[Summit]) -> Floats:
    """The Bhattacharyya coefficient of a fit with each of the others: 1 if they are the same, and 0 if disjoint."""
    first = offsets(cards)[:-1]
    return np.array([np.add.reduceat(np.sqrt(fit.beliefs * other.beliefs), first).prod() for other in others])


def explore(ascent: Ascent, count: int, limit: Iterations, rng: np.random.Generator) -> list[Summit]:
    """The distinct fits from `count` starts, the best first: even beliefs, grown states, and the opposite of the best
    of those. A start that the model's zeros rule out gives no fit."""
    if not len(ascent.cards):
        return ascent.fit(np.zeros((1, 0)), limit)
    even = 1 / np.repeat(ascent.cards, ascent.cards)
    seeds = max(count - 2, 0)
    grown = _grow_layers(ascent, seeds) if isinstance(ascent, LayerAscent) else _grow_tables(ascent, even, seeds, rng)
    fits = ascent.fit(_cooled(ascent, np.vstack([even, *grown]), rng), limit)
    if fits and count > 1:
        best = max(fits, key=lambda fit: fit.bound)
        opposite = certain(ascent.cards, choose(ascent.cards, 1e-9 * rng.random(len(even)) - best.beliefs))
        fits += ascent.fit(_cooled(ascent, opposite[None], rng), limit)
    if not (fits := _distinct(fits)):
        return []
    best = fits[0]
    for fit in fits[1:]:
        best = _combined(ascent, best, fit)
    return fits if best is fits[0] else _distinct([*ascent.fit(best.beliefs[None].copy(), limit), *fits])


def surplus(ascent: Ascent, states: Ints, best: Summit) -> float:
    """By how much the log weight of the mode around these states rises, in the regions where `best` is far heavier.

    In a large model the bound of `best` may be too loose to show that, but the other regions cancel out here.
    """
    reached = ascent.fit(certain(ascent.cards, states)[None], Iterations(_ITERATIONS, _TOLERANCE))
    return _combined(ascent, reached[0], best, -_MARGIN, -_MARGIN_EACH).bound - reached[0].bound if reached else 0.0


def draw_from(fit: Summit, cards: Ints, rng: np.random.Generator) -> Ints:
    """A state of each variable, drawn from its beliefs."""
    return choose(cards, fit.beliefs / rng.standard_exponential(len(fit.beliefs)))


def choose(cards: Ints, scores: Floats) -> Ints:
    """The state of each variable that has the highest score."""
    start = offsets(cards)
    return np.lexsort([scores, np.repeat(start[:-1], cards)])[start[1:] - 1] - start[:-1]


def certain(cards: Ints, states: Ints) -> Floats:
    """The beliefs that are certain of these states."""
    return np.bincount(offsets(cards)[:-1] + states, minlength=cards.sum()).astype(np.float64)


def _distinct(fits: list[Summit]) -> list[Summit]:
    """The best first and, of equally good ones, that which has settled furthest."""
    kept: list[Summit] = []
    for fit in sorted(fits, key=lambda fit: (-round(fit.bound, 6), fit.change)):
        if all(np.abs(fit.beliefs - other.beliefs).max(initial=0) > _DISTINCT for other in kept):
            kept.append(fit)
    return kept


def _combined(ascent: Ascent, best: Summit, other: Summit, margin: float = 0.0, margin_each: float = 0.0) -> Summit:
    """`best`, with the beliefs of `other` in each region where they do not lower the bound by more than the margin.

    A region is a connected set of variables on which the two differ. Weighing each alone finds a mode of one part of
    a model, whatever became of the other parts.
    """
    cards = ascent.cards
    first = offsets(cards)[:-1]
    differs = np.maximum.reduceat(np.abs(best.beliefs - other.beliefs), first) > _DISTINCT
    if isinstance(ascent, LayerAscent):
        return other if other.bound > best.bound - margin - margin_each * differs.sum() else best
    graph = ascent.graph
    edges = np.flatnonzero(differs[graph.scope])
    factors, leading, place = np.unique(graph.factor[edges], return_index=True, return_inverse=True)
    anchors = graph.scope[edges[leading]]
    region = components(len(cards), graph.scope[edges], anchors[place])
    mixed = np.where(np.repeat(differs, cards), other.beliefs, best.beliefs)
    gains = np.bincount(region, np.add.reduceat(entropy_terms(mixed) - entropy_terms(best.beliefs), first), len(cards))
    np.add.at(gains, region[anchors], (ascent.expected_logs(mixed) - ascent.expected_logs(best.beliefs))[factors])
    taken = differs & (gains > -margin - margin_each * np.bincount(region, minlength=len(cards)))[region]
    if not taken.any():
        return best
    beliefs = np.where(np.repeat(taken, cards), other.beliefs, best.beliefs)
    return Summit(beliefs, ascent.bound(beliefs))


def _grow_tables(ascent: TableAscent, even: Floats, count: int, rng: np.random.Generator) -> list[Floats]:
    """Growth on a product of tables, from every state of the busiest variable, and then of others at random."""
    graph = ascent.soft_graph
    scratch = graph.scratch()
    grown = list[Floats]()
    edges = np.flatnonzero(np.diff(graph.scope_start)[graph.factor] > 1)
    if not len(edges) or not count:
        return grown
    biases = np.empty(len(even))
    _fields(graph, even, scratch, biases)
    edge = edges[np.diff(graph.edge_start)[graph.scope[edges]].argmax()]
    while len(grown) < count:
        seed = graph.scope[edge]
        reached = graph.scope[take_rows(graph.scope_start, breadth_first(graph, graph.factor[edge])[0])[1]]
        order = reached[np.sort(np.unique(reached, return_index=True)[1])]
        for state in rng.permutation(graph.cards[seed])[: count - len(grown)]:
            beliefs = even.copy()
            beliefs[graph.state_start[seed] : graph.state_start[seed + 1]] = np.arange(graph.cards[seed]) == state
            tilt = 1e-6 * rng.random(len(even)) - biases  # the noise breaks ties
            update(graph, np.tile(order[order != seed], 2), tilt, _COLD, beliefs, scratch)
            grown.append(beliefs)
        edge = rng.choice(edges)
    return grown


def _cooled(ascent: Ascent, starts: Floats, rng: np.random.Generator) -> Floats:
    """The starts, after cooling towards single states if there are zeros that they must avoid."""
    if isinstance(ascent, TableAscent) and not ascent.tables.weights.positive.all():
        scratch = ascent.graph.scratch()
        for beliefs, beta in itertools.product(starts, (1.0, 1.0, _COLD, _COLD, _COLD)):
            update(ascent.soft_graph, ascent.order, 1e-6 * rng.random(len(beliefs)), beta, beliefs, scratch)
    return starts


def _grow_layers(ascent: LayerAscent, count: int) -> Floats:
    """Growth on an RBM, in waves between the layers, from both states of the units with the largest weights.

    Units are ±1 here, or 0 until a wave reaches them. The first wave is a start too, since later ones drown the pattern
    that one unit stores in those of all the others.
    """
    machine = ascent.machine
    weights = machine.weights
    sizes = np.abs(weights)
    strongest = np.argsort(-np.append(sizes.sum(axis=1), sizes.sum(axis=0)), kind="stable")
    units = np.repeat(strongest, 2)[:count]
    seeds = np.zeros((len(units), len(strongest)))
    seeds[np.arange(len(units)), units] = (-1.0) ** np.arange(len(units)) * (1 + sizes.sum())
    visible_seeds, hidden_seeds = np.split(seeds, [len(weights)], axis=1)
    visible = np.sign(visible_seeds)
    near_hidden = (np.sign(visible @ weights) + 1) / 2
    near_visible = (np.sign(hidden_seeds @ weights.T) + 1) / 2
    is_visible = units < len(weights)  # an ascent reads only that layer, so it must have answered the wave
    near_visible[is_visible] = logistic(near_hidden[is_visible] @ weights.T + machine.visible_bias)
    for _ in range(3):
        hidden = np.sign(visible @ weights + hidden_seeds)
        visible = np.sign(hidden @ weights.T + visible_seeds)
    return both_states(np.block([[near_visible, near_hidden], [(visible + 1) / 2, (hidden + 1) / 2]]))


@lean_kernel
def _fields(graph: FlatGraph, beliefs: Floats, scratch: Floats, fields: Floats) -> None:
    for v in range(len(graph.cards)):
        write_field(graph, v, beliefs, scratch, fields[graph.state_start[v] : graph.state_start[v + 1]])
