"""`tables=True`: a network of plain tables whose size is linear in that of an SPN, or of decision diagrams.

Other tools read only tables, and a diagram that is simply written out can be exponentially larger. So the route takes
the first of these forms that stays within `ENTRIES_PER_EDGE`.

| Source | Forms |
|---|---|
| An SPN | No hidden variables (`decided`); one per region (`regions`), or its diagrams written out if smaller |
| The diagrams of an SPN | Written out; any form of that SPN |
| Any other diagram | Written out; a chain (`core.chains`); one hidden variable per region |
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, TypeVar, cast

import numpy as np

from pgmbridge.converters.decided import decided_network
from pgmbridge.converters.regions import wire_circuit, wire_diagram
from pgmbridge.converters.relays import Wiring
from pgmbridge.converters.reread import Reread
from pgmbridge.converters.route import Forecast, Route, has_diagrams, require_discrete
from pgmbridge.converters.spn_to_bn import AddDiagrams, network_to_spn, numbered_normal_form
from pgmbridge.core.budget import format_count, require_memory
from pgmbridge.core.chains import SMALL_TABLE, chained, long_chains
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import Dag
from pgmbridge.core.diagrams import Network
from pgmbridge.core.evidence import no_distribution
from pgmbridge.core.factors import Factors
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.graphs.plan import Hypergraph
from pgmbridge.graphs.treewidth import width_bound
from pgmbridge.inference.simplification import sliced
from pgmbridge.models.bayesian import BayesianNetwork
from pgmbridge.models.model import Model
from pgmbridge.models.spn import SPN

ENTRIES_PER_EDGE = 40
"""The most table entries for each edge of the source. An entry of a leaf's table counts as an edge."""

_ENTRY_BYTES = 48
_WRITE_OUT = "Write the decision diagrams as tables."

M = TypeVar("M", bound=Model)


def with_tables(model: M) -> M:
    """The model as a file format or a library that has only tables needs it. It may gain latent variables."""
    if not has_diagrams(model):
        return model
    return cast(M, Tabulate(model, type(model)).run())


class Form(NamedTuple):
    """A product of plain tables, what made it, and the SPN's sums that each added variable stands for."""

    variables: Domain
    latent: Sequence[str]
    factors: Factors
    steps: list[str]
    sums: Sequence[tuple[int, ...]] = ()


class Tabulate(Route):
    """An SPN, or a network with diagrams, to plain tables."""

    def steps(self) -> list[str]:
        if self.source.kind in ("spn", self.target.kind):
            return self._form.steps
        return [*Reread(self.source, self.target).steps(), *self._form.steps]

    def forecast(self) -> Forecast:
        """The tables are linear in the source, so they are simply made and counted."""
        size = len(self._form.factors.weights)
        return Forecast(size, _ENTRY_BYTES * size)

    def run(self) -> Model:
        variables, latent, factors, *_ = self._form
        if self.target.kind != "bn":
            return self.target.from_structure(variables, Network(factors), latent)
        tables = replace(factors.take(np.argsort(factors.own)), log_scale=0.0)
        return self.target.from_structure(variables, Network(tables, directed=True), latent)

    @cached_property
    def width(self) -> int:
        """The width that a junction tree over the result faces."""
        return width_bound(Hypergraph.of(self._form.factors))

    def hidden_sums(self) -> Sequence[tuple[int, ...]]:
        return self._form.sums if self.source.kind == "spn" else ()

    @cached_property
    def _form(self) -> Form:
        require_discrete(self.source, "A table")
        return spn_tables(self.source) if self.source.kind == "spn" else _from_diagrams(self.source)


def _most_entries(dag: Dag) -> int:
    return ENTRIES_PER_EDGE * max(len(dag.child) + len(dag.tables), 1)


def spn_tables(spn: SPN) -> Form:
    """The first form of a discrete SPN that is small enough."""
    spn.check()
    circuit = spn.structure
    if circuit.log_partition == -math.inf:
        raise no_distribution()
    limit = _most_entries(circuit)
    if (decided := decided_network(circuit, limit)) is not None:
        step = "Read the sums that decide each variable as its table, given the variables that are decided above them."
        return Form(spn.variables, spn.latent, decided.tables.scaled(circuit.log_partition), [step])
    normal = numbered_normal_form(circuit)
    wiring = wire_circuit(normal, limit)
    if wiring.has_off and _may_be_within(normal, wiring.size):
        diagrams = AddDiagrams(spn, BayesianNetwork)
        model = cast(BayesianNetwork, diagrams.run())
        if model.structure.written_size <= wiring.size:
            factors = model.structure.tabulated().scaled(normal.log_scale)
            return Form(model.variables, model.latent, factors, [*diagrams.steps(), _WRITE_OUT], diagrams.hidden_sums())
    steps = ["Group the sums into regions, and give each a hidden variable whose state is the child that is taken."]
    if wiring.relays:
        steps.append("Pass the choice of a sum or a leaf from region to region through relay variables.")
    form = _wired(Form(spn.variables, spn.latent, Factors.of(circuit.cards, [], []), steps), wiring)
    return form._replace(factors=form.factors.scaled(normal.log_scale), sums=_sums_drawn(normal, wiring))


def _may_be_within(normal: Circuit, entries: float) -> bool:
    """Whether the SPN's diagrams could be written out in so many entries. The mean of the tables' logs is quick."""
    log_sizes = normal.scopes.size[normal.sums] @ np.log(np.diff(normal.start)[normal.sums])
    return log_sizes / len(normal.cards) <= math.log(entries)


def _sums_drawn(normal: Circuit, wiring: Wiring) -> list[tuple[int, ...]]:
    """For each added variable, the source's sums whose choice it holds."""
    number = dict(zip(normal.sums.tolist(), normal.at[normal.sums].tolist(), strict=True))
    added = (link for link in wiring.links if link.variable >= len(normal.cards) and wiring.cards[link.variable] > 1)
    return [tuple(sorted(number[node] for node in link.called if link.draws and node in number)) for link in added]


def _from_diagrams(model: Model) -> Form:
    network = model.structure
    assert isinstance(network, Network)
    assert network.diagrams is not None
    if network.written_size > SMALL_TABLE and (spn := network_to_spn(model)) is not None:
        if network.written_size > _most_entries(spn.structure):
            form = spn_tables(spn)
            return form._replace(steps=["Rebuild the SPN from the decision diagrams.", *form.steps])
        return Form(model.variables, model.latent, network.tabulated(), [_WRITE_OUT])
    diagrams = network.diagrams
    sizes = diagrams.table_sizes.copy()
    for d, chain in long_chains(diagrams).items():
        sizes[d] = chain.size(network.cards)
    large = {d: diagrams.take(np.array([d])) for d in np.flatnonzero((sizes > SMALL_TABLE) & ~diagrams.is_noisy)}
    wide = {d: diagram for d, diagram in large.items() if sizes[d] > _most_entries(diagram)}
    others = np.setdiff1d(np.arange(diagrams.count), list(wide))
    factors = chained(replace(network, diagrams=diagrams.take(others) if len(others) else None)).factors
    helpers = [range(card) for card in factors.cards[len(model.variables) :].tolist()]
    steps = [_WRITE_OUT]
    if helpers or wide:
        steps.append("Where a table would be large, read the parents one at a time through hidden variables.")
    form = _with_hidden(Form(model.variables, model.latent, factors, steps), ["H"] * len(helpers), helpers)
    for diagram in wide.values():
        form = _wired(form, wire_diagram(replace(diagram, cards=form.factors.cards), _most_entries(diagram)))
    return form


def _wired(form: Form, wiring: Wiring) -> Form:
    """The form with the tables and the hidden variables of a wiring that was planned over its variables."""
    require_memory(_ENTRY_BYTES * wiring.size, f"Plain tables with {format_count(wiring.size)} entries")
    added = range(len(form.variables), len(wiring.cards))
    cards = wiring.cards[added].tolist()
    states = [["off", *(f"s{k}" for k in range(card - 1))] if wiring.has_off else range(card) for card in cards]
    relays = set(wiring.relays)
    factors = replace(form.factors, cards=wiring.cards).times(wiring.factors())
    return _with_hidden(form._replace(factors=factors), ["R" if v in relays else "H" for v in added], states)


def _with_hidden(form: Form, stems: list[str], states: Sequence[Sequence[Hashable]]) -> Form:
    """The form with names for the further variables of its factors: each a stem and a number.

    Those with one state are left out. They say nothing, and pyAgrum refuses a BIF or NET file that has one.
    """
    is_constant = np.array([False] * len(form.variables) + [len(labels) == 1 for labels in states], np.bool_)
    factors = form.factors
    if is_constant.any():
        factors = sliced(factors.take(np.flatnonzero(~is_constant[factors.own])), np.where(is_constant, 0.0, np.nan))
        factors = factors.without(is_constant)
    fresh = {stem: iter(form.variables.fresh_names(stem, stems.count(stem))) for stem in set(stems)}
    kept = [(stem, labels) for stem, labels in zip(stems, states, strict=True) if len(labels) > 1]
    hidden = [Variable(next(fresh[stem]), tuple(labels)) for stem, labels in kept]
    latent = [*form.latent, *(variable.name for variable in hidden)]
    return form._replace(variables=Domain([*form.variables.ordered, *hidden]), latent=latent, factors=factors)
