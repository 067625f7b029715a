"""The labels around the edits that every kind of model has. `pgmbridge.edits` does the work."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar, cast

import numpy as np

from pgmbridge.core.arrays import Bools, Floats
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import ImpossibleEvidence, InvalidQuery, NotRepresentable, check_count, listing
from pgmbridge.core.evidence import Evidence, Given
from pgmbridge.core.mixture import Mixture
from pgmbridge.core.variables import Domain, Names, Variable
from pgmbridge.core.weights import as_floats
from pgmbridge.edits.circuits import reduce_circuit
from pgmbridge.edits.conditioning import condition_boltzmann, condition_network
from pgmbridge.edits.ranges import cut_leaves, even_cuts, range_labels
from pgmbridge.edits.summing import sum_out_network
from pgmbridge.inference.engine import Structure
from pgmbridge.models import queries

if TYPE_CHECKING:
    from pgmbridge.models.model import Model

AnyModel = TypeVar("AnyModel", bound="Model")


def condition(model: AnyModel, given: Given) -> AnyModel:
    """The work of `Model.condition`."""
    evidence = Evidence.of(model.variables, given)
    if evidence.ranges:
        ranged = listing(model.variables.names[v] for v in evidence.ranges)
        raise NotRepresentable(f"No leaf holds {ranged} cut off at a range. Pass the range as `given` to each query.")
    gone = _leaving_some(evidence.observed)
    structure: Structure = model.structure
    try:
        if isinstance(structure, Circuit):
            return _over_the_rest(model, gone, reduce_circuit(_valid(model), evidence, gone))
        if isinstance(structure, Boltzmann):
            return _over_the_rest(model, gone, condition_boltzmann(structure, evidence))
        return _over_the_rest(model, gone, condition_network(structure, evidence))
    except ImpossibleEvidence:
        raise queries.impossible(given) from None


def sum_out(model: AnyModel, names: Names) -> AnyModel:
    """The work of `Model.sum_out`, for a network or an SPN."""
    gone = np.zeros(len(model.variables), np.bool_)
    gone[model.variables.asked(names)] = True
    _leaving_some(gone)
    if isinstance(model.structure, Network):
        return _over_the_rest(model, gone, sum_out_network(model.structure, gone))
    return _over_the_rest(model, gone, reduce_circuit(_valid(model), Evidence.none(len(gone)), gone))


def discretize(model: AnyModel, bins: int | Mapping[str, int | Sequence[float]]) -> AnyModel:
    """The work of `Model.discretize`."""
    domain = model.variables
    numeric = [name for name, variable in domain.items() if not variable.states]
    cuts = {}
    for name, wanted in (bins if hasattr(bins, "items") else dict.fromkeys(numeric, bins)).items():
        if domain[name].states:
            raise InvalidQuery(f"Variable {name!r} is discrete already, so it cannot be cut into ranges.")
        cuts[domain.position(name)] = _cuts(model, name, wanted)
    if not cuts:
        return model
    variables = [Variable(v.name, range_labels(cuts[i])) if i in cuts else v for i, v in enumerate(domain.ordered)]
    structure = model.structure
    if isinstance(structure, Network) and structure.diagrams is not None:
        diagrams = cut_leaves(structure.diagrams, cuts)
        structure = Network(replace(structure.tables, cards=diagrams.cards), diagrams, structure.directed)
    else:
        structure = cut_leaves(_valid(model), cuts)
    return model.from_structure(Domain(variables), structure, model.latent)


def _cuts(model: Model, name: str, wanted: int | Sequence[float]) -> Floats:
    if not isinstance(wanted, Iterable):
        check_count("bins", wanted, least=2)
        return even_cuts(cast(Mixture, model.query(name)), wanted)
    cuts = as_floats(wanted, f"The cuts of {name!r}", InvalidQuery)
    if cuts.ndim != 1 or not len(cuts) or not np.isfinite(cuts).all() or (np.diff(cuts) <= 0).any():
        raise InvalidQuery(f"The cuts of {name!r} must be one or more finite numbers in rising order.")
    return cuts


def _valid(model: Model) -> Circuit:
    """An SPN's circuit. Its engine refuses one that is not complete and decomposable."""
    circuit = model.engine.structure
    assert isinstance(circuit, Circuit)
    return circuit


def _leaving_some(gone: Bools) -> Bools:
    if gone.all():
        raise InvalidQuery("That would leave a model with no variable. `log_partition` gives the number that is left.")
    return gone


def _over_the_rest(model: AnyModel, gone: Bools, structure: Structure) -> AnyModel:
    domain = model.variables.take(np.flatnonzero(~gone))
    return model.from_structure(domain, structure, [name for name in model.latent if name in domain])
