"""Exact inference on a network that encodes a circuit, in time linear in that circuit whatever the treewidth.

The hidden variables pick one induced tree. On that tree, a hidden variable's state is the edge that is taken below
its sum. Off the tree it has a fixed distribution, and bears on nothing.

So P(H = j | x) = λ + (1 − Λ)·w, where w is that distribution, and λ and Λ are the posterior probabilities that the tree
uses that edge and that sum. For the same reason, the most probable states of the hidden variables need not be those of
the max-product tree. For a joint table or a search over some hidden variables, the circuit is given leaves for them.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Bools, Floats, Ints, offsets, owners
from pgmbridge.core.budget import require_memory
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.costs import Allowance
from pgmbridge.core.dag import PRODUCT, SUM, DagBuilder, post_order
from pgmbridge.core.diagrams import Network
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.passes import log_upward, mark_ancestors
from pgmbridge.core.results import Posterior
from pgmbridge.core.weights import Weights
from pgmbridge.inference.circuit.bounds import best_tree
from pgmbridge.inference.circuit.draws import TreeSampler
from pgmbridge.inference.circuit.engine import CircuitEngine
from pgmbridge.inference.engine import Engine
from pgmbridge.inference.forward import log_likelihoods
from pgmbridge.inference.optimum import Optimum

_LEAF_BYTES = 40  # for each hidden variable below each edge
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
        engine, given, positions = self._asking_about(np.array(targets), evidence)
        return engine.joint(positions.tolist(), given)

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
        summed = self._is_hidden & ~evidence.observed
        summed[over] = False
        if self._is_hidden[over].any() and not summed.any():
            return self._best_of_all(over, evidence)
        engine, given, positions = self._asking_about(over, evidence)
        return engine.search(positions, given, allowance)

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
        variable = np.where(c.variable < 0, -1, visible[c.variable]).astype(np.int32)
        variable[c.parent[edges]] = hidden[self._owner[states]]
        builder = DagBuilder(self.structure.cards, first=len(c), in_logs=True)
        leaves = [
            builder.categorical(v, logs) if (logs[1:] > -math.inf).any() else builder.indicator(v, 0)
            for v, logs in zip(hidden.tolist(), np.split(off_tree_logs, self._start[1:])[:-1], strict=True)
        ]
        builder.node(PRODUCT, [c.root, *leaves])
        return replace(c, variable=variable).extended(builder.dag())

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

    def _asking_about(self, variables: Ints, evidence: Evidence) -> tuple[CircuitEngine, Evidence, Ints]:
        """A circuit that has these variables even if they are hidden, the evidence for it, and their positions."""
        engine, given, off_tree_logs = self._question(evidence)
        positions = self._rank[variables]
        is_hidden = self._is_hidden[variables]
        if not is_hidden.any():
            return engine, given, positions
        circuit = self._exposed(engine.structure, positions[is_hidden], off_tree_logs)
        positions[is_hidden] = np.arange(len(self.visible), len(circuit.cards))
        values = np.append(given.values, np.full(np.count_nonzero(is_hidden), np.nan))
        return CircuitEngine(circuit), replace(given, values=values), positions

    def _exposed(self, circuit: Circuit, ranks: Ints, off_tree_logs: Floats) -> Circuit:
        """The circuit with leaves for these of the hidden variables, which come after the visible ones.

        An edge that gives one a state is multiplied by that state's indicator. A child of a sum that lacks one of its
        siblings' variables is multiplied by that variable's distribution off the tree, so the sum stays complete.
        """
        builder = DagBuilder(np.append(circuit.cards, np.diff(self._start)[ranks]), first=len(circuit), in_logs=True)
        leaves_of: dict[int, tuple[int, int]] = {}  # by state: its indicator and its variable's leaf off the tree
        for v, rank in enumerate(ranks.tolist(), len(circuit.cards)):
            states = range(self._start[rank], self._start[rank + 1])
            off_tree = builder.categorical(v, off_tree_logs[states])
            leaves_of |= {state: (builder.indicator(v, k), off_tree) for k, state in enumerate(states)}
        pairs = zip(self.embedding.edges.tolist(), self.embedding.states.tolist(), strict=True)
        giving = {edge: leaves_of[state] for edge, state in pairs if state in leaves_of}

        def times(node: int, leaves: Collection[int]) -> int:
            return builder.node(PRODUCT, [node, *leaves]) if leaves else node

        is_above = np.bincount(circuit.parent[list(giving)], minlength=len(circuit)) > 0
        mark_ancestors(circuit.graph, is_above)
        child = circuit.child.copy()
        below: dict[int, set[int]] = defaultdict(set)  # the variables below each node, by their leaves off the tree
        held = 0
        for node in np.flatnonzero(is_above).tolist():
            inner = set[int]().union(*(below[one] for one in circuit.children(node).tolist()))
            held += len(inner) * (1 + len(circuit.children(node)))
            require_memory(_LEAF_BYTES * held, "A circuit that shows these hidden variables", "Name fewer of them.")
            below[node] = inner.copy()
            if circuit.kind[node] == PRODUCT:
                continue
            for edge in range(circuit.start[node], circuit.start[node + 1]):
                leaves = inner - below[child[edge]]
                if edge in giving:
                    indicator, off_tree = giving[edge]
                    leaves.add(indicator)
                    below[node].add(off_tree)
                child[edge] = times(child[edge], leaves)
        root = times(circuit.root, {off_tree for _, off_tree in leaves_of.values()} - below[circuit.root])
        return replace(circuit, child=child).extended(builder.dag()).below(root)

    def _best_of_all(self, over: Ints, evidence: Evidence) -> Optimum:
        """With no hidden variable summed out. One that is off the best tree takes its most probable state there."""
        visible = over[~self._is_hidden[over]]
        engine, given, off_tree_logs = self._question(evidence, np.maximum)
        circuit = engine.structure
        tree = best_tree(circuit, self._rank[visible], given, circuit.kind == SUM)
        values = evidence.values.copy()
        values[visible] = tree.values
        modes = np.flatnonzero(off_tree_logs == np.maximum.reduceat(off_tree_logs, self._start[:-1])[self._owner])
        for states in (modes[::-1], self.embedding.states[np.isin(self.embedding.edges, tree.edges)]):
            values[self.embedding.hidden[self._owner[states]]] = states - self._start[self._owner[states]]
        return Optimum.proved(values[over], tree.log_weight)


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
