"""Textbook models written in code, and generators of models of any size."""

from collections.abc import Callable

from pgmbridge.catalog.generators import chain, grid, random_model, random_rbm, random_spn
from pgmbridge.catalog.textbook import (
    asia,
    four_cycle,
    naive_bayes,
    naive_bayes_product,
    naive_bayes_product_spn,
    naive_bayes_spn,
    relay_race,
    roommates,
    small_rbm,
    sprinkler,
    student,
    two_variable_spn,
)
from pgmbridge.models.model import Model

__all__ = [
    "MODELS",
    "asia",
    "chain",
    "four_cycle",
    "grid",
    "naive_bayes",
    "naive_bayes_product",
    "naive_bayes_product_spn",
    "naive_bayes_spn",
    "random_model",
    "random_rbm",
    "random_spn",
    "relay_race",
    "roommates",
    "small_rbm",
    "sprinkler",
    "student",
    "two_variable_spn",
]

MODELS: dict[str, Callable[[], Model]] = {name: globals()[name] for name in __all__[1:] if name != "random_model"}
"""The models that the command line knows by name. A generator gives its default size."""
