"""Weighted mini-buckets (Liu and Ihler, 2011): variable elimination within a limit on the size of its tables.

A bucket whose product would be too large is split into R *mini-buckets*, and each eliminates the variable on its own
by a power sum, (Σ_x ψ^R)^(1/R). By Hölder's inequality the product of those is at least the true sum, so the result is
an upper bound on log Z. It stays one when weight is shifted between the mini-buckets of a bucket, and it is tightest
when they agree on the marginal of the variables that they share (*moment matching*).

Drawing the variables in reverse order, each from the product of its mini-buckets, gives a proposal for importance
sampling whose weights never exceed the bound.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Floats, Ints, flatten, offsets, unflatten
from pgmbridge.core.budget import require_memory, settings
from pgmbridge.core.evidence import impossible
from pgmbridge.core.factors import Factors, row_major_strides
from pgmbridge.core.jit import kernel
from pgmbridge.core.parallel import for_ranges
from pgmbridge.core.random import new_key, scramble, uniform
from pgmbridge.graphs.elimination import plan_elimination
from pgmbridge.graphs.plan import Hypergraph

_FLOOR = 1e-12  # the least share of a marginal that matching believes, which keeps every shift finite
_DAMPING = 0.5  # the share of a correction that later eliminations make
_TILE = 256
_FEW_ENTRIES = 1000  # more are kept in single precision, which only compiled kernels can read


@dataclass(eq=False)
class MiniBucket:
    """Some factors and messages of one bucket. Variables are numbered by their step of the elimination.

    Attributes:
        scope: Its variables in ascending order, so that the one to eliminate comes first.
        children: The mini-buckets whose messages it receives.
        shift: The log weight that matching has moved here from the other mini-buckets.
        message: The log table that it sends, over the rest of its scope.
        context: The marginal of the rest of its scope, from the last pass back.
    """

    scope: tuple[int, ...]
    factors: list[int] = field(default_factory=list)
    children: list[MiniBucket] = field(default_factory=list)
    shift: Floats | float = 0.0
    message: Floats | None = None
    context: Floats | None = None


def partition(cards: list[int], scopes: list[tuple[int, ...]], limit: float) -> list[list[MiniBucket]]:
    """The mini-buckets of each step. Inputs go, largest first, where they add least without passing `limit` entries."""

    def size(scope: Iterable[int]) -> int:
        return math.prod(cards[v] for v in scope)

    inputs: list[list[MiniBucket]] = [[] for _ in cards]
    for f, scope in enumerate(scopes):
        if scope:
            inputs[min(scope)].append(MiniBucket(tuple(sorted(scope)), factors=[f]))
    buckets = []
    for step, waiting in enumerate(inputs):
        bucket: list[MiniBucket] = []
        for part in sorted(waiting or [MiniBucket((step,))], key=lambda part: -size(part.scope)):
            unions = [(size({*mini.scope, *part.scope}), size(mini.scope), mini) for mini in bucket]
            fitting = [(new / old, mini) for new, old, mini in unions if new <= max(limit, old)]
            if not fitting:
                bucket.append(part)
                continue
            _, mini = min(fitting, key=lambda option: option[0])
            mini.scope = tuple(sorted({*mini.scope, *part.scope}))
            mini.factors += part.factors
            mini.children += part.children
        for mini in bucket:
            if rest := mini.scope[1:]:
                inputs[rest[0]].append(MiniBucket(rest, children=[mini]))
        buckets.append(bucket)
    return buckets


class _Proposal(NamedTuple):
    """Each mini-bucket's log table less its message, laid out as in `Factors`. Step i has those from `first[i]`."""

    cards: Ints
    first: Ints
    scope_start: Ints
    scope: Ints
    strides: Ints
    start: Ints
    logs: Floats


class MiniBuckets:
    """The largest mini-buckets that fit the memory budget and about `seconds` of work for each `tighten`, and
    that have at most `entries` each.

    Attributes:
        upper: The least bound on log Z so far.
        slack: An allowance for rounding, half of which is in that bound.
        splits: The number of mini-buckets beyond one for each variable. With none, the bound is log Z itself.
        entries: The size of all their tables.
        cost: The predicted seconds for each draw.
    """

    def __init__(self, tables: Factors, seconds: float, entries: float = math.inf) -> None:
        self._tables = tables
        self._order = plan_elimination(Hypergraph.of(tables), uses=0).order
        self._step = np.argsort(self._order)
        cards = tables.cards[self._order]
        self._scopes = unflatten(tables.scope_start, self._step[tables.scope])
        affordable = min(settings.memory / 12, seconds / costs.seconds(logs=4))
        limit = min(affordable, entries)
        while True:
            self._buckets = partition(cards.tolist(), self._scopes, limit)
            self._minis = [mini for bucket in self._buckets for mini in bucket]
            scope_start, scope = flatten([mini.scope for mini in self._minis])
            sizes = np.multiply.reduceat(cards[scope], scope_start[:-1])
            first = offsets([len(bucket) for bucket in self._buckets])
            memory = 7 * sizes.sum() + 8 * np.add.reduceat(sizes, first[:-1]).max() + 24 * sizes.max()
            excess = max(memory / (0.75 * settings.memory), sizes.sum() / (affordable + 2 * len(tables.weights)))
            if excess <= 1 or limit < 2:
                break
            limit = min(limit, sizes.max()) / max(excess, 1.5)
        require_memory(memory, "Even the smallest mini-bucket elimination")
        self.entries = int(sizes.sum())
        self.splits = len(self._minis) - len(cards)
        self.cost = costs.seconds(entries=len(scope), logs=int(cards[scope[scope_start[:-1]]].sum()) + len(cards))
        self.upper = math.inf
        self.slack = 1e-13 * (len(cards) + float(np.abs(tables.weights.logs[tables.weights.positive]).sum()))
        start = offsets(sizes)
        strides = row_major_strides(cards, scope_start, scope)
        logs = np.empty(start[-1], np.float32 if self.entries > _FEW_ENTRIES else np.float64)
        self._proposal = _Proposal(cards, first, scope_start, scope, strides, start, logs)
        self._stored = {
            mini: view.reshape(cards[list(mini.scope)])
            for mini, view in zip(self._minis, np.split(self._proposal.logs, start[1:-1]), strict=True)
        }

    def tighten(self) -> None:
        """Eliminate every variable, matching the mini-buckets' marginals as the last elimination left them."""
        if self.upper < math.inf:
            self._pass_back()
        constants = self._tables.start[:-1][np.diff(self._tables.scope_start) == 0]
        self._bound = self._tables.log_scale + float(self._tables.weights.logs[constants].sum())
        for bucket in self._buckets:
            products = [self._product(mini) for mini in bucket]
            if len(bucket) > 1:
                self._match(bucket, products)
            for mini, product in zip(bucket, products, strict=True):
                mini.message = _power_sum(product, len(bucket))
                np.subtract(product, np.maximum(mini.message, -1e300), out=self._stored[mini], casting="same_kind")
                if len(mini.scope) == 1:
                    self._bound += float(mini.message)
        if self._bound == -math.inf:
            raise impossible()
        self.upper = min(self.upper, self._bound + self.slack / 2)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """States with a column per draw, and their log weights, whose mean weight is an unbiased estimate of Z."""
        states = np.empty((len(self._order), count), np.int32)
        logs = np.full(count, self._bound)
        piece = functools.partial(_draw, self._proposal, self._tables.cards.max(), states, logs, new_key(rng))
        for_ranges(piece, count, 1e9 * self.cost, "Sampling", _TILE)
        return states[self._step], logs

    def _product(self, mini: MiniBucket) -> Floats:
        """The log of the product of a mini-bucket's inputs, whose messages are then let go."""
        terms = [np.asarray(mini.shift)]
        for f in mini.factors:
            table = self._tables.log_table(f).transpose(np.argsort(self._scopes[f]))
            terms.append(self._spread(table, self._scopes[f], mini))
        for child in mini.children:
            assert child.message is not None
            terms.append(self._spread(child.message, child.scope[1:], mini))
            child.message = None
        product = functools.reduce(np.add, sorted(terms, key=np.size))
        return np.broadcast_to(product, self._stored[mini].shape)

    def _spread(self, table: Floats, scope: tuple[int, ...], mini: MiniBucket) -> Floats:
        """A table over part of a mini-bucket's scope, with an axis of length 1 for each other variable."""
        shape = self._stored[mini].shape
        return table.reshape([size if v in scope else 1 for v, size in zip(mini.scope, shape, strict=True)])

    def _match(self, bucket: list[MiniBucket], products: list[Floats]) -> None:
        """Shift weight so that each marginal of the shared variables moves to the geometric mean of them all."""
        shared = tuple(set.intersection(*(set(mini.scope) for mini in bucket)))
        logs = []
        for mini, product in zip(bucket, products, strict=True):
            if mini.context is None:
                belief = np.exp(len(bucket) * (product - max(product.max(), -1e300)))
            else:
                belief = np.exp(len(bucket) * (product - np.maximum(_power_sum(product, len(bucket)), -1e300)))
                belief *= mini.context
            marginal = _sum_to(belief, mini.scope, shared)
            logs.append(np.log(np.maximum(marginal / (marginal.max() or 1), _FLOOR)))
        mean = np.mean(logs, axis=0)
        for i, mini in enumerate(bucket):
            step = 1.0 if mini.context is None else _DAMPING
            shift = self._spread(step * (mean - logs[i]) / len(bucket), shared, mini)
            mini.shift = mini.shift + shift
            products[i] = products[i] + shift

    def _pass_back(self) -> None:
        """Hand each mini-bucket's marginals down to those that sent it messages."""
        for bucket in reversed(self._buckets):
            for mini in bucket:
                belief = np.exp(len(bucket) * self._stored[mini])
                if mini.context is not None:
                    belief *= mini.context
                for child in mini.children:
                    child.context = _sum_to(belief, mini.scope, child.scope[1:])


def _power_sum(logs: Floats, power: int) -> Floats:
    """log (Σ exp(logs)^power)^(1 / power), along the first axis."""
    top = np.maximum(logs.max(axis=0), -1e300)
    terms = logs - top
    terms *= power
    with np.errstate(divide="ignore"):
        return top + np.log(np.exp(terms, out=terms).sum(axis=0)) / power


def _sum_to(table: Floats, scope: tuple[int, ...], kept: tuple[int, ...]) -> Floats:
    return table.sum(axis=tuple(axis for axis, v in enumerate(scope) if v not in kept))


@kernel
def _draw(
    proposal: _Proposal, most_states: int, states: Ints, log_weights: Floats, key: int, first: int, stop: int
) -> None:
    """One variable at a time over a tile of draws, so that their reads of the large tables overlap.

    The product of a variable's mini-buckets sums to at most 1, and a draw's weight is the bound times all those sums.
    """
    rows = np.empty(_TILE, np.int64)
    weights = np.empty((most_states, _TILE))
    for low in range(first, stop, _TILE):
        size = min(_TILE, stop - low)
        for step in range(len(proposal.cards) - 1, -1, -1):
            card = proposal.cards[step]
            weights[:card] = 0.0
            for mini in range(proposal.first[step], proposal.first[step + 1]):
                rows[:] = proposal.start[mini]
                for k in range(proposal.scope_start[mini] + 1, proposal.scope_start[mini + 1]):
                    known = states[proposal.scope[k], low:]
                    stride = proposal.strides[k]
                    for i in range(size):
                        rows[i] += stride * known[i]
                for s in range(card):
                    logs = proposal.logs[s * proposal.strides[proposal.scope_start[mini]] :]
                    for i in range(size):
                        weights[s, i] += logs[np.uint64(rows[i])]
            stream = int(scramble(key, step))
            is_split = proposal.first[step + 1] - proposal.first[step] > 1
            for i in range(size):
                top = -1e300
                for s in range(card):
                    top = max(top, weights[s, i])
                total = 0.0
                for s in range(card):
                    total += math.exp(weights[s, i] - top) if weights[s, i] > -math.inf else 0.0
                    weights[s, i] = total
                threshold = uniform(stream, low + i) * total
                chosen = 0
                for s in range(card - 1):
                    chosen += weights[s, i] < threshold
                states[step, low + i] = chosen
                if total == 0:
                    log_weights[low + i] = -math.inf
                elif is_split:
                    log_weights[low + i] += top + math.log(total)
