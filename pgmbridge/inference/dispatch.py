"""The choice of engine for a product of tables and diagrams."""

from __future__ import annotations

from pgmbridge.core.diagrams import Network
from pgmbridge.inference.diagrams import diagram_engine
from pgmbridge.inference.engine import Engine
from pgmbridge.inference.junction.engine import FactorEngine


def network_engine(network: Network) -> Engine:
    """A junction tree for tables. Diagrams get a circuit rebuilt from them where they allow one."""
    return FactorEngine(network) if network.diagrams is None else diagram_engine(network)
