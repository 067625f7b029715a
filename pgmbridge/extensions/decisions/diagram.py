"""Influence diagrams: a Bayesian network with decisions and utilities, as users and files describe one."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, ClassVar

from pgmbridge.core.arrays import Floats, read_only
from pgmbridge.core.errors import InvalidModel
from pgmbridge.core.labelled import by_labels
from pgmbridge.core.ordering import check_acyclic
from pgmbridge.core.variables import Domain, Names, Variable
from pgmbridge.models.bayesian import BayesianNetwork

Decisions = Names | Mapping[str, Names]
Utilities = Mapping[str, tuple[Names, Any]] | Sequence[tuple[Names, Any]]


@dataclass(frozen=True, eq=False)
class InfluenceDiagram:
    """The arguments of `SPMN.from_network`, checked.

    Attributes:
        network: The chance variables and the decisions. A decision's table and parents here mean nothing.
        decisions: In the order in which they are taken, each with the variables that it sees.
        utilities: By name, each one's variables and its table, with an axis for each.
    """

    kind: ClassVar[str] = "spmn"
    network: BayesianNetwork
    decisions: Mapping[str, tuple[str, ...]]
    utilities: Mapping[str, tuple[tuple[str, ...], Floats]]

    @classmethod
    def of(cls, bn: BayesianNetwork, decisions: Decisions, utilities: Utilities) -> InfluenceDiagram:
        if not isinstance(bn, BayesianNetwork):
            raise InvalidModel(f"Decisions need the arcs of a Bayesian network, and {bn!r} is not one.")
        diagram = cls(bn, _seen(bn, decisions), _utilities(bn.variables, utilities))
        causes = diagram.parents
        causes |= {later: (*causes[later], earlier) for earlier, later in pairwise(diagram.decisions)}
        advice = "A decision cannot see what it or a later one causes. List the decisions in the order they are taken."
        check_acyclic(causes, advice=advice)
        return diagram

    @property
    def variables(self) -> Domain:
        """Those of the network, and then the utilities, which have no states."""
        return Domain([*self.network.variables.ordered, *(Variable(name, (), "continuous") for name in self.utilities)])

    @property
    def latent(self) -> tuple[str, ...]:
        return self.network.latent

    @property
    def parents(self) -> dict[str, tuple[str, ...]]:
        """The arcs into each chance variable, decision and utility."""
        return {**self.network.parents, **self.decisions, **{name: pair[0] for name, pair in self.utilities.items()}}

    def relabelled(self, variables: Domain, latent: Iterable[str] = ()) -> InfluenceDiagram:
        """The same diagram with other names and states for its `variables`."""
        new = dict(zip(self.variables, variables, strict=True))
        own = variables.take(range(len(self.network.variables)))
        return InfluenceDiagram(
            BayesianNetwork.from_structure(own, self.network.structure, latent),
            {new[name]: tuple(new[v] for v in seen) for name, seen in self.decisions.items()},
            {new[name]: (tuple(new[v] for v in scope), table) for name, (scope, table) in self.utilities.items()},
        )

    def remembering(self, contexts: Mapping[str, Sequence[str]]) -> InfluenceDiagram:
        """With arcs into each decision from the one before and from its context, for programs that assume no memory."""
        before = {later: [earlier] for earlier, later in pairwise(self.decisions)}
        seen = {name: [*own, *before.get(name, ()), *contexts[name]] for name, own in self.decisions.items()}
        return replace(self, decisions={name: tuple(dict.fromkeys(names)) for name, names in seen.items()})


def _seen(bn: BayesianNetwork, decisions: Decisions) -> dict[str, tuple[str, ...]]:
    domain = bn.variables
    seen = {}
    if isinstance(decisions, set | frozenset):
        raise InvalidModel("List the decisions in the order in which they are taken. A set has no order.")
    for position in domain.declared(decisions, "the decisions"):
        name = domain.names[position]
        if domain.cards[position] < 2:
            raise InvalidModel(f"The decision {name!r} needs two or more states to choose from.")
        known = decisions[name] if isinstance(decisions, Mapping) else bn.parents[name]
        seen[name] = domain.take(domain.declared(known, f"what is seen before {name!r}")).names
    return seen


def _utilities(domain: Domain, utilities: Utilities) -> dict[str, tuple[tuple[str, ...], Floats]]:
    if isinstance(utilities, Sequence):
        utilities = dict(zip(domain.fresh_names("utility", len(utilities)), utilities, strict=True))
    if not isinstance(utilities, Mapping) or not utilities:
        raise InvalidModel("Give at least one utility, as in {'profit': (['drill', 'oil'], table)}.")
    checked = {}
    for name, pair in utilities.items():
        if not isinstance(name, str) or name in domain:
            raise InvalidModel(f"A utility needs a name of its own, which no variable has, and {name!r} is not one.")
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InvalidModel(f"The utility {name!r} must be a pair: the names of its variables, and its table.")
        scope = domain.take(domain.declared(pair[0], f"the utility {name!r}"))
        table = by_labels(pair[1], scope.ordered, f"The table of the utility {name!r}")
        if not math.isfinite(table.sum()):
            raise InvalidModel(f"The amounts of the utility {name!r} must be finite.")
        checked[name] = scope.names, read_only(table.reshape(scope.cards))
    return checked
