"""Sum-product-max networks (Melibari, Poupart and Doshi 2016)."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from pgmbridge.core.arrays import Ints
from pgmbridge.core.budget import format_count
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import INDICATOR, SUM
from pgmbridge.core.data import decode
from pgmbridge.core.errors import (
    ImpossibleEvidence,
    InvalidModel,
    InvalidQuery,
    NotRepresentable,
    check_choice,
    listing,
    takes_given,
)
from pgmbridge.core.evidence import Evidence, Given
from pgmbridge.core.variables import Names
from pgmbridge.extensions.decisions.choices import Solution, deciding, following, solve
from pgmbridge.extensions.decisions.diagram import Decisions, InfluenceDiagram, Utilities
from pgmbridge.extensions.decisions.influence import trace_decisions
from pgmbridge.extensions.decisions.validity import checked_roles
from pgmbridge.models.bayesian import BayesianNetwork
from pgmbridge.models.nodes import Node, children_first
from pgmbridge.models.spn import SPN

if TYPE_CHECKING:
    from pgmbridge.drawing.picture import Picture

_OFF_POLICY = "the best policy. If an earlier choice was not the best, give that choice as well."


class SPMN:
    """A sum-product-max network: an SPN with `Max` nodes, which decide, and `Utility` leaves.

    One upward pass finds the best policy. What the sums above a max node settle is known when it decides, and what
    lies below it is not.

    Decisions and utilities count as variables in a scope, so utilities below one product need different names. The
    network is *max-complete* if the branches of each max node have one scope and there is one for every choice. It is
    *max-unique* if no path takes a decision twice.

    Args:
        root: The top node.
        states: The labels of variables, by name, as for an `SPN`.

    Raises:
        InvalidModel: If the network is not complete, decomposable, max-complete and max-unique, or if the branches of
            a max node differ in total weight.

    Attributes:
        variables: The chance variables, the decisions, and the utilities, whose states are their amounts.
        decisions: The names of the decisions, in the order in which they are taken.
        utilities: The names of the utilities.
        diagram: The influence diagram that it came from, with `network`, `decisions` and `utilities`; or None.
        as_sums: The same network with sums in place of its max nodes.

    Examples:
        >>> from pgmbridge import Indicator
        >>> from pgmbridge.extensions import Max, Utility
        >>> def day(wet, dry):
        ...     return 0.3 * Indicator("rain", "yes") * Utility(wet) + 0.7 * Indicator("rain", "no") * Utility(dry)
        >>> SPMN(Max("umbrella", {"take": day(70, 80), "leave": day(0, 100)})).decide("umbrella")
        'take'
    """

    kind = "spmn"
    title = "sum-product-max network"
    diagram: InfluenceDiagram | None = None

    def __init__(self, root: Node, states: Mapping[str, Any] | None = None) -> None:
        spn = SPN(root, states, check=False)
        decisions, utilities = checked_roles(spn, list(children_first(root)))
        self._adopt(spn, dict.fromkeys(decisions), utilities)

    @classmethod
    def from_network(cls, bn: BayesianNetwork, decisions: Decisions, utilities: Utilities) -> Self:
        """The network of an influence diagram, in which nothing that has been seen or chosen is forgotten.

        Args:
            bn: The chance variables and the decisions, all discrete.
            decisions: The variables that are chosen, in order. A choice takes the place of its table, and its parents
                are what is seen first. A mapping from each to the variables that it sees overrides the parents.
            utilities: By name or as a list, pairs of some variables and a table with an axis for each. They add up.

        Returns:
            The trace of an elimination that runs backwards in time.

        Raises:
            InvalidModel: If a decision sees what it or a later one causes, or a utility's table does not fit.
            TooLarge: If the network would not fit the budget.

        Examples:
            >>> import pgmbridge as pb
            >>> SPMN.from_network(pb.catalog.asia(), "smoke", {"health": ("lung", [-100, 0])}).decide("smoke")
            'no'
        """
        spmn = cls.__new__(cls)
        spmn.diagram = InfluenceDiagram.of(bn, decisions, utilities)
        spmn._adopt(*trace_decisions(spmn.diagram), tuple(spmn.diagram.utilities))
        return spmn

    @classmethod
    def from_sums(cls, spn: SPN, decisions: Sequence[str], utilities: Sequence[str]) -> Self:
        """The inverse of `as_sums`, as a file needs it. A sum whose children each indicate a choice is a max node.

        Args:
            spn: The circuit, with a sum in place of each max node.
            decisions: The names of the decisions, in order.
            utilities: The names of the variables whose states are utilities.

        Returns:
            The SPMN, without an influence diagram.

        Raises:
            InvalidModel: If a leaf of a decision or a utility is not an indicator.

        Examples:
            >>> import pgmbridge as pb
            >>> spmn = SPMN.from_network(pb.catalog.asia(), "smoke", {"health": ("lung", [-100, 0])})
            >>> SPMN.from_sums(spmn.as_sums, spmn.decisions, spmn.utilities).decide("smoke")
            'no'
        """
        roles = spn.variables.positions([*decisions, *utilities])
        if (spn.structure.kind[np.isin(spn.structure.variable, roles)] != INDICATOR).any():
            raise InvalidModel("The leaves of decisions and utilities must be indicators.")
        spmn = cls.__new__(cls)
        spmn._adopt(spn, dict.fromkeys(decisions), tuple(utilities))
        return spmn

    def _adopt(self, spn: SPN, contexts: Mapping[str, tuple[str, ...] | None], utilities: tuple[str, ...]) -> None:
        self.variables = domain = spn.variables
        self.decisions = tuple(contexts)
        self.utilities = utilities
        self.as_sums = spn
        self._contexts = contexts
        self._circuit = circuit = spn.structure.normalized
        self._decides = deciding(circuit, np.array([name in contexts for name in domain]))
        self._amounts = np.zeros(len(circuit))
        for leaf in np.flatnonzero(np.isin(circuit.variable, domain.positions(utilities))).tolist():
            self._amounts[leaf] = domain.ordered[circuit.variable[leaf]].states[circuit.at[leaf]]

    @property
    def size(self) -> int:
        """The number of edges."""
        return self._circuit.size

    @takes_given
    def meu(self, given: Given = None) -> float:
        """The maximum expected utility.

        Args:
            given: Evidence that is known from the start, and choices that are fixed.

        Returns:
            The expected total of the utilities under the best policy.

        Raises:
            InvalidQuery: If the evidence depends on a decision that `given` does not fix.
            ImpossibleEvidence: If it has probability zero.

        Examples:
            >>> import pgmbridge as pb
            >>> spmn = SPMN.from_network(pb.catalog.asia(), "smoke", {"health": ("lung", [-100, 0])})
            >>> round(spmn.meu(), 9), round(spmn.meu({"smoke": "yes"}), 9)
            (-1.0, -10.0)
        """
        return float(self._solve(self._circuit, self._decides, given).utilities[-1])

    @takes_given
    def expected_utilities(self, decision: str, given: Given = None) -> pd.Series:
        """What each choice of one decision is worth, if the later decisions are the best.

        Args:
            decision: Its name.
            given: What is known when it is due, and other choices that are fixed. Earlier decisions that are left out
                followed the best policy, with no foresight.

        Returns:
            The expected utility of each choice.

        Raises:
            InvalidQuery: If `given` fixes this decision, or holds what can be known only after it.
            ImpossibleEvidence: If the evidence has probability zero.

        Examples:
            >>> import pgmbridge as pb
            >>> spmn = SPMN.from_network(pb.catalog.asia(), "smoke", {"health": ("lung", [-100, 0])})
            >>> spmn.expected_utilities("smoke").round(9).to_dict()
            {'yes': -10.0, 'no': -1.0}
        """
        past = self._before(decision, given)
        if decision in _known(given):
            raise InvalidQuery(f"This compares the choices of {decision!r}, so `given` cannot fix it. `meu` can.")
        choices = self.variables[decision].states
        values = [self._solve(*past, _known(given) | {decision: choice}).utilities[-1] for choice in choices]
        return pd.Series(values, pd.Index(choices, name=decision), name="expected utility")

    @takes_given
    def decide(self, decision: str, given: Given = None) -> Hashable:
        """The best choice of one decision.

        Args:
            decision: Its name.
            given: As in `expected_utilities`. It must hold enough to settle the choice.

        Returns:
            The choice's label. Of equal choices, the first.

        Raises:
            InvalidQuery: If the best choice depends on something that `given` lacks.
            ImpossibleEvidence: If the evidence has probability zero.

        Examples:
            >>> import pgmbridge as pb
            >>> SPMN.from_network(pb.catalog.asia(), "smoke", {"health": ("lung", [-100, 0])}).decide("smoke")
            'no'
        """
        circuit, decides = self._before(decision, given)
        spn = self._spn(following(circuit, self._solve(circuit, decides, given).best))
        taken = np.flatnonzero(np.asarray(spn.query(decision, given)))
        if len(taken) > 1:
            unknown = listing(name for name in self._context(decision) if name not in _known(given))
            raise InvalidQuery(
                f"The best choice of {decision!r} depends on what is seen first. Give {unknown or 'that'}, or ask for "
                "the whole `policy`."
            )
        return self.variables[decision].states[taken[0]]

    @takes_given
    def policy(self, given: Given = None) -> dict[str, pd.DataFrame]:
        """The best choice in every situation.

        Args:
            given: As in `meu`.

        Returns:
            For each decision, a row for each situation that can arise under the best policy, with the choice last.

        Raises:
            NotRepresentable: If no discrete variable tells apart two situations with different best choices.

        Examples:
            >>> import pgmbridge as pb
            >>> spmn = SPMN.from_network(pb.catalog.asia(), "smoke", {"health": ("lung", [-100, 0])})
            >>> spmn.policy()["smoke"].to_dict("list")
            {'smoke': ['no']}
        """
        spn = self.to_spn(given)
        tables = {}
        for decision in self.decisions:
            names = [*self._context(decision), decision]
            arises = np.asarray(spn.query(names, given)) > 0
            if arises.sum(axis=-1).max() > 1:
                raise NotRepresentable(
                    f"The best choice of {decision!r} depends on which child of a sum above it is taken, and no "
                    "discrete variable tells them apart. Put an Indicator of what is seen in each child."
                )
            tables[decision] = decode(self.variables.take(self.variables.positions(names)), np.argwhere(arises).T)
        return tables

    @takes_given
    def to_spn(self, given: Given = None) -> SPN:
        """The distribution of everything, decisions and utilities included, under the best policy.

        Args:
            given: What the policy is best for, as in `meu`. The result is not conditioned on it, so pass it to the
                result's queries too.

        Returns:
            An ordinary SPN, to query, sample, draw, convert or save.

        Raises:
            ImpossibleEvidence: If the evidence has probability zero.

        Examples:
            >>> import pgmbridge as pb
            >>> spmn = SPMN.from_network(pb.catalog.asia(), "smoke", {"health": ("lung", [-100, 0])})
            >>> round(spmn.to_spn().query("health")[-100], 9)
            0.01
        """
        return self._spn(following(self._circuit, self._solve(self._circuit, self._decides, given).best))

    @takes_given
    def draw(
        self, given: Given = None, *, around: Names = (), radius: int | None = None, limit: int | None = None
    ) -> Picture:
        """The influence diagram, with round chance nodes, square decisions and pointed utilities.

        Args:
            given: States and choices to mark.
            around: Show only these nodes, and those near them.
            radius: How many arcs away from `around` still counts as near; by default 2.
            limit: The most nodes to show.

        Returns:
            The picture.

        Raises:
            NotRepresentable: If it was built by hand, and so has no diagram. Draw its `to_spn()`.

        Examples:
            >>> import pgmbridge as pb
            >>> SPMN.from_network(pb.catalog.asia(), "smoke", {"health": ("lung", [-100, 0])}).draw()
            <Picture: an influence diagram of 9 nodes>
        """
        from pgmbridge.drawing.influence import influence_sketch
        from pgmbridge.drawing.picture import Picture
        from pgmbridge.drawing.subjects import Extent, Marks
        from pgmbridge.models.pictures import in_words

        domain = self.variables
        observed = {name: in_words(domain[name], value) for name, value in _known(given).items()}
        marks = Marks(observed, self.as_sums.latent, names=domain.names)
        extent = Extent(limit, domain.positions(around), radius, domain.positions(self.decisions))
        sketch = influence_sketch(self._own_diagram().parents, self.decisions, self.utilities, marks, extent)
        return Picture.of(sketch, f"an influence diagram of {len(domain):,} nodes")

    def explicit_diagram(self) -> InfluenceDiagram:
        """The diagram with an arc into each decision from all that its choice can depend on, as files should have.

        Returns:
            The influence diagram with those arcs.

        Raises:
            NotRepresentable: If the SPMN was built by hand, and so has no diagram.

        Examples:
            >>> import pgmbridge as pb
            >>> spmn = SPMN.from_network(pb.catalog.asia(), "smoke", {"health": ("lung", [-100, 0])})
            >>> list(spmn.explicit_diagram().utilities)
            ['health']
        """
        return self._own_diagram().remembering({decision: self._context(decision) for decision in self.decisions})

    def _own_diagram(self) -> InfluenceDiagram:
        if self.diagram is None:
            raise NotRepresentable(
                "An SPMN that was built by hand has no influence diagram. Save it as .pgmb, or draw its to_spn()."
            )
        return self.diagram

    def _repr_svg_(self) -> str | None:
        return None if self.diagram is None else self.draw().svg

    def _spn(self, circuit: Circuit) -> SPN:
        return SPN.from_structure(self.variables, circuit, self.as_sums.latent)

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
            raise InvalidQuery(f"A decision is fixed by one of its choices, so {soft[0]!r} takes no Likelihood or set.")
        solution = solve(circuit, decides, self._amounts, evidence)
        if solution.logs[-1] == -math.inf:
            policies = "every policy." if np.array_equal(decides, self._decides) else _OFF_POLICY
            raise ImpossibleEvidence(f"The evidence {_known(given)} has probability zero under {policies}")
        if (swayed := solution.swayed[-1]) >= 0:
            raise InvalidQuery(
                f"The evidence depends on the decision {self.variables.names[swayed]!r}, so it cannot be "
                "known before that is taken. Give the choice that was made as well."
            )
        return solution

    def _context(self, decision: str) -> tuple[str, ...]:
        """What the choice can depend on: the variables below a sum above one of its max nodes, but not below that."""
        if (known := self._contexts[decision]) is not None:
            return known
        circuit = self._circuit
        scopes_above: dict[int, set[int]] = {}
        found: set[int] = set()
        for node in reversed(range(len(circuit))):
            above = scopes_above.pop(node, set())
            scope = set(circuit.scopes.of(node))
            if self._decides[node] == self.variables.position(decision):
                found |= above - scope
                continue
            for child in circuit.children(node).tolist():
                scopes_above.setdefault(child, set()).update(above, scope if circuit.kind[node] == SUM else ())
        seen = self.variables.take(sorted(found)).ordered
        return tuple(variable.name for variable in seen if variable.states and variable.name not in self.utilities)

    def __repr__(self) -> str:
        return f"<SPMN: decisions {listing(self.decisions) or 'none'}, size {format_count(self.size)}>"


def _known(given: Given) -> dict[str, Any]:
    return {} if given is None else dict(given.items())
