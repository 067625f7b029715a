"""Markov networks and factor graphs: the same numbers, with two different graphs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from pgmbridge.core.arrays import Floats, read_only
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import InvalidModel, NotRepresentable, listing
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.factors import Factors
from pgmbridge.core.frozen import FrozenList
from pgmbridge.core.labelled import by_labels
from pgmbridge.core.table import Table, table_of
from pgmbridge.core.variables import Domain, Names
from pgmbridge.core.weights import Weights
from pgmbridge.edits.parts import joined, taken
from pgmbridge.models.factored import NetworkModel, declared_domain, first_fault, ordered_scope

FactorList = Iterable[Table | tuple[Names, Any]] | Mapping[Any, Any]
"""Each factor as a `Table` or as a pair (its variables, its table); or a dict from variables to tables."""


class Undirected(NetworkModel):
    """A distribution in proportion to a product of factors."""

    def __init__(self, states: Mapping[str, Any] | None = None, factors: FactorList = (), latent: Names = ()) -> None:
        listed = listed_factors(factors)
        domain = declared_domain(states, (table for _, table in listed))
        self._freeze(domain, Network(checked_factors(domain, listed)), latent)

    @classmethod
    def from_energies(cls, states: Mapping[str, Any], factors: FactorList = (), latent: Names = ()) -> Self:
        """The model in proportion to exp(−sum of the tables). Energies are kept as logs, so they may be of any size.

        Args:
            states: Each variable's labels.
            factors: Tables of energies, in the forms that the constructor takes. +inf forbids a combination, and an
                entry that a labelled table leaves out has energy 0.
            latent: The names of the hidden variables.

        Returns:
            A model of this class.

        Raises:
            InvalidModel: If a table does not fit its variables, or holds NaN or −inf.

        Examples:
            >>> stiff = MarkovNetwork.from_energies({"a": [0, 1], "b": [0, 1]}, [(("a", "b"), [[0, 5000], [5000, 0]])])
            >>> stiff.log_partition({"a": 0, "b": 1})
            -5000.0
        """
        domain = Domain.of(states)
        tables = _factors(domain, listed_factors(factors))
        energies = tables.weights.stored
        _refuse(domain, tables, ~(energies > -np.inf), "An energy must be a number or +inf")
        logs = replace(tables, weights=Weights(-energies, in_logs=True))
        return cls.from_structure(domain, Network(logs), [latent] if isinstance(latent, str) else latent)

    @property
    def tables(self) -> list[Table]:
        """The `factors` as labelled `Table`s, named φ1, φ2, …"""
        return FrozenList(
            table_of(self._axes(f) if scope else (), values, f"φ{f + 1}({', '.join(scope)})" if scope else "constant")
            for f, (scope, values) in enumerate(self.factors)
        )

    @property
    def scopes(self) -> list[tuple[str, ...]]:
        """The variables of each factor."""
        return FrozenList(map(self._names, self.structure.scopes))

    @property
    def factors(self) -> list[tuple[tuple[str, ...], Floats]]:
        """Each factor as (its variables, its array). A constant, as from a conversion, is a last one with neither axis
        nor variable. `tables` has them with their labels."""
        return self._tables(_as_numbers)

    @property
    def energies(self) -> list[tuple[tuple[str, ...], Floats]]:
        """Like `factors`, with minus the log of each entry, as `from_energies` takes them."""
        return self._tables(lambda weights: 0.0 - weights.logs)

    def _tables(self, read: Callable[[Weights], Floats]) -> list[tuple[tuple[str, ...], Floats]]:
        log_scale = self.structure.tables.log_scale
        pairs = [(scope, self._shaped(f, read(self._weights(f)))) for f, scope in enumerate(self.scopes)]
        if log_scale:
            pairs.append(((), read_only(np.asarray(read(Weights(np.array(log_scale), in_logs=True))))))
        return FrozenList(pairs)

    def replace(self, tables: FactorList) -> Self:
        """The model with other factors over some sets of variables.

        Args:
            tables: The new factors, in the forms that the constructor takes. Each stands in for all the old factors
                over just its variables, in the place of the first. If there are none, it is added at the end.

        Returns:
            A new model of the same kind.

        Raises:
            InvalidModel: If a table does not fit its variables.

        Examples:
            >>> mn = MarkovNetwork({"a": [0, 1], "b": [0, 1]}).replace(tables={("a", "b"): [[3, 1], [1, 3]]})
            >>> mn.query("a", given={"b": 1})[1]
            0.75
        """
        new = checked_factors(self.variables, listed_factors(tables))
        old = [frozenset(scope) for scope in self.structure.scopes]
        first = {scope: f for f, scope in reversed(list(enumerate(old)))}
        replaced = set(map(frozenset, new.scopes))
        stays = np.array([scope not in replaced for scope in old], np.bool_)
        network = joined(taken(self.structure, stays), Network(new))
        places = [
            *np.flatnonzero(stays[: len(self.structure.tables)]),
            *(first.get(frozenset(s), len(old)) for s in new.scopes),
        ]
        ordered = network.tables.take(np.argsort(places, kind="stable"))
        return self.from_structure(self.variables, Network(ordered, network.diagrams), self.latent)

    def energy(self, assignment: Mapping[str, Any]) -> float:
        """Minus the log of an assignment's weight.

        Args:
            assignment: A state for each variable. Those that it leaves out are summed over.

        Returns:
            The energy, which is +inf for a forbidden assignment.

        Raises:
            InvalidQuery: If a name or a state is unknown.

        Examples:
            >>> MarkovNetwork({"a": [0, 1]}, [("a", [1, 0])]).energy({"a": 1})
            inf
        """
        return 0.0 - self.engine.log_weight(Evidence.of(self.variables, assignment))


class MarkovNetwork(Undirected):
    """A distribution in proportion to a product of factors, whose graph joins the variables that share one.

    Args:
        states: Each variable's labels. It may be left out if every factor is a `Table`.
        factors: Each as a `Table`, or as a pair (its variables, its table). A plain table has an axis for each
            variable, and a dict, a Series or a DataFrame goes by its labels. Entries are finite and not negative.
        latent: The names of the hidden variables.

    Raises:
        InvalidModel: If a table does not fit its variables, or a variable is not discrete.

    Examples:
        >>> mn = MarkovNetwork({"a": [0, 1], "b": [0, 1]}, factors=[(("a", "b"), [[3, 1], [1, 3]])])
        >>> mn.query("a", given={"b": 1})[1]
        0.75
    """

    kind = "mn"
    title = "Markov network"


class FactorGraph(Undirected):
    """Like a `MarkovNetwork`, but its graph has a node for every factor, even for two over the same variables.

    Args:
        states: Each variable's labels. It may be left out if every factor is a `Table`.
        factors: Each as a `Table`, or as a pair (its variables, its table). A plain table has an axis for each
            variable, and a dict, a Series or a DataFrame goes by its labels. Entries are finite and not negative.
        latent: The names of the hidden variables.

    Raises:
        InvalidModel: If a table does not fit its variables, or a variable is not discrete.

    Examples:
        >>> fg = FactorGraph({"a": [0, 1]}, factors=[("a", [1, 2]), ("a", [1, 2])])
        >>> round(fg.query("a")[1], 6), len(fg.graph)
        (0.8, 3)
    """

    kind = "fg"
    title = "factor graph"


def _as_numbers(weights: Weights) -> Floats:
    if not weights.fits:
        raise NotRepresentable("Some of this model's weights lie beyond the range of a float. Read its `energies`.")
    return weights.linear


def listed_factors(factors: FactorList) -> list[tuple[Any, Any]]:
    """The user's factors as pairs (variables, table)."""
    if not isinstance(factors, Iterable):
        raise InvalidModel(f"The factors must be a list of pairs (variables, table), not {factors!r}.")
    each = [factors] if isinstance(factors, Table) else factors.items() if isinstance(factors, Mapping) else factors
    pairs: list[Any] = [(factor.variables, factor) if isinstance(factor, Table) else factor for factor in each]
    for f, pair in enumerate(pairs):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InvalidModel(f"Factor {f} must be a pair (variables, table), such as (('a',), [1, 3]), or a `Table`.")
    return pairs


def checked_factors(domain: Domain, pairs: list[tuple[Any, Any]]) -> Factors:
    """The product of these tables of weights."""
    tables = _factors(domain, pairs)
    values = tables.weights.stored
    _refuse(domain, tables, ~((values >= 0) & (values < np.inf)), "Entries must be finite and not negative")
    return tables


def _factors(domain: Domain, pairs: list[tuple[Any, Any]]) -> Factors:
    if not domain.cards.all():
        name = domain.names[int(domain.cards.argmin())]
        raise InvalidModel(f"Tables need discrete variables, and {name!r} is not. Use an SPN or a decision diagram.")
    scopes = []
    tables = []
    for f, (names, table) in enumerate(pairs):
        scopes.append(ordered_scope(domain, names, f"factor {f}"))
        tables.append(by_labels(table, [domain.ordered[i] for i in scopes[-1]], f"The table of factor {f}"))
    return Factors.of(domain.cards, scopes, tables)


def _refuse(domain: Domain, tables: Factors, wrong: np.ndarray, rule: str) -> None:
    if fault := first_fault(wrong, tables.start):
        f, at = fault
        names = listing(domain.names[i] for i in tables.scopes[f])
        raise InvalidModel(f"{rule}, but factor {f}, over {names}, holds {tables.weights.stored[at]:g}.")
