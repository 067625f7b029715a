"""Exact inference on a network with decision diagrams, by a junction tree over the tables of `core.chains`.

The helpers of the chains are summed out, and stay out of sight. A continuous variable or a count is replaced by the
choice of its leaf, and observing it is soft evidence on that choice.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Floats, Ints, offsets
from pgmbridge.core.chains import Chained
from pgmbridge.core.costs import Allowance
from pgmbridge.core.data import code_type
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import ImpossibleEvidence, TooLarge
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.factors import Factors
from pgmbridge.core.results import Posterior
from pgmbridge.core.weights import EXTREME_LOG, Weights
from pgmbridge.inference.circuit.draws import draw_numbers
from pgmbridge.inference.circuit.leaves import components, leaf_modes, leaf_values, logs_at
from pgmbridge.inference.circuit.single import FAR
from pgmbridge.inference.engine import Engine
from pgmbridge.inference.junction.engine import FactorEngine
from pgmbridge.inference.junction.potentials import Potentials
from pgmbridge.inference.optimum import Optimum
from pgmbridge.inference.search.noisy import best_with_noisy

_MOST_COMBINATIONS = 2**20  # of the causes of a noisy-MAX, that a junction tree is left to maximise over
_BLOCK = 4096  # cases whose densities are held at once
_FLOOR = -EXTREME_LOG / 2  # a lower log-density is raised to this, and a case that rests on one is asked alone


class _TreeQuestion(NamedTuple):
    """What to ask of which junction tree, and the log of a factor that its answer lacks."""

    tree: FactorEngine
    evidence: Evidence
    log_scale: float


class ChainEngine(Engine):
    """Puts each question about the network to a junction tree over its `Chained` tables."""

    structure: Network

    def __init__(self, network: Network, tables: Chained) -> None:
        assert network.diagrams is not None
        self.structure = network
        self._diagrams = network.diagrams
        self._factors, self._leaves, self._serves = tables
        self._count = len(network.cards)
        self._start = offsets(self._factors.cards[: self._count])
        self._tree = FactorEngine(Network(self._factors, directed=network.directed))

    def log_weight(self, evidence: Evidence) -> float:
        tree, given, log_scale = self._question(evidence)
        return tree.log_weight(given) + log_scale

    def marginals(self, evidence: Evidence) -> Posterior:
        tree, given, _ = self._question(evidence)
        flat = tree.marginals(given).flat[: self._start[-1]]
        mixtures = {v: components(self._diagrams, own, self._row(v, flat), evidence) for v, own in self._leaves.items()}
        return Posterior(flat[np.repeat(self.structure.cards > 0, np.diff(self._start))], mixtures)

    def joint(self, targets: Sequence[int], evidence: Evidence) -> Floats:
        tree, given, _ = self._question(evidence)
        return tree.joint(targets, given)

    def log_weights(self, cells: Floats) -> Floats:
        """Where the cases show which leaf each number is drawn from, its density is a plain factor."""
        padded = self._padded(cells)
        logs = np.zeros(cells.shape[1])
        for d, v in enumerate(self._diagrams.targets.tolist()):
            if v in self._leaves:
                reached = self._diagrams.leaves_reached(d, cells)
                if ((reached < 0) & ~np.isnan(cells[v])).any():
                    return self._log_weights_with_mixtures(cells)
                padded[v] = np.where(reached < 0, np.nan, np.searchsorted(self._leaves[v], reached))
                logs += logs_at(self._diagrams, np.maximum(reached, self._leaves[v][0]), cells[v])
        return logs + self._tree.log_weights(padded)

    def _log_weights_with_mixtures(self, cells: Floats) -> Floats:
        blocks = np.split(cells, range(_BLOCK, cells.shape[1], _BLOCK), axis=1)
        logs = np.concatenate([self._log_weights_of_block(block) for block in blocks])
        outliers = np.flatnonzero(logs < _FLOOR / 2)
        logs[outliers] = super().log_weights(cells[:, outliers])
        return logs

    def _log_weights_of_block(self, cells: Floats) -> Floats:
        """Each choice of a leaf gets an observed child that says which case it is, with the densities for its table."""
        densities = [self._diagrams.distributions(own).log_densities(cells[v]).T for v, own in self._leaves.items()]
        cases = np.tile(np.arange(cells.shape[1]), (len(densities), 1))
        cards = np.append(self._factors.cards, [cells.shape[1]] * len(densities))
        scopes = [(v, child) for child, v in enumerate(self._leaves, len(self._factors.cards))]
        more = Factors.from_logs(cards, scopes, [np.maximum(logs, _FLOOR) for logs in densities])
        network = Network(replace(self._factors, cards=cards).times(more), directed=self.structure.directed)
        return FactorEngine(network).log_weights(np.vstack([self._padded(cells), cases]))

    def posteriors(self, cells: Floats, target: int) -> Floats:
        return super().posteriors(cells, target) if self._leaves else self._tree.posteriors(self._padded(cells), target)

    def best_guesses(self, cells: Floats) -> Floats:
        if self._leaves:
            return super().best_guesses(cells)
        return self._tree.best_guesses(self._padded(cells))[: self._count]

    def sample(self, count: int, evidence: Evidence, rng: np.random.Generator) -> NDArray[Any]:
        tree, given, _ = self._question(evidence)
        cells = tree.sample(count, given, rng)[: self._count].astype(code_type(self.structure.cards), copy=False)
        for v, leaves in self._leaves.items():
            cells[v] = leaves[cells[v].astype(np.int64)]
        draw_numbers(self._diagrams, cells, evidence, rng)
        return cells

    def search(self, over: Ints, evidence: Evidence, allowance: Allowance) -> Optimum:
        """A decision diagram's family determines its helpers, so they too can be maximised once all of it is."""
        diagrams = self._diagrams
        settled = evidence.observed
        settled[over] = True
        start, scope = diagrams.flat_scopes
        is_settled = np.logical_and.reduceat(settled[scope], start[:-1])
        best_points = leaf_modes(diagrams, evidence)
        modes = {v: best_points[own] for v, own in self._leaves.items() if v in over}
        if not is_settled[np.isin(diagrams.targets, list(modes))].all():
            raise TooLarge(
                "A continuous variable or a count with a parent that is summed out is a mixture, whose mode "
                "this network cannot search for. Add its parents to `over`, or convert the model to an SPN."
            )
        tree, given, log_scale = self._question(evidence, modes)
        chosen = np.append(over, self._count + np.flatnonzero((is_settled & ~diagrams.is_noisy)[self._serves]))
        noisy = np.intersect1d(self._serves, np.flatnonzero(is_settled & diagrams.is_noisy))
        optimum = None
        if diagrams.table_sizes[noisy].max(initial=0) > _MOST_COMBINATIONS:
            optimum = self._search_by_tangents(tree.structure, noisy, chosen, given, allowance)
        optimum = optimum or tree.search(chosen, given, allowance)
        values = [modes[v][int(value)] if v in modes else value for v, value in zip(over, optimum.values, strict=False)]
        return optimum._replace(values=np.array(values)).scaled(log_scale)

    def _search_by_tangents(
        self, network: Network, noisy: Ints, over: Ints, evidence: Evidence, allowance: Allowance
    ) -> Optimum | None:
        """A search without the chains of these noisy-MAX diagrams. None if more than barren nodes are summed out."""
        factors = network.tables
        settled = evidence.observed
        settled[over] = True
        is_helper = np.append(np.zeros(self._count, np.bool_), np.isin(self._serves, noisy))
        is_link = np.diff(offsets(is_helper[factors.scope])[factors.scope_start]) > 0
        potentials = Potentials(factors, network.directed)
        is_relevant = potentials.relevant(settled | evidence.touched)
        summed = ~settled & ~is_helper
        summed[potentials.child[~is_relevant]] = False
        if summed.any():
            return None
        effects = {int(self._diagrams.targets[d]): self._diagrams.noisy_causes(d) for d in noisy.tolist()}
        optimum = best_with_noisy(factors.take(np.flatnonzero(is_relevant & ~is_link)), effects, evidence, allowance)
        return optimum._replace(values=optimum.values[over])

    def _question(self, evidence: Evidence, modes: dict[int, Floats] | None = None) -> _TreeQuestion:
        """`modes` has a point for each leaf of the numeric variables that are maximised over."""
        discrete = Evidence(self._padded(evidence.values), evidence.soft)
        if not self._leaves:
            return _TreeQuestion(self._tree, discrete, 0.0)
        known = leaf_values(self._diagrams, evidence).logs
        touched = evidence.touched
        logs = {v: known[leaves] for v, leaves in self._leaves.items() if touched[v]}
        for v, points in (modes or {}).items():
            is_possible = known[self._leaves[v]] > -math.inf
            logs[v] = np.where(is_possible, logs_at(self._diagrams, self._leaves[v], points), -math.inf)
        if any(np.any(own[own > -math.inf] < -FAR) for own in logs.values()):
            self._rule_out(logs, discrete)
        tops = {v: float(own.max()) if own.max() > -math.inf else 0.0 for v, own in logs.items()}
        densities = {v: Weights(own - tops[v], in_logs=True) for v, own in logs.items()}
        if all(weights.fits for weights in densities.values()):
            soft = evidence.soft | {v: weights.linear for v, weights in densities.items()}
            return _TreeQuestion(self._tree, Evidence(discrete.values, soft), sum(tops.values()))
        tables = [weights.logs for weights in densities.values()]
        more = Factors.of(self._factors.cards, [(v,) for v in densities], tables, in_logs=True)
        return _TreeQuestion(FactorEngine(Network(self._factors.times(more))), discrete, sum(tops.values()))

    def _rule_out(self, logs: dict[int, Floats], discrete: Evidence) -> None:
        """Drop the leaves that the discrete evidence forbids, so that logs are measured from one that counts."""
        with suppress(ImpossibleEvidence):
            priors = self._tree.marginals(discrete).flat
            for v, own in logs.items():
                own[self._row(v, priors) == 0] = -math.inf

    def _row(self, variable: int, flat: Floats) -> Floats:
        return flat[self._start[variable] : self._start[variable + 1]]

    def _padded(self, cells: Floats) -> Floats:
        """The values of one case or of many as the tree takes them. No choice of a leaf is known, and no helper."""
        padded = np.concatenate([cells, np.full((len(self._serves), *cells.shape[1:]), np.nan)])
        padded[list(self._leaves)] = np.nan
        return padded
