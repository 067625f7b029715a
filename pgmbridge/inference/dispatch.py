"""The choice of engine for a product of tables and diagrams."""

from __future__ import annotations

from pgmbridge.core.chains import chained
from pgmbridge.core.diagrams import Network
from pgmbridge.inference.chains import ChainEngine
from pgmbridge.inference.diagrams import DiagramEngine, recover
from pgmbridge.inference.engine import Engine
from pgmbridge.inference.junction.engine import FactorEngine
from pgmbridge.inference.relays import relay_engine


def network_engine(network: Network) -> Engine:
    """Passes over a circuit if the network encodes one, and else a junction tree, with long diagrams as chains."""
    if network.diagrams is None:
        return relay_engine(network) or FactorEngine(network)
    if (found := recover(network)) is not None:
        return DiagramEngine(network, found)
    tables = chained(network)
    if len(tables.serves) or tables.leaves:
        return ChainEngine(network, tables)
    return FactorEngine(Network(tables.factors, directed=network.directed))
