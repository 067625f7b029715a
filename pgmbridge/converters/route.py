"""What every route between two kinds of model offers: it is planned from shapes alone, and run separately."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import NotRepresentable
from pgmbridge.graphs.plan import Plan
from pgmbridge.graphs.skeleton import skeleton_of
from pgmbridge.graphs.triangulation import Order, chosen_plan
from pgmbridge.inference.engine import Structure
from pgmbridge.models.model import Model

_searched: WeakKeyDictionary[Model, Plan] = WeakKeyDictionary()


class Forecast(NamedTuple):
    """The size of a result, or a bound on it unless `exact`, and the bytes to build it.

    Where pruning zeros may save memory, `least` is what is needed whatever they prune.
    """

    size: float
    memory: float
    exact: bool = True
    least: float = math.inf


@dataclass(frozen=True)
class Route(ABC):
    """A way from the model `source` to a model of the class `target`."""

    source: Any
    target: type[Model]
    order: Order = None

    @abstractmethod
    def steps(self) -> list[str]:
        """What the route does, in words."""

    @abstractmethod
    def forecast(self) -> Forecast:
        """What `run` would make, without making it."""

    @abstractmethod
    def run(self) -> Model:
        """The converted model."""

    @property
    def plan(self) -> Plan | None:
        """The elimination that the route follows, if it follows one."""
        return None

    @property
    def width(self) -> int | None:
        return None if self.plan is None else self.plan.width

    def hidden_sums(self) -> Sequence[tuple[int, ...]]:
        """From an SPN: for each variable that the route adds, the numbers of the sums that it stands for."""
        return ()

    @cached_property
    def network(self) -> Network:
        """The source as a product of factors. It must not be an SPN."""
        numbers = self.source.structure
        return Network(numbers.factors()) if isinstance(numbers, Boltzmann) else numbers

    def _factoring_steps(self) -> list[str]:
        """How the source becomes a product of tables, in words."""
        if self.source.kind == "rbm":
            return ["Write each bias, and each weight that is not zero, as a factor."]
        return ["Write the decision diagrams as tables."] if has_diagrams(self.source) else []

    def _model(self, structure: Structure) -> Model:
        """A model of the target's kind over the source's variables."""
        return self.target.from_structure(self.source.variables, structure, self.source.latent)


class EliminationRoute(Route):
    """A route that eliminates the source's variables in some order."""

    @cached_property
    def plan(self) -> Plan:
        return plan_for(self.source, self.order)


def plan_for(model: Model, order: Order = None) -> Plan:
    """The plan that eliminates a model's variables: in the user's order, or else the best that a search finds.

    A continuous variable or a count is taken to have one state, and goes first. It is in one factor only, so that
    widens no bucket. A dense RBM needs no search: its larger layer goes first, and so becomes the children.
    """
    if order is None and model in _searched:
        return _searched[model]
    skeleton = skeleton_of(model)
    discrete = model.variables.cards > 0
    if order is None and isinstance(machine := model.structure, Boltzmann) and machine.weights.all():
        visible, hidden = np.split(np.arange(len(discrete)), [len(machine.weights)])
        parents_first = np.concatenate(sorted((hidden, visible), key=len))
        plan = Plan.of(skeleton.hypergraph, parents_first[::-1].copy())
    else:
        plan = chosen_plan(skeleton, order)
    if not discrete.all():
        plan = Plan.of(plan.graph, plan.order[np.argsort(discrete[plan.order], kind="stable")])
    if order is None:
        _searched[model] = plan
    return plan


def has_diagrams(model: Model) -> bool:
    """Whether the model is a network with a decision diagram."""
    return isinstance(model.structure, Network) and model.structure.diagrams is not None


def require_discrete(model: Model, what: str) -> None:
    """Refuse a model that has a continuous variable or a count. `what` is the subject of the message."""
    if not model.variables.cards.all():
        name = model.variables.names[int(model.variables.cards.argmin())]
        raise NotRepresentable(
            f"{what} needs discrete variables, and {name!r} is not. Cut it into ranges first, with "
            "model.discretize(4) or, on the command line, convert --bins 4."
        )
