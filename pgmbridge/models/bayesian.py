"""Bayesian networks, with tables or decision diagrams as conditional distributions."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from pgmbridge.core.arrays import Floats, last_of
from pgmbridge.core.errors import InvalidModel, InvalidQuery, listing
from pgmbridge.core.frozen import FrozenDict
from pgmbridge.core.table import Table, conditional_table
from pgmbridge.core.variables import Names
from pgmbridge.edits.parts import taken
from pgmbridge.models.directed import Conditionals, by_variable, directed_network, named_parents
from pgmbridge.models.factored import NetworkModel, declared_domain
from pgmbridge.models.nodes import Node


class BayesianNetwork(NetworkModel):
    """A directed acyclic graph with each variable's distribution given its parents.

    Args:
        states: Each variable's labels, or a `Variable` for one that is continuous or a count. It may be left out if
            every table is a `Table`.
        parents: The parents of each variable that has any. A `Table` or a decision diagram names its own.
        tables: Each variable's conditional distribution by name, or a list of `Table`s whose last variable is their
            own. A plain table has an axis for each parent and then one for the variable, or a row per combination of
            parents. A dict, a Series, a DataFrame or a `Table` goes by its labels. Rows that miss 1 by rounding are
            renormalised. A `Decision` or a leaf is a decision diagram, whose parents are the variables that it tests.
        latent: The names of the hidden variables.

    Raises:
        InvalidModel: If a table is missing, does not fit or does not sum to 1, or if the arcs form a cycle.

    Examples:
        >>> states = {"rain": ["no", "yes"], "wet": ["no", "yes"]}
        >>> bn = BayesianNetwork(states, {"wet": ["rain"]}, {"rain": [0.8, 0.2], "wet": [[0.9, 0.1], [0.2, 0.8]]})
        >>> round(bn.query("rain", given={"wet": "yes"})["yes"], 3)
        0.667
    """

    kind = "bn"
    title = "Bayesian network"

    def __init__(
        self,
        states: Mapping[str, Any] | None = None,
        parents: Mapping[str, Names] | None = None,
        tables: Conditionals | None = None,
        latent: Names = (),
    ) -> None:
        tables = by_variable(tables)
        domain = declared_domain(states, tables.values())
        if missing := [name for name in domain if name not in tables]:
            domain.declared(tables, "the tables")
            raise InvalidModel(f"Variable {missing[0]!r} has no table.")
        self._freeze(domain, directed_network(domain, parents, tables), latent)

    @cached_property
    def parents(self) -> Mapping[str, tuple[str, ...]]:
        """Each variable's parents, in the order of its table's axes."""
        return FrozenDict(zip(self.variables, map(self._names, self.structure.parents), strict=True))

    def cpt(self, name: str) -> Table:
        """A variable's conditional probability table, with its labels.

        Args:
            name: The variable.

        Returns:
            A `Table` over its parents and then itself, even if it is stored as a decision diagram.

        Raises:
            InvalidQuery: If the name is unknown, or the variable is not discrete.
            TooLarge: If a diagram's table would not fit the memory budget.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.catalog.student().cpt("S")
            P(S | I)
            I   S=s0  S=s1
            i0  0.95  0.05
            i1  0.2   0.8
        """
        factor = int(self.structure.factor_of[self.variables.position(name)])
        return conditional_table(self._axes(factor), self._table(factor))

    def table(self, name: str) -> Floats:
        """The numbers of a variable's `cpt`, without labels.

        Args:
            name: The variable.

        Returns:
            A read-only array with an axis for each parent and then one for the variable.

        Raises:
            InvalidQuery: If the name is unknown, or the variable is not discrete.
            TooLarge: If a diagram's table would not fit the memory budget.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.catalog.student().table("S").tolist()
            [[0.95, 0.05], [0.2, 0.8]]
        """
        return self._table(int(self.structure.factor_of[self.variables.position(name)]))

    @property
    def tables(self) -> dict[str, Floats]:
        """Every variable's `table` by name."""
        return FrozenDict({name: self.table(name) for name in self.variables})

    def replace(self, tables: Conditionals, parents: Mapping[str, Names] | None = None) -> Self:
        """The network with other distributions for some variables.

        Args:
            tables: The new tables or diagrams, in the forms that the constructor takes.
            parents: New parents for some of those variables. The rest keep theirs, unless a `Table` or a diagram
                names others.

        Returns:
            A new network.

        Raises:
            InvalidModel: If a table does not fit or does not sum to 1, or if the arcs would form a cycle.

        Examples:
            >>> import pgmbridge as pb
            >>> bn = pb.catalog.student().replace(tables={"I": [0.5, 0.5]})
            >>> round(bn.query("S")["s1"], 3)
            0.425
        """
        tables = by_variable(tables)
        positions = self.variables.declared(tables, "the tables")
        old = {name: self.parents[name] for name, table in tables.items() if _keeps(self.parents[name], name, table)}
        if isinstance(parents, Mapping) and (idle := [name for name in parents if name not in tables]):
            raise InvalidModel(f"New parents for {listing(idle)} need a new table too.")
        if parents is None or isinstance(parents, Mapping):
            parents = {**old, **(parents or {})}
        kept = taken(self.structure, ~np.isin(last_of(*self.structure.flat_scopes), positions))
        return self.from_structure(self.variables, directed_network(self.variables, parents, tables, kept), self.latent)

    def do(self, values: Mapping[str, Any]) -> Self:
        """The network after an intervention. Unlike evidence, setting a variable says nothing about its causes.

        Args:
            values: The state of each variable that is set.

        Returns:
            A new network, in which those variables have no parents and are certain to be in those states.

        Raises:
            InvalidQuery: If a name or a state is unknown, or a variable is not discrete.

        Examples:
            >>> import pgmbridge as pb
            >>> student = pb.catalog.student()
            >>> [round(m.query("I")["i1"], 3) for m in (student.condition({"G": "g1"}), student.do({"G": "g1"}))]
            [0.613, 0.3]
        """
        if not hasattr(values, "items"):
            raise InvalidQuery(f"An intervention maps names to states, such as {{'rain': 'yes'}}, not {values!r}.")
        tables = {}
        for name, state in values.items():
            variable = self.variables[name]
            if not variable.states:
                raise InvalidQuery(f"Only a discrete variable can be set, and nothing depends on {name!r} anyway.")
            tables[name] = np.arange(len(variable.states)) == variable.code(state)
        return self.replace(tables, parents=dict.fromkeys(tables, ()))

    @property
    def free_parameters(self) -> int:
        """How many numbers can be chosen freely, given that each distribution totals 1."""
        tables, diagrams = self.structure.tables, self.structure.diagrams
        count = len(tables.weights) - int(np.sum(np.diff(tables.start) // tables.cards[tables.own]))
        return count if diagrams is None else count + diagrams.free_parameters


def _keeps(parents: tuple[str, ...], name: str, table: object) -> bool:
    """Whether a variable's new table goes with its old parents, in their old order."""
    named = named_parents(name, table)
    return not isinstance(table, Node) and (named is None or set(named) == set(parents))
