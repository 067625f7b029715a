"""Running a program on one case, with threads and progress where it is large."""

from __future__ import annotations

import math
from itertools import groupby
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.parallel import thread_map
from pgmbridge.core.progress import progress
from pgmbridge.inference.junction.contraction import CONDITION, DOWN, DOWN_LOG, UP, UP_LOG, UP_MAX, TreeArrays, contract
from pgmbridge.inference.junction.potentials import ScaledTables
from pgmbridge.inference.junction.program import Segment, TreeProgram
from pgmbridge.inference.junction.sweeps import activate, enter, finish, prepare, sweep

_ROUND = 100_000_000  # entries between chances for Python to see Ctrl-C


class LoadedTree(NamedTuple):
    """A program with its numbers.

    Attributes:
        links: How a case's values enter the tables; see `sweeps.enter`.
        marginal_of: The table that is each variable's marginal, where soft evidence enters; -1 if it has none.
        log_scale: The log of what has been divided out of the potentials.
    """

    program: TreeProgram
    potentials: ScaledTables
    links: Ints
    marginal_of: Ints
    log_scale: float


class TreePropagation:
    """The working memory for one tree. One thread uses it at a time, for one case after another."""

    def __init__(self, tree: LoadedTree) -> None:
        self.tree = tree
        program = tree.program
        structure = program.cliques, program.operands, program.maps, np.empty_like(program.tables)
        self.space = TreeArrays(*structure, tree.potentials.linear, *map(np.empty, program.room))
        self.results = self.space.sinks[: program.results]
        self._spare_sinks: Floats | None = None
        self._in_logs = False
        self._log_scale = 0.0

    def use_logs(self, in_logs: bool) -> None:
        """Choose between the potentials' logs and their plain numbers."""
        if in_logs != self._in_logs:
            potentials = self.tree.potentials
            self.space = self.space._replace(potentials=potentials.logs if in_logs else potentials.linear)
            self._in_logs = in_logs

    def start(self, values: Floats, soft: dict[int, Floats], wanted: range, in_logs: bool = False) -> float:
        """Take in a case, and return how many entries its evidence and the wanted tables make the passes touch."""
        self.use_logs(in_logs)
        self._case = values, soft, wanted
        self._log_scale = 0.0
        space = self.space
        work = enter(space, self.tree.program.tables, self.tree.links, values, (wanted.start, wanted.stop), in_logs)
        for variable, weights in soft.items():
            t = int(self.tree.marginal_of[variable])
            top = weights.max() or 1.0
            with np.errstate(divide="ignore", under="ignore"):
                scaled = np.log(weights) - math.log(top) if in_logs else weights / top
                space.tables[t]["least"] = weights.min(where=weights > 0, initial=top) / top
            space.sources[space.tables[t]["source"] :][: len(weights)] = scaled
            self._log_scale += math.log(top)
            work += activate(space.tables, t)
        return work

    def collect(self) -> float:
        """The upward pass, in logs if it must be. Returns the log of the case's weight, less the tree's `log_scale`."""
        total = self.run(UP_LOG if self._in_logs else UP)
        if math.isnan(total):
            self.start(*self._case, in_logs=True)
            total = self.run(UP_LOG)
        return total + self._log_scale

    def distribute(self) -> Floats:
        """The downward pass, after a `collect` that found some weight. The next case overwrites the results."""
        self.results.fill(0.0)
        self.run(DOWN_LOG if self._in_logs else DOWN)
        return self.results

    def run(self, operation: int) -> float:
        """One `sweep` over the whole tree."""
        segments = self.tree.program.segments
        if len(segments) == 1 and not segments[0].large:
            return sweep(self.space, operation, 0, segments[0].stop, 1.0)
        steps = [(operation, part) for part in segments] if operation in (UP, UP_LOG) else self._descent(operation)
        total = 0.0
        with progress("Exact inference", len(steps)) as advance:
            for step, (first, stop, large) in steps:
                total += self._large(step, first) if large else sweep(self.space, step, first, stop, 1.0)
                if not total > -math.inf:
                    break
                advance(1)
        return total

    def _descent(self, operation: int) -> list[tuple[int, Segment]]:
        """The steps of a downward pass. Each stage but the last has lost its local messages, and sends them again."""
        program = self.tree.program
        if (stages := program.stages) is None:
            return [(operation, segment) for segment in reversed(program.segments)]
        wanted = np.bincount(stages.stage, self.space.tables["wanted"][program.messages])
        steps = []
        for stage, run in groupby(reversed(program.segments), lambda segment: stages.stage[segment.first]):
            segments = list(run)
            if wanted[stage] and stage < stages.stage[-1]:
                steps += [(UP_LOG if self._in_logs else UP, s) for s in reversed(segments) if stages.local[s.first]]
            steps += [(operation, segment) for segment in segments]
        return steps

    def _large(self, operation: int, c: int) -> float:
        """`sweep` for one clique, on two threads."""
        clique = self.space.cliques[c]
        tables = self.space.tables[self.space.operands["table"][clique["first"] : clique["stop"]]]
        upward = operation in (UP, UP_LOG)
        if not tables[0]["active" if upward else "wanted"]:
            return 0.0
        written = tables[:1] if upward else tables[1:][tables[1:]["wanted"]]
        outputs = [slice(sink, sink + length) for sink, length in written[["sink", "length"]].tolist()]
        total = 0.0
        for step in [operation] if operation != UP_LOG else [UP_MAX] if clique["maximize"] else [UP_MAX, UP_LOG]:
            if not prepare(self.space, step, c, 1.0):
                return math.nan
            self._contract_in_halves(step, c, outputs, upward)
            total += finish(self.space, step, c)
        return total

    def _contract_in_halves(self, operation: int, c: int, outputs: list[slice], upward: bool) -> None:
        """There are two halves whatever the number of threads, so that sums are always grouped alike.

        They write to separate parts of a large message. Otherwise the second has its own sinks, if they are small.
        """
        _, _, inner, blocks, summed, _ = self.space.cliques[c].tolist()
        share = sum(output.stop - output.start for output in outputs) / (inner * blocks)
        apart = upward and share > 1 / 16
        private = not apart and share <= 1 / 2 and operation != CONDITION
        halves = [self.space, self.space._replace(block=np.empty(inner))] if apart else [self.space]
        if private:
            if self._spare_sinks is None:
                self._spare_sinks = np.empty_like(self.space.sinks)
            halves.append(self.space._replace(sinks=self._spare_sinks, block=np.empty(inner)))
            for output in outputs:
                self._spare_sinks[output] = -math.inf if operation == UP_MAX else 0.0
        unit = summed if apart else 1
        size = unit * math.ceil(min(blocks / len(halves), _ROUND / inner) / unit)

        def run(half: tuple[TreeArrays, int]) -> None:
            space, first = half
            contract(space, operation, c, first, min(first + size, blocks))

        for first in range(0, blocks, size * len(halves)):
            list(thread_map(run, list(zip(halves, range(first, blocks, size), strict=False))))
        combine = np.maximum if operation == UP_MAX else np.add
        for output in outputs if private else ():
            combine(self.space.sinks[output], halves[1].sinks[output], out=self.space.sinks[output])
