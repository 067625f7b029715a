"""Any model but an SPN as plain tables under evidence, for the methods that work on those alone."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pgmbridge.core.arrays import Floats, Ints, offsets, spans
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.chains import chained
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import InvalidQuery
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.factors import Factors
from pgmbridge.inference.approximate.constraints import Constrained
from pgmbridge.inference.approximate.question import Question
from pgmbridge.inference.approximate.reach import ancestors
from pgmbridge.inference.circuit.leaves import leaf_values


class Tabulated:
    """A question's model without directions or diagrams. A continuous variable's states are its leaves."""

    def __init__(self, question: Question, method: str) -> None:
        structure = question.engine.structure
        evidence = question.evidence
        self._question = question
        self._choices: dict[int, Ints] = {}
        if isinstance(structure, Boltzmann):
            tables = structure.factors()
        elif isinstance(structure, Network):
            tables, self._choices, _ = chained(structure)
        else:
            raise InvalidQuery(
                f"The method {method!r} works on factors, which an SPN does not have. Exact inference on an SPN takes "
                "linear time, so use that, or convert the model first."
            )
        if seen := [v for v in self._choices if evidence.touched[v]]:
            assert question.dag is not None
            logs = leaf_values(question.dag, evidence).logs
            tables = tables.times(
                Factors.of(tables.cards, [(v,) for v in seen], [logs[self._choices[v]] for v in seen], True)
            )
            evidence = Evidence(np.where(structure.cards > 0, evidence.values, np.nan), evidence.soft)
        helpers = np.full(len(tables.cards) - len(evidence.values), np.nan)
        self.problem = Constrained(Network(tables), Evidence(np.append(evidence.values, helpers), evidence.soft))

    def without_barren(self) -> Factors:
        """The tables, less those of a Bayesian network that sum to 1 because no evidence lies at or below them."""
        tables = self.problem.tables
        network = self._question.engine.structure
        if not isinstance(network, Network) or not network.directed or network.diagrams is not None:
            return tables
        needed = ancestors(network, self._question.evidence.touched)
        kept = np.delete(np.arange(len(tables)), np.flatnonzero(~needed[network.tables.own]))
        return replace(tables.take(kept), cards=np.where(needed, tables.cards, 1))

    def cells(self, states: Ints) -> Ints:
        """Draws of the question's variables, from states of `problem.tables` with a column per draw."""
        count = len(self._question.variables)
        cells = states[:count] + np.maximum(self.problem.fixed[:count, None], 0)
        for v, leaves in self._choices.items():
            cells[v] = leaves[cells[v]]
        return cells

    def expand(self, problem: Constrained, beliefs: Floats) -> Floats:
        """The question's columns, from a probability for each state of `problem.tables`, where fixed variables have
        only one. Those of a joint table are left at 0."""
        question = self._question
        cards = problem.tables.cards[: len(question.evidence.values)]  # without the helpers of any chains
        places = spans(question.first[: len(cards)] + np.maximum(problem.fixed[: len(cards)], 0), cards)
        start = offsets(cards)
        for v, leaves in self._choices.items():
            own = places[start[v] : start[v + 1]]
            own[:] = question.first[v] + np.searchsorted(question.leaves[v], leaves[own - question.first[v]])
        columns = np.zeros(question.width)
        columns[places] = beliefs[: len(places)]
        return columns
