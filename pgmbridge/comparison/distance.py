"""How far apart two models are, over the variables that they share."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from pgmbridge.comparison.overlap import Side, escapes
from pgmbridge.core.arrays import Floats
from pgmbridge.core.budget import format_count, require_memory
from pgmbridge.core.display import counted
from pgmbridge.core.errors import InvalidQuery, TooLarge, check_choice, check_count, listing
from pgmbridge.core.random import Seed, generator
from pgmbridge.core.variables import Names
from pgmbridge.models.model import Model
from pgmbridge.models.queries import normalizable

_ALWAYS_EXACT, _MOST_EXACT, _MOST_WORK = 2**12, 2**22, 2e9  # assignments; and assignments times the models' size


@dataclass(frozen=True)
class Distance:
    """Divergences between two distributions. Those of Kullback and Leibler are in nats.

    Attributes:
        kl: KL(a ‖ b). It is infinite, for certain, if `a` was found to allow something that `b` rules out.
        reverse_kl: KL(b ‖ a).
        total_variation: The largest difference between the probabilities that the two give to one event.
        n: The number of draws from each model; 0 if the figures are exact.
        kl_error: The standard error of `kl`, and likewise for the other two.
        may_be_infinite: Which of "kl" and "reverse_kl" are finite on the draws, though the second model has zeros that
            could not all be checked. An event too rare to be drawn could still make them infinite.
    """

    variables: tuple[str, ...]
    kl: float
    reverse_kl: float
    total_variation: float
    n: int = 0
    kl_error: float = 0.0
    reverse_kl_error: float = 0.0
    total_variation_error: float = 0.0
    may_be_infinite: tuple[str, ...] = ()

    @property
    def exact(self) -> bool:
        return self.n == 0

    def __repr__(self) -> str:
        how = "exact" if self.exact else f"from {self.n:,} draws of each model, ± one standard error"
        lines = [f"Distance over {counted(len(self.variables), 'variable')} ({how})"]
        for name, title in ("kl", "KL(a ‖ b)"), ("reverse_kl", "KL(b ‖ a)"), ("total_variation", "total variation"):
            value = getattr(self, name)
            error = getattr(self, f"{name}_error")
            figure = f"{value:.6g}" if self.exact or value == math.inf else f"{value:.4g} ± {error:.2g}"
            caveat = ", unless a rare event makes it inf" if name in self.may_be_infinite else ""
            lines.append(f"{title:17}{figure}{caveat}")
        return "\n  ".join(lines)


def distance(
    a: Model, b: Model, over: Names | None = None, method: str = "auto", n: int = 10_000, seed: Seed = 0
) -> Distance:
    """The KL divergences and the total variation between two models of any kinds.

    States match by label, and one that a model lacks has probability zero there. Every method needs exact inference
    on both models.

    "auto" enumerates up to 4,096 assignments, and up to 4 million for small models. An error bar cannot cover an event
    too rare to be drawn, so the zeros of each model's tables are checked directly.

    Args:
        a: The first model.
        b: The second.
        over: The variables to compare. By default those that both have and neither calls latent.
        method: "exact" enumerates the assignments, "sample" takes exact draws from each model, and "auto" enumerates
            where that is quick.
        n: The number of draws from each model, where draws are taken.
        seed: Fixes those draws.

    Returns:
        The divergences, with their standard errors if they come from draws.

    Raises:
        InvalidQuery: If the models share no variable, or disagree on the kind of one.
        TooLarge: If exact inference on one of them does not fit the budget.

    Examples:
        >>> import pgmbridge as pb
        >>> fair, bent = (pb.BayesianNetwork({"coin": ["H", "T"]}, tables={"coin": [p, 1 - p]}) for p in (0.5, 0.75))
        >>> pb.distance(fair, bent)
        Distance over 1 variable (exact)
          KL(a ‖ b)        0.143841
          KL(b ‖ a)        0.130812
          total variation  0.25
    """
    check_choice("method", method, ("auto", "exact", "sample"))
    check_count("n", n, least=2)
    names = _shared(a, b, over)
    for model in a, b:
        normalizable(model.engine)  # no method can do without the partition function, so none is advised
    first = Side(a, b, names)
    second = Side(b, a, names)
    entries = max(first.entries, second.entries) if a.variables.cards[first.positions].all() else math.inf
    if method == "exact":
        if entries == math.inf:
            raise InvalidQuery("Only discrete variables can be enumerated. Use method='sample', or leave them out.")
        require_memory(100 * entries, f"Enumerating {format_count(entries)} assignments", "Use method='sample'.")
        return _exact(first, second)
    if method == "auto" and entries <= max(_ALWAYS_EXACT, min(_MOST_EXACT, _MOST_WORK / (1 + a.size + b.size))):
        with suppress(TooLarge):
            return _exact(first, second)
    return _estimated(first, second, int(n), generator(seed))


def _shared(a: Model, b: Model, over: Names | None) -> tuple[str, ...]:
    for model in a, b:
        if not isinstance(model, Model):
            raise InvalidQuery(f"A distance is between two models, but one is a {type(model).__name__}.")
    visible = set(b.visible)
    names = [name for name in a.visible if name in visible] if over is None else over
    if not (positions := a.variables.positions(names)):
        raise InvalidQuery(
            f"There is no shared variable to compare: one model has {listing(a.visible)}, and the other "
            f"{listing(b.visible)}. Latent variables count only if `over` names them."
        )
    return tuple(a.variables.names[i] for i in positions)


def _terms(ratios: Floats) -> tuple[Floats, Floats]:
    """What KL(p ‖ q) and the total variation are the means of under (p + q) / 2, as functions of log(p / q).

    The first is (p log(p / q) − p + q) / ((p + q) / 2). It is never negative, and is small where p is near q, so its
    mean over draws varies far less than that of the plain log ratio.
    """
    share = np.exp(-np.logaddexp(0, -ratios))
    lead = np.tanh(ratios / 2)
    return np.maximum(2 * (share * np.maximum(ratios, -1e300) - lead), 0), np.abs(lead)


def _exact(a: Side, b: Side) -> Distance:
    logs = (a.log_joint(), b.log_joint())
    divergences = []
    variation = 0.0
    for side, other, own, others in (a, b, *logs), (b, a, *logs[::-1]):
        possible = own > -np.inf
        mass = np.exp(own[possible])
        ratios = own[possible] - side.aligned(other, others)[possible]
        divergences.append(math.inf if ratios.max() == np.inf else max(float(mass @ ratios), 0.0))
        variation += float(mass @ _terms(ratios)[1]) / 2
    return Distance(a.names, divergences[0], divergences[1], min(variation, 1.0))


def _estimated(a: Side, b: Side, count: int, rng: np.random.Generator) -> Distance:
    ratios = np.stack([a.log_ratios(b, count, rng), -b.log_ratios(a, count, rng)])

    def mean(terms: Floats) -> tuple[float, float]:
        return float(terms.mean()), math.sqrt(terms.var(axis=1, ddof=1).sum() / count) / 2

    figures = []
    unsure = []
    for name, side, other, signed in ("kl", a, b, ratios), ("reverse_kl", b, a, -ratios):
        infinite = signed.max() == np.inf or escapes(side, other)
        figures.append((math.inf, 0.0) if infinite else mean(_terms(signed)[0]))
        if infinite is None:
            unsure.append(name)
    (kl, kl_error), (reverse, reverse_error), (variation, error) = *figures, mean(_terms(ratios)[1])
    return Distance(a.names, kl, reverse, variation, count, kl_error, reverse_error, error, tuple(unsure))
