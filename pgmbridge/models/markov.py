"""Markov networks and factor graphs: the same numbers, with two different graphs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pgmbridge.core.arrays import Floats, read_only
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import InvalidModel, NotRepresentable, listing
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.factors import Factors
from pgmbridge.core.frozen import FrozenList
from pgmbridge.core.labelled import by_labels
from pgmbridge.core.variables import Domain, Names
from pgmbridge.core.weights import Weights
from pgmbridge.models.factored import NetworkModel, first_fault, ordered_scope

FactorList = Iterable[tuple[Names, ArrayLike]]


class Undirected(NetworkModel):
    """A distribution in proportion to a product of factors, each given as (its variables, its table)."""

    def __init__(self, states: Mapping[str, Any], factors: FactorList = (), latent: Names = ()) -> None:
        domain = Domain.of(states)
        tables = _factors(domain, factors)
        values = tables.weights.stored
        _refuse(domain, tables, ~((values >= 0) & (values < np.inf)), "Entries must be finite and not negative")
        self._freeze(domain, Network(tables), latent)

    @classmethod
    def from_energies(cls, states: Mapping[str, Any], factors: FactorList = (), latent: Names = ()) -> Self:
        """The model in proportion to exp(−sum of the tables). An infinite energy forbids a combination."""
        domain = Domain.of(states)
        tables = _factors(domain, factors)
        energies = tables.weights.stored
        _refuse(domain, tables, ~(energies > -np.inf), "An energy must be a number or +inf")
        logs = replace(tables, weights=Weights(-energies, in_logs=True))
        return cls.from_structure(domain, Network(logs), [latent] if isinstance(latent, str) else latent)

    @property
    def scopes(self) -> list[tuple[str, ...]]:
        """The variables of each factor."""
        return FrozenList(map(self._names, self.structure.scopes))

    @property
    def factors(self) -> list[tuple[tuple[str, ...], Floats]]:
        """Each factor as (its variables, its table). A constant from a conversion is a last one with no variables."""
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

    def energy(self, assignment: Mapping[str, Any]) -> float:
        """Minus the log of an assignment's weight. Variables that it leaves out are summed over."""
        return 0.0 - self.engine.log_weight(Evidence.of(self.variables, assignment))


class MarkovNetwork(Undirected):
    """An undirected model, whose graph joins the variables that share a factor.

    >>> mn = MarkovNetwork({"a": [0, 1], "b": [0, 1]}, factors=[(("a", "b"), [[3, 1], [1, 3]])])
    >>> mn.query("a", given={"b": 1})[1]
    0.75
    """

    kind, title = "mn", "Markov network"


class FactorGraph(Undirected):
    """An undirected model, whose graph has a node for every factor, even for two over the same variables."""

    kind, title = "fg", "factor graph"


def _as_numbers(weights: Weights) -> Floats:
    if not weights.fits:
        raise NotRepresentable("Some of this model's weights lie beyond the range of a float. Read its `energies`.")
    return weights.linear


def _factors(domain: Domain, factors: FactorList) -> Factors:
    if not domain.cards.all():
        name = domain.names[int(domain.cards.argmin())]
        raise InvalidModel(f"Tables need discrete variables, and {name!r} is not. Use an SPN or a decision diagram.")
    if not isinstance(factors, Iterable):
        raise InvalidModel(f"The factors must be a list of pairs (variables, table), not {factors!r}.")
    scopes, tables = [], []
    for f, factor in enumerate(factors.items() if isinstance(factors, Mapping) else factors):
        if not isinstance(factor, tuple | list) or len(factor) != 2:
            raise InvalidModel(f"Factor {f} must be a pair (variables, table), such as (('a',), [1, 3]).")
        scopes.append(ordered_scope(domain, factor[0], f"factor {f}"))
        tables.append(by_labels(factor[1], [domain.ordered[i] for i in scopes[-1]], f"The table of factor {f}"))
    return Factors.of(domain.cards, scopes, tables)


def _refuse(domain: Domain, tables: Factors, wrong: np.ndarray, rule: str) -> None:
    if fault := first_fault(wrong, tables.start):
        f, at = fault
        names = listing(domain.names[i] for i in tables.scopes[f])
        raise InvalidModel(f"{rule}, but factor {f}, over {names}, holds {tables.weights.stored[at]:g}.")
