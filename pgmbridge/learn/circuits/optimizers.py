"""Batch optimisers for the numbers of a circuit. Each yields its start and then one iterate after another.

Zhao, Poupart and Gordon (2016) compare PGD, EG, SMA and EM (their CCCP). Zhao, Adel, Gordon and Amos (2016) give CVB.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, gammaln

from pgmbridge.core.arrays import Floats
from pgmbridge.core.binning import bin_cells
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.errors import ImpossibleEvidence
from pgmbridge.core.estimation import fit_leaves, step_leaves
from pgmbridge.core.leaves.bins import Bins
from pgmbridge.learn.cases import Cases
from pgmbridge.learn.circuits.parameters import TINY, Parameters, Statistics
from pgmbridge.learn.em import Iterate

_HALVINGS = 40  # if no step this much shorter improves the objective, the ascent is over
_LONGEST_MOVE = 5.0  # in the log of a weight


class Slope(NamedTuple):
    """A log-likelihood per case and its gradient.

    Attributes:
        gain, loss: The derivative by the log of each weight is `gain - loss`, and neither is negative.
        leaves: The statistics of the leaves over numbers, with the targets observed and without.
    """

    value: float
    gain: Floats
    loss: Floats
    leaves: tuple[Floats, Floats]


class CircuitObjective:
    """The mean of log S(x) − log S(x without the targets). Where no targets are named, all variables are targets.

    The circuit has a categorical leaf for each histogram, whose variables have these `bins`.

    Attributes:
        cases: The different cases, with those variables in bins.
    """

    def __init__(
        self, parameters: Parameters, cases: Cases, bins: Mapping[int, Bins], targets: Sequence[int] | None = None
    ) -> None:
        self.parameters = parameters
        cells, within = bin_cells(bins, cases.cells)
        self._outside = cases.rows[within == -math.inf]
        self.cases = cases.with_cells(cells).distinct()
        self._rest = Cases.of(np.full((len(cells), 1), np.nan), np.array([cases.total]))
        if targets is not None:
            self._rest = self.cases.with_cells(self.cases.cells.copy())
            self._rest.cells[list(targets)] = np.nan
            within = bin_cells({v: bins[v] for v in targets if v in bins}, cases.cells)[1]
        self._within = -math.inf if len(self._outside) else float(within @ cases.weights)

    def value(self, circuit: Circuit) -> float:
        whole, rest = (
            float((self.parameters.flow.log_weights(cases.cells, circuit) * cases.weights).sum())
            for cases in (self.cases, self._rest)
        )
        return (whole + self._within - rest) / self.cases.total if whole > -math.inf else whole

    def statistics(self, circuit: Circuit) -> Statistics:
        """The E step on these cases."""
        found = self.parameters.expect(circuit, self.cases.cells, self.cases.weights)
        return replace(found, log_weight=found.log_weight + self._within)

    def require_possible(self, circuit: Circuit, what: str) -> None:
        """Refuse data with a case that the circuit rules out, since no method would change that."""
        logs = self.parameters.flow.log_weights(self.cases.cells, circuit)
        if len(rows := np.append(self._outside, self.cases.rows[logs == -math.inf])):
            raise ImpossibleEvidence(
                f"Row {rows.min()} of the {what} (counting from 0) has probability zero under this SPN, and learning "
                "keeps a weight of zero at zero. Leave the row out, or start from positive weights."
            )

    def slope(self, circuit: Circuit) -> Slope:
        """The value and the gradient, for a circuit whose categorical leaves are normalised."""
        p = self.parameters
        whole = self.statistics(circuit) * (1 / self.cases.total)
        rest = p.expect(circuit, self._rest.cells, self._rest.weights) * (1 / self.cases.total)
        shares = p.weights(circuit)
        shares[: p.tabled] = 0  # a leaf's probabilities are divided by their total, which pulls on each of them
        gain = whole.counts + shares * p.totals(rest.counts)
        loss = rest.counts + shares * p.totals(whole.counts)
        value = whole.log_weight - rest.log_weight if whole.log_weight > -math.inf else -math.inf
        return Slope(value, gain, loss, (whole.leaves, rest.leaves))


def collapsed_variational(
    likelihood: CircuitObjective, circuit: Circuit, prior: float, smoothing: Floats
) -> Iterator[Iterate[Circuit]]:
    """Dirichlet posteriors β by the fixed point β ← α + flows, where α is `prior` times the weights, plus `smoothing`.

    The objective is the evidence lower bound, which the start does not have. Iterates hold the posterior means.
    Gaussian and Poisson leaves get point estimates, as in EM.
    """
    p = likelihood.parameters
    weights = p.weights(circuit)
    free = weights > 0
    alpha = np.where(free, np.maximum(prior * weights + smoothing, TINY), 0.0)
    statistics = likelihood.statistics(circuit)
    yield Iterate(circuit, statistics.log_weight / statistics.cases, math.nan)
    while True:
        beta = alpha + statistics.counts
        params = fit_leaves(circuit, statistics.leaves, p.least_std)
        expected_logs = digamma(beta[free]) - digamma(p.totals(beta)[free])
        weights[free] = np.maximum(np.exp(expected_logs), TINY)
        statistics = likelihood.statistics(p.circuit(weights, params))
        divergence = _log_beta(p, alpha) - _log_beta(p, beta) + ((beta - alpha)[free] * expected_logs).sum()
        circuit = p.circuit(p.normalized(beta), params)
        yield Iterate(circuit, likelihood.value(circuit), float(statistics.log_weight - divergence) / statistics.cases)


def _log_beta(p: Parameters, alpha: Floats) -> float:
    """The log of the normalising constants of all the Dirichlet distributions."""
    totals = np.bincount(p.owner, alpha)
    return float(gammaln(alpha[alpha > 0]).sum() - gammaln(totals[totals > 0]).sum())


Rule = Callable[[Floats, Floats, Floats, float], Floats]
"""New values for positive weights, from those weights, `Slope.gain`, `Slope.loss` and a step size."""


def _projected(weights: Floats, gain: Floats, loss: Floats, step: float) -> Floats:
    moved = weights + np.minimum(step * (gain - loss) / weights, 1e6)
    return np.where(moved > 0, moved, np.minimum(weights / 2, 0.01))


def _exponentiated(weights: Floats, gain: Floats, loss: Floats, step: float) -> Floats:
    return _scaled(weights, step * (gain - loss) / weights)


def _monomial(weights: Floats, gain: Floats, loss: Floats, step: float) -> Floats:
    return _scaled(weights, step * (gain - loss))


def _flow_ratio(weights: Floats, gain: Floats, loss: Floats, step: float) -> Floats:
    """With a step of 1 and no targets this is EM's update, so it is what "em" means where there are targets."""
    return _scaled(weights, step * np.log((gain + 1e-6) / (loss + 1e-6)))


def _scaled(weights: Floats, logs: Floats) -> Floats:
    return weights * np.exp(np.clip(logs, -_LONGEST_MOVE, _LONGEST_MOVE))


RULES: dict[str, Rule] = {"em": _flow_ratio, "pgd": _projected, "eg": _exponentiated, "sma": _monomial}


def ascent(
    likelihood: CircuitObjective, circuit: Circuit, rule: Rule, step: float, smoothing: Floats
) -> Iterator[Iterate[Circuit]]:
    """Gradient steps on unnormalised weights. A step that does not help is halved, and one that helps grows."""
    p = likelihood.parameters
    strength = smoothing / likelihood.cases.total

    def assess(circuit: Circuit) -> tuple[Iterate[Circuit], Slope]:
        """Smoothing adds the log of each weight's share in its sum, as it does for EM."""
        slope = likelihood.slope(circuit)
        shares = p.normalized(p.weights(circuit))
        iterate = Iterate(circuit, slope.value, slope.value + float(strength @ np.log(np.maximum(shares, TINY))))
        return iterate, slope._replace(gain=slope.gain + strength, loss=slope.loss + shares * p.totals(strength))

    iterate, slope = assess(circuit)
    growth = 3.0  # until a step has proved too long
    while True:
        yield iterate
        for _ in range(_HALVINGS):
            trial, trial_slope = assess(_stepped(p, iterate.model, slope, rule, step))
            if trial.objective > iterate.objective:
                iterate, slope = trial, trial_slope
                step *= growth
                break
            step /= 2
            growth = 1.3
        else:
            return


def _stepped(p: Parameters, circuit: Circuit, slope: Slope, rule: Rule, step: float) -> Circuit:
    weights = p.weights(circuit)
    free = weights > 0
    with np.errstate(over="ignore"):  # each rule limits its move
        weights[free] = np.clip(rule(weights[free], slope.gain[free], slope.loss[free], step), TINY, 1e100)
    weights[p.tabled :] = p.normalized(weights)[p.tabled :]
    return p.circuit(weights, step_leaves(circuit, *slope.leaves, step, p.least_std))
