"""Batch optimisers for the numbers of a circuit. Each yields its start and then one iterate after another.

Zhao, Poupart and Gordon (2016) compare PGD, EG, SMA and EM (their CCCP). Zhao, Adel, Gordon and Amos (2016) give CVB.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, gammaln

from pgmbridge.core.arrays import Floats
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.errors import ImpossibleEvidence
from pgmbridge.learn.cases import Cases
from pgmbridge.learn.circuits.em import TINY, Parameters, Statistics
from pgmbridge.learn.em import Iterate

_HALVINGS = 40  # if no step this much shorter improves the objective, the ascent is over
_LONGEST_MOVE = 5.0  # in the log of a weight


class Slope(NamedTuple):
    """A log-likelihood per case and its gradient.

    Attributes:
        gain, loss: The derivative by the log of each weight is `gain - loss`, and neither is negative.
        mean, log_std: For each numeric leaf, the derivatives by its mean (or rate) and by its log standard deviation.
        flow: The share of the cases that pulls on each numeric leaf.
    """

    value: float
    gain: Floats
    loss: Floats
    mean: Floats
    log_std: Floats
    flow: Floats


class Likelihood:
    """The mean of log S(x) − log S(x without the targets). Where no targets are named, all variables are targets."""

    def __init__(self, parameters: Parameters, cases: Cases, targets: Sequence[int] | None = None) -> None:
        self.parameters = parameters
        self.cases = cases.total
        self.cells, self.counts, self.first = vars(cases.distinct()).values()
        self._rest = np.full((len(self.cells), 1), np.nan), np.array([self.cases])
        if targets is not None:
            self._rest = self.cells.copy(), self.counts
            self._rest[0][list(targets)] = np.nan

    def value(self, circuit: Circuit) -> float:
        whole, rest = (
            float((self.parameters.flow.log_weights(cells, circuit) * counts).sum())
            for cells, counts in ((self.cells, self.counts), self._rest)
        )
        return (whole - rest) / self.cases if whole > -math.inf else whole

    def statistics(self, circuit: Circuit) -> Statistics:
        """The E step on these cases."""
        return self.parameters.expect(circuit, self.cells, self.counts)

    def require_possible(self, circuit: Circuit, what: str) -> None:
        """Refuse data with a case that the circuit rules out, since no method would change that."""
        impossible = self.parameters.flow.log_weights(self.cells, circuit) == -math.inf
        if impossible.any():
            raise ImpossibleEvidence(
                f"Row {self.first[impossible][0]} of the {what} (counting from 0) has probability zero under this SPN, "
                "and learning keeps a weight of zero at zero. Leave the row out, or start from positive weights."
            )

    def slope(self, circuit: Circuit) -> Slope:
        """The value and the gradient, for a circuit whose categorical leaves are normalised."""
        p = self.parameters
        whole = self.statistics(circuit) * (1 / self.cases)
        rest = p.expect(circuit, *self._rest) * (1 / self.cases)
        shares = p.weights(circuit)
        shares[: p.tabled] = 0  # a leaf's probabilities are divided by their total, which pulls on each of them
        gain, loss = whole.counts + shares * p.totals(rest.counts), rest.counts + shares * p.totals(whole.counts)
        flow, first, second = (whole.moments - rest.moments).T
        variance = _variances(p, circuit)
        value = whole.log_weight - rest.log_weight if whole.log_weight > -math.inf else -math.inf
        return Slope(value, gain, loss, first / variance, second / variance - flow, (whole + rest).moments[:, 0])


def collapsed_variational(
    likelihood: Likelihood, circuit: Circuit, prior: float, smoothing: float
) -> Iterator[Iterate[Circuit]]:
    """Dirichlet posteriors β by the fixed point β ← α + flows, where α is `prior` times the weights, plus `smoothing`.

    The objective is the evidence lower bound, which the start does not have. Iterates hold the posterior means.
    Gaussian and Poisson leaves get point estimates, as in EM.
    """
    p, weights = likelihood.parameters, likelihood.parameters.weights(circuit)
    free, alpha = weights > 0, np.where(weights > 0, np.maximum(prior * weights + smoothing, TINY), 0.0)
    statistics = likelihood.statistics(circuit)
    yield Iterate(circuit, statistics.log_weight / statistics.cases, math.nan)
    while True:
        beta, params = alpha + statistics.counts, p.fit_leaves(circuit, statistics)
        totals = p.totals(beta)[free]
        logs = digamma(beta[free]) - digamma(totals)
        weights[free] = np.maximum(np.exp(logs), TINY)
        statistics = likelihood.statistics(p.circuit(weights, params))
        divergence = _log_beta(p, alpha) - _log_beta(p, beta) + ((beta - alpha)[free] * logs).sum()
        weights[free] = beta[free] / totals
        circuit = p.circuit(weights, params)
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
    likelihood: Likelihood, circuit: Circuit, rule: Rule, step: float, smoothing: float
) -> Iterator[Iterate[Circuit]]:
    """Gradient steps on unnormalised weights. A step that does not help is halved, and one that helps grows."""
    p, strength = likelihood.parameters, smoothing / likelihood.cases

    def assess(circuit: Circuit) -> tuple[Iterate[Circuit], Slope]:
        """Smoothing adds the log of each weight's share in its sum, as it does for EM."""
        slope, weights = likelihood.slope(circuit), p.weights(circuit)
        free = weights > 0
        shares = np.divide(weights, p.totals(weights), out=weights, where=free)
        iterate = Iterate(circuit, slope.value, slope.value + strength * np.log(np.maximum(shares[free], TINY)).sum())
        return iterate, slope._replace(gain=slope.gain + strength, loss=slope.loss + strength * shares * p.totals(free))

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
    weights[p.tabled :] /= p.totals(weights)[p.tabled :]
    # Numeric leaves follow the natural gradient, so that their steps do not depend on the units of the data.
    mean, std, reach = circuit.params[::2], circuit.params[1::2], step / (slope.flow + 1e-6)
    shifted = np.where(p.poisson, _scaled(mean, reach * slope.mean), mean + reach * slope.mean * std**2)
    return p.circuit(weights, p.moved(circuit, shifted, _scaled(std, reach * slope.log_std / 2)))


def _variances(p: Parameters, circuit: Circuit) -> Floats:
    return np.maximum(np.where(p.poisson, circuit.params[::2], circuit.params[1::2] ** 2), TINY)
