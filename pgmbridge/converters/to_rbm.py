"""Any strictly positive distribution over binary variables as an RBM, exactly.

The log-weight is a multilinear polynomial. Summed out, a hidden unit adds softplus(w·x + c) to it, and its weights can
be chosen to give the product of all the variables that it touches any coefficient. So the terms are taken from the
highest degree down, with one unit each. What else a unit adds falls on lower terms, and the linear ones are the biases.

Rounding grows with the degree. A table of random energies with standard deviation 3 is matched to about 1e-11 in its
logs over 12 variables, and 1e-10 over 14. Past 17 the default time budget refuses it. In an SPN, sums that decide a
variable are handled symbolically, and any other is tabulated, so a mixture over d variables needs up to 2^d units.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pgmbridge.converters import polynomials
from pgmbridge.converters.polynomials import ADVICE, TERM_BYTES, Polynomial, ZeroWeight
from pgmbridge.converters.route import Forecast, Route
from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Floats
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.budget import format_count, require_memory, require_time
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import NotRepresentable
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.edits.circuits import reduce_circuit
from pgmbridge.edits.summing import sum_out_network
from pgmbridge.models.factored import first_fault
from pgmbridge.models.rbm import RBM


class _Unit(NamedTuple):
    """A hidden unit: the variables that it touches, its weights to them, and its bias."""

    variables: tuple[int, ...]
    weights: Floats
    bias: float


class AddUnits(Route):
    """A strictly positive model over binary variables to an RBM."""

    def steps(self) -> list[str]:
        return [
            *self._factoring_steps(),
            "Write the log of the weight as a polynomial in the binary variables.",
            "Add a hidden unit for each term of two or more variables, from the highest degree down.",
        ]

    def forecast(self) -> Forecast:
        """A unit for each set of two or more variables that share a factor. In a circuit, or once latent variables
        are summed out, any set may."""
        self._check()
        numbers = self.source.structure
        count = int(np.sum(numbers.cards == 2))
        lengths = np.array([count])
        if isinstance(numbers, Network) and count == len(numbers.cards):
            positive = numbers.diagrams is None and numbers.tables.weights.positive.all()
            if positive or not self.source.latent:
                lengths = np.diff(numbers.flat_scopes[0])
        with np.errstate(over="ignore"):
            units = float(min(np.sum(np.exp2(lengths) - lengths - 1), np.exp2(count) - count - 1))
        size = (count + 1) * units + count
        return Forecast(size, 8 * size + 2 * TERM_BYTES * units, exact=False, least=0)

    def run(self) -> RBM:
        """Latent variables are kept if they are binary and the distribution is positive with them."""
        self._check()
        domain = self.source.variables
        summed = domain.cards != 2
        while True:
            kept = domain.take(np.flatnonzero(~summed))
            try:
                return _machine(kept, self._polynomial(summed), self._latent[~summed], taken=domain)
            except ZeroWeight as zero:
                if (summed == self._latent).all():
                    raise _has_zero(kept, zero.states) from None
                summed = self._latent

    def _polynomial(self, summed: Bools) -> Polynomial:
        """The log weight of the other variables, which are numbered afresh."""
        if summed.all():
            return {(): self.source.log_partition()}
        if self.source.kind == "spn":
            circuit = self.source.engine.structure
            return polynomials.of_circuit(reduce_circuit(circuit, Evidence.none(len(summed)), summed))
        network = replace(self.network, directed=False)
        return polynomials.of_factors((sum_out_network(network, summed) if summed.any() else network).tabulated())

    def _check(self) -> None:
        """Refuse at once what plainly has no RBM. Zeros in a circuit or among latent variables show only later."""
        domain = self.source.variables
        require_binary(variable for variable, latent in zip(domain.ordered, self._latent, strict=True) if not latent)
        if self.source.kind == "spn" or self.source.latent:
            return
        tables = self.network.tables
        if fault := first_fault(~tables.weights.positive, tables.start):
            f, at = fault
            states = np.unravel_index(at - tables.start[f], tables.shape(f))
            raise _has_zero(domain, dict(zip(tables.scopes[f], map(int, states), strict=True)))

    @cached_property
    def _latent(self) -> Bools:
        return np.isin(np.arange(len(self.source.variables)), self.source.variables.positions(self.source.latent))


def require_binary(variables: Iterable[Variable]) -> None:
    """Refuse a variable that cannot be a unit of an RBM."""
    for variable in variables:
        if (count := len(variable.states)) != 2:
            no_states = "is continuous" if variable.kind == "continuous" else "is a count"
            found = {0: no_states, 1: "has 1 state"}.get(count, f"has {count} states")
            raise NotRepresentable(
                f"The units of an RBM have two states, but {variable.name!r} {found}. Choose another kind of model, "
                "or recode the variable as binary ones."
            )


def _has_zero(domain: Domain, states: dict[int, int]) -> NotRepresentable:
    shown = [f"{domain.names[v]}={domain.ordered[v].states[states[v]]}" for v in sorted(states)]
    where = ", ".join(shown if len(shown) <= 20 else [*shown[:20], "…"]) or "every assignment"
    return NotRepresentable(
        f"An RBM gives every assignment a positive probability, but {where} has probability zero in this model. "
        "Choose another kind of model, or replace the zeros with small numbers."
    )


def _machine(domain: Domain, terms: Polynomial, latent: Bools, taken: Domain) -> RBM:
    """Latent variables that already act as hidden units become them. Any others join the visible layer.

    New units get names that are not `taken`.
    """
    own = latent.copy()
    for term in terms:
        if len(term) > 2 or (len(term) == 2 and latent[term[0]] and latent[term[1]]):
            own[list(term)] = False
    visible = np.flatnonzero(~own)
    hidden = np.flatnonzero(own)
    by_degree: dict[int, Polynomial] = defaultdict(dict)
    joined: Polynomial = {}
    for term, value in terms.items():
        if len(term) == 2 and (own[term[0]] or own[term[1]]):
            joined[term] = value
        else:
            by_degree[len(term)][term] = value
    units = _units(by_degree, len(visible))
    place = np.empty(len(domain), np.int64)
    place[visible] = np.arange(len(visible))
    place[hidden] = np.arange(len(hidden))
    weights = np.zeros((len(visible), len(hidden) + len(units)))
    biases = np.zeros(len(domain))
    for (a, b), value in joined.items():
        weights[(place[b], place[a]) if own[a] else (place[a], place[b])] = value
    for column, unit in enumerate(units, len(hidden)):
        weights[place[list(unit.variables)], column] = unit.weights
    for (v,), value in by_degree[1].items():
        biases[v] = value
    hidden_bias = np.append(biases[hidden], [unit.bias for unit in units])
    added = taken.fresh_names("h", len(units))
    variables = Domain([*domain.take(np.append(visible, hidden)).ordered, *(Variable(name, (0, 1)) for name in added)])
    names = [*(domain.names[v] for v in np.flatnonzero(latent)), *added]
    machine = Boltzmann(weights, biases[visible], hidden_bias, by_degree[0].get((), 0.0))
    return RBM.from_structure(variables, machine, names)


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
            units.append(_Unit(term, weights, -slope * (degree - (1.5 if value < 0 else 0.5))))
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
