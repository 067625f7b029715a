"""A model's numbers as the plain tables that text formats and other libraries hold."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import FormatError, NotRepresentable, listing
from pgmbridge.core.factors import Factors
from pgmbridge.core.weights import SAFE_LOG, Weights
from pgmbridge.extensions.decisions.diagram import InfluenceDiagram
from pgmbridge.io.drafts import Directed, Role
from pgmbridge.models.model import Model

_MAX_CONSTANTS = 10_000


def plain_factors(model: Model) -> Factors:
    """The same product of factors in plain numbers, with no diagram, logarithm or separate scale.

    A Bayesian network's come in the order of its variables. In other models a table that overflows is divided by a
    constant, and all constants follow as flat factors on the first variable, so the partition function is kept.
    """
    structure = model.structure
    for variable in model.variables.ordered:
        if not variable.states:
            raise FormatError(f"Tables cannot hold the {variable.kind} variable {variable.name!r}. A .pgmb file can.")
    if isinstance(structure, Boltzmann):
        factors = structure.factors()
    else:
        assert isinstance(structure, Network)
        factors = structure.tabulated()
        if structure.directed:
            factors = factors.take(structure.factor_of)
            return replace(factors, weights=Weights(plain(factors.weights)))
    if not factors.weights.fits:
        factors = _centered(factors)
    count = math.ceil(abs(factors.log_scale) / SAFE_LOG)
    if count > _MAX_CONSTANTS:
        raise FormatError(f"Plain numbers cannot hold the constant exp({factors.log_scale:.4g}). A .pgmb file can.")
    constant = np.full(factors.cards[0], math.exp(factors.log_scale / max(count, 1)))
    constants = Factors.of(factors.cards, [(0,)] * count, [constant] * count)
    return replace(factors, weights=Weights(plain(factors.weights)), log_scale=0.0).times(constants)


def covering(factors: Factors) -> Factors:
    """The factors followed by a flat one for each variable that is in none, where only factors declare variables."""
    alone = np.setdiff1d(np.arange(len(factors.cards)), factors.scope).tolist()
    return factors.weighted({v: np.ones(factors.cards[v]) for v in alone})


def plain(weights: Weights) -> Floats:
    """Weights as plain numbers, unless one would become zero or infinite."""
    if not weights.fits:
        extreme = max(weights.logs[weights.positive], key=abs)
        raise FormatError(f"Plain numbers cannot hold a weight of exp({extreme:.4g}). A .pgmb file can.")
    return weights.linear


class Declaration(NamedTuple):
    """A node of a Bayesian network or an influence diagram.

    Attributes:
        states: Empty for a utility.
        rows: Its table, with a row for each assignment of the parents. A utility has one column, and a decision none.
    """

    name: str
    role: Role
    states: tuple[Hashable, ...]
    parents: tuple[str, ...]
    rows: Floats


def declarations(model: Directed) -> list[Declaration]:
    """The nodes in the order of the model's variables."""
    diagram = model if isinstance(model, InfluenceDiagram) else InfluenceDiagram(model, {}, {})
    factors = plain_factors(diagram.network)
    parents = diagram.parents
    nodes = []
    for v, (name, variable) in enumerate(diagram.network.variables.items()):
        if name in diagram.decisions:
            nodes.append(Declaration(name, "decision", variable.states, parents[name], np.empty((0, 0))))
        else:
            rows = factors.table(v).reshape(-1, len(variable.states))
            nodes.append(Declaration(name, "chance", variable.states, parents[name], rows))
    for name, (scope, table) in diagram.utilities.items():
        nodes.append(Declaration(name, "utility", (), scope, table.reshape(-1, 1)))
    return nodes


def merged_factors(model: Model) -> list[tuple[list[str], Floats]]:
    """One table for each set of variables. A constant factor goes to the first variable."""
    factors = covering(plain_factors(model))
    merged: dict[frozenset[int], tuple[tuple[int, ...], Floats]] = {}
    for f, scope in enumerate(factors.scopes):
        scope, table = (scope, factors.table(f)) if scope else ((0,), np.full(factors.cards[0], factors.table(f)))
        order, product = merged.get(frozenset(scope), (scope, np.ones(())))
        try:
            with np.errstate(over="raise", under="raise"):
                merged[frozenset(scope)] = order, product * table.transpose([scope.index(v) for v in order])
        except FloatingPointError:
            names = listing(model.variables.names[v] for v in scope)
            raise NotRepresentable(f"The factors over {names} are too large or small for plain numbers.") from None
    return [([model.variables.names[v] for v in scope], table) for scope, table in merged.values()]


def row_texts(rows: Floats, separator: str = " ") -> Iterator[str]:
    """Each row in the fewest digits that read back as the same numbers."""
    for first in range(0, len(rows), 4096):
        for row in rows[first : first + 4096].tolist():
            yield separator.join(map(repr, row))


def _centered(factors: Factors) -> Factors:
    """Each table divided by the geometric mean of its largest and smallest positive entries."""
    logs = factors.weights.logs
    starts = factors.start[:-1]
    top = np.maximum.reduceat(logs, starts)
    bottom = np.minimum.reduceat(np.where(factors.weights.positive, logs, np.inf), starts)
    some = top > -np.inf
    middle = np.zeros(len(factors))
    middle[some] = top[some] / 2 + bottom[some] / 2
    weights = Weights(logs - np.repeat(middle, np.diff(factors.start)), in_logs=True)
    return replace(factors, weights=weights).scaled(float(middle.sum()))
