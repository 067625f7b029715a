"""Running Gibbs chains, and judging whether they have mixed."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.budget import require_memory
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.data import code_type
from pgmbridge.core.errors import InvalidQuery, listing
from pgmbridge.core.progress import progress
from pgmbridge.core.random import Seed, generator
from pgmbridge.inference.forward import draw_numbers
from pgmbridge.sampling.batches import LEAST_SWEEPS, Batches
from pgmbridge.sampling.convergence import error_bound
from pgmbridge.sampling.gibbs.chains import Chains, Style, count_visits, far_apart
from pgmbridge.sampling.gibbs.circuit_chains import CircuitChains
from pgmbridge.sampling.gibbs.layer_chains import LayerChains
from pgmbridge.sampling.gibbs.network_chains import NetworkChains
from pgmbridge.sampling.questions import Question
from pgmbridge.sampling.reports import Diagnostics
from pgmbridge.sampling.runs import PATIENCE, Goal, Run, Verdict, pursue, whole

MOST_RHAT = 1.05
_MOST_DRIFT = 1.5
_TRAPPED = 2.0  # an R-hat of the burn-in that calls for larger blocks
_PROOF = 10  # chains that met only late must go on for this many times as long
_CANDIDATES = 64  # starting states, of which the chains take those that are furthest apart after a few sweeps
_SETTLING = 8
_BURN_IN = 200
_GROUP = list | tuple | set | frozenset
_TRACE_SWEEPS, _TRACE_CELLS = 1000, 2**22


def posterior(
    question: Question,
    *,
    n: int | None = None,
    tolerance: float | None = None,
    seconds: float | None = None,
    chains: int | None = None,
    burn_in: int | None = None,
    blocks: Any = None,
    block_entries: int | None = None,
    seed: Seed = None,
) -> tuple[Floats, Diagnostics]:
    goal = Goal.of(n, tolerance, seconds)
    run = GibbsRun(question, goal, chains, burn_in, _style(question, blocks, block_entries), generator(seed))
    diagnostics = run.mix()
    return run.estimate(), diagnostics


def draws(
    question: Question,
    count: int,
    rng: np.random.Generator,
    *,
    chains: int | None = None,
    burn_in: int | None = None,
    thin: int = 1,
    blocks: Any = None,
    block_entries: int | None = None,
) -> tuple[NDArray[Any], Diagnostics]:
    """Every `thin`th sweep of each chain in turn. A few draws could not show that the chains mix, so they first run
    until they do, unless the user has set the burn-in."""
    goal, thin = Goal(tolerance=1.0, patience=PATIENCE), whole("thin", thin)
    run = GibbsRun(question, goal, chains, burn_in, _style(question, blocks, block_entries), rng)
    kept = -(-count // run.step)
    mixed = burn_in is not None or run.mix().converged
    cells = np.empty((len(question.variables), kept, run.step), code_type(question.variables.cards))
    with progress("Sampling", kept * thin) as advance:
        for done in range(0, kept * thin, run.piece // run.step):
            sweeps = min(run.piece // run.step, kept * thin - done)
            new = run.advance(sweeps * run.step)[:, -done % thin :: thin]
            cells[:, -(-done // thin) :][:, : new.shape[1]] = new.T
            advance(sweeps)
    verdict = run.judge()
    if verdict.problem and mixed and (burn_in is None or run.draws < run.least):
        pursue(run, goal if burn_in is None else Goal(draws=run.least))
        verdict = run.judge()
    cases = np.ascontiguousarray(cells.reshape(len(cells), -1)[:, :count])
    if question.dag is not None:
        draw_numbers(question.dag, cases, question.evidence, rng)
    return cases, run.report(verdict)


class GibbsRun(Run):
    """Chains that have been started and burnt in, and the counts of their states since."""

    def __init__(
        self, question: Question, goal: Goal, chains: Any, burn_in: Any, style: Style, rng: np.random.Generator
    ) -> None:
        self.question, structure = question, question.engine.structure
        most = 32 if isinstance(structure, Boltzmann) else 8  # a matrix product is cheaper per row with more rows
        self.step = int(min(max(goal.draws / 2500, 4), most)) if chains is None else whole("chains", chains)
        burn_in = None if burn_in is None else whole("burn_in", burn_in, 0)
        require_memory(64 * max(self.step, _CANDIDATES) * len(question.variables), f"Running {self.step:,} chains")
        self._goal, self._burn_in, self._rng, self.least = goal, burn_in, rng, 256 * self.step
        self._may_join = style == Style() and not isinstance(structure, Boltzmann)
        if self._adopt(self._new_chains(style)) > _TRAPPED:
            self._join_all()

    def mix(self) -> Diagnostics:
        """Pursue the goal. If that sets no limit on draws or time, chains that are stuck or fail get a second try."""
        if not self._may_join or self._goal.patience == math.inf:
            return pursue(self, self._goal)
        if (trial := pursue(self, replace(self._goal, draws=4 * self.least))).converged:
            return trial
        if self.judge().problem and self._join_all():
            return pursue(self, self._goal)
        diagnostics = pursue(self, self._goal)
        slow = diagnostics.problem and (self.judge().problem or 4 * (diagnostics.ess or 0) < self.draws)
        if slow and self._join_all():
            return pursue(self, self._goal)
        diagnostics.checkpoints[:0] = trial.checkpoints[:-1]
        return diagnostics

    def advance(self, draws: int) -> Ints:
        """Also returns the new states, with the axes (chain, sweep, variable)."""
        cells = self._chains.advance(draws // self.step)
        codes = self.question.codes(cells.T)
        room = min(_TRACE_SWEEPS, _TRACE_CELLS // (self.step * len(codes)) + 4) - self._batches.sweeps
        if room > 0:
            self._traces.append(codes[: cells.shape[2], :room].transpose(0, 2, 1).copy(order="K"))
        self._batches.add(np.ascontiguousarray(codes.T))
        self.draws += draws
        return cells

    def estimate(self) -> Floats:
        return self._batches.frequencies()

    def judge(self) -> Verdict:
        if self._batches.sweeps < LEAST_SWEEPS:
            problem = f"{self.draws:,} draws are too few to tell whether the chains mix. Raise `n`, or leave it out."
            return Verdict(1.0, math.nan, problem, LEAST_SWEEPS, rhat=math.nan)
        mixing, rhats, asked = self._batches.mixing(), self._batches.rhat(), self.question.asked
        ess, worst = float(mixing.ess[asked].min()), int(rhats.argmax())
        rhat, error = float(rhats[worst]), error_bound(mixing.standard_errors[asked], ess)
        verdict = Verdict(error, ess, standard_errors=mixing.standard_errors, rhat=rhat)
        if mixing.drift.max() > _MOST_DRIFT:
            self._apart_until = self.draws
        if rhat > MOST_RHAT:
            problem = f"The chains disagree on {self.question.describe(worst)} (R-hat {rhat:.3g})."
            shortfall = (rhat**2 - 1) / (MOST_RHAT**2 - 1)
        elif mixing.drift.max() > _MOST_DRIFT:
            column = self.question.describe(int(mixing.drift.argmax()))
            problem, shortfall = f"The chains have settled on different probabilities of {column}.", 4.0
        elif self.draws < _PROOF * self._apart_until:
            problem = f"The chains were still apart after {self._apart_until:,} draws, and may have met by chance."
            shortfall = _PROOF * self._apart_until / self.draws
        elif pinned := self._pinned():
            problem = f"No chain ever moved {listing(pinned, 3)}, which constraints tie to other variables."
            shortfall = math.inf
        else:
            return verdict
        if self._chains.doubtful.any():
            advice = "Tied variables are sampled apart; the method 'gibbs' joins them where it can, if given no blocks."
        else:
            advice = "Draw more, or use the method 'exact' or 'loopy'."
        return verdict._replace(problem=f"{problem} {advice}", shortfall=shortfall)

    def report(self, verdict: Verdict) -> Diagnostics:
        diagnostics, names = super().report(verdict), self.question.variables.names
        diagnostics.chains = self.step
        diagnostics.blocks = tuple(tuple(names[v] for v in block.tolist()) for block in self._chains.blocks)
        diagnostics.traces = np.concatenate(self._traces, axis=2) if self._traces else None
        return diagnostics

    def _join_all(self) -> bool:
        """Start again with every factor as a tie, if that leaves no group split. Says whether it did."""
        may_join, self._may_join = self._may_join, False
        if not may_join or (joined := self._new_chains(Style(all_tied=True))).doubtful.any():
            return False
        self._adopt(joined)
        self.how = f"Smaller blocks did not mix, so every factor counts as a tie. {self.how}"
        return True

    def _new_chains(self, style: Style) -> Chains:
        engine, count = self.question.engine, max(self.step, _CANDIDATES)
        kind = {Boltzmann: LayerChains, Circuit: CircuitChains}.get(type(engine.structure), NetworkChains)
        return kind(engine, self.question.evidence, style._replace(seconds=self._goal.seconds), count, self._rng)

    def _adopt(self, chains: Chains) -> float:
        """Choose among these chains and burn them in. Returns the largest R-hat of the burn-in's second half."""
        first, sizes = self.question.first, self.question.sizes
        self._chains, self.how, self._moved = chains, chains.how, np.zeros(chains.state.shape[1], np.bool_)
        self._batches, self._traces, self.draws = Batches(self.step, first, sizes), list[Ints](), 0
        self._apart_until = 0
        self.cost = chains.cost + 1.5e-9 * len(sizes) + 1e-8
        affordable = min(self._goal.patience, PATIENCE) / 8 / self.cost
        self._choose(0 if self._burn_in == 0 else min(_SETTLING, int(affordable / len(chains.state))))
        sweeps = min(_BURN_IN, int(affordable / self.step)) if self._burn_in is None else self._burn_in
        pilot = Batches(self.step, first, sizes)
        for codes in self._warm_up(sweeps, sweeps // 2):
            pilot.add(codes)
        return float(pilot.rhat().max()) if pilot.sweeps >= LEAST_SWEEPS else 1.0

    def _choose(self, sweeps: int) -> None:
        """Keep the chains that are furthest apart during these sweeps."""
        chains, question = self._chains, replace(self.question, targets=None)
        parts = [codes[..., : len(question.sizes)] for codes in self._warm_up(sweeps, sweeps // 4)]
        codes = np.concatenate(parts, axis=1) if parts else question.codes(chains.state[:, None].T).T
        visits = count_visits(codes, question.first, question.width)
        chains.state = chains.state[far_apart(visits, codes.shape[1], self.step)]

    def _warm_up(self, sweeps: int, skipped: int) -> Iterator[Ints]:
        """Sweeps that do not count, for a quarter of a time limit at most. Yields the codes of all but the first."""
        step = max(self.piece // len(self._chains.state), 1)
        with progress("Burning in", sweeps) as advance:
            for done in range(0, sweeps, step):
                if self._goal.elapsed > self._goal.seconds / 4:
                    break
                before = self._chains.state.copy()
                cells = self._chains.advance(min(step, sweeps - done))
                self._moved |= (cells != before[:, None]).any(axis=(0, 1))
                if done + cells.shape[1] > skipped:
                    yield np.ascontiguousarray(self.question.codes(cells[:, max(skipped - done, 0) :].T).T)
                advance(step)

    def _pinned(self) -> list[str]:
        """The variables whose chains agree only because none of them could move."""
        suspects, question = np.flatnonzero(self._chains.doubtful & ~self._moved), self.question
        stayed = self.estimate()[question.first[suspects] + self._chains.state[0, suspects]] == 1
        return [question.variables.names[v] for v in suspects[stayed].tolist()]


def _style(question: Question, blocks: Any, entries: Any) -> Style:
    if blocks is not None:
        if not isinstance(blocks, list | tuple) or not all(isinstance(block, _GROUP) for block in blocks):
            raise InvalidQuery(
                f"The option 'blocks' is a list of lists of names, such as [['a', 'b']], not {blocks!r}."
            )
        if entries is not None:
            raise InvalidQuery(
                "The option 'block_entries' limits the blocks that Gibbs chooses, so leave out 'blocks'."
            )
        blocks = [question.variables.positions(block) for block in blocks]
    return Style(blocks, None if entries is None else whole("block_entries", entries))
