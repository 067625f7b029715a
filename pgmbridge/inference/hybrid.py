"""Exact inference on networks in which continuous variables or counts depend on discrete ones."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Floats, Ints, offsets
from pgmbridge.core.chains import chained
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import TooLarge
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.factors import Factors
from pgmbridge.core.mixture import Components
from pgmbridge.core.results import Posterior
from pgmbridge.core.weights import Weights
from pgmbridge.inference.chains import ChainEngine
from pgmbridge.inference.circuit.leaves import leaf_modes
from pgmbridge.inference.circuit.rows import leaf_log
from pgmbridge.inference.engine import Engine
from pgmbridge.inference.forward import draw_numbers


class HybridEngine(Engine):
    """A junction tree in which a continuous variable or a count is replaced by the choice of its leaf.

    Observing the variable is soft evidence on that choice.
    """

    structure: Network

    def __init__(self, network: Network) -> None:
        assert network.diagrams is not None
        self.structure, self._diagrams = network, network.diagrams
        self._engine = ChainEngine(network, chained(network))
        self._leaves = self._engine.tables.leaves
        self._cards = self._engine.tables.factors.cards[: len(network.cards)]

    def log_weight(self, evidence: Evidence) -> float:
        engine, given, log_scale = self._question(evidence)
        return engine.log_weight(given) + log_scale

    def marginals(self, evidence: Evidence) -> Posterior:
        engine, given, _ = self._question(evidence)
        flat, start, mixtures = engine.marginals(given).flat, offsets(self._cards), {}
        for v, leaves in self._leaves.items():
            at, params = self._diagrams.at[leaves], self._diagrams.params
            mixture = Components(flat[start[v] : start[v + 1]], params[at], params[at + 1])
            mixtures[v] = mixture if math.isnan(evidence.values[v]) else Components.point(evidence.values[v])
        return Posterior(flat[np.repeat(self.structure.cards > 0, self._cards)], mixtures)

    def joint(self, targets: Sequence[int], evidence: Evidence) -> Floats:
        engine, given, _ = self._question(evidence)
        return engine.joint(targets, given)

    def maximize(self, over: Ints, evidence: Evidence) -> tuple[Floats, float]:
        settled, modes = evidence.observed, {}
        settled[over] = True
        for *tested, v in self.structure.scopes[len(self.structure.tables) :]:
            if v in self._leaves and v in over:
                if not settled[tested].all():
                    raise TooLarge(
                        "A continuous variable or a count with a parent that is summed out is a mixture, whose mode "
                        "this network cannot search for. Add its parents to `over`, or convert the model to an SPN."
                    )
                modes[v] = leaf_modes(self._diagrams, self._leaves[v])
        engine, given, log_scale = self._question(evidence, modes)
        values, log_weight = engine.maximize(over, given)
        pairs = zip(over.tolist(), values.tolist(), strict=True)
        return np.array([modes[v][int(value)] if v in modes else value for v, value in pairs]), log_weight + log_scale

    def sample(self, count: int, evidence: Evidence, rng: np.random.Generator) -> NDArray[Any]:
        engine, given, _ = self._question(evidence)
        cells = engine.sample(count, given, rng).astype(np.float64)
        for v, leaves in self._leaves.items():
            cells[v] = leaves[cells[v].astype(np.int64)]
        draw_numbers(self._diagrams, cells, evidence, rng)
        return cells

    def _question(self, evidence: Evidence, modes: dict[int, Floats] | None = None) -> tuple[Engine, Evidence, float]:
        """What to ask of the tables, and the log of a factor that their answer lacks. `modes` has a point per leaf."""
        d, values, points = self._diagrams, evidence.values.copy(), dict(modes or {})
        for v, leaves in self._leaves.items():
            if not math.isnan(values[v]):
                points[v], values[v] = np.full(len(leaves), values[v]), np.nan
        densities, log_scale = {}, 0.0
        for v, xs in points.items():
            pairs = zip(self._leaves[v].tolist(), xs.tolist(), strict=True)
            logs = np.array([leaf_log(d.kind[leaf], d.at[leaf], d.tables.logs, d.params, x) for leaf, x in pairs])
            top = logs.max() if logs.max() > -math.inf else 0.0
            densities[v], log_scale = Weights(logs - top, in_logs=True), log_scale + float(top)
        if all(weights.fits for weights in densities.values()):
            soft = evidence.soft | {v: weights.linear for v, weights in densities.items()}
            return self._engine, Evidence(values, soft), log_scale
        tables = [weights.logs for weights in densities.values()]
        more = Factors.of(self._cards, [(v,) for v in densities], tables, in_logs=True)
        return self._engine.times(more), Evidence(values, evidence.soft), log_scale
