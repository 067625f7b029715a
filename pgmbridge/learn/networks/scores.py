"""BIC and BDeu: how well a variable's parents explain it, and what each single change to them would gain."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Floats, Ints, offsets
from pgmbridge.core.data import Data
from pgmbridge.core.errors import InvalidQuery, check_amount, check_choice, listing
from pgmbridge.core.jit import inline_kernel, kernel, lean_kernel
from pgmbridge.core.parallel import for_ranges
from pgmbridge.learn.cases import Cases, RowWeights, for_model
from pgmbridge.learn.networks.counting import entry_counts, tables_of
from pgmbridge.models.bayesian import BayesianNetwork

SCORES = ("bic", "bdeu")
_LARGEST_TABLE = 1 << 18  # no arc is added that would give a table more entries
_SHORTLIST = 250

Tally = NDArray[Any]
"""Counts: integers, which are quicker, or floats if the cases have weights."""


def score(
    model: BayesianNetwork, data: Data, method: str = "bic", prior: float = 1.0, *, weights: RowWeights = None
) -> float:
    """How well a network's graph suits complete data. Its tables play no part.

    Args:
        model: The network.
        data: A column for each variable, with no missing cell.
        method: "bic" is the greatest log-likelihood less ½ log(rows) per free parameter. "bdeu" is the log marginal
            likelihood under a Dirichlet prior that is spread evenly over each table.
        prior: How many rows that prior is worth.
        weights: How many rows each row stands for: a number per row, or the name of a column.

    Returns:
        The score in nats. Higher is better.

    Raises:
        InvalidQuery: If a cell is missing, or the model is not a Bayesian network of plain tables.

    Examples:
        >>> import pgmbridge as pb
        >>> truth = pb.catalog.sprinkler()
        >>> data = truth.sample(1000, seed=0)
        >>> score(truth, data) > score(pb.learn.bayesian_network(data, parents={}), data)
        True
    """
    if not isinstance(model, BayesianNetwork):
        raise InvalidQuery(f"Only a Bayesian network's graph has a score, and this is a {type(model).__name__}.")
    if method == "bic" and prior != 1:
        raise InvalidQuery("`prior` has no effect on the score 'bic'. Leave it out.")
    tables = tables_of(model)
    cases = for_model(model, data, weights=weights).train
    if (gaps := np.isnan(cases.cells).any(axis=1)).any():
        names = listing(model.variables.names[v] for v in np.flatnonzero(gaps))
        raise InvalidQuery(f"A score needs complete data, but values of {names} are missing.")
    terms = Terms.of(method, prior, cases)
    parts = np.split(entry_counts(tables, cases), tables.start[1:-1])
    return sum(_table_score(part, tables.shape(f)[-1], len(part), terms) for f, part in enumerate(parts))


class Terms(NamedTuple):
    """What a score is made of.

    Attributes:
        n_log_n: That of each possible count, if the counts are whole; otherwise empty.
        cost: What BIC charges for a parameter.
        prior: The weight of BDeu's prior; 0 for BIC.
    """

    n_log_n: Floats
    cost: float
    prior: float

    @classmethod
    def of(cls, method: str, prior: float, cases: Cases) -> Terms:
        check_choice("score", method, SCORES)
        if method == "bdeu":
            check_amount("prior", prior, positive=True)
            return cls(np.empty(0), 0.0, float(prior))
        counts = np.arange(0.0 if cases.is_weighted else len(cases) + 1.0)
        return cls(counts * np.log(np.maximum(counts, 1)), math.log(max(cases.total, 1)) / 2, 0.0)


class CaseLists(NamedTuple):
    """The cases that show each state, except a variable's commonest, whose counts are what the others leave over.

    Attributes:
        state_start: Where each variable's states begin among all states.
        start: State s is shown by `cases[start[s]:start[s + 1]]`.
        weights: The weight of each case. It is an empty array of integers if all are 1.
    """

    state_start: Ints
    start: Ints
    cases: Ints
    weights: Tally


class Families:
    """Complete data, arranged to score all the neighbours of a family (a variable and its parents) in one pass.

    If `candidates` are given, they hold for each variable the only ones that may become its parents.

    Attributes:
        shortlisted: Whether, in a very wide table, new parents come only from the `_SHORTLIST` best single parents.
    """

    def __init__(self, cases: Cases, cards: Ints, terms: Terms, candidates: Iterable[Ints] | None = None) -> None:
        self._cards = cards
        self._codes = np.ascontiguousarray(cases.cells, dtype=np.int32)
        self._terms = terms
        weights = cases.weights if cases.is_weighted else np.empty(0, np.int32)
        self._lists = CaseLists(offsets(cards), *_cases_by_state(self._codes, offsets(cards)), weights)
        self._known: dict[tuple[int, tuple[int, ...]], tuple[float, Floats]] = {}
        self._candidates = [np.arange(len(cards))] * len(cards) if candidates is None else list(candidates)
        self._shortlists = self._candidates
        self.shortlisted = False
        self.is_wide = candidates is None and len(cards) > _SHORTLIST
        if self.is_wide:
            alone = (self.gains(child, (), may_grow=True)[1] for child in range(len(cards)))
            self._shortlists = [np.sort(np.argsort(-gains, kind="stable")[:_SHORTLIST]) for gains in alone]

    def gains(self, child: int, parents: tuple[int, ...], may_grow: bool) -> tuple[float, Floats]:
        """A family's score, and the change in it if each variable joined the parents or, being one, left them."""
        if known := self._known.get((child, parents)):
            return known
        candidates = (self._shortlists if self.shortlisted else self._candidates)[child]
        found = self._gains(child, parents, candidates if may_grow else candidates[:0])
        if len(self._known) * len(self._cards) > 1 << 25:
            self._known.clear()
        if not self.shortlisted:
            self._known[child, parents] = found
        return found

    def _gains(self, child: int, parents: tuple[int, ...], candidates: Ints) -> tuple[float, Floats]:
        scope = np.array([*parents, child])
        scores = np.full(len(self._cards), -np.inf)
        states = self._cards[child]
        entry, counts, own = _score_family(self._codes, self._lists.weights, self._cards, scope, self._terms, scores)

        def grow(first: int, stop: int) -> None:
            _score_additions(candidates[first:stop], entry, counts, states, own, self._lists, self._terms, scores)

        if len(candidates):
            removals = scores[scope]
            for_ranges(grow, len(candidates), len(self._lists.cases) / len(scores), "Scoring arcs")
            scores[scope] = removals
        return own, scores - own


@inline_kernel
def _n_log_n(count: float, known: Floats) -> float:
    if len(known):
        return known[np.uint32(count)]
    return count * math.log(count) if count > 0 else 0.0


@lean_kernel
def _table_score(counts: Tally, states: int, size: int, terms: Terms) -> float:
    """The score of some rows of a table that has `size` entries in all."""
    n_log_n, cost, prior = terms
    result = -cost * (len(counts) // states) * (states - 1)
    each = prior / size
    empty_entry = math.lgamma(each) if prior else 0.0
    empty_row = math.lgamma(each * states) if prior else 0.0
    for first in range(0, len(counts), states):
        total = 0
        for count in counts[first : first + states]:
            total += count
            if not prior:
                result += _n_log_n(count, n_log_n)
            elif count > 0:
                result += math.lgamma(each + count) - empty_entry
        if not prior:
            result -= _n_log_n(total, n_log_n)
        elif total > 0:
            result -= math.lgamma(each * states + total) - empty_row
    return result


@kernel
def _cases_by_state(codes: Ints, state_start: Ints) -> tuple[Ints, Ints]:
    """The `start` and the `cases` of `CaseLists`, by a counting sort."""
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
def _score_family(
    codes: Ints, weights: Tally, cards: Ints, scope: Ints, terms: Terms, scores: Floats
) -> tuple[Ints, Tally, float]:
    """The table entry that each case uses, the count of each entry, and the score. Also scores removing a parent."""
    entry = np.zeros(codes.shape[1], np.uint32)
    size = 1
    for v in scope:
        column = codes[v]
        card = np.uint32(cards[v])
        size *= cards[v]
        for case in range(len(entry)):
            entry[case] = entry[case] * card + np.uint32(column[case])
    counts = np.zeros(size, weights.dtype)
    for case in range(len(entry)):
        counts[entry[case]] += weights[case] if len(weights) else 1
    stride = size
    for v in scope[:-1]:
        stride //= cards[v]
        merged = np.zeros(size // cards[v], weights.dtype)
        for row in range(size // stride):
            target = row // cards[v] * stride
            for at in range(stride):
                merged[target + at] += counts[row * stride + at]
        scores[v] = _table_score(merged, cards[scope[-1]], len(merged), terms)
    return entry, counts, _table_score(counts, cards[scope[-1]], size, terms)


@kernel
def _score_additions(
    candidates: Ints, entry: Ints, counts: Tally, states: int, own: float, lists: CaseLists, terms: Terms,
    scores: Floats,
) -> None:  # fmt: skip
    """Score the family with each candidate as one more parent, a block of the table per state of it."""
    state_start, start, cases, weights = lists
    block = np.empty_like(counts)
    other = np.empty_like(counts)
    rest = np.empty_like(counts)
    penalty = terms.cost * (len(counts) // states) * (states - 1)
    for v in candidates:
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
            if len(weights):
                for case in listed:
                    block[entry[case]] += weights[case]
            else:
                for k in range(len(listed) // 2):  # two tallies, so that an addition seldom waits for the one before
                    block[entry[listed[2 * k]]] += 1
                    other[entry[listed[2 * k + 1]]] += 1
                block[entry[listed[-1]]] += len(listed) % 2
            for at in range(len(counts)):
                block[at] += other[at]
                rest[at] -= block[at]
            total += _table_score(block, states, size, terms)
        scores[v] = total + penalty + _table_score(rest, states, size, terms)
