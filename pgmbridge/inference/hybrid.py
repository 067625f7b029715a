"""Exact inference on networks in which continuous variables or counts depend on discrete ones."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Floats, Ints, offsets
from pgmbridge.core.chains import chained
from pgmbridge.core.costs import Allowance
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import ImpossibleEvidence, TooLarge
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.factors import Factors, table_size
from pgmbridge.core.results import Posterior
from pgmbridge.core.weights import Weights
from pgmbridge.inference.chains import ChainEngine
from pgmbridge.inference.circuit.draws import draw_numbers
from pgmbridge.inference.circuit.leaves import components, leaf_modes, leaf_values, logs_at
from pgmbridge.inference.circuit.single import FAR
from pgmbridge.inference.engine import Engine
from pgmbridge.inference.optimum import Optimum

_MOST_PASSES = 128  # over all the cases, beyond which asking about each case is quicker


class HybridEngine(Engine):
    """A junction tree in which a continuous variable or a count is replaced by the choice of its leaf.

    Observing the variable is soft evidence on that choice.
    """

    structure: Network

    def __init__(self, network: Network) -> None:
        assert network.diagrams is not None
        self.structure = network
        self._diagrams = network.diagrams
        self._engine = ChainEngine(network, chained(network))
        self._leaves = self._engine.tables.leaves
        self._cards = self._engine.tables.factors.cards[: len(network.cards)]

    def log_weight(self, evidence: Evidence) -> float:
        engine, given, log_scale = self._question(evidence)
        return engine.log_weight(given) + log_scale

    def marginals(self, evidence: Evidence) -> Posterior:
        engine, given, _ = self._question(evidence)
        flat = engine.marginals(given).flat
        by_variable = self._by_variable(flat)
        mixtures = {v: components(self._diagrams, own, by_variable[v], evidence) for v, own in self._leaves.items()}
        return Posterior(flat[np.repeat(self.structure.cards > 0, self._cards)], mixtures)

    def joint(self, targets: Sequence[int], evidence: Evidence) -> Floats:
        engine, given, _ = self._question(evidence)
        return engine.joint(targets, given)

    def log_weights(self, cells: Floats) -> Floats:
        """Once the parents of the numbers have states, the numbers' leaves are known and the rest is discrete."""
        d = self._diagrams
        numeric = np.flatnonzero(self.structure.cards[d.targets] == 0).tolist()
        parents = sorted({v for diagram in numeric for v in d.scope(diagram)[:-1]})
        if table_size(d.cards, parents) > min(cells.shape[1], _MOST_PASSES):
            return super().log_weights(cells)
        leaf_tables = [d.leaf_table(diagram).reshape(d.cards[d.scope(diagram)[:-1]]) for diagram in numeric]
        totals = np.full(cells.shape[1], -math.inf)
        for states in np.ndindex(*d.cards[parents]):
            state_of = dict(zip(parents, states, strict=True))
            agrees = ~(np.abs(cells[parents].T - states) > 0).any(axis=1)
            cases = cells.compress(agrees, axis=1)
            cases[parents] = np.array(states)[:, None]
            logs = np.zeros(cases.shape[1])
            for diagram, leaves in zip(numeric, leaf_tables, strict=True):
                *tested, v = d.scope(diagram)
                leaf = leaves[tuple(state_of[parent] for parent in tested)]
                logs += d.distributions(np.array([leaf])).log_densities(cases[v])[:, 0]
                cases[v] = np.nan
            totals[agrees] = np.logaddexp(totals[agrees], logs + self._engine.log_weights(cases))
        return totals

    def search(self, over: Ints, evidence: Evidence, allowance: Allowance) -> Optimum:
        best_points = leaf_modes(self._diagrams, evidence)
        modes = {}
        settled = evidence.observed
        settled[over] = True
        for *tested, v in self.structure.scopes[len(self.structure.tables) :]:
            if v in self._leaves and v in over:
                if not settled[tested].all():
                    raise TooLarge(
                        "A continuous variable or a count with a parent that is summed out is a mixture, whose mode "
                        "this network cannot search for. Add its parents to `over`, or convert the model to an SPN."
                    )
                modes[v] = best_points[self._leaves[v]]
        engine, given, log_scale = self._question(evidence, modes)
        optimum = engine.search(over, given, allowance).scaled(log_scale)
        pairs = zip(over.tolist(), optimum.values.tolist(), strict=True)
        return optimum._replace(values=np.array([modes[v][int(value)] if v in modes else value for v, value in pairs]))

    def sample(self, count: int, evidence: Evidence, rng: np.random.Generator) -> NDArray[Any]:
        engine, given, _ = self._question(evidence)
        cells = engine.sample(count, given, rng).astype(np.float64)
        for v, leaves in self._leaves.items():
            cells[v] = leaves[cells[v].astype(np.int64)]
        draw_numbers(self._diagrams, cells, evidence, rng)
        return cells

    def _by_variable(self, flat: Floats) -> list[Floats]:
        return np.split(flat, offsets(self._cards)[1:-1])

    def _rule_out(self, logs: dict[int, Floats], discrete: Evidence) -> None:
        """Drop the leaves that the discrete evidence forbids, so that logs are measured from one that counts."""
        with suppress(ImpossibleEvidence):
            priors = self._by_variable(self._engine.marginals(discrete).flat)
            for v, own in logs.items():
                own[priors[v] == 0] = -math.inf

    def _question(self, evidence: Evidence, modes: dict[int, Floats] | None = None) -> tuple[Engine, Evidence, float]:
        """What to ask of the tables, and the log of a factor that their answer lacks. `modes` has a point per leaf."""
        known = leaf_values(self._diagrams, evidence).logs
        touched = evidence.touched
        logs = {v: known[leaves] for v, leaves in self._leaves.items() if touched[v]}
        for v, points in (modes or {}).items():
            is_possible = known[self._leaves[v]] > -math.inf
            logs[v] = np.where(is_possible, logs_at(self._diagrams, self._leaves[v], points), -math.inf)
        values = np.where(self.structure.cards > 0, evidence.values, np.nan)
        if any(np.any(own[own > -math.inf] < -FAR) for own in logs.values()):
            self._rule_out(logs, Evidence(values, evidence.soft))
        tops = {v: float(own.max()) if own.max() > -math.inf else 0.0 for v, own in logs.items()}
        densities = {v: Weights(own - tops[v], in_logs=True) for v, own in logs.items()}
        log_scale = sum(tops.values())
        if all(weights.fits for weights in densities.values()):
            soft = evidence.soft | {v: weights.linear for v, weights in densities.items()}
            return self._engine, Evidence(values, soft), log_scale
        tables = [weights.logs for weights in densities.values()]
        more = Factors.of(self._cards, [(v,) for v in densities], tables, in_logs=True)
        return self._engine.times(more), Evidence(values, evidence.soft), log_scale
