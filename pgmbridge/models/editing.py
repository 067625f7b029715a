"""The labels around the edits that every kind of model has. `pgmbridge.edits` does the work."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

import numpy as np

from pgmbridge.core.arrays import Bools
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import ImpossibleEvidence, InvalidQuery, NotRepresentable, listing
from pgmbridge.core.evidence import Evidence, Given
from pgmbridge.core.variables import Names
from pgmbridge.edits.circuits import reduce_circuit
from pgmbridge.edits.conditioning import condition_boltzmann, condition_network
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
    gone[model.variables.positions(names)] = True
    _leaving_some(gone)
    if isinstance(model.structure, Network):
        return _over_the_rest(model, gone, sum_out_network(model.structure, gone))
    return _over_the_rest(model, gone, reduce_circuit(_valid(model), Evidence.none(len(gone)), gone))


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
