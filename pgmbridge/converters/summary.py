"""A model at a glance: what it holds, and what it would cost to query it or to convert it."""

from __future__ import annotations

from typing import Any

import numpy as np

from pgmbridge.converters.cost import UNITS, Cost, cost
from pgmbridge.converters.reports import Report, Rows
from pgmbridge.converters.routes import KINDS
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.budget import format_bytes, format_count
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import PRODUCT
from pgmbridge.core.errors import NotRepresentable, TooLarge
from pgmbridge.core.variables import Variable
from pgmbridge.models.model import Model

_MOST_VARIABLES, _MOST_STATES = 12, 8


class Summary(Report):
    """What `pgmbridge info` prints. Work that cannot be predicted, or cannot be done, has the reason for its cost."""

    def __init__(self, model: Model, every_variable: bool = False) -> None:
        self._model = model
        self._every = every_variable
        self._inference = _cost_or_reason(model, None)
        self._conversions = {kind: _cost_or_reason(model, kind) for kind in KINDS if kind != model.kind}

    def to_dict(self) -> dict[str, Any]:
        model = self._model
        return {
            "kind": model.kind,
            "size": model.size,
            "variables": {name: variable.states or variable.kind for name, variable in model.variables.items()},
            "latent": model.latent,
            "structure": _parts(model),
            "inference": _plain(self._inference),
            "conversions": {kind: _plain(predicted) for kind, predicted in self._conversions.items()},
        }

    def _heading(self) -> str:
        model = self._model
        latent = f", {len(model.latent):,} of them latent" if model.latent else ""
        return f"{model.title[0].upper()}{model.title[1:]} of {len(model.variables):,} variables{latent}"

    def _rows(self) -> Rows:
        model = self._model
        shown = list(map(self._variable, model.variables.ordered[: None if self._every else _MOST_VARIABLES]))
        if left := len(model.variables) - len(shown):
            shown.append(f"… and {left:,} more (see --variables)")
        return [
            ("structure", [", ".join(f"{name}: {count:,}" for name, count in _parts(model).items())]),
            ("size", [f"{format_count(model.size)} {UNITS[model.kind]}"]),
            ("exact inference", [_line(self._inference)]),
            *((f"to {kind}", [_line(predicted)]) for kind, predicted in self._conversions.items()),
            ("variables", shown),
        ]

    def _variable(self, variable: Variable) -> str:
        states = variable.states[: None if self._every else _MOST_STATES]
        more = f", … ({len(variable.states):,} states)" if len(states) < len(variable.states) else ""
        return f"{variable.name}: {', '.join(map(str, states)) or variable.kind}{more}"


def _cost_or_reason(model: Model, kind: str | None) -> Cost | str:
    try:
        return cost(model, kind)
    except (NotRepresentable, TooLarge) as error:
        return str(error)


def _plain(predicted: Cost | str) -> dict[str, Any]:
    return {"fits": False, "reason": predicted} if isinstance(predicted, str) else predicted.to_dict()


def _line(predicted: Cost | str) -> str:
    if isinstance(predicted, str):
        return predicted.split(". ")[0].rstrip(".")
    parts = [f"{'' if predicted.exact else 'at most '}{format_count(predicted.size)} {predicted.unit}"]
    parts += [] if predicted.width is None else [f"width {predicted.width:,}"]
    parts += [f"about {format_bytes(predicted.memory)}"] if predicted.memory else []
    return ", ".join(parts) + {True: "", False: " (too large)", None: " (may be too large)"}[predicted.fits]


def _parts(model: Model) -> dict[str, int]:
    """How many of each thing the model is made of."""
    numbers = model.structure
    if isinstance(numbers, Boltzmann):
        return dict(zip(("visible units", "hidden units"), numbers.weights.shape, strict=True))
    if isinstance(numbers, Circuit):
        products = int(np.sum(numbers.kind == PRODUCT))
        return {"sums": len(numbers.sums), "products": products, "leaves": len(numbers.leaves)}
    arity = np.diff(numbers.flat_scopes[0])
    diagrams = {} if numbers.diagrams is None else {"decision diagrams": numbers.diagrams.count}
    if numbers.directed:
        return {"arcs": int(np.sum(arity - 1)), "most parents": int(arity.max(initial=1)) - 1, **diagrams}
    return {"factors": len(arity), "largest scope": int(arity.max(initial=0)), **diagrams}
