"""Taking networks apart, and putting them together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pgmbridge.core.arrays import Bools, Ints, offsets
from pgmbridge.core.dag import concatenated
from pgmbridge.core.diagrams import Diagrams, Network
from pgmbridge.core.factors import Factors


def taken(network: Network, wanted: Bools) -> Network:
    """The network with only these of its factors, which are numbered with the tables first."""
    tables, diagrams = map(np.flatnonzero, np.split(wanted, [len(network.tables)]))
    kept = network.diagrams.take(diagrams) if network.diagrams is not None and len(diagrams) else None
    return Network(network.tables.take(tables), kept, network.directed)


def joined(first: Network, second: Network) -> Network:
    """The product of two networks over the same variables. A directed one has its tables in the order of those."""
    tables = first.tables.times(second.tables)
    if first.directed:
        tables = tables.take(np.argsort(tables.own))
    diagrams = [part for part in (first.diagrams, second.diagrams) if part is not None]
    return Network(tables, joined_diagrams(diagrams) if diagrams else None, first.directed)


def joined_diagrams(parts: Sequence[Diagrams]) -> Diagrams:
    """These diagrams one after another."""
    nodes = offsets([len(part) for part in parts])
    dag = concatenated([replace(part, child=part.child + nodes[i]) for i, part in enumerate(parts)])
    return Diagrams(**dag.arrays(), first=offsets(np.concatenate([np.diff(part.first) for part in parts])))


def without_constants(factors: Factors) -> Factors:
    """The same product, with the tables over no variable moved into `log_scale`."""
    is_constant = np.diff(factors.scope_start) == 0
    log_constant = factors.weights[factors.start[:-1][is_constant]].logs.sum()
    return factors.take(np.flatnonzero(~is_constant)).scaled(float(log_constant))


def followed(link: Ints) -> Ints:
    """Where each node ends up if it follows `link` until that leads to the node itself."""
    while not np.array_equal(further := link[link], link):
        link = further
    return link
