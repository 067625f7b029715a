"""What the three kinds of model that are products of factors share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from pgmbridge.core.arrays import Floats, read_only
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import InvalidModel, InvalidQuery, TooLarge
from pgmbridge.core.table import Table
from pgmbridge.core.variables import Domain, Names, Variable
from pgmbridge.core.weights import Weights
from pgmbridge.inference.dispatch import network_engine
from pgmbridge.inference.engine import Engine
from pgmbridge.models.model import Model


class NetworkModel(Model):
    """A model whose structure is a product of tables and decision diagrams."""

    structure: Network

    def _new_engine(self) -> Engine:
        return network_engine(self.structure)

    def _names(self, positions: Sequence[int]) -> tuple[str, ...]:
        return tuple(self.variables.names[i] for i in positions)

    def _axes(self, factor: int) -> list[Variable]:
        axes = [self.variables.ordered[i] for i in self.structure.scopes[factor]]
        if len(axes) > 64:
            raise TooLarge(f"A `Table` has at most 64 axes, and this one would have {len(axes):,}.")
        return axes

    def _table(self, factor: int) -> Floats:
        """One factor as a read-only table, even if it is stored as a diagram."""
        return self._shaped(factor, self._weights(factor).linear)

    def _shaped(self, factor: int, flat: Floats) -> Floats:
        """An array has at most 64 axes, so a table over more variables stays flat."""
        shape = self.variables.cards[list(self.structure.scopes[factor])]
        return read_only(flat.reshape(shape) if len(shape) <= 64 else flat)

    def _weights(self, factor: int) -> Weights:
        tables = self.structure.tables
        diagrams = self.structure.diagrams
        scope = self.structure.scopes[factor]
        if diagrams is None or factor < len(tables):
            return tables.weights[tables.start[factor] : tables.start[factor + 1]]
        name = self.variables.names[scope[-1]]
        if not self.variables.cards[scope[-1]]:
            raise InvalidQuery(f"Variable {name!r} is not discrete, so its distribution has no table.")
        return diagrams.table(factor - len(tables), repr(name))


def declared_domain(states: Mapping[str, Any] | None, tables: Iterable[object]) -> Domain:
    """The variables that `states` declares or, without it, those of the `Table`s in the order of first mention."""
    if states is not None:
        if isinstance(states, Sequence) and any(isinstance(item, Table) for item in states):
            raise InvalidModel("The first argument is the states. Pass `Table`s by keyword, as tables= or factors=.")
        return Domain.of(states)
    found: dict[str, Variable] = {}
    for table in tables:
        if not isinstance(table, Table):
            raise InvalidModel("Give the states, such as {'rain': ['no', 'yes']}. Only `Table`s bring their own.")
        for axis in table.axes:
            found.setdefault(axis.name, axis)
    return Domain(found.values())


def ordered_scope(domain: Domain, names: Names, where: str) -> list[int]:
    """The positions of the variables along a table's axes."""
    if isinstance(names, set | frozenset) and len(names) > 1:
        raise InvalidModel(f"In {where}: a set has no order, and the axes of a table need one. Use a list.")
    return domain.declared(names, where)


def first_fault(wrong: np.ndarray, start: np.ndarray) -> tuple[int, int] | None:
    """The table that holds the first wrong entry of a flat array, and that entry's position in the array."""
    if not wrong.any():
        return None
    at = int(wrong.argmax())
    return int(np.searchsorted(start, at, side="right")) - 1, at
