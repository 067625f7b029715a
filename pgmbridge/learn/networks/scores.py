"""BIC and BDeu: how well a variable's parents explain it, and what each single change to them would gain."""

from __future__ import annotations

import math

import numpy as np

from pgmbridge.core.arrays import Floats, Ints, offsets
from pgmbridge.core.data import Data
from pgmbridge.core.errors import InvalidQuery, check_amount, check_choice, listing
from pgmbridge.core.jit import kernel, lean_kernel
from pgmbridge.core.parallel import for_ranges
from pgmbridge.learn.columns import model_cells
from pgmbridge.learn.networks.counting import entry_counts, tables_of
from pgmbridge.models.bayesian import BayesianNetwork

SCORES = ("bic", "bdeu")
_LARGEST_TABLE = 1 << 18  # no arc is added that would give a table more entries


def score(model: BayesianNetwork, data: Data, method: str = "bic", prior: float = 1.0) -> float:
    """How well a network's graph suits complete data, in nats; higher is better. Its tables play no part.

    "bic" is the greatest log-likelihood less ½ log(cases) per free parameter. "bdeu" is the log marginal likelihood
    under a Dirichlet prior worth `prior` cases.
    """
    if not isinstance(model, BayesianNetwork):
        raise InvalidQuery(f"Only a Bayesian network's graph has a score, and this is a {type(model).__name__}.")
    if method == "bic" and prior != 1:
        raise InvalidQuery("`prior` has no effect on the score 'bic'. Leave it out.")
    tables = tables_of(model)
    cells = model_cells(model, data)
    if (gaps := np.isnan(cells).any(axis=1)).any():
        names = listing(model.variables.names[v] for v in np.flatnonzero(gaps))
        raise InvalidQuery(f"A score needs complete data, but values of {names} are missing.")
    counts = entry_counts(tables, cells).astype(np.int32)
    terms = _terms(method, prior, cells.shape[1])
    parts = np.split(counts, tables.start[1:-1])
    return sum(_table_score(part, tables.shape(f)[-1], len(part), *terms) for f, part in enumerate(parts))


class Families:
    """Complete data, arranged to score all the neighbours of a family in one pass.

    Each variable keeps the cases of every state but its commonest, whose counts are what the others leave over.
    """

    def __init__(self, cells: Floats, cards: Ints, method: str, prior: float) -> None:
        self._cards = cards
        self._codes = np.ascontiguousarray(cells, dtype=np.int32)
        self._terms = _terms(method, prior, cells.shape[1])
        self._state_start = offsets(cards)
        self._start, self._cases = _cases_by_state(self._codes, self._state_start)
        self._known: dict[tuple[int, tuple[int, ...]], tuple[float, Floats]] = {}

    def gains(self, child: int, parents: tuple[int, ...], may_grow: bool) -> tuple[float, Floats]:
        """A family's score, and the change in it if each variable joined the parents or, being one, left them."""
        key = child, parents
        if key not in self._known:
            if len(self._known) * len(self._cards) > 1 << 24:
                self._known.clear()
            self._known[key] = self._gains(child, parents, may_grow)
        return self._known[key]

    def _gains(self, child: int, parents: tuple[int, ...], may_grow: bool) -> tuple[float, Floats]:
        scope = np.array([*parents, child])
        scores = np.full(len(self._cards), -np.inf)
        entry, counts = _family(self._codes, self._cards, scope)
        states = self._cards[child]
        own = _table_score(counts, states, len(counts), *self._terms)
        if may_grow:
            lists = self._state_start, self._start, self._cases

            def grow(first: int, stop: int) -> None:
                _with_each(first, stop, entry, counts, states, own, *lists, scores, *self._terms)

            for_ranges(grow, len(scores), len(self._cases) / len(scores), "Scoring arcs")
        _without_each(counts, self._cards, scope, scores, *self._terms)
        scores[child] = -np.inf
        return own, scores - own


def _terms(method: str, prior: float, cases: int) -> tuple[Floats, float, float]:
    """n log n for each possible count, the cost of a parameter, and the prior's weight, which is 0 for BIC."""
    check_choice("score", method, SCORES)
    if method == "bdeu":
        check_amount("prior", prior, positive=True)
        return np.empty(0), 0.0, float(prior)
    counts = np.arange(cases + 1.0)
    return counts * np.log(np.maximum(counts, 1)), math.log(cases) / 2, 0.0


@lean_kernel
def _table_score(counts: Ints, states: int, size: int, n_log_n: Floats, cost: float, prior: float) -> float:
    """The score of some rows of a table that has `size` entries in all."""
    result = -cost * (len(counts) // states) * (states - 1)
    each = prior / size
    empty_entry, empty_row = (math.lgamma(each), math.lgamma(each * states)) if prior else (0.0, 0.0)
    for first in range(0, len(counts), states):
        total = 0
        for count in counts[first : first + states]:
            total += count
            if not prior:
                result += n_log_n[count]
            elif count:
                result += math.lgamma(each + count) - empty_entry
        if not prior:
            result -= n_log_n[total]
        elif total:
            result -= math.lgamma(each * states + total) - empty_row
    return result


@kernel
def _cases_by_state(codes: Ints, state_start: Ints) -> tuple[Ints, Ints]:
    start = np.zeros(state_start[-1] + 1, np.int64)
    commonest = np.zeros(len(codes), np.int64)
    for v in range(len(codes)):
        counts = start[state_start[v] + 1 : state_start[v + 1] + 1]
        for code in codes[v]:
            counts[code] += 1
        for state in range(len(counts)):
            if counts[state] > counts[commonest[v]]:
                commonest[v] = state
        counts[commonest[v]] = 0
    filled = np.zeros(len(start), np.int64)
    for state in range(1, len(start)):
        start[state] += start[state - 1]
        filled[state] = start[state]
    cases = np.empty(start[-1], np.uint32)
    for v in range(len(codes)):
        for case in range(codes.shape[1]):
            if codes[v, case] != commonest[v]:
                state = state_start[v] + codes[v, case]
                cases[filled[state]] = case
                filled[state] += 1
    return start, cases


@kernel
def _family(codes: Ints, cards: Ints, scope: Ints) -> tuple[Ints, Ints]:
    """The table entry that each case uses, and the count of each entry."""
    entry = np.zeros(codes.shape[1], np.uint32)
    size = 1
    for v in scope:
        column = codes[v]
        card = np.uint32(cards[v])
        size *= cards[v]
        for case in range(len(entry)):
            entry[case] = entry[case] * card + np.uint32(column[case])
    counts = np.zeros(size, np.int32)
    for at in entry:
        counts[at] += 1
    return entry, counts


@kernel
def _with_each(
    first: int, stop: int, entry: Ints, counts: Ints, states: int, own: float, state_start: Ints, start: Ints,
    cases: Ints, scores: Floats, n_log_n: Floats, cost: float, prior: float,
) -> None:  # fmt: skip
    block = np.empty_like(counts)
    other = np.empty_like(counts)
    rest = np.empty_like(counts)
    penalty = cost * (len(counts) // states) * (states - 1)
    for v in range(first, stop):
        card = state_start[v + 1] - state_start[v]
        size = len(counts) * card
        if size > _LARGEST_TABLE or -penalty * card < own:  # under BIC even a perfect fit would not pay
            continue
        total = 0.0
        for at in range(len(counts)):
            rest[at] = counts[at]
        for state in range(state_start[v], state_start[v + 1]):
            if start[state] == start[state + 1]:
                total -= penalty
                continue
            for at in range(len(counts)):
                block[at] = other[at] = 0
            listed = cases[start[state] : start[state + 1]]
            for k in range(len(listed) // 2):  # two tallies, so that an addition seldom waits for the one before
                block[entry[listed[2 * k]]] += 1
                other[entry[listed[2 * k + 1]]] += 1
            block[entry[listed[-1]]] += len(listed) % 2
            for at in range(len(counts)):
                block[at] += other[at]
                rest[at] -= block[at]
            total += _table_score(block, states, size, n_log_n, cost, prior)
        scores[v] = total + penalty + _table_score(rest, states, size, n_log_n, cost, prior)


@kernel
def _without_each(
    counts: Ints, cards: Ints, scope: Ints, scores: Floats, n_log_n: Floats, cost: float, prior: float
) -> None:
    stride = len(counts)
    for v in scope[:-1]:
        stride //= cards[v]
        merged = np.zeros(len(counts) // cards[v], np.int32)
        for row in range(len(counts) // stride):
            target = row // cards[v] * stride
            for at in range(stride):
                merged[target + at] += counts[row * stride + at]
        scores[v] = _table_score(merged, cards[scope[-1]], len(merged), n_log_n, cost, prior)
