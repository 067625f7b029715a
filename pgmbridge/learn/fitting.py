"""New numbers for a model of any kind, with its structure kept."""

from __future__ import annotations

import inspect
import pkgutil
from typing import Any, TypeVar

from pgmbridge.core.data import Data
from pgmbridge.core.errors import InvalidQuery, check_choice
from pgmbridge.models.model import Model

M = TypeVar("M", bound=Model)

_LEARNERS = {
    "bn": "pgmbridge.learn.networks.conditionals:fit",
    "mn": "pgmbridge.learn.networks.potentials:fit",
    "fg": "pgmbridge.learn.networks.potentials:fit",
    "rbm": "pgmbridge.learn.boltzmann.training:fit",
    "spn": "pgmbridge.learn.circuits.fitting:fit",
}
"""Each is loaded only for its own kind of model."""


def parameters(model: M, data: Data, method: str | None = None, **options: Any) -> M:
    """A model with the same structure whose numbers fit the data. Its `history` is the learning curve.

    Missing cells and variables without a column are summed out. Every kind takes `valid` and `seed`; the methods and
    the other options of each kind are in docs/learning.md.
    """
    if not isinstance(model, Model):
        raise InvalidQuery(f"The first argument must be the model to fit, not a {type(model).__name__}.")
    fit = pkgutil.resolve_name(_LEARNERS[model.kind])
    for name in options:
        check_choice(f"{model.title} option", name, list(inspect.signature(fit).parameters)[2:])
    return fit(model, data, **options) if method is None else fit(model, data, method, **options)
