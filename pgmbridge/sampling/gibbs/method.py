"""Gibbs sampling as a method: its options, and its marginals and rows."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.data import code_type
from pgmbridge.core.errors import InvalidQuery, listing
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.progress import progress
from pgmbridge.inference.approximate.diagnostics import Diagnostics
from pgmbridge.inference.approximate.options import whole
from pgmbridge.inference.approximate.question import Question
from pgmbridge.inference.circuit.draws import draw_numbers
from pgmbridge.sampling.gibbs.chains import Grouping
from pgmbridge.sampling.gibbs.run import GibbsRun
from pgmbridge.sampling.runs import PATIENCE, Goal, Sampler

if TYPE_CHECKING:
    import pandas as pd

Start: TypeAlias = "Mapping[str, Any] | Sequence[Mapping[str, Any]] | pd.DataFrame | None"


class SingleSiteGibbs(Sampler):
    """The textbook Gibbs sampler, one variable at a time. Near-deterministic factors can trap it.

    Args:
        chains: The number of chains. By default 4 to 8, by `n`, and up to 32 for an RBM.
        burn_in: The sweeps of each chain that do not count. By default 200. With 0, no search for modes is made either.
        start: Where the chains begin: a mapping from names to states, or a list or a DataFrame with one for each chain.
            Variables that it leaves out are drawn. Add `burn_in=0` to see the first sweeps from there.
        thin: For `sample`: keep one sweep in this many.
    """

    def __init__(
        self, question: Question, *, chains: int | None = None, burn_in: int | None = None, start: Start = None
    ) -> None:
        self._question = question
        self._chains = None if chains is None else whole("chains", chains)
        self._burn_in = None if burn_in is None else whole("burn_in", burn_in, 0)
        self._grouping = Grouping(blocks=())
        self._starts = _starts(question, start)
        if len(self._starts) > 1:
            if self._chains not in (None, len(self._starts)):
                raise InvalidQuery(
                    f"`start` has {len(self._starts)} cases, one for each chain, but `chains` is {chains}."
                )
            self._chains = len(self._starts)

    def draws(self, count: int, rng: np.random.Generator, *, thin: int = 1) -> tuple[NDArray[Any], Diagnostics]:
        """Every `thin`th sweep of each chain in turn. A few draws could not show that the chains mix, so they first run
        until they do, unless the user has set the burn-in."""
        question = self._question
        thin = whole("thin", thin)
        goal = Goal(tolerance=1.0, patience=PATIENCE)
        run = self._run(goal, rng)
        mixed = self._burn_in is not None or run.complete(goal).converged
        kept = -(-count // run.step)
        cells = np.empty((len(question.variables), kept, run.step), code_type(question.variables.cards))
        with progress("Sampling", kept * thin) as advance:
            for done in range(0, kept * thin, run.piece // run.step):
                sweeps = min(run.piece // run.step, kept * thin - done)
                new = run.advance(sweeps * run.step)[:, -done % thin :: thin]
                cells[:, -(-done // thin) :][:, : new.shape[1]] = new.T
                advance(sweeps)
        diagnostics = run.judge()
        if diagnostics.problem and mixed and (self._burn_in is None or run.draws < run.least):
            diagnostics = run.complete(goal if self._burn_in is None else Goal(draws=run.least))
        cases = np.ascontiguousarray(cells.reshape(len(cells), -1)[:, :count])
        if question.dag is not None:
            draw_numbers(question.dag, cases, question.evidence, rng)
        return cases, diagnostics

    def _run(self, goal: Goal, rng: np.random.Generator) -> GibbsRun:
        return GibbsRun(
            self._question, goal, self._grouping, rng, chains=self._chains, burn_in=self._burn_in, starts=self._starts
        )


class Gibbs(SingleSiteGibbs):
    """Gibbs sampling in which variables that near-deterministic factors couple are drawn together.

    A factor is near-deterministic if some of its variables can change the odds of another's states over 50 times. A
    group that is too costly to draw on every sweep may take in all that it is connected to. For that block the method
    amounts to exact sampling, and `diagnostics.how` says so. An RBM is drawn a layer at a time, and a large SPN as one
    block.

    Args:
        blocks: Your own lists of names to draw together, which may overlap. Other variables are drawn alone.
        block_entries: The most table entries that a block of the sampler's choice may visit in a sweep. By default
            4,096 and 16 for each variable, or any number for a block that one elimination serves throughout.
    """

    def __init__(
        self,
        question: Question,
        *,
        chains: int | None = None,
        burn_in: int | None = None,
        start: Start = None,
        blocks: Sequence[Collection[str]] | None = None,
        block_entries: int | None = None,
    ) -> None:
        super().__init__(question, chains=chains, burn_in=burn_in, start=start)
        if blocks is None:
            self._grouping = Grouping(entries=None if block_entries is None else whole("block_entries", block_entries))
            return
        groups = list | tuple | set | frozenset
        if not isinstance(blocks, list | tuple) or not all(isinstance(block, groups) for block in blocks):
            raise InvalidQuery(
                f"The option 'blocks' is a list of lists of names, such as [['a', 'b']], not {blocks!r}."
            )
        if block_entries is not None:
            raise InvalidQuery(
                "The option 'block_entries' limits the blocks that Gibbs chooses, so leave out 'blocks'."
            )
        self._grouping = Grouping([question.variables.positions(block) for block in blocks])


def _starts(question: Question, start: Any) -> list[Evidence]:
    """Each of the user's starts, as evidence that includes the question's own."""
    if start is None:
        return []
    cases = start.to_dict("records") if hasattr(start, "columns") else [start] if hasattr(start, "items") else start
    if not isinstance(cases, list | tuple) or not cases or not all(hasattr(case, "items") for case in cases):
        raise InvalidQuery(f"`start` maps names to states, or is a list of such mappings, not {start!r}.")
    starts = []
    for case in cases:
        own = Evidence.of(question.variables, case)
        names = np.array(question.variables.names, object)
        given = question.evidence.observed
        if (unfit := own.touched & ~given & (~own.observed | (question.variables.cards == 0))).any():
            raise InvalidQuery(
                f"`start` takes single states of discrete variables, so it cannot set {listing(names[unfit])}. "
                "Continuous variables and counts are summed out during a sweep."
            )
        if (clash := own.touched & given & (own.values != question.evidence.values)).any():
            raise InvalidQuery(f"`start` disagrees with the evidence on {listing(names[clash])}.")
        evidence, log_weight = question.evidence.fixing(np.flatnonzero(own.observed), own.values[own.observed])
        if log_weight == -np.inf:
            raise InvalidQuery("`start` has a state that the evidence rules out.")
        starts.append(evidence)
    return starts
