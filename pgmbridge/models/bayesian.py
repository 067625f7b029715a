"""Bayesian networks, with tables or decision diagrams as conditional distributions."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.errors import InvalidModel
from pgmbridge.core.frozen import FrozenDict
from pgmbridge.core.table import Table, conditional_table
from pgmbridge.core.variables import Names
from pgmbridge.models.directed import Conditionals, by_variable, directed_network
from pgmbridge.models.factored import NetworkModel, declared_domain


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

    @property
    def free_parameters(self) -> int:
        """How many numbers can be chosen freely, given that each distribution totals 1."""
        tables, diagrams = self.structure.tables, self.structure.diagrams
        count = len(tables.weights) - int(np.sum(np.diff(tables.start) // tables.cards[tables.own]))
        return count if diagrams is None else count + diagrams.free_parameters
