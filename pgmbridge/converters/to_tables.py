"""`tables=True`: a network with plain tables and no decision diagram."""

from __future__ import annotations

from dataclasses import dataclass

from pgmbridge.converters.route import Forecast, Route, has_diagrams, require_discrete
from pgmbridge.core.diagrams import Network
from pgmbridge.core.factors import table_size
from pgmbridge.models.model import Model

_ENTRY_BYTES = 48


@dataclass(frozen=True, kw_only=True)
class Tabulate(Route):
    """The route `first`, and then a table in place of each decision diagram."""

    first: Route

    def steps(self) -> list[str]:
        return [*self.first.steps(), "Write the decision diagrams as tables."]

    def forecast(self) -> Forecast:
        require_discrete(self.source, "A table")
        network = self.first.run().structure
        assert isinstance(network, Network)
        entries = sum(table_size(network.cards, scope) for scope in network.scopes)
        return Forecast(entries, _ENTRY_BYTES * entries)

    def run(self) -> Model:
        require_discrete(self.source, "A table")
        model = self.first.run()
        if not has_diagrams(model):
            return model
        network = model.structure
        assert isinstance(network, Network)
        return model.from_structure(model.variables, Network(network.tabulated(), None, network.directed), model.latent)
