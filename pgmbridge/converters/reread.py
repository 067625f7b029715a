"""Routes that compute nothing: the same factors, read under the graph of another kind of model."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pgmbridge.converters.route import Forecast, Route
from pgmbridge.core.arrays import offsets
from pgmbridge.core.diagrams import Network
from pgmbridge.core.ordering import find_cycle
from pgmbridge.models.model import Model

_TABLE_BYTES = 32  # per entry of a table that is being made, at the peak


class Keep(Route):
    """A model to its own kind."""

    def steps(self) -> list[str]:
        return ["Keep the model as it is."]

    def forecast(self) -> Forecast:
        return Forecast(self.source.size, 0)

    def run(self) -> Model:
        return self.source


class Reread(Route):
    """The same factors under another kind's graph. For a Bayesian network they must be conditional distributions."""

    def steps(self) -> list[str]:
        if self.target.kind == "bn":
            return ["Read each factor as the conditional distribution that it already is."]
        steps = self._factoring_steps() if self.source.kind == "rbm" else []
        if self.network.directed:
            steps.append("Read each conditional distribution as a factor.")
        if self.target.kind == "fg":
            return [*steps, "Give each factor a node, joined to its variables."]
        effect = ", which moralizes the graph" if self.network.directed else ""
        return [*steps, f"Join the variables that share a factor{effect}."]

    def forecast(self) -> Forecast:
        size = self.network.size
        return Forecast(size, _TABLE_BYTES * size if self.source.kind == "rbm" else 0)

    def run(self) -> Model:
        network = self.network
        if self.target.kind == "bn":
            return self._model(Network(replace(network.tables, log_scale=0.0), network.diagrams, directed=True))
        return self._model(replace(network, directed=False))


def is_conditional(network: Network) -> bool:
    """Whether each factor is the distribution of a different variable given the rest of its scope, with no cycle."""
    scopes = network.scopes
    if not all(scopes) or sorted(scope[-1] for scope in scopes) != list(range(len(network.cards))):
        return False
    if find_cycle({scope[-1]: scope[:-1] for scope in scopes}):
        return False
    tables = network.tables
    cards = tables.cards[tables.own]
    rows = offsets(np.repeat(cards, np.diff(tables.start) // cards))[:-1]
    return bool(np.all(np.abs(np.add.reduceat(tables.weights.linear, rows) - 1) < 1e-12))
