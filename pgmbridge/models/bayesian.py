"""Bayesian networks, with tables or decision diagrams as conditional distributions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pgmbridge.core.arrays import Floats, last_of, offsets
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import InvalidModel, listing
from pgmbridge.core.factors import Factors
from pgmbridge.core.frozen import FrozenDict
from pgmbridge.core.labelled import by_labels, transposed
from pgmbridge.core.ordering import check_acyclic
from pgmbridge.core.variables import Domain, Names, Variable
from pgmbridge.core.weights import NORMALIZED, ROUNDING, Weights
from pgmbridge.models.factored import NetworkModel, first_fault, ordered_scope
from pgmbridge.models.flattening import flatten_diagrams
from pgmbridge.models.nodes import Node


class BayesianNetwork(NetworkModel):
    """A directed acyclic graph with each variable's distribution given its parents.

    A table has an axis for each parent and then one for the variable. Rows that miss 1 by rounding are renormalised.
    A `Decision` or a leaf in place of a table is a decision diagram, whose parents are the variables that it tests.

    >>> states = {"rain": ["no", "yes"], "wet": ["no", "yes"]}
    >>> bn = BayesianNetwork(states, {"wet": ["rain"]}, {"rain": [0.8, 0.2], "wet": [[0.9, 0.1], [0.2, 0.8]]})
    >>> round(bn.query("rain", given={"wet": "yes"})["yes"], 3)
    0.667
    """

    kind, title = "bn", "Bayesian network"

    def __init__(
        self,
        states: Mapping[str, Any],
        parents: Mapping[str, Names] | None = None,
        tables: Mapping[str, ArrayLike | Node] | None = None,
        latent: Names = (),
    ) -> None:
        domain, parents, tables = Domain.of(states), parents or {}, tables or {}
        if not isinstance(parents, Mapping) or not isinstance(tables, Mapping):
            raise InvalidModel("Parents and tables are mappings by name, such as parents={'wet': ['rain']}.")
        domain.declared(parents, "the parents")
        domain.declared(tables, "the tables")
        scopes, arrays, roots = [], [], {}
        for position, name in enumerate(domain.names):
            if name not in tables:
                raise InvalidModel(f"Variable {name!r} has no table.")
            if isinstance(table := tables[name], Node):
                roots[position] = table
                continue
            scopes.append([*ordered_scope(domain, parents.get(name, ()), f"the parents of {name!r}"), position])
            arrays.append(by_labels(table, [domain.ordered[i] for i in scopes[-1]], f"The table of {name!r}"))
        factors = _normalized(domain, Factors.of(domain.cards, scopes, arrays))
        network = Network(factors, flatten_diagrams(domain, roots) if roots else None, directed=True)
        for position in roots:
            _check_tested(domain, position, network.parents[position], parents.get(domain.names[position]))
        _check_acyclic(domain, network)
        self._freeze(domain, network, latent)

    @cached_property
    def parents(self) -> Mapping[str, tuple[str, ...]]:
        """Each variable's parents, in the order of its table's axes."""
        return FrozenDict(zip(self.variables, map(self._names, self.structure.parents), strict=True))

    def table(self, name: str) -> Floats:
        """A variable's conditional distribution, with an axis for each parent and then its own."""
        return self._table(int(self.structure.factor_of[self.variables.position(name)]))

    @property
    def tables(self) -> dict[str, Floats]:
        """Every variable's `table` by name."""
        return FrozenDict({name: self.table(name) for name in self.variables})

    @property
    def free_parameters(self) -> int:
        """How many numbers can be chosen freely, given that each distribution totals 1."""
        tables, diagrams = self.structure.tables, self.structure.diagrams
        count = len(tables.weights) - int(np.sum(np.diff(tables.start) // _own_cards(tables)))
        return count if diagrams is None else count + diagrams.free_parameters


def _own_cards(tables: Factors) -> np.ndarray:
    return tables.cards[tables.own]


def _normalized(domain: Domain, tables: Factors) -> Factors:
    """The tables, checked, with each row that misses 1 by rounding divided by its total."""
    values, cards = tables.weights.stored, _own_cards(tables)
    if fault := first_fault(~((values >= 0) & (values < np.inf)), tables.start):
        name = domain.names[tables.scopes[fault[0]][-1]]
        raise InvalidModel(
            f"Probabilities are finite and not negative, but the table of {name!r} has {values[fault[1]]:g}."
        )
    rows = np.diff(tables.start) // cards
    lengths = np.repeat(cards, rows)
    totals = np.add.reduceat(values, offsets(lengths)[:-1])
    if fault := first_fault(np.abs(totals - 1) > ROUNDING, offsets(rows)):
        factor, row = fault
        axes = [domain.ordered[i] for i in tables.scopes[factor]]
        raise _not_a_distribution(axes, tables.table(factor), row - int(rows[:factor].sum()))
    divisors = np.where(np.abs(totals - 1) < NORMALIZED, 1, totals)
    return replace(tables, weights=Weights(values / np.repeat(divisors, lengths)))


def _not_a_distribution(axes: list[Variable], table: Floats, row: int) -> InvalidModel:
    """The error for a row of a conditional table that does not sum to 1."""
    *parents, own = axes
    codes = np.unravel_index(row, table.shape[:-1]) if parents else ()
    context = ", ".join(f"{parent.name}={parent.states[code]}" for parent, code in zip(parents, codes, strict=True))
    problem = f"sum to {table[codes].sum():g}, not 1."
    if not parents:
        return InvalidModel(f"The probabilities of {own.name!r} {problem}")
    columns_fit = np.allclose(table.reshape(len(own.states), -1).sum(axis=0), 1, atol=ROUNDING)
    hint = transposed(own) if columns_fit else " The last axis of a table is the variable's own."
    return InvalidModel(f"The probabilities of {own.name!r} given {context} {problem}{hint}")


def _check_tested(domain: Domain, position: int, tested: tuple[int, ...], declared: Names | None) -> None:
    name = domain.names[position]
    if declared is not None and set(domain.declared(declared, f"the parents of {name!r}")) != set(tested):
        raise InvalidModel(
            f"The decision diagram of {name!r} tests {listing(domain.names[i] for i in tested) or 'nothing'}, which "
            "is not its list of parents. A diagram needs no such list, so leave it out."
        )


def _check_acyclic(domain: Domain, network: Network) -> None:
    start, scope = network.flat_scopes
    if np.count_nonzero(scope >= np.repeat(last_of(start, scope), np.diff(start))) == len(domain):
        return  # every parent was declared before its child
    check_acyclic(network.parents, domain.names.__getitem__)
