"""A junction tree prepared once for many questions.

Each node stores its distribution given the variables that it shares with its parent. A subtree without evidence then
sends up a message of ones, so a question visits only the paths from its evidence and its targets to the root. A node
that is mostly zeros keeps a list of its other entries.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from pgmbridge.core.arrays import Floats, Ints, offsets
from pgmbridge.core.factors import row_major_strides
from pgmbridge.core.weights import Weights
from pgmbridge.graphs.plan import Plan
from pgmbridge.inference.junction.contraction import SUPPORT, UP
from pgmbridge.inference.junction.potentials import Scaled
from pgmbridge.inference.junction.problem import Problem, restricted_size
from pgmbridge.inference.junction.program import MESSAGE, READOUT, Items, Program
from pgmbridge.inference.junction.propagation import Job, Propagation
from pgmbridge.inference.junction.tree import Tree

_GROUPED_FROM = 400
_LISTED_FROM = 200
_LISTED_DENSITY = 0.45
_MOST_LISTED = 1_000_000


class Calibration:
    """The calibrated job. Its slots are a table per node and then a readout per variable.

    Attributes:
        idle: Working memory that no thread is using.
    """

    def __init__(self, job: Job, tree: Tree, free: Ints) -> None:
        self.job, self._tree, self._free = job, tree, free
        self.idle: list[Propagation] = []

    @classmethod
    def of(cls, problem: Problem, plan: Plan) -> Calibration | None:
        """Calibrate a whole model with every variable watched. None if its numbers need logs, or are all zero."""
        count, cards = len(problem.factors), problem.tables.factors.cards
        tree = Tree.of(plan, True, np.arange(len(plan.home)) >= count, _GROUPED_FROM)
        nodes = np.arange(len(tree))
        whole = problem.job(tree, tabled=(tree.start, tree.variables, nodes))
        stored = range(problem.readouts.stop, problem.readouts.stop + len(tree))
        propagation = Propagation(whole)
        propagation.start(np.full(len(cards), np.nan), {}, stored)
        log_total = propagation.run(UP) + whole.log_scale
        if not log_total > -math.inf:
            return None
        propagation.results.fill(0.0)
        propagation.run(SUPPORT)

        graph, first = problem.graph, problem.graph.start[count]
        items = Items(
            np.append(tree.start, graph.start[count + 1 :] - first + tree.start[-1]),
            np.append(tree.variables, graph.scope[first:]),
            np.append(
                row_major_strides(tree.cards, tree.start, tree.variables), np.ones(len(graph.scope) - first, int)
            ),
            np.append(nodes, tree.owner[count : count + len(cards)]),
        )
        places = offsets(cards)
        program, numbers = _listed(Program.of(tree, items), tree, propagation.results[places[-1] :])
        slots, own_slot = program.slots, len(tree) + np.arange(len(cards))
        start = offsets(slots["size"][nodes])
        tables = Scaled(Weights(numbers), start, divide=False)
        slots["source"][nodes], slots["floor"][nodes] = start[:-1], tables.floors
        slots["active"][nodes] = np.minimum.reduceat(numbers, start[:-1]) < 1 - 1e-15  # a group's table is all ones
        slots["kind"][own_slot] = READOUT
        slots["source"][own_slot] = slots["sink"][own_slot] = places[:-1]
        links = np.stack([own_slot, np.arange(len(cards)), np.zeros_like(own_slot)], axis=1)
        job = Job(program.placed(int(places[-1]), int(places[-1])), tables, links, own_slot, log_total)
        return cls(job, tree, problem.free)

    def size_among(self, variables: Ints) -> float:
        """The size of this tree if it had only these variables, which bounds that of a tree made for them."""
        present = np.zeros(len(self.job.own_slot), np.bool_)
        present[variables] = True
        return restricted_size(self._tree.cards, self._tree.start, self._tree.variables, present[self._free])


def _listed(program: Program, tree: Tree, numbers: Floats) -> tuple[Program, Floats]:
    """The program and its tables with each sparse node reduced to one block of the entries that are not zero."""
    nodes, ports, slots = program.nodes, program.ports, program.slots
    start = offsets(slots["size"][: len(tree)])
    positive = numbers > 0
    counts, sizes = np.add.reduceat(positive, start[:-1], dtype=np.int64), np.diff(start)
    listed = (sizes > _LISTED_FROM) & (counts < _LISTED_DENSITY * sizes) & (counts < _MOST_LISTED)
    first_message, maps, length = len(slots) - len(tree), [program.maps], len(program.maps)
    renumbered: dict[int, Ints] = {}  # a message between two listed nodes drops its zeros too
    for i in np.flatnonzero(listed[tree.order]).tolist():
        n = int(tree.order[i])
        entries = np.flatnonzero(positive[start[n] : start[n + 1]])
        for p in range(nodes[i]["first"], nodes[i]["stop"]):
            s = int(ports[p]["slot"])
            positions = np.zeros(1, np.int64) if s == n else program.positions(i, p, entries)
            if s == first_message + n and slots[s]["above"] >= 0 and listed[slots[s]["above"] - first_message]:
                used = np.bincount(positions, minlength=slots[s]["size"]) > 0
                renumbered[s], slots[s]["size"] = np.cumsum(used) - 1, used.sum()
            if slots[s]["kind"] == MESSAGE and s in renumbered:
                positions = renumbered[s][positions]
            ports[p] = (s, len(entries) if s == n else 1, 1, length, length + len(positions))
            maps.append(np.append(positions, 0).astype(np.uint32))
            length += len(maps[-1])
        nodes[i]["inner"], nodes[i]["blocks"], nodes[i]["summed"], slots[n]["size"] = len(entries), 1, 1, len(entries)
    return replace(program, maps=np.concatenate(maps)), numbers[positive | np.repeat(~listed, sizes)]
