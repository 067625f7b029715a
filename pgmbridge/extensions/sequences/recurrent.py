"""Sum-product networks over sequences of any length (Melibari, Poupart, Doshi and Trimponias 2016)."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pgmbridge.core.arrays import Floats, Ints, offsets
from pgmbridge.core.data import decode
from pgmbridge.core.errors import ImpossibleEvidence, InvalidModel, InvalidQuery, check_amount, check_count
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.random import Seed, generator
from pgmbridge.core.variables import Domain, Names, Variable
from pgmbridge.core.weights import Weights
from pgmbridge.extensions.sequences.encoding import as_list, encode_sequences
from pgmbridge.extensions.sequences.hmm import hmm_parts
from pgmbridge.extensions.sequences.scans import Sequences, scan
from pgmbridge.extensions.sequences.templates import Template
from pgmbridge.learn.circuits.em import Parameters, Statistics
from pgmbridge.learn.circuits.rows import Columns
from pgmbridge.learn.history import learning_curve
from pgmbridge.models.nodes import Node
from pgmbridge.models.spn import SPN


class RecurrentSPN:
    """An SPN for every length: a bottom on the first slice, a copy of the template on each other, and a top.

    The bottom and the template are lists of output nodes. The template and the top read the outputs below them
    through `Previous` nodes. With `reverse`, the bottom is on the last slice. A node that several parts share has one
    set of numbers. Parts are refused unless they make a complete and decomposable SPN for every length.

    >>> from pgmbridge import Categorical, Sum
    >>> from pgmbridge.extensions import Previous
    >>> coins = [Categorical("side", [0.9, 0.1]), Categorical("side", [0.1, 0.9])]
    >>> template = [coins[0] * Previous(0), coins[1] * Previous(1)]
    >>> tosses = RecurrentSPN(coins, template, Sum([Previous(0), Previous(1)]), {"side": ["heads", "tails"]})
    >>> np.exp(tosses.log_prob([["heads"], ["heads", "heads"]])).round(9).tolist()
    [0.5, 0.41]

    Attributes:
        variables, latent: Those of one slice.
        history: After `fit`, a DataFrame of the learning curve; otherwise None.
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
        self.latent, self.reverse = tuple(self.variables.names[i] for i in hidden), bool(reverse)
        self.history: pd.DataFrame | None = None

    @classmethod
    def from_hmm(
        cls,
        initial: ArrayLike,
        transitions: ArrayLike,
        emissions: Any,
        states: Mapping[str, Any] | None = None,
        hidden: str | None = None,
    ) -> Self:
        """A hidden Markov model, with a row of `transitions` and of `emissions` for each hidden state.

        An emission may also be any node, such as a Gaussian. A matrix emits the one variable in `states`, or else "x".
        If `hidden` is a name, the hidden state becomes a latent variable that can be asked about.
        A dict, a Series and a DataFrame go by their labels.
        """
        parts = hmm_parts(initial, transitions, emissions, Domain.of({} if states is None else states), hidden)
        return cls(*parts, latent=() if hidden is None else hidden, reverse=True)

    def log_prob(self, sequences: Any) -> Any:
        """The log-probability among sequences of that length: a float for one sequence, an array for a list of them.

        A sequence is a DataFrame with a row per step, or a list of steps. Missing values are summed out.
        """
        listed, single = as_list(sequences, len(self.variables) - len(self.latent))
        encoded = encode_sequences(self.variables, self.latent, listed, self.reverse)
        logs = scan(self._parts, encoded).log_weights - self._log_totals(np.diff(encoded.start))
        return float(logs[0]) if single else logs

    def unroll(self, length: int) -> SPN:
        """The ordinary SPN for this many steps, in which variable "x" has become "x_0", "x_1" and so on."""
        check_count("length", length)
        circuit = self._parts.unrolled(length, self.reverse)
        if circuit.log_partition == -math.inf:
            raise _weightless(length)
        domain = Domain(
            Variable(f"{v.name}_{t}", v.states, v.kind) for t in range(length) for v in self.variables.ordered
        )
        return SPN.from_structure(domain, circuit, [f"{name}_{t}" for t in range(length) for name in self.latent])

    def sample(self, n: int, length: int, seed: Seed = None) -> list[pd.DataFrame]:
        """`n` independent sequences of this length, each with a row per step."""
        check_count("n", n, least=0)
        spn = self.unroll(length)
        cells = spn.engine.sample(n, Evidence.none(len(spn.variables)), generator(seed))
        return [decode(self.variables, case.reshape(length, -1).T) for case in cells.T]

    def fit(self, sequences: Any, *, iterations: int = 100, tolerance: float = 1e-5, smoothing: float = 1e-3) -> Self:
        """A new model whose weights and leaves fit the sequences, by EM. Weights that are zero stay zero.

        It starts from this model's numbers, with each sum's weights divided by their total.

        Args:
            tolerance: Stop once an iteration gains less than this many nats per step.
            smoothing: What is added to each count.
        """
        check_count("iterations", iterations, least=0)
        check_amount("tolerance", tolerance)
        check_amount("smoothing", smoothing)
        if not (listed := as_list(sequences, len(self.variables) - len(self.latent))[0]):
            raise InvalidQuery("There are no sequences to learn from.")
        data, circuit = encode_sequences(self.variables, self.latent, listed, self.reverse), self._parts.circuit
        columns = Columns(self.variables, data.steps.T)
        p, reached = Parameters(circuit, columns.spread(columns.least_std)), -math.inf
        weights = p.weights(circuit)
        circuit = p.circuit(weights / np.where(weights > 0, p.totals(weights), 1), circuit.params)
        with learning_curve("Fitting by EM", iterations + 1) as curve:
            for done in range(iterations + 1):
                flows, weights = scan(replace(self._parts, circuit=circuit), data, downward=True), p.weights(circuit)
                if flows.log_weights.min() == -math.inf:
                    raise ImpossibleEvidence(
                        f"Sequence {flows.log_weights.argmin()} has probability zero under this model, and learning "
                        "keeps a weight of zero at zero. Leave it out, or start from positive weights."
                    )
                counts = p.weights(replace(circuit, weights=Weights(flows.edges), tables=Weights(flows.tables)))
                statistics = Statistics(len(listed), flows.log_weights.sum(), counts, flows.moments)
                objective = (statistics.log_weight + smoothing * np.log(weights[weights > 0]).sum()) / len(data.steps)
                curve.add(train=statistics.log_weight / len(data.steps), objective=objective)
                if done == iterations or (tolerance and objective - reached < tolerance):
                    break
                circuit, reached = p.maximize(circuit, statistics, smoothing), objective
        fitted = copy.copy(self)
        fitted._parts, fitted.history = replace(self._parts, circuit=circuit), curve.frame()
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
