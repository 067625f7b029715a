"""Routes that compute nothing: the same factors, read under the graph of another kind of model."""

from __future__ import annotations

from dataclasses import replace

from pgmbridge.converters.route import Forecast, Route
from pgmbridge.core.diagrams import Network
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
