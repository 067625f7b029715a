"""From the user's conditional tables and decision diagrams to a checked Bayesian network."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pgmbridge.core.arrays import Floats, last_of
from pgmbridge.core.diagrams import Diagrams, Network
from pgmbridge.core.errors import InvalidModel, listing
from pgmbridge.core.factors import Factors
from pgmbridge.core.labelled import by_labels, transposed
from pgmbridge.core.ordering import check_acyclic
from pgmbridge.core.table import Table
from pgmbridge.core.variables import Domain, Names, Variable
from pgmbridge.core.weights import NORMALIZED, ROUNDING, Weights
from pgmbridge.edits.parts import joined
from pgmbridge.models.factored import first_fault, ordered_scope
from pgmbridge.models.flattening import flatten_diagrams
from pgmbridge.models.nodes import Node

Conditionals = Mapping[str, Any] | Sequence[Table]
"""Tables or diagrams by the name of their variable, or `Table`s whose last variable is their own."""


def by_variable(tables: Conditionals | None) -> Mapping[str, Any]:
    """The conditional distributions by the name of their variable."""
    if tables is None or isinstance(tables, Mapping):
        return {} if tables is None else tables
    listed = [tables] if isinstance(tables, Table) else tables
    if not isinstance(listed, Sequence) or not all(isinstance(table, Table) and table.axes for table in listed):
        raise InvalidModel("Tables are a mapping by name, such as tables={'rain': [0.8, 0.2]}, or a list of `Table`s.")
    found: dict[str, Table] = {}
    for table in listed:
        if found.setdefault(own := table.variables[-1], table) is not table:
            raise InvalidModel(f"Two tables have {own!r} as their last variable, which is the one they distribute.")
    return found


def directed_network(
    domain: Domain, parents: Mapping[str, Names] | None, tables: Mapping[str, Any], kept: Network | None = None
) -> Network:
    """The network of these distributions. `kept` has those of all other variables, which are known to be valid."""
    parents = {} if parents is None else parents
    if not isinstance(parents, Mapping):
        raise InvalidModel("Parents and tables are mappings by name, such as parents={'wet': ['rain']}.")
    domain.declared(parents, "the parents")
    scopes = []
    arrays = []
    roots = {}
    for position in sorted(domain.declared(tables, "the tables")):
        name = domain.names[position]
        if isinstance(table := tables[name], Node):
            roots[position] = table
            continue
        above = parents.get(name, named_parents(name, table) or ())
        scopes.append([*ordered_scope(domain, above, f"the parents of {name!r}"), position])
        arrays.append(by_labels(table, [domain.ordered[i] for i in scopes[-1]], f"The table of {name!r}"))
    factors = _normalized(domain, Factors.of(domain.cards, scopes, arrays))
    network = Network(factors, flatten_diagrams(domain, roots) if roots else None, directed=True)
    if kept is not None:
        network = joined(kept, network)
    for position in roots:
        _check_tested(domain, position, network.parents[position], parents.get(domain.names[position]))
    _check_acyclic(domain, network)
    return network


def checked_network(domain: Domain, tables: Factors, diagrams: Diagrams | None = None) -> Network:
    """The network of one conditional table or diagram for each variable, in their order, as a file gives them."""
    network = Network(_normalized(domain, tables), diagrams, directed=True)
    _check_acyclic(domain, network)
    return network


def named_parents(name: str, table: object) -> list[str] | None:
    """The parents that a variable's table names itself, as only a `Table` over that variable does."""
    if isinstance(table, Table) and name in table.variables:
        return [other for other in table.variables if other != name]
    return None


def _normalized(domain: Domain, tables: Factors) -> Factors:
    """The tables, checked, with each row that misses 1 by rounding divided by its total."""
    values = tables.weights.stored
    start = tables.row_starts
    with np.errstate(over="ignore", invalid="ignore"):
        totals = np.add.reduceat(values, start[:-1])
    misses = np.abs(totals - 1)
    if misses.max(initial=0) < NORMALIZED and values.min(initial=0) >= 0:
        return tables
    if fault := first_fault(~((values >= 0) & (values < np.inf)), tables.start):
        name = domain.names[tables.scopes[fault[0]][-1]]
        raise InvalidModel(
            f"Probabilities are finite and not negative, but the table of {name!r} has {values[fault[1]]:g}."
        )
    first_rows = np.searchsorted(start, tables.start)
    if fault := first_fault(misses > ROUNDING, first_rows):
        factor, row = fault
        axes = [domain.ordered[i] for i in tables.scopes[factor]]
        raise _not_a_distribution(axes, tables.table(factor), row - int(first_rows[factor]))
    divisors = np.where(misses < NORMALIZED, 1, totals)
    return replace(tables, weights=Weights(values / np.repeat(divisors, np.diff(start))))


@np.errstate(over="ignore")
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
    if np.count_nonzero(scope >= last_of(start, scope).repeat(start[1:] - start[:-1])) == len(domain):
        return  # every parent was declared before its child
    check_acyclic(network.parents, domain.names.__getitem__)
