"""The labels around a model's questions about structure and independence."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from pgmbridge import graphs
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import InvalidQuery, listing
from pgmbridge.core.evidence import Evidence, Given, Likelihood
from pgmbridge.core.variables import Domain, Names
from pgmbridge.graphs.circuits import CircuitSkeleton
from pgmbridge.graphs.context import in_context
from pgmbridge.graphs.plan import Hypergraph
from pgmbridge.graphs.skeleton import IndependenceQuestion, Separable, Skeleton, skeleton_of
from pgmbridge.graphs.trails import Separation, answer

if TYPE_CHECKING:
    import networkx as nx

    from pgmbridge.models.model import Model
    from pgmbridge.models.spn import SPN


def graph(model: Model) -> nx.Graph:
    """The work of `Model.graph`."""
    from pgmbridge.graphs import views  # loads NetworkX

    if isinstance(model.structure, Circuit):
        return views.circuit_graph(model.variables, model.latent, model.structure)
    return views.variable_graph(model.kind, model.variables, model.latent, model.structure, skeleton_of(model))


def skeleton(model: Model) -> Separable:
    """The work of `Model.skeleton`."""
    structure = model.structure
    found: Separable
    if isinstance(structure, Circuit):
        cast("SPN", model).check()  # an SPN that is not complete and decomposable implies nothing
        found = CircuitSkeleton(model.variables.names, structure)
    else:
        network = Network(structure.factors()) if isinstance(structure, Boltzmann) else structure
        hypergraph = Hypergraph(np.maximum(network.cards, 1), *network.flat_scopes)
        found = Skeleton(model.variables.names, hypergraph, network.directed)
    found.domain = model.variables
    return found


def skeleton_under(model: Model, context: Given) -> Separable:
    """The model's skeleton, less the dependences that vanish in this context."""
    structure = model.structure
    if context is None or isinstance(structure, Boltzmann):  # a context cannot cut an RBM's pairs further
        return model.skeleton
    fixed = _hard_values(model.variables, context)
    if isinstance(structure, Circuit):
        return CircuitSkeleton(model.variables.names, structure, fixed)
    return in_context(skeleton_of(model), structure, fixed)


def question(model: Model, a: Names, b: Names, given: Names | Given, context: Given) -> IndependenceQuestion:
    """A question about independence, checked, with the variables of the context among those that are given."""
    asked = model.skeleton.question(a, b, given)
    if context is None:
        return asked
    if not hasattr(context, "items") or any(isinstance(value, Likelihood) for _, value in context.items()):
        raise InvalidQuery(f"A context maps names to states, such as {{'rain': 'yes'}}, but it is {context!r}.")
    fixed = _hard_values(model.variables, context)
    observed = Evidence.of(model.variables, _as_evidence(given)).values
    if clash := [v for v in fixed if abs(observed[v] - fixed[v]) > 0]:
        raise InvalidQuery(f"`given` and `context` disagree about {listing(model.skeleton.named(clash))}.")
    sets = (list(model.skeleton.named(part)) for part in (asked.a, asked.b, [*asked.given, *fixed]))
    return model.skeleton.question(*sets)._replace(soft=asked.soft)


def why(model: Model, a: Names, b: Names, given: Names | Given, context: Given, limit: int) -> Separation:
    """The work of `Model.why`."""
    asked = question(model, a, b, given, context)
    reduced = skeleton_under(model, context)
    result = answer(reduced, asked, limit)
    if context is None:
        return result
    removed = graphs.added_edges(reduced, model) if isinstance(reduced, Skeleton) else []
    if removed and (whole := skeleton_of(model)).directed:
        removed = [(u, v) if whole.index[u] in whole.parents[whole.index[v]] else (v, u) for u, v in removed]
    return replace(result, context=_as_evidence(context), removed=tuple(removed))


def mutual_information(model: Model, a: Names, b: Names, given: Names | Given, context: Given) -> float:
    """Σ P(a, b, c) log [P(a, b, c) P(c) / (P(a, c) P(b, c))], where c is what `given` names without a value."""
    asked = question(model, a, b, given, context)
    evidence = _as_evidence(given) | _as_evidence(context)
    cards = model.variables.cards
    averaged = [v for v in asked.given if model.variables.names[v] not in evidence]
    groups = [[*asked.a], [*asked.b], averaged]
    targets = [v for group in groups for v in group]
    if unbounded := model.skeleton.named(v for v in targets if not cards[v]):
        raise InvalidQuery(f"Mutual information needs discrete variables, unlike {listing(unbounded)}.")
    joint = np.asarray(model.query(model.skeleton.named(targets), evidence or None))
    joint = joint.reshape([math.prod(cards[group].tolist()) for group in groups])
    with np.errstate(divide="ignore", invalid="ignore"):
        with_a, with_b, alone = (np.log(joint.sum(axes, keepdims=True)) for axes in (1, 0, (0, 1)))
        terms = joint * (np.log(joint) - with_a - with_b + alone)
    return max(float(terms[joint > 0].sum()), 0.0)


def _hard_values(domain: Domain, context: Given) -> dict[int, float]:
    """A context by position, checked."""
    return {domain.position(name): domain[name].encode(value) for name, value in _as_evidence(context).items()}


def _as_evidence(given: Any) -> dict[str, Any]:
    """The values in `given`; none if it only lists names."""
    return dict(given.items()) if hasattr(given, "items") else {}
