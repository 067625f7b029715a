"""The two textbook ways to bring evidence into ancestral sampling: weight each draw, or reject it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Bools, Floats
from pgmbridge.core.budget import format_count, settings
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import InvalidQuery, TooLarge, listing
from pgmbridge.core.evidence import Evidence
from pgmbridge.inference.approximate.diagnostics import Diagnostics
from pgmbridge.inference.approximate.question import Question
from pgmbridge.inference.circuit.draws import draw_numbers
from pgmbridge.sampling.ancestral import Ancestral, forward_proposal, reject
from pgmbridge.sampling.convergence import effective_draws
from pgmbridge.sampling.importance import ImportanceRun, Proposal, check_possible
from pgmbridge.sampling.runs import PATIENCE, Goal


class LikelihoodWeighting(Ancestral):
    """Likelihood weighting: observed variables keep their states, and a draw weighs their probability given their
    parents. `sample` gives the weights in the columns `weight` and `log_weight`, and other calls in `diagnostics`."""

    def __init__(self, question: Question) -> None:
        if not isinstance(question.engine.structure, Network):
            raise InvalidQuery(
                "Likelihood weighting draws from a network's tables, which an SPN or an RBM does not have. Convert the "
                "model to 'bn', or use the method 'ancestral' or 'rejection'."
            )
        super().__init__(question)

    def draws(self, count: int, rng: np.random.Generator) -> tuple[NDArray[Any], Diagnostics]:
        question = self._question
        proposal = forward_proposal(question.engine, question.evidence, rng)
        cells, logs = proposal.draw(count)
        if question.dag is not None:
            draw_numbers(question.dag, cells, question.evidence, rng)
        if not (ess := effective_draws(logs)):
            check_possible(question)
        return cells, Diagnostics(
            question.variables, how=proposal.how, draws=count, ess=ess, log_weights=logs, is_weighted=True
        )


class Rejection(Ancestral):
    """Rejection sampling: cases are drawn with no regard to the evidence, and those that disagree with it are dropped.
    `diagnostics.weights` has 1 for a draw that was kept and 0 for one that was not. For `sample`, `n` counts the rows
    that are kept, and for other calls the draws that are made."""

    def __init__(self, question: Question) -> None:
        variables = zip(question.variables.ordered, question.evidence.observed, strict=True)
        if exact := [variable.name for variable, is_seen in variables if is_seen and variable.kind == "continuous"]:
            raise InvalidQuery(
                f"No draw would ever equal the value given for the continuous {listing(exact)}. Give an interval, or "
                "use the method 'ancestral'."
            )
        super().__init__(question)

    def draws(self, count: int, rng: np.random.Generator) -> tuple[NDArray[Any], Diagnostics]:
        variables = self._question.variables
        prior = self._prior(rng)
        most = min(PATIENCE, settings.seconds) / prior.cost
        cases, tried, is_kept = reject(
            lambda size: self._judge(prior.draw(size)[0], rng), count, len(variables), most, most / 1000
        )
        if (kept := cases.shape[1]) < count:
            check_possible(self._question)
            raise TooLarge(
                f"Rejection has kept {kept:,} of {tried:,} draws, so {count:,} rows would take at least about "
                f"{format_count(count * (tried + 1) / (kept + 1))}. Use the method 'likelihood-weighting' or 'gibbs'."
            )
        how = f"Drawn with no regard to the evidence, and {kept:,} of {tried:,} kept."
        logs = np.where(is_kept, 0.0, -math.inf)
        return cases, Diagnostics(variables, how=how, draws=tried, ess=float(count), log_weights=logs)

    def _run(self, goal: Goal, rng: np.random.Generator, total_only: bool = False) -> ImportanceRun:
        prior = self._prior(rng)
        log_weight = sum(math.log(likelihoods.max() or 1) for likelihoods in self._question.evidence.soft.values())

        def draw(count: int) -> tuple[NDArray[Any], Floats]:
            cells, _ = prior.draw(count)
            return cells, np.where(self._judge(cells, rng)[1], log_weight, -math.inf)

        how = "Drawn with no regard to the evidence, and kept if they agree with it."
        advice = "The evidence is too unlikely for rejection sampling."
        return ImportanceRun(self._question, Proposal(draw, prior.cost, how, advice), total_only)

    def _prior(self, rng: np.random.Generator) -> Proposal:
        return forward_proposal(self._question.engine, Evidence.none(len(self._question.variables)), rng)

    def _judge(self, cells: NDArray[Any], rng: np.random.Generator) -> tuple[NDArray[Any], Bools]:
        """The cases with numbers in place of leaves, and which of them are kept.

        Soft evidence keeps a draw in proportion to its likelihood, so all that are kept weigh the largest likelihood.
        """
        evidence = self._question.evidence
        if self._question.dag is not None:
            cells = cells.copy()
            draw_numbers(self._question.dag, cells, Evidence.none(len(cells)), rng)
        is_kept = (cells[evidence.observed] == evidence.values[evidence.observed, None]).all(axis=0)
        for v, intervals in evidence.ranges.items():
            is_kept &= ((intervals[:, :1] <= cells[v]) & (cells[v] <= intervals[:, 1:])).any(axis=0)
        for v, likelihoods in evidence.soft.items():
            is_kept &= rng.random(cells.shape[1]) * likelihoods.max() < likelihoods[cells[v].astype(np.int64)]
        return cells, is_kept
