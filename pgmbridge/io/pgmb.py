"""pgmbridge's own format, which holds every model exactly. docs/pgmb.md specifies it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import Dag
from pgmbridge.core.diagrams import Diagrams, Network
from pgmbridge.core.errors import InvalidModel
from pgmbridge.core.factors import Factors
from pgmbridge.core.files import PathLike
from pgmbridge.core.leaves import Poissons
from pgmbridge.core.variables import Domain, Variable, discrete
from pgmbridge.core.weights import Weights
from pgmbridge.io.archive import Arrays, read_archive, write_archive
from pgmbridge.io.checks import check_boltzmann, check_circuit, check_network
from pgmbridge.io.labels import MALFORMED, label_from_json, label_to_json
from pgmbridge.io.source import Source
from pgmbridge.models.bayesian import BayesianNetwork
from pgmbridge.models.markov import FactorGraph, MarkovNetwork
from pgmbridge.models.model import Model
from pgmbridge.models.rbm import RBM
from pgmbridge.models.spn import SPN

if TYPE_CHECKING:
    import pandas as pd

_CLASSES: dict[str, type[Model]] = {cls.kind: cls for cls in (BayesianNetwork, MarkovNetwork, FactorGraph, RBM, SPN)}
_EXTRA = "extra/"

Layout = dict[str, Any]
"""The fields of a structure that are stored, each with its type of number, or `Weights`."""

_DAG: Layout = {
    "kind": np.int8,
    "variable": np.int32,
    "start": np.int64,
    "child": np.int32,
    "at": np.int64,
    "tables": Weights,
    "params": np.float64,
}
_LAYOUTS: dict[str, Layout] = {
    "circuit": _DAG | {"weights": Weights},
    "diagrams": _DAG | {"first": np.int64},
    "factors": {"scope_start": np.int64, "scope": np.int64, "start": np.int64, "weights": Weights},
    "rbm": {"weights": np.float64, "visible_bias": np.float64, "hidden_bias": np.float64},
}


def load_checkpoint(path: PathLike) -> tuple[Model, Any, Arrays]:
    """A `.pgmb` file's model, and the state and arrays saved beside it: None and none if there were none."""
    source = Source(path)
    header, arrays = read_archive(source)
    try:
        model = _model(header, arrays)
    except InvalidModel as error:
        raise source.error(str(error), kind=InvalidModel) from None
    except MALFORMED as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise source.error(f"Its contents do not follow the .pgmb format: {cause}.") from None
    extra = {name.removeprefix(_EXTRA): array for name, array in arrays.items() if name.startswith(_EXTRA)}
    return model, header.get("state"), extra


def save_checkpoint(
    model: Model, path: PathLike, state: Any = None, arrays: Mapping[str, np.ndarray] | None = None
) -> None:
    """Write a `.pgmb` file, with a learner's state as JSON and as arrays of numbers. `load` gives the model alone."""
    structure = model.structure
    stored = {_EXTRA + name: np.asarray(array) for name, array in (arrays or {}).items()}
    if isinstance(structure, Network):
        stored |= _arrays("factors", structure.tables)
        stored |= {} if structure.diagrams is None else _arrays("diagrams", structure.diagrams)
    else:
        stored |= _arrays("circuit" if isinstance(structure, Circuit) else "rbm", structure)
    header = {
        "version": _least_version(structure),
        "kind": model.kind,
        **_domain_to_json(model.variables),
        "latent": model.latent,
        "log_scale": float((structure.tables if isinstance(structure, Network) else structure).log_scale),
        "history": None if model.history is None else _history_to_json(model.history),
        "state": state,
    }
    write_archive(path, header, stored)


def _least_version(structure: Network | Circuit | Boltzmann) -> int:
    """The oldest version of the format that holds this model, so that as many releases as possible can read it."""
    dag = structure.diagrams if isinstance(structure, Network) else structure
    has_noisy_max = isinstance(dag, Diagrams) and dag.is_noisy.any()
    return 2 if has_noisy_max or (isinstance(dag, Dag) and (dag.kind > Poissons.kind).any()) else 1


def _model(header: dict[str, Any], arrays: Arrays) -> Model:
    kind = header["kind"]
    domain = _domain_from_json(header)
    log_scale = float(header["log_scale"])
    if kind not in _CLASSES or not math.isfinite(log_scale):
        raise ValueError(f"the kind {kind!r} is unknown, or the scale is not finite")
    structure: Circuit | Boltzmann | Network
    if kind == "spn":
        structure = Circuit(domain.cards, **_fields("circuit", arrays), log_scale=log_scale)
        check_circuit(domain, structure)
    elif kind == "rbm":
        structure = Boltzmann(**_fields("rbm", arrays), log_scale=log_scale)
        check_boltzmann(domain, structure)
    else:
        tables = Factors(domain.cards, **_fields("factors", arrays), log_scale=log_scale)
        diagrams = Diagrams(domain.cards, **_fields("diagrams", arrays)) if "diagrams/first" in arrays else None
        structure = Network(tables, diagrams, directed=kind == "bn")
        check_network(domain, structure)
    history = None if header["history"] is None else _history_from_json(header["history"])
    return _CLASSES[kind].from_structure(domain, structure, header["latent"], history)


def _arrays(part: str, numbers: Dag | Factors | Boltzmann) -> Arrays:
    arrays = {}
    for field, dtype in _LAYOUTS[part].items():
        value = getattr(numbers, field)
        if dtype is Weights:
            arrays[f"{part}/{field}_logs" if value.in_logs else f"{part}/{field}"] = np.asarray(
                value.stored, np.float64
            )
        else:
            arrays[f"{part}/{field}"] = np.asarray(value, dtype)
    return arrays


def _fields(part: str, arrays: Arrays) -> dict[str, Any]:
    """The inverse of `_arrays`."""
    fields: dict[str, Any] = {}
    for field, dtype in _LAYOUTS[part].items():
        name = f"{part}/{field}"
        in_logs = dtype is Weights and f"{name}_logs" in arrays
        array = arrays[f"{name}_logs" if in_logs else name]
        expected = np.dtype(np.float64 if dtype is Weights else dtype)
        if array.dtype != expected or array.ndim != 1 + (name == "rbm/weights"):
            raise ValueError(f"{name} has the type {array.dtype} and {array.ndim} axes")
        fields[field] = Weights(array, in_logs) if dtype is Weights else array
    return fields


def _domain_to_json(domain: Domain) -> dict[str, Any]:
    """Variables that have the same states share one list."""
    lists: dict[str, tuple[int, Any]] = {}
    shared = [
        lists.setdefault(repr(v.states), (len(lists), v.states))[0] if v.states else v.kind for v in domain.ordered
    ]
    return {"names": domain.names, "states": shared, "labels": [label_to_json(states) for _, states in lists.values()]}


def _domain_from_json(header: dict[str, Any]) -> Domain:
    lists = {i: discrete(f"list {i}", label_from_json(labels)).states for i, labels in enumerate(header["labels"])}
    variables = []
    for name, states in zip(header["names"], header["states"], strict=True):
        if not isinstance(name, str):
            raise ValueError(f"the name {name!r} is not a string")
        numeric = states in ("continuous", "count")
        variables.append(Variable(name, (), states) if numeric else Variable(name, lists[states]))
    return Domain(variables)


def _history_to_json(history: pd.DataFrame) -> dict[str, Any]:
    return {
        "index": [history.index.name, label_to_json(tuple(history.index.tolist()))],
        "columns": [[label_to_json(name), label_to_json(tuple(column.tolist()))] for name, column in history.items()],
    }


def _history_from_json(value: dict[str, Any]) -> pd.DataFrame:
    import pandas as pd  # a model without a history loads without it

    name, index = value["index"]
    columns = {label_from_json(key): list(label_from_json(column)) for key, column in value["columns"]}
    return pd.DataFrame(columns, pd.Index(list(label_from_json(index)), name=name))
