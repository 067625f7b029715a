"""Any product of factors → Bayesian network, by variable elimination.

When X is eliminated, the product of its bucket, normalised over X, is P(X | the bucket's other variables).
"""

from __future__ import annotations

import numpy as np

from pgmbridge.converters.route import EliminationRoute, Forecast, require_discrete
from pgmbridge.inference.conditionals import directed_form
from pgmbridge.inference.junction.slicing import Footprint
from pgmbridge.models.model import Model

_TASK = "Eliminating variables into a Bayesian network"


class Eliminate(EliminationRoute):
    """The Bayesian network whose arcs are a triangulation of the source's graph."""

    def steps(self) -> list[str]:
        return [
            *self._factoring_steps(),
            "Eliminate the variables in turn, which triangulates the graph.",
            "Normalise each bucket over its own variable. The bucket's other variables are its parents.",
        ]

    def forecast(self) -> Forecast:
        require_discrete(self.source, _TASK)
        memory = Footprint(self.plan, merged=False, stored=True).memory
        exact = bool(np.all(self.network.cards > 1))  # a variable with one state is given no arcs
        return Forecast(float(self.plan.sizes.sum()), memory, exact)

    def run(self) -> Model:
        require_discrete(self.source, _TASK)
        return self._model(directed_form(self.network.tabulated(), self.plan))
