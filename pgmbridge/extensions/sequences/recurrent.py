"""Sum-product networks over sequences of any length (Melibari, Poupart, Doshi and Trimponias 2016)."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pgmbridge.core.arrays import Floats, Ints, offsets
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.data import decode
from pgmbridge.core.errors import ImpossibleEvidence, InvalidModel, InvalidQuery, check_amount, check_count
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.random import Seed, generator
from pgmbridge.core.variables import Domain, Names
from pgmbridge.extensions.sequences.encoding import encode_sequences
from pgmbridge.extensions.sequences.hmm import hmm_parts
from pgmbridge.extensions.sequences.scans import Sequences, scan
from pgmbridge.extensions.sequences.templates import Template
from pgmbridge.learn.circuits.parameters import Parameters, Statistics, least_std
from pgmbridge.learn.em import converge
from pgmbridge.models.nodes import Node
from pgmbridge.models.spn import SPN


class RecurrentSPN:
    """An SPN for every length: a bottom on the first step, a copy of the template on each other, and a top.

    These conditions prove that it is complete and decomposable for every length.

    1. Any two outputs of the bottom have the same variables or none in common.
    2. With those scopes for the `Previous` nodes, all sums are complete and all products decomposable.
    3. Two outputs of the template have the same variables just when they do in the bottom, and otherwise none in
       common.
    4. No part leaves out a variable of its step or a scope of the step before.

    Args:
        bottom: The output nodes of the first step, over the variables of one step.
        template: Equally many for each later step. `Previous(i)` in them is output i of the step before.
        top: One node over `Previous` nodes alone. A node that several parts share has one set of numbers.
        states: The labels of variables, by name, as for an `SPN`.
        latent: The variables of a step that data do not hold.
        reverse: Whether the bottom covers the last step, so that `Previous` reads the step after.

    Raises:
        InvalidModel: Unless the parts make a complete and decomposable SPN for every length.

    Attributes:
        variables: The variables of one step.
        latent: The names of the hidden ones.
        history: After `fit`, a DataFrame of the learning curve, in nats per step; otherwise None.

    Examples:
        >>> from pgmbridge import Categorical, Sum
        >>> from pgmbridge.extensions import Previous
        >>> coins = [Categorical("side", [0.9, 0.1]), Categorical("side", [0.1, 0.9])]
        >>> template = [coins[0] * Previous(0), coins[1] * Previous(1)]
        >>> tosses = RecurrentSPN(coins, template, Sum([Previous(0), Previous(1)]), {"side": ["heads", "tails"]})
        >>> np.exp(tosses.log_prob([["heads"], ["heads", "heads"]])).round(9).tolist()
        [0.5, 0.41]
    """

    def __init__(
        self,
        bottom: Iterable[Node],
        template: Iterable[Node],
        top: Node,
        states: Mapping[str, Any] | None = None,
        latent: Names = (),
        reverse: bool = False,
    ) -> None:
        self._parts, self.variables = Template.of(bottom, template, top, states)
        hidden = sorted(self.variables.declared(latent, "the list of latent variables"))
        self.latent = tuple(self.variables.names[i] for i in hidden)
        self.reverse = bool(reverse)
        self.history: pd.DataFrame | None = None

    @classmethod
    def from_hmm(
        cls,
        initial: ArrayLike,
        transitions: ArrayLike,
        emissions: ArrayLike | Sequence[Node] | Mapping[Any, Node],
        states: Mapping[str, Any] | None = None,
        hidden: str | None = None,
    ) -> Self:
        """A hidden Markov model. Tables that are dicts, Series or DataFrames go by their labels.

        Args:
            initial: The probability of each hidden state at the first step.
            transitions: For each hidden state, a row with the probability of each next one.
            emissions: For each hidden state, a row of probabilities or any node, such as a `Gaussian`.
            states: The labels of variables, by name. Rows of probabilities emit the one that is not `hidden`, or
                else "x".
            hidden: A name for the hidden state, which makes it a latent variable that can be asked about.

        Returns:
            A reversed recurrent SPN, each of whose sums is a row of the model.

        Raises:
            InvalidModel: If the shapes disagree or a row is not a distribution.

        Examples:
            >>> RecurrentSPN.from_hmm([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], [[0.5, 0.5], [0.9, 0.1]], hidden="coin")
            <RecurrentSPN: 2 variables per step, 2 outputs>
        """
        parts = hmm_parts(initial, transitions, emissions, Domain.of({} if states is None else states), hidden)
        return cls(*parts, latent=() if hidden is None else hidden, reverse=True)

    def log_prob(self, sequences: Iterable[Any]) -> float | Floats:
        """The log-probability of sequences among those of their length. Missing values are summed out.

        Args:
            sequences: One sequence or a list of them. A sequence is a DataFrame with a row per step, or a list or an
                array of steps. A step is a dict, a row with a value for each variable that is not latent, or a bare
                value if there is only one.

        Returns:
            A float for one sequence, and an array for a list of them.

        Raises:
            InvalidQuery: If a sequence is empty or holds an unknown label.

        Examples:
            >>> hmm = RecurrentSPN.from_hmm([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], [[0.5, 0.5], [0.9, 0.1]])
            >>> np.exp(hmm.log_prob([[0], [0, None], [1, 1]])).round(9).tolist()
            [0.7, 0.7, 0.124]
        """
        encoded, single = encode_sequences(self.variables, self.latent, sequences, self.reverse)
        logs = scan(self._parts, encoded).log_weights - self._log_totals(np.diff(encoded.start))
        return float(logs[0]) if single else logs

    def unroll(self, length: int) -> SPN:
        """The ordinary SPN for one length.

        Args:
            length: The number of steps.

        Returns:
            An SPN in which variable "x" has become "x_0", "x_1" and so on.

        Raises:
            TooLarge: If it would not fit the budget.

        Examples:
            >>> hmm = RecurrentSPN.from_hmm([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], [[0.5, 0.5], [0.9, 0.1]])
            >>> hmm.unroll(3).visible
            ('x_0', 'x_1', 'x_2')
        """
        check_count("length", length)
        circuit = self._parts.unrolled(length, self.reverse)
        if circuit.log_partition == -math.inf:
            raise _weightless(length)
        domain = Domain(replace(v, name=f"{v.name}_{t}") for t in range(length) for v in self.variables.ordered)
        return SPN.from_structure(domain, circuit, [f"{name}_{t}" for t in range(length) for name in self.latent])

    def sample(self, n: int, length: int, seed: Seed = None) -> list[pd.DataFrame]:
        """Independent sequences.

        Args:
            n: How many.
            length: The number of steps in each.
            seed: Fixes the draws.

        Returns:
            A DataFrame for each sequence, with a row per step.

        Raises:
            TooLarge: If the SPN for this length would not fit the budget.

        Examples:
            >>> hmm = RecurrentSPN.from_hmm([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], [[0.5, 0.5], [0.9, 0.1]])
            >>> [len(sequence) for sequence in hmm.sample(2, length=5, seed=0)]
            [5, 5]
        """
        check_count("n", n, least=0)
        spn = self.unroll(length)
        cells = spn.engine.sample(n, Evidence.none(len(spn.variables)), generator(seed))
        return [decode(self.variables, case.reshape(length, -1).T) for case in cells.T]

    def fit(
        self, sequences: Iterable[Any], *, iterations: int = 100, tolerance: float = 1e-5, smoothing: float = 1e-3
    ) -> Self:
        """Learn the weights and leaves by EM, which for a hidden Markov model is Baum-Welch.

        It starts from this model's numbers, with each sum's weights divided by their total. Zeros stay zero.

        Args:
            sequences: As in `log_prob`.
            iterations: The most to run.
            tolerance: Stop once an iteration gains less than this many nats per step.
            smoothing: What is added to each count.

        Returns:
            A new model, whose `history` is the learning curve.

        Raises:
            ImpossibleEvidence: If a sequence has probability zero at the start.

        Examples:
            >>> hmm = RecurrentSPN.from_hmm([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], [[0.5, 0.5], [0.9, 0.1]])
            >>> hmm.fit([1, 1, 0, 1]).log_prob([1, 1, 0, 1]) > hmm.log_prob([1, 1, 0, 1])
            True
        """
        check_count("iterations", iterations, least=0)
        check_amount("tolerance", tolerance)
        check_amount("smoothing", smoothing)
        data, _ = encode_sequences(self.variables, self.latent, sequences, self.reverse)
        if not len(data.steps):
            raise InvalidQuery("There are no sequences to learn from.")
        circuit = self._parts.circuit
        parameters = Parameters(circuit, least_std(self.variables.cards, data.steps.T))

        def expect(circuit: Circuit) -> Statistics:
            flows = scan(replace(self._parts, circuit=circuit), data, with_flows=True)
            if flows.log_weights.min() == -math.inf:
                raise ImpossibleEvidence(
                    f"Sequence {flows.log_weights.argmin()} has probability zero under this model, and learning "
                    "keeps a weight of zero at zero. Leave it out, or start from positive weights."
                )
            counts = parameters.counts(flows.edges, flows.tables)
            return Statistics(len(data.steps), flows.log_weights.sum(), counts, flows.statistics)

        start = parameters.circuit(parameters.normalized(parameters.weights(circuit)), circuit.params)
        best = converge(parameters.em(start, expect, smoothing), iterations, tolerance)
        fitted = copy.copy(self)
        fitted._parts = replace(self._parts, circuit=best.model)
        fitted.history = best.history
        return fitted

    @property
    def parts(self) -> tuple[list[Node], list[Node], Node]:
        """The bottom, the template and the top as readable nodes, with this model's numbers."""
        return self._parts.readable(self.variables)

    def _log_totals(self, lengths: Ints) -> Floats | float:
        """The log of the total weight of all the sequences of each of these lengths."""
        if np.abs(self._parts.circuit.log_totals).max() < 1e-14:
            return 0.0
        distinct, which = np.unique(lengths, return_inverse=True)
        blanks = Sequences(offsets(distinct), np.full((distinct.sum(), len(self.variables)), np.nan))
        totals = scan(self._parts, blanks).log_weights
        if (totals == -math.inf).any():
            raise _weightless(distinct[totals.argmin()])
        return totals[which]

    def __repr__(self) -> str:
        return f"<RecurrentSPN: {len(self.variables):,} variables per step, {len(self._parts.outputs[0]):,} outputs>"


def _weightless(length: int) -> InvalidModel:
    return InvalidModel(f"Every sequence of {length:,} steps has weight zero in this model, so it has no distribution.")
