"""A model's questions about independence: those that its structure answers, and the one that its numbers do."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pgmbridge import graphs
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.errors import InvalidQuery, listing
from pgmbridge.core.evidence import Evidence, Given, Likelihood
from pgmbridge.core.variables import Names
from pgmbridge.graphs.circuits import CircuitSkeleton
from pgmbridge.graphs.context import in_context
from pgmbridge.graphs.skeleton import IndependenceQuestion, Separable, Skeleton, skeleton_of
from pgmbridge.graphs.trails import Separation, answer

if TYPE_CHECKING:
    from pgmbridge.models.model import Model


def is_implied(model: Model, a: Names, b: Names, given: Names | Given, context: Given) -> bool:
    """Whether the structure separates `a` from `b`."""
    question = _question(model, a, b, given, context)
    return _skeleton_under(model, context).separates(question)


def separation(model: Model, a: Names, b: Names, given: Names | Given, context: Given, limit: int) -> Separation:
    """The verdict of `is_implied` with its trails, and with the edges that the context removes."""
    question = _question(model, a, b, given, context)
    reduced = _skeleton_under(model, context)
    result = answer(reduced, question, limit)
    if context is None:
        return result
    removed = graphs.added_edges(reduced, model) if isinstance(reduced, Skeleton) else []
    if removed and (whole := skeleton_of(model)).directed:
        removed = [(u, v) if whole.index[u] in whole.parents[whole.index[v]] else (v, u) for u, v in removed]
    return replace(result, context=_values_in(context), removed=tuple(removed))


def mutual_information(model: Model, a: Names, b: Names, given: Names | Given, context: Given) -> float:
    """In nats, from the joint posterior of `a`, `b` and those given variables that have no value."""
    question = _question(model, a, b, given, context)
    evidence = _values_in(given) | _values_in(context)
    averaged = [v for v in question.given if model.variables.names[v] not in evidence]
    targets = model.skeleton.named([*question.a, *question.b, *averaged])
    if numeric := [name for name in targets if not model.variables[name].states]:
        raise InvalidQuery(f"Mutual information needs discrete variables, unlike {listing(numeric)}.")
    shape = [math.prod(model.variables.cards[list(side)].tolist()) for side in (question.a, question.b)]
    joint = np.asarray(model.query(targets, evidence or None)).reshape([*shape, -1])
    with np.errstate(divide="ignore", invalid="ignore"):  # Σ P(a, b, c) log [P(a, b, c) P(c) / (P(a, c) P(b, c))]
        with_a, with_b, alone = (np.log(joint.sum(axes, keepdims=True)) for axes in (1, 0, (0, 1)))
        terms = joint * (np.log(joint) - with_a - with_b + alone)
    return max(float(terms[joint > 0].sum()), 0.0)


def _question(model: Model, a: Names, b: Names, given: Names | Given, context: Given) -> IndependenceQuestion:
    """A question about independence, checked, with the variables of the context among those that are given."""
    asked = model.skeleton.question(a, b, given)
    if context is None:
        return asked
    if not hasattr(context, "items") or any(isinstance(value, Likelihood) for _, value in context.items()):
        raise InvalidQuery(f"A context maps names to states, such as {{'rain': 'yes'}}, but it is {context!r}.")
    fixed = _by_position(model, context)
    observed = Evidence.of(model.variables, _values_in(given)).values
    if clash := [v for v in fixed if abs(observed[v] - fixed[v]) > 0]:
        raise InvalidQuery(f"`given` and `context` disagree about {listing(model.skeleton.named(clash))}.")
    sets = (list(model.skeleton.named(part)) for part in (asked.a, asked.b, [*asked.given, *fixed]))
    return model.skeleton.question(*sets)._replace(soft=asked.soft)


def _skeleton_under(model: Model, context: Given) -> Separable:
    """The skeleton, less the dependences that vanish in this context. None can cut an RBM's pairs further."""
    if context is None or isinstance(model.structure, Boltzmann):
        return model.skeleton
    if isinstance(model.structure, Circuit):
        return CircuitSkeleton(model.variables.names, model.structure, _by_position(model, context))
    return in_context(skeleton_of(model), model.structure, _by_position(model, context))


def _by_position(model: Model, context: Given) -> dict[int, float]:
    domain = model.variables
    return {domain.position(name): domain[name].encode(value) for name, value in _values_in(context).items()}


def _values_in(given: Any) -> dict[str, Any]:
    """The evidence in `given`; none if it only lists names."""
    return dict(given.items()) if hasattr(given, "items") else {}
