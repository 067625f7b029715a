"""Running a program on one case, with threads and progress where it is large."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.parallel import thread_map
from pgmbridge.core.progress import progress
from pgmbridge.inference.junction.contraction import CONDITION, DOWN, DOWN_LOG, UP, UP_LOG, UP_MAX, contract
from pgmbridge.inference.junction.potentials import Scaled
from pgmbridge.inference.junction.program import Program, Records, Segment
from pgmbridge.inference.junction.sweeps import enter, finish, prepare, sweep

_ROUND = 100_000_000  # entries between chances for Python to see Ctrl-C


@dataclass(frozen=True, eq=False)
class Job:
    """A program with its numbers.

    Attributes:
        links: How a case's values enter the slots; see `sweeps.enter`.
        own_slot: The readout slot of each variable, where soft evidence enters; -1 if it has none.
        log_scale: The log of what has been divided out of the tables.
    """

    program: Program
    tables: Scaled
    links: Ints
    own_slot: Ints
    log_scale: float


class Propagation:
    """The working memory of one job. One thread uses it at a time, for one case after another."""

    def __init__(self, job: Job) -> None:
        self.job, program = job, job.program
        self.slots = np.empty_like(program.slots)
        self.sources, self.sinks, self.buffer = (np.empty(size) for size in program.room)
        self.results = self.sinks[: program.results]
        self._spare: Floats | None = None
        self._in_logs, self._log_scale = False, 0.0

    def start(self, values: Floats, soft: dict[int, Floats], wanted: range, in_logs: bool = False) -> float:
        """Take in a case, and return the work that its evidence and the wanted slots add."""
        job, initial = self.job, self.job.program.slots
        self._case, self._in_logs, self._log_scale = (values, soft, wanted), in_logs, job.log_scale
        work = enter(initial, self.slots, job.links, values, self.sources, wanted.start, wanted.stop, in_logs)
        for variable, weights in soft.items():
            s, top = job.own_slot[variable], weights.max() or 1.0
            with np.errstate(divide="ignore", under="ignore"):
                scaled = np.log(weights) - math.log(top) if in_logs else weights / top
                self.slots[s]["floor"] = weights.min(where=weights > 0, initial=top) / top
            self.sources[initial[s]["source"] :][: len(weights)] = scaled
            self._log_scale += math.log(top)
            while s >= 0 and not (slot := self.slots[s])["active"]:
                slot["active"], s, work = True, slot["above"], work + slot["work"]
        return work

    def collect(self) -> float:
        """The upward pass, in logs if it must be. Returns the log of the case's weight."""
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

    def arguments(self, in_logs: bool) -> tuple[Records, Records, Ints, Records, Floats, Floats, Floats, Floats]:
        """The arrays that the kernels take first."""
        program, tables = self.job.program, self.job.tables.logs if in_logs else self.job.tables.linear
        return program.nodes, program.ports, program.maps, self.slots, tables, self.sources, self.sinks, self.buffer

    def run(self, operation: int) -> float:
        """One `sweep` over the whole tree."""
        program, arguments = self.job.program, self.arguments(self._in_logs)
        segments, total = program.segments, 0.0
        if len(segments) == 1 and not segments[0].large:
            return sweep(*arguments, operation, 0, len(program.nodes), 1.0)
        steps = (
            [(operation, segment) for segment in segments] if operation in (UP, UP_LOG) else self._descent(operation)
        )
        with progress("Exact inference", len(steps)) as advance:
            for step, (first, stop, large) in steps:
                total += self._large(step, first) if large else sweep(*arguments, step, first, stop, 1.0)
                if not total > -math.inf:
                    break
                advance(1)
        return total

    def _descent(self, operation: int) -> list[tuple[int, Segment]]:
        """The steps of a downward pass. Each stage but the last has lost its local messages, and sends them again."""
        program, steps = self.job.program, list[tuple[int, Segment]]()
        if (stages := program.stages) is None:
            return [(operation, segment) for segment in reversed(program.segments)]
        wanted = np.bincount(stages.stage, self.slots["wanted"][program.messages])
        for stage, run in groupby(reversed(program.segments), lambda segment: stages.stage[segment.first]):
            segments = list(run)
            if wanted[stage] and stage < stages.stage[-1]:
                steps += [(UP_LOG if self._in_logs else UP, s) for s in reversed(segments) if stages.local[s.first]]
            steps += [(operation, segment) for segment in segments]
        return steps

    def _large(self, operation: int, n: int) -> float:
        program = self.job.program
        node, total = program.nodes[n], 0.0
        slots = self.slots[program.ports["slot"][node["first"] : node["stop"]]]
        upward = operation in (UP, UP_LOG)
        if not slots[0]["active" if upward else "wanted"]:
            return total
        outputs = slots[:1] if upward else slots[1:][slots[1:]["wanted"]]
        state = (program.nodes, program.ports, self.slots, self.sources, self.sinks)
        for step in [operation] if operation != UP_LOG else [UP_MAX] if node["maximize"] else [UP_MAX, UP_LOG]:
            if not prepare(*state, step, n, 1.0):
                return math.nan
            self._contract(step, n, [slice(at, at + size) for at, size in outputs[["sink", "size"]].tolist()], upward)
            total += finish(*state, step, n)
        return total

    def _contract(self, operation: int, n: int, outputs: list[slice], upward: bool) -> None:
        """Contract a node in two lanes, whatever the number of threads, so that sums are always grouped alike.

        The lanes write to separate parts of a large message. Otherwise the second has its own sinks, if they are small.
        """
        _, _, inner, blocks, summed, _ = self.job.program.nodes[n].tolist()
        share = sum(output.stop - output.start for output in outputs) / (inner * blocks)
        apart = upward and share > 1 / 16
        private = not apart and share <= 1 / 2 and operation != CONDITION
        lanes = [self.sinks] * (2 if apart else 1)
        if private:
            self._spare = np.empty_like(self.sinks) if self._spare is None else self._spare
            lanes.append(self._spare)
            for output in outputs:
                lanes[1][output] = -math.inf if operation == UP_MAX else 0.0
        unit, inputs = summed if apart else 1, self.arguments(self._in_logs)[:6]
        size = unit * math.ceil(min(blocks / len(lanes), _ROUND / inner) / unit)

        def lane(work: tuple[Floats, int]) -> None:
            contract(*inputs, work[0], np.empty(inner), operation, n, work[1], min(work[1] + size, blocks))

        for first in range(0, blocks, size * len(lanes)):
            list(thread_map(lane, list(zip(lanes, range(first, blocks, size), strict=False))))
        for output in outputs if private else ():
            (np.maximum if operation == UP_MAX else np.add)(
                self.sinks[output], lanes[1][output], out=self.sinks[output]
            )
