"""Sum-product-max networks (Melibari, Poupart and Doshi 2016)."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from pgmbridge.core.arrays import Ints
from pgmbridge.core.budget import format_count
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import SUM
from pgmbridge.core.data import decode
from pgmbridge.core.errors import (
    ImpossibleEvidence,
    InvalidQuery,
    NotRepresentable,
    check_choice,
    listing,
    takes_given,
)
from pgmbridge.core.evidence import Evidence, Given
from pgmbridge.extensions.decisions.choices import Solution, deciding, following, solve
from pgmbridge.extensions.decisions.influence import Decisions, Utilities, trace_decisions
from pgmbridge.extensions.decisions.validity import checked_roles
from pgmbridge.models.bayesian import BayesianNetwork
from pgmbridge.models.nodes import Node, children_first
from pgmbridge.models.spn import SPN

_OFF_POLICY = "the best policy. If an earlier choice was not the best, give that choice as well."


class SPMN:
    """An SPN with `Max` nodes, which decide, and `Utility` leaves. One pass finds the best policy.

    What the sums above a max node settle is known when it decides, and what lies below it is not. `given` holds
    choices that are fixed, and what is known from the start or, in a call about one decision, by the time of that one.

    >>> from pgmbridge import Indicator
    >>> from pgmbridge.extensions import Max, Utility
    >>> def day(if_wet, if_dry):
    ...     return 0.3 * Indicator("rain", "yes") * Utility(if_wet) + 0.7 * Indicator("rain", "no") * Utility(if_dry)
    >>> spmn = SPMN(Max("umbrella", {"take": day(70, 80), "leave": day(0, 100)}))
    >>> round(spmn.meu(), 9), spmn.decide("umbrella"), spmn.decide("umbrella", given={"rain": "no"})
    (77.0, 'take', 'leave')

    Attributes:
        variables: The chance variables, the decisions, and the utilities, whose states are their amounts.
        decisions, utilities: The names of those.
    """

    def __init__(self, root: Node, states: Mapping[str, Any] | None = None) -> None:
        spn = SPN(root, states, check=False)
        decisions, utilities = checked_roles(spn, list(children_first(root)))
        self._adopt(spn, dict.fromkeys(decisions), utilities)

    @classmethod
    def from_network(cls, bn: BayesianNetwork, decisions: Decisions, utilities: Utilities) -> Self:
        """The network of an influence diagram, in which nothing that has been seen or chosen is forgotten.

        Args:
            decisions: The variables that are chosen, in order. Their tables are ignored, and their parents are what is
                seen first. A mapping from each to the variables that it sees takes the place of the parents.
            utilities: By name or as a list, pairs of some variables and a table with an axis for each. They add up.
        """
        spmn = cls.__new__(cls)
        spmn._adopt(*trace_decisions(bn, decisions, utilities))
        return spmn

    def _adopt(self, spn: SPN, contexts: Mapping[str, tuple[str, ...] | None], utilities: tuple[str, ...]) -> None:
        self.variables, self.decisions, self.utilities = spn.variables, tuple(contexts), utilities
        self._circuit, self._latent, self._contexts = spn.structure.normalized, spn.latent, contexts
        c, domain = self._circuit, spn.variables
        self._decides = deciding(c, np.array([name in contexts for name in domain]))
        self._amounts = np.zeros(len(c))
        for leaf in np.flatnonzero(np.isin(c.variable, domain.positions(utilities))).tolist():
            self._amounts[leaf] = domain.ordered[c.variable[leaf]].states[c.at[leaf]]

    @property
    def size(self) -> int:
        """The number of edges."""
        return self._circuit.size

    @takes_given
    def meu(self, given: Given = None) -> float:
        """The maximum expected utility."""
        return self._solve(self._circuit, self._decides, given).utility

    @takes_given
    def expected_utilities(self, decision: str, given: Given = None) -> pd.Series:
        """The expected utility of each choice, for someone who knows `given` when the decision is due.

        Earlier decisions that it leaves out followed the best policy, with no foresight. Later ones are the best.
        """
        past, choices = self._before(decision, given), self.variables[decision].states
        if decision in _known(given):
            raise InvalidQuery(f"This compares the choices of {decision!r}, so `given` cannot fix it. `meu` can.")
        values = [self._solve(*past, _known(given) | {decision: choice}).utility for choice in choices]
        return pd.Series(values, pd.Index(choices, name=decision), name="expected utility")

    @takes_given
    def decide(self, decision: str, given: Given = None) -> Any:
        """The best choice, with `given` as in `expected_utilities`. It must hold enough to settle the choice."""
        circuit, decides = self._before(decision, given)
        spn = self._spn(following(circuit, self._solve(circuit, decides, given).best))
        taken = np.flatnonzero(spn.query(decision, given).values)
        if len(taken) > 1:
            unknown = listing(name for name in self._context(decision) if name not in _known(given))
            raise InvalidQuery(
                f"The best choice of {decision!r} depends on what is seen first. Give {unknown or 'that'}, or ask for "
                "the whole `policy`."
            )
        return self.variables[decision].states[taken[0]]

    @takes_given
    def policy(self, given: Given = None) -> dict[str, pd.DataFrame]:
        """For each decision, a row for each situation that can arise under the best policy, with the choice last."""
        spn, tables = self.to_spn(given), {}
        for decision in self.decisions:
            names = [*self._context(decision), decision]
            arises = spn.query(names, given).values > 0
            if arises.sum(axis=-1).max() > 1:
                raise NotRepresentable(
                    f"The best choice of {decision!r} depends on which child of a sum above it is taken, and no "
                    "discrete variable tells them apart. Put an Indicator of what is seen in each child."
                )
            tables[decision] = decode(self.variables.take(self.variables.positions(names)), np.argwhere(arises).T)
        return tables

    @takes_given
    def to_spn(self, given: Given = None) -> SPN:
        """The distribution of everything, utilities included, under the policy that is best for `given`.

        It is not conditioned on `given`, so pass that to its queries too.
        """
        return self._spn(following(self._circuit, self._solve(self._circuit, self._decides, given).best))

    def _spn(self, circuit: Circuit) -> SPN:
        return SPN.from_structure(self.variables, circuit, self._latent)

    def _before(self, decision: str, given: Given) -> tuple[Circuit, Ints]:
        """The circuit and its max nodes once the earlier decisions have been taken, by `given` or the best policy."""
        check_choice("decision", decision, self.decisions)
        observed = Evidence.of(self.variables, given).observed
        earlier = self.variables.positions(self.decisions[: self.decisions.index(decision)])
        taken = np.isin(self._decides, [v for v in earlier if not observed[v]])
        fixed = {name: choice for name, choice in _known(given).items() if name in self._contexts and name != decision}
        best = self._solve(self._circuit, self._decides, fixed).best
        return following(self._circuit, np.where(taken, best, -1)), np.where(taken, -1, self._decides)

    def _solve(self, circuit: Circuit, decides: Ints, given: Given) -> Solution:
        evidence = Evidence.of(self.variables, given)
        if soft := [self.variables.names[v] for v in evidence.soft if self.variables.names[v] in self.decisions]:
            raise InvalidQuery(f"A decision is fixed by one of its choices, so {soft[0]!r} takes no Likelihood.")
        solution = solve(circuit, decides, self._amounts, evidence)
        if solution.log_weight == -math.inf:
            policies = "every policy." if np.array_equal(decides, self._decides) else _OFF_POLICY
            raise ImpossibleEvidence(f"The evidence {_known(given)} has probability zero under {policies}")
        if solution.swayed >= 0:
            raise InvalidQuery(
                f"The evidence depends on the decision {self.variables.names[solution.swayed]!r}, so it cannot be "
                "known before that is taken. Give the choice that was made as well."
            )
        return solution

    def _context(self, decision: str) -> tuple[str, ...]:
        """What the choice can depend on: the variables below a sum above one of its max nodes, but not below that."""
        if (known := self._contexts[decision]) is not None:
            return known
        c, above, found = self._circuit, dict[int, set[int]](), set[int]()
        for node in reversed(range(len(c))):
            settled, scope = above.pop(node, set()), set(c.scopes.of(node))
            if self._decides[node] == self.variables.position(decision):
                found |= settled - scope
                continue
            for child in c.children(node).tolist():
                above.setdefault(child, set()).update(settled, scope if c.kind[node] == SUM else ())
        return tuple(
            v.name for v in self.variables.take(sorted(found)).ordered if v.states and v.name not in self.utilities
        )

    def __repr__(self) -> str:
        return f"<SPMN: decisions {listing(self.decisions) or 'none'}, size {format_count(self.size)}>"


def _known(given: Given) -> dict[str, Any]:
    return {} if given is None else dict(given.items())
