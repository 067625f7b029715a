"""What reaches what in a network, and whether exact inference on a model is cheap enough to guard a sampler."""

from __future__ import annotations

import numpy as np

from pgmbridge.core.arrays import Bools, Ints, last_of, offsets, owners
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.dag import post_order
from pgmbridge.core.diagrams import Network
from pgmbridge.core.evidence import Evidence
from pgmbridge.graphs.elimination import plan_within
from pgmbridge.graphs.plan import Hypergraph
from pgmbridge.inference.diagrams import DiagramEngine
from pgmbridge.inference.engine import Engine


def is_easy(engine: Engine, evidence: Evidence, entries: float = 300_000, every_variable: bool = False) -> bool:
    """Whether exact inference visits at most this many entries, beside four times the model's own.

    By default that is about what preparing a sampler costs. Draws and the weight of the evidence need no barren
    variable eliminated, but the marginals of `every_variable` do.
    """
    network = engine.structure
    if isinstance(network, Boltzmann):
        small, large = sorted(int(layer.sum()) for layer in np.split(~evidence.observed, [len(network.weights)]))
        return 2**small * large <= entries
    if not isinstance(network, Network):
        return True
    if network.diagrams is not None:
        return isinstance(engine, DiagramEngine)
    start, scope = network.flat_scopes
    kept = ~evidence.observed[scope]
    limit = entries + 4 * len(network.tables.weights)
    if network.directed and not every_variable:
        kept &= ancestors(network, evidence.touched)[_children(network)]
    plan = plan_within(Hypergraph(network.cards, offsets(kept)[start], scope[kept]), limit)
    return plan is not None and plan.sizes.sum() <= limit


def ancestors(network: Network, chosen: Bools) -> Bools:
    """The chosen variables of a directed network, and all above them."""
    return _reach(_children(network), network.flat_scopes[1], chosen)


def descendants(network: Network, chosen: Bools) -> Bools:
    """The chosen variables of a directed network, and all below them."""
    return _reach(network.flat_scopes[1], _children(network), chosen)


def components(count: int, these: Ints, those: Ints) -> Ints:
    """The lowest vertex that these edges connect each one to. SciPy's search would take longer to import."""
    labels = np.arange(count)
    while (differ := labels[these] != labels[those]).any():  # hook each root to a lower one, then flatten the trees
        these, those = labels[these[differ]], labels[those[differ]]
        np.minimum.at(labels, np.maximum(these, those), np.minimum(these, those))
        while (labels != labels[labels]).any():
            labels = labels[labels]
    return labels


def _children(network: Network) -> Ints:
    """Beside the flat scopes: the variable that each factor is the distribution of."""
    start, scope = network.flat_scopes
    return last_of(start, scope)[owners(start)]


def _reach(sources: Ints, targets: Ints, roots: Bools) -> Bools:
    start = offsets(np.bincount(sources, minlength=len(roots)))
    reached = np.zeros(len(roots), np.bool_)
    reached[post_order(start, targets[np.argsort(sources)].astype(np.int32), np.flatnonzero(roots))] = True
    return reached
