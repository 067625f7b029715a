"""A network or an RBM given some evidence, as another over the variables that are not observed."""

from __future__ import annotations

import contextlib
import math
from dataclasses import replace

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, last_of
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.budget import settings
from pgmbridge.core.dag import TEST, DagBuilder, post_order
from pgmbridge.core.diagrams import MAXIMUM, Diagrams, Network, log_maximum
from pgmbridge.core.errors import InvalidModel, NotRepresentable, TooLarge
from pgmbridge.core.evidence import Evidence, impossible
from pgmbridge.core.factors import Factors
from pgmbridge.core.ordering import topological_order
from pgmbridge.edits.parts import followed, joined, joined_diagrams, taken, without_constants
from pgmbridge.graphs.elimination import plan_elimination
from pgmbridge.graphs.plan import Hypergraph, Plan
from pgmbridge.inference.approximate.reach import ancestors
from pgmbridge.inference.circuit.leaves import leaf_values
from pgmbridge.inference.conditionals import directed_form
from pgmbridge.inference.dispatch import network_engine
from pgmbridge.inference.simplification import sliced

_SMALL = 10_000  # entries that are worth spending to keep the arcs pointing as they did


def condition_network(network: Network, evidence: Evidence) -> Network:
    """The posterior. An undirected one keeps the weight of the evidence as its partition function."""
    observed = evidence.observed
    tables = replace(sliced(network.tables, np.where(network.cards > 0, evidence.values, np.nan)), cards=network.cards)
    diagrams = None if network.diagrams is None else _past_tests(network.diagrams, evidence.values)
    is_likelihood = observed[network.tables.own] if network.directed else np.zeros(len(tables), np.bool_)
    if diagrams is not None:
        is_likelihood = np.append(is_likelihood, observed[diagrams.targets])
    reduced = Network(tables, diagrams, network.directed)
    rest = taken(reduced, ~is_likelihood)
    likelihoods = _likelihoods(taken(reduced, is_likelihood), evidence).weighted(evidence.soft)
    if network.directed:
        return _absorbed(rest.without(observed), likelihoods.without(observed))
    product = Network(without_constants(rest.tables.times(replace(likelihoods, log_scale=0.0))), rest.diagrams)
    return _if_possible(product.without(observed))


def condition_boltzmann(machine: Boltzmann, evidence: Evidence) -> Boltzmann:
    """An observed unit that is on adds its weights to the other layer's biases, and soft evidence its log-odds."""
    biases = np.append(machine.visible_bias, machine.hidden_bias)
    log_scale = machine.log_scale
    for unit, weights in evidence.soft.items():
        if not weights.any():
            raise impossible()
        if not weights.all():
            raise NotRepresentable("An RBM cannot rule out a state. Observe the unit, or condition it as an 'mn'.")
        biases[unit] += math.log(weights[1]) - math.log(weights[0])
        log_scale += math.log(weights[0])
    count = len(machine.visible_bias)
    v, h = np.split(np.nan_to_num(evidence.values), [count])
    b, c = np.split(biases, [count])
    rows, columns = np.split(~evidence.observed, [count])
    weights = machine.weights
    log_scale += float(b @ v + c @ h + v @ weights @ h)
    return Boltzmann(weights[np.ix_(rows, columns)], (b + weights @ h)[rows], (c + v @ weights)[columns], log_scale)


def _absorbed(prior: Network, likelihoods: Factors) -> Network:
    """The Bayesian network in proportion to a prior times some likelihoods. Only their ancestors' tables change."""
    likelihoods = without_constants(likelihoods)
    if likelihoods.log_scale == -math.inf:
        raise impossible()
    changed = ancestors(prior, np.bincount(likelihoods.scope, minlength=len(prior.cards)) > 0)
    if not changed.any():
        return prior
    is_changed = changed[last_of(*prior.flat_scopes)]
    product = taken(prior, is_changed).tabulated().times(likelihoods)
    product = replace(product, cards=np.where(changed, prior.cards, 1))
    graph = Hypergraph.of(product)
    children_first = Plan.of(graph, np.array(topological_order(prior.parents)[::-1], np.int64))
    keeps_arcs = children_first.sizes.sum() <= _SMALL or children_first.size <= 2 * plan_elimination(graph).size
    try:
        posterior = directed_form(product, children_first if keeps_arcs else None).tables
    except InvalidModel:
        raise impossible() from None
    tables = replace(posterior.take(np.flatnonzero(changed)), cards=prior.cards)
    return joined(taken(prior, ~is_changed), Network(tables))


def _if_possible(network: Network) -> Network:
    """The network, unless its zeros leave it no weight. Where that is slow to tell, the first query will."""
    tables = network.tables
    if tables.log_scale == -math.inf:
        raise impossible()
    constraints = replace(network, tables=tables.take(np.flatnonzero(tables.has_zeros)))
    if len(constraints.tables):
        with contextlib.suppress(TooLarge), settings.using(seconds=min(settings.seconds, 1)):
            if network_engine(constraints).log_partition == -math.inf:
                raise impossible()
    return network


def _likelihoods(network: Network, evidence: Evidence) -> Factors:
    """The tables, and each diagram as a table of what it gives to the observed value of its own variable."""
    diagrams = network.diagrams
    if diagrams is None:
        return network.tables
    leaf_logs = leaf_values(diagrams, evidence).logs
    scopes = [diagrams.scope(d) for d in range(diagrams.count)]
    logs = [
        diagrams.table(d).logs[int(evidence.values[own]) :: diagrams.cards[own]]
        if diagrams.is_noisy[d]
        else leaf_logs[diagrams.leaf_table(d)]
        for d, (*_, own) in enumerate(scopes)
    ]
    return network.tables.times(Factors.from_logs(network.cards, [scope[:-1] for scope in scopes], logs))


def _past_tests(diagrams: Diagrams, values: Floats) -> Diagrams:
    """The diagrams with each test of an observed variable replaced by the branch that it takes."""
    parts = [_noisy_given(diagrams, d, values) for d in np.flatnonzero(diagrams.is_noisy).tolist()]
    if not diagrams.is_noisy.all():
        link = np.arange(len(diagrams))
        tests = np.flatnonzero((diagrams.kind == TEST) & ~np.isnan(values[diagrams.variable]))
        link[tests] = diagrams.child[diagrams.start[tests] + values[diagrams.variable[tests]].astype(np.int64)]
        link = followed(link)
        bypassed = replace(diagrams, child=link[diagrams.child].astype(np.int32))
        roots = link[diagrams.roots[~diagrams.is_noisy]]
        nodes = post_order(bypassed.start, bypassed.child, roots)
        first = np.append(0, np.flatnonzero(np.isin(nodes, roots)) + 1)
        parts.append(Diagrams(**bypassed.select(nodes)[0].arrays(), first=first))
    return joined_diagrams(parts)


def _noisy_given(diagrams: Diagrams, d: int, values: Floats) -> Diagrams:
    """A noisy-MAX whose observed causes have become part of its leak."""
    leak, causes, rows, states = diagrams.noisy_causes(d)
    own = int(diagrams.targets[d])
    is_free: Bools = np.isnan(values[causes])
    for k in np.flatnonzero(~is_free):
        leak = log_maximum(leak, rows[k][int(values[causes[k]])])
    builder = DagBuilder(diagrams.cards, in_logs=True)
    children = [builder.categorical(own, leak[states])]
    for k in np.flatnonzero(is_free):
        children.append(builder.node(TEST, [builder.categorical(own, row[states]) for row in rows[k]], causes[k]))
    if is_free.any():
        builder.node(MAXIMUM, children, diagrams.variable[diagrams.roots[d]], diagrams.at[diagrams.roots[d]])
    dag = builder.dag()
    return Diagrams(**dag.arrays(), first=np.array([0, len(dag)]))
