"""An SPN with some variables observed or summed out. Either way their leaves become numbers, which weights absorb."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from pgmbridge.core.arrays import Bools, offsets
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import INDICATOR, SUM
from pgmbridge.core.evidence import Evidence, impossible
from pgmbridge.core.passes import mark_ancestors
from pgmbridge.core.weights import Weights
from pgmbridge.edits.parts import followed
from pgmbridge.inference.circuit.leaves import leaf_values, node_logs


def reduce_circuit(circuit: Circuit, evidence: Evidence, gone: Bools) -> Circuit:
    """The circuit of the other variables' weight together with the evidence. Those that have none are summed out.

    Each sum's weights become the shares that its children have in its value, so they total 1.
    """
    logs = node_logs(replace(circuit, log_scale=0.0), evidence)
    if logs[-1] == -math.inf:
        raise impossible()
    parent = circuit.parent
    child = circuit.child
    terms = circuit.weights.logs + logs[child]
    stays = (circuit.kind >= INDICATOR) & ~gone[circuit.variable]
    mark_ancestors(circuit.graph, stays)
    edges = np.flatnonzero(stays[child] & (terms > -math.inf) & (logs[parent] > -math.inf))
    shares = np.where(circuit.kind[parent[edges]] == SUM, terms[edges] - logs[parent[edges]], 0.0)
    counts = np.bincount(parent[edges], minlength=len(circuit))
    start = offsets(counts)
    link = np.arange(len(circuit))
    link[counts == 1] = child[edges[start[:-1][counts == 1]]]  # a node with one child left is that child
    link = followed(link)
    tables = leaf_values(circuit, evidence).tables
    tables = Weights.from_logs(tables.stored) if tables.in_logs else tables
    pruned = replace(circuit, start=start, child=link[child[edges]].astype(np.int32), tables=tables)
    reduced = Circuit.rooted(pruned, Weights.from_logs(shares), int(link[-1]), circuit.log_scale + float(logs[-1]))
    return reduced.without(gone)
