"""Running a program on one case after another, with threads and progress where it is large."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.parallel import for_ranges, over_ranges
from pgmbridge.core.progress import progress
from pgmbridge.inference.junction import sweeps
from pgmbridge.inference.junction.contraction import TreeArrays, backward, backward_in_logs, forward, forward_in_logs
from pgmbridge.inference.junction.potentials import Potentials
from pgmbridge.inference.junction.program import NODE, Segment, TreeProgram


class LoadedTree(NamedTuple):
    """A program with its numbers.

    Attributes:
        links: How a case's values enter the tables; see `sweeps.Inlets`.
        marginal_of: The table that is each variable's marginal, where soft evidence enters, if it has one.
        likelihoods: How many entries the marginals have in all.
        results: How many entries the results have.
        log_scale: The log of what has been divided out of the potentials.
        needs_logs: Whether that division has lost some of their plain numbers.
    """

    program: TreeProgram
    potentials: Potentials
    links: Ints
    marginal_of: Ints
    likelihoods: int
    results: int
    log_scale: float
    needs_logs: bool


class TreePropagation:
    """The working memory for one tree, which keeps the tables of the last case. One thread uses it at a time."""

    def __init__(self, tree: LoadedTree, in_logs: bool = False) -> None:
        self.tree = tree
        self.in_logs = in_logs or tree.needs_logs
        program = tree.program
        potentials = tree.potentials.logs if self.in_logs else tree.potentials.linear
        likelihoods = np.ones(tree.likelihoods + 1)
        self.results = np.zeros(tree.results)
        working = map(np.empty, program.room)
        nodes = program.nodes.view(np.uint8).copy().view(NODE)  # NumPy would copy records a field at a time
        self.space = TreeArrays(nodes, program.maps, potentials, likelihoods, self.results, *working)
        self.inlets = sweeps.Inlets(tree.links, program.leaf_of, np.full(len(tree.links), -1))
        self._softened: dict[int, Floats] = {}

    def use_logs(self) -> None:
        """Go over to logs, for this case and the later ones."""
        self.in_logs = True
        self.space = self.space._replace(potentials=self.tree.potentials.logs)
        self.space.nodes["stale"] = True

    def start(self, values: Floats, soft: dict[int, Floats], wanted: range) -> float:
        """Take in a case, and return the predicted time of its passes."""
        if self.tree.program.is_shared:
            self.space.nodes["stale"] = True
        for variable, weights in self._softened.items():
            self._soften(variable, np.ones_like(weights))
        self._softened = soft
        seconds = sweeps.enter(self.space, self.inlets, values, (wanted.start, wanted.stop))
        if not soft:
            return seconds
        for variable, weights in soft.items():
            self._soften(variable, weights)
        return sweeps.enter(self.space, self.inlets, values, (wanted.start, wanted.stop))  # marks the paths from those

    def _soften(self, variable: int, weights: Floats) -> None:
        leaf = self.space.nodes[self.inlets.leaf_of[self.tree.marginal_of[variable]]]
        self.space.likelihoods[leaf["source"] :][: len(weights)] = weights
        leaf["stale"] = True

    def collect(self, may_use_logs: bool = True) -> float:
        """The upward pass, in logs if it must be. Returns the log of the case's weight, less the tree's `log_scale`."""
        total = self._collect(self.tree.program.segments)
        if math.isnan(total) and may_use_logs:
            self.use_logs()
            total = self._collect(self.tree.program.segments)
        return total

    def _collect(self, segments: list[Segment]) -> float:
        if self.tree.program.is_brief:
            return sweeps.collect(self.space, 0, segments[0].stop, self.in_logs, True)
        total = 0.0
        with progress("Exact inference", len(segments)) as advance:
            for first, stop, large in segments:
                if large and self.space.nodes[first]["stale"]:
                    self._forward_on_threads(first)
                total += sweeps.collect(self.space, first, stop, self.in_logs, not large)
                if not total > -math.inf:
                    break
                advance(1)
        return total

    def distribute(self) -> Floats:
        """The downward pass, after a `collect` that found some weight. The next case overwrites the results."""
        self.results.fill(0.0)
        segments = self.tree.program.segments
        if self.tree.program.is_brief:
            sweeps.distribute(self.space, 0, segments[0].stop, self.in_logs, True, 1.0)
            return self.results
        nodes = self.space.nodes
        stages = self.tree.program.stages
        with progress("Exact inference", len(segments)) as advance:
            for first, stop, large in reversed(segments):
                if stages and stop < len(nodes) and stages.stage[first] < stages.stage[stop]:
                    within = stages.stage == stages.stage[first]  # a later stage has overwritten its local tables
                    nodes["stale"] = within & stages.local & nodes["wanted"][within].any()
                    self._collect([segment for segment in segments if within[segment.first]])
                sweeps.distribute(self.space, first, stop, self.in_logs, not large, 1.0)
                if large and nodes[first]["wanted"]:
                    self._backward_on_threads(first)
                advance(1)
        return self.results

    def _forward_on_threads(self, t: int) -> None:
        node = self.space.nodes[t]
        run = forward_in_logs if self.in_logs else forward

        def piece(first: int, stop: int) -> None:
            run(self.space._replace(row=np.empty_like(self.space.row)), t, first, stop)

        for_ranges(piece, int(node["rows"]), float(node["terms"] * (node["width"] + 8)), "Exact inference")

    def _backward_on_threads(self, t: int) -> None:
        """The pieces write to separate parts of the left operand's gradient. Each has its own copy of the right's."""
        node = self.space.nodes[t]
        right = self.space.nodes[node["right"]]
        rows = int(node["rows"])
        run = backward_in_logs if self.in_logs else backward
        in_right = self.space.maps[node["maps"] + 2 * rows :]
        span = node["terms"] * (node["width"] if node["step"] else 1)

        def piece(first: int, stop: int) -> tuple[slice, Floats]:
            of_right = np.zeros(right["entries"] if right["wanted"] or self.in_logs else 0)
            run(self.space._replace(row=np.empty_like(self.space.row)), t, first, stop, of_right)
            return slice(in_right[first], in_right[stop - 1] + span), of_right

        work = float(node["terms"] * (node["width"] + 8))
        for written, of_right in over_ranges(piece, rows, work, "Exact inference", int(node["columns"])):
            if right["wanted"]:
                self.space.gradients[right["gradient"] :][written] += of_right[written]
