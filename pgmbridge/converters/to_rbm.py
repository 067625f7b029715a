"""Any strictly positive distribution over binary variables as an RBM, exactly.

The log-weight is a multilinear polynomial. Summed out, a hidden unit adds softplus(w·x + c) to it, and its weights can
be chosen to give the product of all the variables that it touches any coefficient. So the terms are taken from the
highest degree down, with one unit each. What else a unit adds falls on lower terms, and the linear ones are the biases.
"""

from __future__ import annotations

import math
from collections import defaultdict
from itertools import combinations

import numpy as np

from pgmbridge.converters import polynomials
from pgmbridge.converters.bn_to_spn import trace
from pgmbridge.converters.polynomials import ADVICE, TERM_BYTES, Polynomial, ZeroWeight
from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Floats
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.budget import format_count, require_memory, require_time
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import NotRepresentable
from pgmbridge.core.factors import Factors
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.graphs.elimination import plan_elimination
from pgmbridge.graphs.plan import Hypergraph
from pgmbridge.models.factored import first_fault
from pgmbridge.models.rbm import RBM

_Unit = tuple[tuple[int, ...], Floats, float]  # a hidden unit's variables, its weights to them and its bias


def check_binary(domain: Domain, latent: Bools) -> None:
    """Refuse a model with a variable that is neither binary nor latent."""
    if len(wrong := np.flatnonzero((domain.cards != 2) & ~latent)):
        variable = domain.ordered[wrong[0]]
        count = len(variable.states)
        found = f"has {count} state{'s' * (count > 1)}" if count else f"is {variable.kind.replace('count', 'a count')}"
        raise NotRepresentable(
            f"The units of an RBM have two states, but {variable.name!r} {found}. Choose another kind of model, or "
            "recode the variable as binary ones."
        )


def check_positive(domain: Domain, tables: Factors) -> None:
    """Refuse a product of tables that has a zero."""
    if fault := first_fault(~tables.weights.positive, tables.start):
        f, at = fault
        states = np.unravel_index(at - tables.start[f], tables.shape(f))
        raise _has_zero(domain, dict(zip(tables.scopes[f], map(int, states), strict=True)))


def footprint(numbers: Network | Circuit, latent: Bools) -> tuple[float, float]:
    """A bound on the RBM's parameters, and the bytes to build that many: a unit for each set of two or more variables
    that share a factor. In a circuit, or once latent variables are summed out, any set may."""
    count = int(np.sum(numbers.cards == 2))
    lengths = np.array([count])
    if isinstance(numbers, Network) and count == len(latent):
        positive = numbers.diagrams is None and numbers.tables.weights.positive.all()
        lengths = np.diff(numbers.flat_scopes[0]) if positive or not latent.any() else lengths
    with np.errstate(over="ignore"):
        units = float(min(np.sum(np.exp2(lengths) - lengths - 1), np.exp2(count) - count - 1))
    size = (count + 1) * units + count
    return size, 8 * size + 2 * TERM_BYTES * units


def to_rbm(domain: Domain, source: Factors | Circuit, latent: Bools) -> RBM:
    """The RBM with the same weight at every assignment.

    Latent variables are kept if they are binary and the distribution is positive with them, and otherwise summed out.
    The others must have passed `check_binary`.
    """
    summed = domain.cards != 2
    while True:
        try:
            return _machine(domain, _polynomial(source, summed), summed, latent)
        except ZeroWeight as zero:
            if (summed == latent).all():
                raise _has_zero(domain, zero.states) from None
            summed = latent


def _polynomial(source: Factors | Circuit, summed: Bools) -> Polynomial:
    if isinstance(source, Factors):
        if not summed.any():
            return polynomials.of_factors(source)
        graph = Hypergraph.of(source)
        source = trace(source, plan_elimination(graph, late=np.flatnonzero(~summed)))
    return polynomials.of_circuit(source, summed)


def _has_zero(domain: Domain, states: dict[int, int]) -> NotRepresentable:
    shown = [f"{domain.names[v]}={domain.ordered[v].states[states[v]]}" for v in sorted(states)]
    where = ", ".join(shown[:20]) + ", …" * (len(shown) > 20) or "every assignment"
    return NotRepresentable(
        f"An RBM gives every assignment a positive probability, but {where} has probability zero in this model. "
        "Choose another kind of model, or replace the zeros with small numbers."
    )


def _machine(domain: Domain, terms: Polynomial, summed: Bools, latent: Bools) -> RBM:
    """Latent variables that already act as hidden units become them. Any others join the visible layer."""
    own = latent & ~summed
    for term in terms:
        if len(term) > 2 or (len(term) == 2 and latent[term[0]] and latent[term[1]]):
            own[list(term)] = False
    visible, hidden = np.flatnonzero(~summed & ~own), np.flatnonzero(own)
    by_degree: dict[int, Polynomial] = defaultdict(dict)
    joined: Polynomial = {}
    for term, value in terms.items():
        (joined if len(term) == 2 and (own[term[0]] or own[term[1]]) else by_degree[len(term)])[term] = value
    units = _units(by_degree, len(visible))
    place = np.empty(len(domain), np.int64)
    place[visible], place[hidden] = np.arange(len(visible)), np.arange(len(hidden))
    weights, biases = np.zeros((len(visible), len(hidden) + len(units))), np.zeros(len(domain))
    for (a, b), value in joined.items():
        weights[(place[b], place[a]) if own[a] else (place[a], place[b])] = value
    for column, (term, values, _) in enumerate(units, len(hidden)):
        weights[place[list(term)], column] = values
    for (v,), value in by_degree[1].items():
        biases[v] = value
    hidden_bias = np.append(biases[hidden], [bias for *_, bias in units])
    added = domain.fresh_names("h", len(units))
    variables = Domain([*domain.take(np.append(visible, hidden)).ordered, *(Variable(name, (0, 1)) for name in added)])
    names = [*(domain.names[v] for v in np.flatnonzero(latent & ~summed)), *added]
    return RBM.from_structure(
        variables, Boltzmann(weights, biases[visible], hidden_bias, by_degree[0].get((), 0.0)), names
    )


def _units(by_degree: dict[int, Polynomial], visible: int) -> list[_Unit]:
    """One hidden unit per term of degree two or more. Leaves only the constant and the linear terms in `by_degree`."""
    units: list[_Unit] = []
    top = max(by_degree, default=0)
    for degree in range(top, 1, -1):
        terms = {term: value for term, value in by_degree.pop(degree, {}).items() if value}
        least = max(2**top - top - 1, len(units) + len(terms) + sum(len(by_degree[d]) for d in range(2, degree)))
        what = f"An RBM with {format_count(least)} hidden units or more, for interactions of up to {top} variables,"
        require_memory((8 * visible + 2 * TERM_BYTES) * least, what, ADVICE)
        require_time(costs.seconds(calls=max(3**top, len(terms) * 2**degree)), what, ADVICE)
        values = np.array(list(terms.values()))
        slopes = _slopes(np.abs(values), degree)
        rising = _differences(slopes, degree, 0)
        # Where the coefficient is negative the unit sees 1 − x in place of its first variable x.
        without_first = np.where(values < 0, _differences(slopes, degree, 1), rising)
        with_first = np.where(values < 0, -rising, rising)
        constants = [by_degree[0].get((), 0.0), *(-without_first[0])]
        by_degree[0][()] = math.fsum(constants)
        rows = zip(terms, values, slopes.tolist(), without_first.T.tolist(), with_first.T.tolist(), strict=True)
        for term, value, slope, without, within in rows:
            for size in range(1, degree):
                lower = by_degree[size]
                for part in combinations(term, size):
                    lower[part] = lower.get(part, 0.0) - (within if part[0] == term[0] else without)[size]
            weights = np.full(degree, slope)
            weights[0] = math.copysign(slope, value)
            units.append((term, weights, -slope * (degree - 0.5 - (value < 0))))
    return units[::-1]


def _differences(slopes: Floats, degree: int, ones: int) -> Floats:
    """Row j: the coefficient of any j variables in softplus(t(Σx − degree + ½)), with `ones` others held at 1."""
    values = np.logaddexp(0, np.outer(np.arange(degree + 1) + ones - degree + 0.5, slopes))
    for j in range(1, degree + 1):
        values[j:] = np.diff(values[j - 1 :], axis=0)
    return values


def _slopes(wanted: Floats, degree: int) -> Floats:
    """The t that gives the highest term each coefficient, by bisection. It is 0 at t = 0, and nears t/2."""
    low, high = np.zeros_like(wanted), 2 * (wanted + degree + 2)
    for _ in range(60):
        middle = (low + high) / 2
        short = _differences(middle, degree, 0)[degree] < wanted
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return high
