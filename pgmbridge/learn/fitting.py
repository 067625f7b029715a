"""New numbers for a model of any kind, with its structure kept."""

from __future__ import annotations

import inspect
import pkgutil
from typing import Any, TypeVar

from pgmbridge.core.data import Data
from pgmbridge.core.errors import InvalidQuery, check_choice
from pgmbridge.core.jit import compiled_only
from pgmbridge.models.model import Model

M = TypeVar("M", bound=Model)

_LEARNERS = {
    "bn": "pgmbridge.learn.networks.conditionals:fit",
    "mn": "pgmbridge.learn.networks.potentials:fit",
    "fg": "pgmbridge.learn.networks.potentials:fit",
    "rbm": "pgmbridge.learn.boltzmann.training:fit",
    "spn": "pgmbridge.learn.circuits.fitting:fit",
}
"""Each is loaded only for its own kind of model."""


@compiled_only
def parameters(model: M, data: Data, method: str | None = None, **options: Any) -> M:
    """Fit the numbers of a model of any kind, and keep its structure.

    Missing cells and variables without a column are summed out.

    Args:
        model: The model, whose own numbers are the start. It is not changed.
        data: A DataFrame, a list of dicts or a two-dimensional array.
        method: For a Bayesian network, "mle" (the default), "dirichlet", "bdeu" or "em". For a Markov network or a
            factor graph, "mle". For an RBM, "pcd" (the default) or "cd". For an SPN, "em" (the default), "pgd"
            (projected gradient), "eg" (exponentiated gradient), "sma" (sequential monomial approximation) or "cvb"
            (collapsed variational inference).
        **options: Those of the model's kind. An RBM also takes the options of `rbm` that steer training.

    Other Parameters:
        valid (Data): Held-out rows. The result is the iterate that does best on them, and EM and an SPN's other methods
            stop after ten iterations without a new best. For an RBM they only add to the learning curve.
        weights (ArrayLike | str): How many rows each row stands for: a number per row, or the name of a column.
        seed (Seed): An integer or a NumPy generator, which fixes the result.
        iterations (int): At most this many: by default 200 for a Bayesian network, 500 for an undirected model and 100
            for an SPN.
        tolerance (float): Stop once iterations gain less than this many nats per row: by default 1e-6, or 1e-5 for an
            SPN. An undirected model stops once each entry's probability is this close to its share of the data.
        prior (float | Mapping): For a Bayesian network, the imaginary rows that "dirichlet" adds to each entry, or
            that "bdeu" spreads over each table: by default 1. It may map variables to numbers or to tables, which go by
            their labels. For "cvb", how many rows the starting weights of each sum are worth: by default 10.
        restarts (int): For a Bayesian network, further runs of EM from random numbers, of which one is kept only if it
            is clearly better. By default 4 if a variable is never observed, unless the method is "em".
        penalty (float): For an undirected model, half this times the sum of the squared logs of the entries is taken
            off the total log-likelihood. By default 0.
        targets (Names): For an SPN, maximise P(targets | the other variables) instead of the joint probability.
        start (str): For an SPN, "model" for its own numbers, or "random".
        place (bool): For an SPN, whether to first scatter equal siblings, and move leaves that are far from the data.
        smoothing (float): For an SPN, what is added to each count: by default 0.001 for EM and CVB, and otherwise 0.
        learning_rate (float): For an SPN, the first step size of a gradient method. By default 0.1.

    Returns:
        A model of the same kind, with the same variables. Its `history` is the learning curve, in nats per row.

    Raises:
        InvalidQuery: If a value is not one of its variable's, or an option does not suit the model or the method.
        ImpossibleEvidence: If a zero in an SPN or in an undirected model rules out a row.
        TooLarge: If exact inference in the model would not fit `pgmbridge.settings`.

    Examples:
        >>> import pgmbridge as pb
        >>> coin = pb.BayesianNetwork({"side": ["heads", "tails"]}, tables={"side": [0.5, 0.5]})
        >>> parameters(coin, [{"side": "heads"}] * 3 + [{"side": "tails"}]).table("side").tolist()
        [0.75, 0.25]
    """
    if not isinstance(model, Model):
        raise InvalidQuery(f"The first argument must be the model to fit, not a {type(model).__name__}.")
    fit = pkgutil.resolve_name(_LEARNERS[model.kind])
    for name in options:
        check_choice(f"{model.title} option", name, list(inspect.signature(fit).parameters)[2:])
    return fit(model, data, **options) if method is None else fit(model, data, method, **options)
