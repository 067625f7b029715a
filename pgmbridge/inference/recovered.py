"""Exact inference on a network that encodes a circuit, in time linear in that circuit whatever the treewidth.

The hidden variables pick one induced tree. On that tree, a hidden variable's state is the edge that is taken below
its sum. Off the tree it has a fixed distribution, and bears on nothing.

So P(H = j | x) = λ + (1 − Λ)·w, where w is that distribution, and λ and Λ are the posterior probabilities that the tree
uses that edge and that sum. For the same reason, the most probable states of the hidden variables need not be those of
the max-product tree. A joint table takes one pass for each combination of the states of its hidden targets.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Floats, Ints, offsets, owners
from pgmbridge.core.budget import format_count, require_time
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.costs import Allowance
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, PRODUCT, SUM, post_order
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import ImpossibleEvidence, InvalidQuery, TooLarge
from pgmbridge.core.evidence import Evidence, impossible
from pgmbridge.core.factors import table_size
from pgmbridge.core.passes import log_upward
from pgmbridge.core.results import Posterior
from pgmbridge.core.weights import Weights
from pgmbridge.inference.circuit.bounds import best_tree
from pgmbridge.inference.circuit.draws import TreeSampler
from pgmbridge.inference.circuit.engine import CircuitEngine
from pgmbridge.inference.circuit.single import FAR
from pgmbridge.inference.engine import Engine
from pgmbridge.inference.forward import log_likelihoods
from pgmbridge.inference.junction.engine import FactorEngine
from pgmbridge.inference.optimum import Optimum, beats

_SMALL_TABLES = 10**6
_ROUNDING = 1e-14  # in the total flow through a hidden variable's edges


class Embedding(NamedTuple):
    """How a network's variables lie in a circuit. The states of the hidden ones are numbered one after another.

    Attributes:
        circuit: Normalised up to its `log_scale`. Its variable i is the network's `visible[i]`.
        edges: The edges that give a hidden variable a state.
        states: That state, for each of them.
        off_tree_logs: The log-probability of each state if the induced tree has none of its variable's edges.
    """

    circuit: Circuit
    visible: Ints
    hidden: Ints
    edges: Ints
    states: Ints
    off_tree_logs: Floats

    @classmethod
    def of(cls, whole: Circuit, root: int, is_hidden: Bools, states: Ints, off_tree_logs: Floats) -> Embedding:
        """From nodes in any order over all the network's variables, and the state that each edge gives, or -1."""
        dag, kept = whole.select(post_order(whole.start, whole.child, np.array([root])))
        circuit = Circuit(**dag.without(is_hidden).arrays(), weights=whole.weights[kept], log_scale=whole.log_scale)
        edges = np.flatnonzero(states[kept] >= 0)
        visible = np.flatnonzero(~is_hidden)
        return cls(circuit, visible, np.flatnonzero(is_hidden), edges, states[kept[edges]], off_tree_logs)


class CircuitQuestion(NamedTuple):
    """Evidence on hidden variables changes the circuit, and their `off_tree_logs`. The rest is for that circuit."""

    engine: CircuitEngine
    evidence: Evidence
    off_tree_logs: Floats


class RecoveredEngine(Engine):
    """What does not depend on how the network encodes its circuit.

    Attributes:
        circuit_engine: Answers for the variables `visible`, by their positions in it, with the others summed out.
    """

    structure: Network

    def __init__(self, network: Network, embedding: Embedding) -> None:
        self.structure = network
        self.embedding = embedding
        self.visible = embedding.visible
        self.circuit_engine = CircuitEngine(embedding.circuit)
        self._is_hidden = np.zeros(len(network.cards), np.bool_)
        self._is_hidden[embedding.hidden] = True
        self._rank = np.empty(len(network.cards), np.int64)
        for variables in (embedding.visible, embedding.hidden):
            self._rank[variables] = np.arange(len(variables))
        self._start = offsets(network.cards[embedding.hidden])
        self._owner = owners(self._start)

    def log_weight(self, evidence: Evidence) -> float:
        question = self._question(evidence)
        return question.engine.log_weight(question.evidence)

    def marginals(self, evidence: Evidence) -> Posterior:
        engine, given, off_tree_logs = self._question(evidence)
        flow = engine.flow(given)
        on_tree = np.zeros(len(self._owner))
        np.add.at(on_tree, self.embedding.states, flow.edges[self.embedding.edges])
        off_tree = 1 - self._totals(on_tree)
        hidden = on_tree + np.where(off_tree < _ROUNDING, 0.0, off_tree) * np.exp(off_tree_logs)
        visible = engine.posterior(flow, given)
        is_hidden = np.repeat(self._is_hidden, self.structure.cards)
        flat = np.empty(len(is_hidden))
        flat[is_hidden] = hidden / self._totals(hidden)
        flat[~is_hidden] = visible.flat
        return Posterior(flat, {int(self.visible[v]): mixture for v, mixture in visible.mixtures.items()})

    def joint(self, targets: Sequence[int], evidence: Evidence) -> Floats:
        cards = self.structure.cards
        hidden, visible = self._split(np.array(targets))
        if not len(hidden):
            question = self._question(evidence)
            return question.engine.joint(self._rank[visible].tolist(), question.evidence)
        if len(targets) == 1:
            return self.marginals(evidence).flat[cards[: targets[0]].sum() :][: cards[targets[0]]]
        outer, inner = (hidden, visible) if len(visible) else (hidden[:-1], hidden[-1:])
        passes = table_size(cards, outer.tolist())
        seconds = passes * costs.seconds(calls=300, logs=5 * self.embedding.circuit.size)
        what = f"A joint table with {format_count(passes)} states of hidden variables"
        require_time(seconds, what, "Name fewer targets.")
        shares = self.joint(outer.tolist(), evidence)
        table = np.zeros((passes, table_size(cards, inner.tolist())))
        for row, states in enumerate(np.ndindex(*cards[outer])):
            if shares[row] > 0:
                table[row] = shares[row] * self.joint(inner.tolist(), evidence.fixing(outer, states)[0])
        axes = [*outer.tolist(), *inner.tolist()]
        return table.reshape(cards[axes]).transpose([axes.index(v) for v in targets]).ravel()

    def log_weights(self, cells: Floats) -> Floats:
        if np.isnan(np.fmax.reduce(cells, axis=1, initial=np.nan)[self.embedding.hidden]).all():
            return self.circuit_engine.log_weights(cells[self.visible])
        return self._log_weights_with_hidden(cells)

    @abstractmethod
    def _log_weights_with_hidden(self, cells: Floats) -> Floats: ...

    def posteriors(self, cells: Floats, target: int) -> Floats:
        if self._is_hidden[target] or not np.isnan(cells[self.embedding.hidden]).all():
            return super().posteriors(cells, target)
        return self.circuit_engine.posteriors(cells[self.visible], self._rank[target])

    def search(self, over: Ints, evidence: Evidence, allowance: Allowance) -> Optimum:
        hidden, visible = self._split(over)
        summed = self._is_hidden & ~evidence.observed
        summed[hidden] = False
        if summed.any() and len(hidden) and self._junction_tree is not None:
            with suppress(TooLarge):
                if (optimum := self._junction_tree.search(over, evidence, Allowance(allowance.total / 10))).is_proved:
                    return optimum
        if summed.any() or not len(hidden):
            optimum = self._branch(hidden, visible, evidence, allowance)
        else:
            optimum = Optimum.proved(*self._best_of_all(hidden, visible, evidence))
        return optimum._replace(values=optimum.values[over])

    def sample(self, count: int, evidence: Evidence, rng: np.random.Generator) -> NDArray[Any]:
        """Each hidden variable is drawn as if it were off the tree, and again if the tree reaches one of its sums."""
        engine, given, off_tree_logs = self._question(evidence)
        flow = engine.flow(given)
        weights = np.append(flow.edges, np.ones(self._gated.size - len(flow.edges)))
        tables = np.append(flow.tables.linear, np.exp(off_tree_logs))
        states = np.zeros(len(weights), np.int64)
        states[self.embedding.edges] = self.embedding.states - self._start[self._owner[self.embedding.states]]
        return TreeSampler(self._gated, weights, tables, states).sample(count, evidence, rng)

    @cached_property
    def _gated(self) -> Circuit:
        """The circuit with each sum marked by its hidden variable, times a leaf for each of those off the tree."""
        c, visible, hidden, edges, states, off_tree_logs = self.embedding
        count = len(hidden)
        variable = np.concatenate([np.where(c.variable < 0, -1, visible[c.variable]), hidden, [-1]]).astype(np.int32)
        variable[c.parent[edges]] = hidden[self._owner[states]]
        first = self._start[:-1]
        is_off = (np.add.reduceat(off_tree_logs > -math.inf, first) == 1) & (off_tree_logs[first] == 0)  # for certain
        return Circuit(
            self.structure.cards,
            np.concatenate([c.kind, np.where(is_off, INDICATOR, CATEGORICAL), [PRODUCT]]).astype(np.int8),
            variable,
            np.concatenate([c.start, np.full(count, c.size), [c.size + count + 1]]),
            np.append(c.child, c.root + np.arange(count + 1)).astype(np.int32),
            np.concatenate([c.at, np.where(is_off, 0, len(c.tables) + first), [0]]),
            Weights.join([c.tables, Weights.from_logs(off_tree_logs)]),
            c.params,
            Weights.join([c.weights, Weights(np.ones(count + 1))]),
            c.log_scale,
        )

    @cached_property
    def _junction_tree(self) -> FactorEngine | None:
        """Where the tables are small, they maximise over some hidden variables better than `_branch` does."""
        network = self.structure
        small = network.size < _SMALL_TABLES and network.written_size < _SMALL_TABLES
        return FactorEngine(network) if small and network.cards.all() else None

    def _split(self, variables: Ints) -> tuple[Ints, Ints]:
        """The hidden ones and the visible ones."""
        return variables[self._is_hidden[variables]], variables[~self._is_hidden[variables]]

    def _about(self, variables: Ints, evidence: Evidence) -> Evidence:
        """The evidence on all the visible variables or on all the hidden ones, by their positions among those."""
        hidden = variables is self.embedding.hidden
        soft = {int(self._rank[v]): weights for v, weights in evidence.soft.items() if self._is_hidden[v] == hidden}
        ranges = {} if hidden else {int(self._rank[v]): intervals for v, intervals in evidence.ranges.items()}
        return Evidence(evidence.values[variables], soft, ranges)

    def _totals(self, values: Floats) -> Floats:
        """For each hidden state, the total over its variable."""
        return np.add.reduceat(values, self._start[:-1])[self._owner]

    def _question(self, evidence: Evidence, combine: np.ufunc = np.logaddexp) -> CircuitQuestion:
        """`combine` is how a hidden variable off the tree is eliminated: `np.logaddexp` or `np.maximum`.

        Every tree is credited with the weight that each variable would have off the tree. An edge makes up for that.
        """
        circuit, visible, hidden, edges, states, off_tree_logs = self.embedding
        given = self._about(visible, evidence)
        if combine is np.logaddexp and not evidence.touched[hidden].any():
            return CircuitQuestion(self.circuit_engine, given, off_tree_logs)
        likelihoods = log_likelihoods(self.structure.cards[hidden], self._about(hidden, evidence))
        credits = combine.reduceat(off_tree_logs + likelihoods, self._start[:-1])
        is_required = credits == -math.inf
        credits[is_required] = 0.0
        likelihoods -= credits[self._owner]
        logs = circuit.weights.logs.copy()
        logs[edges] += likelihoods[states]
        log_scale = circuit.log_scale + float(credits.sum())
        required = np.count_nonzero(is_required)
        if required and _keep_fullest_trees(circuit, logs, edges[is_required[self._owner[states]]]) < required:
            log_scale = -math.inf
        reweighted = replace(circuit, weights=Weights.from_logs(logs), log_scale=log_scale)
        return CircuitQuestion(CircuitEngine(reweighted), given, off_tree_logs + likelihoods)

    def _best_of_all(self, hidden: Ints, visible: Ints, evidence: Evidence) -> tuple[Floats, float]:
        """With no hidden variable summed out. One that is off the best tree takes its most probable state there."""
        engine, given, off_tree_logs = self._question(evidence, np.maximum)
        circuit = engine.structure
        tree = best_tree(circuit, self._rank[visible], given, circuit.kind == SUM)
        values = evidence.values.copy()
        values[visible] = tree.values
        modes = np.flatnonzero(off_tree_logs == np.maximum.reduceat(off_tree_logs, self._start[:-1])[self._owner])
        for states in (modes[::-1], self.embedding.states[np.isin(self.embedding.edges, tree.edges)]):
            values[self.embedding.hidden[self._owner[states]]] = states - self._start[self._owner[states]]
        return values, tree.log_weight

    def _branch(self, hidden: Ints, visible: Ints, evidence: Evidence, allowance: Allowance) -> Optimum:
        """Branch on these hidden variables, from the root down. Summing the rest of them out gives a bound."""
        top_edge = np.full(len(self.embedding.hidden), -1)
        np.maximum.at(top_edge, self._owner[self.embedding.states], self.embedding.edges)
        order = hidden[np.argsort(-top_edge[self._rank[hidden]])]

        def bounded(states: tuple[int, ...]) -> list[tuple[float, tuple[int, ...], Optimum]]:
            fixed, log_soft = evidence.fixing(order[: len(states)], states)
            engine, given, _ = self._question(fixed)
            allowance.spend(costs.seconds(calls=300, logs=10 * engine.structure.size))
            try:
                fixed.values[visible], log_weight, bound = engine.search(self._rank[visible], given, allowance)
            except ImpossibleEvidence:
                return []
            if len(order) and not self.structure.cards.all() and log_weight - self.log_partition < -1e3 * FAR:
                raise InvalidQuery(
                    "The evidence lies so far from every leaf that the weights of the hidden variables are lost in "
                    "rounding. Check its units, or maximise over all the hidden variables or none."
                )
            return [(bound + log_soft, states, Optimum(fixed.values, log_weight, bound).scaled(log_soft))]

        stack = bounded(())
        best = Optimum.proved(evidence.values, -math.inf)
        unsettled = -math.inf  # the highest bound among the assignments that were reached and not proved
        while stack and (allowance.left > 0 or best.log_weight == -math.inf):
            bound, states, optimum = stack.pop()
            if bound <= beats(best.log_weight):
                continue
            if len(states) == len(order):
                best = max(best, optimum, key=lambda found: found.log_weight)
                unsettled = max(unsettled, bound)
            else:
                choices = range(self.structure.cards[order[len(states)]])
                stack += sorted(found for state in choices for found in bounded((*states, state)))
        if best.log_weight == -math.inf:
            raise impossible()
        bound = max([unsettled, *(waiting[0] for waiting in stack)])
        return best._replace(bound=bound if bound > beats(best.log_weight) else best.log_weight)


def _keep_fullest_trees(circuit: Circuit, logs: Floats, edges: Ints) -> float:
    """Set weights in `logs` to zero until only the induced trees with the most of these edges are left, and say how
    many that is. A tree has at most one edge of each hidden variable, so this can force variables onto the tree."""
    hits = np.where(logs > -math.inf, 0.0, -math.inf)
    hits[edges] += 1
    counting = circuit.graph._replace(weight_logs=hits)
    most = np.zeros(len(circuit))
    log_upward(counting, circuit.every_node, circuit.kind == SUM, most, np.empty_like(hits))
    logs[(circuit.kind[circuit.parent] == SUM) & (hits + most[circuit.child] < most[circuit.parent])] = -math.inf
    return float(most[-1])
