"""The labels around a model's edits. `pgmbridge.edits` changes the numbers, and here they get their variables."""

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
from pgmbridge.core.ranges import range_labels
from pgmbridge.core.variables import Domain, Names, Variable
from pgmbridge.core.weights import as_floats
from pgmbridge.edits import circuits, conditioning, ranges, summing
from pgmbridge.inference.engine import Structure
from pgmbridge.models.queries import impossible, valid_circuit

if TYPE_CHECKING:
    from pgmbridge.models.model import Model

SameKind = TypeVar("SameKind", bound="Model")


def conditioned(model: SameKind, given: Given) -> SameKind:
    """The posterior as a model without the observed variables."""
    evidence = Evidence.of(model.variables, given)
    if evidence.ranges:
        ranged = listing(model.variables.names[v] for v in evidence.ranges)
        raise NotRepresentable(f"No leaf holds {ranged} cut off at a range. Pass it as `given` to each query.")
    rest, latent = _without(model, evidence.observed)
    structure: Structure
    try:
        if isinstance(model.structure, Circuit):
            structure = circuits.reduce_circuit(valid_circuit(model), evidence, evidence.observed)
        elif isinstance(model.structure, Boltzmann):
            structure = conditioning.condition_boltzmann(model.structure, evidence)
        else:
            structure = conditioning.condition_network(model.structure, evidence)
    except ImpossibleEvidence:
        raise impossible(model.variables, given) from None
    return model.from_structure(rest, structure, latent)


def summed_out(model: SameKind, names: Names) -> SameKind:
    """The marginal of the other variables, for a network or an SPN."""
    gone = np.isin(np.arange(len(model.variables)), model.variables.asked(names))
    rest, latent = _without(model, gone)
    if isinstance(model.structure, Network):
        return model.from_structure(rest, summing.sum_out_network(model.structure, gone), latent)
    circuit = circuits.reduce_circuit(valid_circuit(model), Evidence.none(len(gone)), gone)
    return model.from_structure(rest, circuit, latent)


def discretized(model: SameKind, bins: int | Mapping[str, int | Sequence[float]]) -> SameKind:
    """The model with its numeric leaves cut into ranges."""
    numeric = [name for name, variable in model.variables.items() if not variable.states]
    wanted = bins if hasattr(bins, "items") else dict.fromkeys(numeric, bins)
    cuts = {model.variables.position(name): _cuts(model, name, own) for name, own in wanted.items()}
    if not cuts:
        return model
    cut = {v: Variable(model.variables.names[v], range_labels(own)) for v, own in cuts.items()}
    domain = Domain(cut.get(v, variable) for v, variable in enumerate(model.variables.ordered))
    if isinstance(model.structure, Network) and model.structure.diagrams is not None:
        diagrams = ranges.cut_leaves(model.structure.diagrams, cuts)
        network = Network(replace(model.structure.tables, cards=diagrams.cards), diagrams, model.structure.directed)
        return model.from_structure(domain, network, model.latent)
    return model.from_structure(domain, ranges.cut_leaves(valid_circuit(model), cuts), model.latent)


def _cuts(model: Model, name: str, wanted: int | Sequence[float]) -> Floats:
    if model.variables[name].states:
        raise InvalidQuery(f"Variable {name!r} is discrete already, so it cannot be cut into ranges.")
    if not isinstance(wanted, Iterable):
        check_count("bins", wanted, least=2)
        return ranges.even_cuts(cast(Mixture, model.query(name)), wanted)
    cuts = as_floats(wanted, f"The cuts of {name!r}", InvalidQuery)
    if cuts.ndim != 1 or not len(cuts) or not np.isfinite(cuts).all() or (np.diff(cuts) <= 0).any():
        raise InvalidQuery(f"The cuts of {name!r} must be one or more finite numbers in rising order.")
    return cuts


def _without(model: Model, gone: Bools) -> tuple[Domain, list[str]]:
    """The variables that an edit leaves, and those of them that are latent."""
    if gone.all():
        raise InvalidQuery("That would leave a model with no variable. `log_partition` gives the number left.")
    rest = model.variables.take(np.flatnonzero(~gone))
    return rest, [name for name in model.latent if name in rest]
