"""Starting Gibbs chains, running them, and judging whether they have mixed.

A run has converged if all of these hold.

- Every state of every variable has an R-hat of at most 1.05.
- The chains' batch means agree too (R-hat at most 1.5), which catches chains that have settled on nearby values. If an
  earlier check found them apart, the run has gone on for ten times as long.
- No coupled variable that is sampled apart from its group sat in one state in all chains without ever moving.
- With fewer than four chains, or with the user's starts, trial chains from other starts did not stay apart.

No diagnostic can see a mode that no chain reaches. So some chains start from the most unlike of many exact draws where
those are cheap, or else in the modes that `variational.modes` finds.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.budget import require_memory
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.errors import ImpossibleEvidence, InvalidQuery, listing
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.progress import progress
from pgmbridge.inference.approximate.diagnostics import Diagnostics
from pgmbridge.inference.approximate.question import Question
from pgmbridge.sampling.convergence import error_bound
from pgmbridge.sampling.gibbs.batches import LEAST_SWEEPS, Batches
from pgmbridge.sampling.gibbs.chains import Chains, Grouping, far_apart
from pgmbridge.sampling.gibbs.circuit_chains import CircuitChains
from pgmbridge.sampling.gibbs.layer_chains import LayerChains
from pgmbridge.sampling.gibbs.network_chains import NetworkChains
from pgmbridge.sampling.importance import check_possible
from pgmbridge.sampling.runs import PATIENCE, Goal, Run

_MOST_RHAT = 1.05
_MOST_DRIFT = 1.5
_TRAPPED = 2.0  # an R-hat of the burn-in
_PROOF = 10  # chains that met only late must go on for this many times as long
_CANDIDATES, _SETTLING = 64, 8  # starting states, and the sweeps after which those furthest apart are kept
_PILOTS = 4  # the fewest chains in a burn-in
_BURN_IN = 200
_TRACE_SWEEPS = 1000
_TRACE_CELLS = 2**22


class GibbsRun(Run):
    """Chains that have been started and burnt in, and the counts of their states since."""

    def __init__(
        self,
        question: Question,
        goal: Goal,
        grouping: Grouping,
        rng: np.random.Generator,
        *,
        chains: int | None,
        burn_in: int | None,
        starts: Sequence[Evidence],
    ) -> None:
        is_rbm = isinstance(question.engine.structure, Boltzmann)
        most = 32 if is_rbm else 8  # a matrix product is cheaper per row with more rows
        self.question = question
        self.step = chains or int(min(max(goal.draws / 2500, _PILOTS), most))
        self.least = 256 * self.step
        require_memory(64 * max(self.step, _CANDIDATES) * len(question.variables), f"Running {self.step:,} chains")
        self._goal = goal
        self._burn_in = burn_in
        self._rng = rng
        self._starts = [self._completed(start) for start in starts]
        self._may_join = grouping == Grouping() and not is_rbm
        self._start(self._new_chains(question, grouping))

    def complete(self, goal: Goal) -> Diagnostics:
        """Chains with the default blocks that have not mixed after a trial start again, once, with every factor counted
        as near-deterministic, if the blocks that this gives are within reach."""
        if self._may_join:
            self._may_join = False
            draws = goal.draws if goal.draws < 8 * self.least else 4 * self.least  # a short run is its own trial
            trial = super().complete(replace(goal, draws=draws, seconds=goal.seconds / 2))
            if trial.converged and (goal.tolerance is not None or self.draws >= goal.draws):
                return trial
            if not trial.converged and self._batches.sweeps >= LEAST_SWEEPS and not self.judge().converged:
                joined = self._new_chains(self.question, Grouping(all_coupled=True))
                if not joined.split.any():
                    self._start(joined)
                    self.how = f"Smaller blocks did not mix, so every factor counts as near-deterministic. {self.how}"
        return super().complete(goal)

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

    def judge(self) -> Diagnostics:
        names = self.question.variables.names
        blocks = tuple(tuple(names[v] for v in block.tolist()) for block in self._chains.blocks)
        found = self._diagnostics(error=1.0, ess=math.nan, rhat=math.nan, chains=self.step, blocks=blocks)
        found.traces = np.concatenate(self._traces, axis=2) if self._traces else None
        if self._batches.sweeps < LEAST_SWEEPS:
            found.problem = (
                f"{self.draws:,} draws are too few to tell whether the chains mix. Raise `n`, or leave it out."
            )
            self.shortfall = LEAST_SWEEPS
            return found
        mixing = self._batches.mixing()
        rhats = self._batches.rhat()
        found.rhat = float(rhats.max())
        found.ess = float(mixing.ess[self.question.asked].min())
        found.error = error_bound(mixing.standard_errors[self.question.asked], found.ess)
        found.standard_errors = mixing.standard_errors[self.question.shown]
        found.problem, self.shortfall = self._trouble(rhats, mixing.drift)
        if found.problem and self._chains.split.any():
            found.problem += (
                " Coupled variables are sampled apart; 'gibbs' joins them where it can, if given no blocks."
            )
        return found

    def _trouble(self, rhats: Floats, drift: Floats) -> tuple[str, float]:
        """Why the chains have not mixed, if so, and by what factor the draws must grow to mend that."""
        subject = "The chains" if self.step > 1 else "The two halves of the chain"
        describe = self.question.describe
        if drift.max() > _MOST_DRIFT:
            self._apart_until = self.draws
        if (rhat := float(rhats.max())) > _MOST_RHAT:
            problem = f"{subject} disagree on {describe(int(rhats.argmax()))} (R-hat {rhat:.3g})."
            return problem, (rhat**2 - 1) / (_MOST_RHAT**2 - 1)
        if drift.max() > _MOST_DRIFT:
            return f"{subject} have settled on different probabilities of {describe(int(drift.argmax()))}.", 4.0
        if self.draws < _PROOF * self._apart_until:
            problem = f"{subject} were still apart after {self._apart_until:,} draws, and may have met by chance."
            return problem, _PROOF * self._apart_until / self.draws
        if pinned := self._pinned():
            return f"No chain ever moved {listing(pinned, 3)}, which constraints couple to other variables.", math.inf
        if self._unseen:
            return (
                f"Trial chains from other starts stayed apart on {self._unseen} throughout the burn-in, so this run "
                "may have seen only one mode. Raise `burn_in`.",
                math.inf,
            )
        return "", 1.0

    def _pinned(self) -> list[str]:
        """The variables whose chains agree only because none of them could move."""
        suspects = np.flatnonzero(self._chains.split & ~self._moved)
        stayed = self.estimate()[self.question.first[suspects] + self._chains.state[0, suspects]] == 1
        return [self.question.variables.names[v] for v in suspects[stayed].tolist()]

    def _new_chains(self, question: Question, grouping: Grouping) -> Chains:
        kind = {Boltzmann: LayerChains, Circuit: CircuitChains}.get(type(question.engine.structure), NetworkChains)
        return kind(question, grouping._replace(seconds=self._goal.seconds), self._rng)

    def _completed(self, start: Evidence) -> Ints:
        """A state of every variable that agrees with one of the user's starts."""
        try:
            chains = self._new_chains(replace(self.question, evidence=start), Grouping(blocks=()))
            return np.vstack([chains.probable_starts(1, 0.0), chains.spread_starts(1)])[0]
        except ImpossibleEvidence:
            check_possible(self.question)
            raise InvalidQuery("`start` has probability zero under this model and the evidence.") from None

    def _start(self, chains: Chains) -> None:
        """Start these chains and burn them in.

        A run of very few chains, or from the user's starts, could not tell that it is trapped, so trial chains from
        other starts take part in the burn-in.
        """
        first, sizes = self.question.first, self.question.sizes
        self._chains = chains
        self.how = chains.how
        self.cost = chains.cost + costs.seconds(entries=1.5 * len(sizes), logs=1)
        self.draws = 0
        self.checkpoints = []
        self._batches = Batches(self.step, first, sizes)
        self._traces: list[Ints] = []
        self._moved = np.zeros(len(self.question.variables), np.bool_)
        self._apart_until = 0
        affordable = min(self._goal.patience, PATIENCE) / 8 / self.cost
        self._choose_starts(_PILOTS if self._starts else max(self.step, _PILOTS), affordable)
        if self._starts:
            chosen = np.broadcast_to(self._starts, (self.step, chains.state.shape[1]))
            chains.state = np.vstack([chosen.astype(chains.state.dtype), chains.state])
        sweeps = min(_BURN_IN, int(affordable / len(chains.state))) if self._burn_in is None else self._burn_in
        pilot = Batches(len(chains.state), first, sizes)
        for codes in self._warm_up(sweeps, sweeps // 2):
            pilot.add(codes)
        self._unseen = ""
        if len(chains.state) > self.step and pilot.sweeps >= LEAST_SWEEPS and pilot.rhat().max() > _TRAPPED:
            self._unseen = self.question.describe(int(pilot.rhat().argmax()))
        chains.state = chains.state[: self.step]

    def _choose_starts(self, count: int, affordable: float) -> None:
        """Up to half start in probable states, and the rest are those furthest apart after a few sweeps."""
        chains, goal = self._chains, self._goal
        candidates = max(count, _CANDIDATES)
        spread = chains.spread_starts(candidates)
        seconds = 0.0 if self._burn_in == 0 else min(1.0, goal.seconds / 8, goal.draws * self.cost / 6)
        probable = chains.probable_starts(candidates // 4, seconds)
        chains.state = np.vstack([probable, spread[len(probable) :]]).astype(spread.dtype)
        if count == candidates:
            return
        sweeps = 0 if self._burn_in == 0 else min(_SETTLING, int(affordable / candidates))
        parts = list(self._warm_up(sweeps, sweeps // 4)) or [self.question.codes(chains.state[:, None].T).T]
        variables = len(self.question.variables)
        columns = np.concatenate(parts, axis=1)[..., :variables] + self.question.first[:variables]
        chains.state = chains.state[far_apart(columns, count, kept=min(len(probable), count // 2))]

    def _warm_up(self, sweeps: int, skipped: int) -> Iterator[Ints]:
        """Sweeps that do not count, for a quarter of a time limit at most. Yields the codes of all but the first."""
        step = max(self.piece // len(self._chains.state), 1)
        with progress("Burning in", sweeps) as advance:
            for done in range(0, sweeps, step):
                if self._goal.elapsed > self._goal.seconds / 4:
                    break
                before = self._chains.state.copy()
                with self._goal.kernels():
                    cells = self._chains.advance(min(step, sweeps - done))
                self._moved |= (cells != before[:, None]).any(axis=(0, 1))
                if done + cells.shape[1] > skipped:
                    yield np.ascontiguousarray(self.question.codes(cells[:, max(skipped - done, 0) :].T).T)
                advance(step)
