"""The ways to convert. Each is planned from shapes alone, can say what it will cost, and is run separately."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pgmbridge.converters import bn_to_spn, rbm_to_spn, spn_to_bn, to_rbm
from pgmbridge.converters.orders import plan_for
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.dag import SUM
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import NotRepresentable
from pgmbridge.graphs.plan import Plan
from pgmbridge.graphs.triangulation import Order
from pgmbridge.inference.circuit.normal import normal_form
from pgmbridge.inference.conditionals import directed_form
from pgmbridge.inference.junction.slicing import Footprint
from pgmbridge.models.model import Model

_TABLE_BYTES = 32  # per entry of a table that is being made, at the peak


class Forecast(NamedTuple):
    """The size of a result, or a bound on it unless `exact`, and the bytes to build it.

    Where pruning zeros may save memory, `least` is what is needed whatever they prune.
    """

    size: float
    memory: float
    exact: bool = True
    least: float = math.inf


@dataclass(frozen=True)
class Method(ABC):
    """A way from the model `source` to a model of the class `target`."""

    source: Any
    target: Any
    order: Order = None

    @property
    def plan(self) -> Plan | None:
        """The elimination that the method follows, if it follows one."""
        return None

    @property
    def width(self) -> int | None:
        return None if self.plan is None else self.plan.width

    @abstractmethod
    def steps(self) -> list[str]:
        """What the method does, in words."""

    @abstractmethod
    def forecast(self) -> Forecast: ...

    @abstractmethod
    def run(self) -> Model: ...

    @cached_property
    def network(self) -> Network:
        """The source as a product of factors. It must not be an SPN."""
        numbers = self.source.structure
        return Network(numbers.factors()) if isinstance(numbers, Boltzmann) else numbers

    def _preparation(self, tabulates: bool) -> list[str]:
        if isinstance(self.source.structure, Boltzmann):
            return ["Write each bias, and each weight that is not zero, as a factor."]
        return ["Write the decision diagrams as tables."] * (tabulates and self.network.diagrams is not None)

    def _model(self, structure: Any) -> Model:
        return self.target.from_structure(self.source.variables, structure, self.source.latent)


class Keep(Method):
    """A model to its own kind."""

    def steps(self) -> list[str]:
        return ["Keep the model as it is."]

    def forecast(self) -> Forecast:
        return Forecast(self.source.size, 0)

    def run(self) -> Model:
        return self.source


class Reread(Method):
    """The same factors under another kind's graph. For a Bayesian network they must be conditional distributions."""

    def steps(self) -> list[str]:
        if self.target.kind == "bn":
            return ["Read each factor as the conditional distribution that it already is."]
        lines = self._preparation(False) + ["Read each conditional distribution as a factor."] * self.network.directed
        if self.target.kind == "fg":
            return [*lines, "Give each factor a node, joined to its variables."]
        moral = ", which moralizes the graph" * self.network.directed
        return [*lines, f"Join the variables that share a factor{moral}."]

    def forecast(self) -> Forecast:
        return Forecast(self.network.size, _TABLE_BYTES * self.network.size * (self.source.kind == "rbm"))

    def run(self) -> Model:
        network = self.network
        if self.target.kind == "bn":
            return self._model(Network(replace(network.tables, log_scale=0.0), network.diagrams, directed=True))
        return self._model(replace(network, directed=False))


class Eliminate(Method):
    """Any product of factors to a Bayesian network."""

    @cached_property
    def plan(self) -> Plan:
        return plan_for(self.source, self.order)

    def steps(self) -> list[str]:
        return [
            *self._preparation(True),
            "Eliminate the variables in turn, which triangulates the graph.",
            "Normalise each bucket over its own variable. The bucket's other variables are its parents.",
        ]

    def forecast(self) -> Forecast:
        require_discrete(self.source, "Eliminating variables into a Bayesian network")
        memory = Footprint(self.plan, merged=False, stored=True).memory
        exact = bool(np.all(self.network.cards > 1))  # a variable with one state is given no arcs
        return Forecast(float(self.plan.sizes.sum()), memory, exact)

    def run(self) -> Model:
        require_discrete(self.source, "Eliminating variables into a Bayesian network")
        return self._model(directed_form(self.network.tabulated(), self.plan))


class Trace(Method):
    """Any product of factors to an SPN."""

    @cached_property
    def plan(self) -> Plan:
        return plan_for(self.source, self.order)

    def steps(self) -> list[str]:
        return [
            *self._preparation(True),
            "Eliminate the variables in turn, and record each sum and product as a node.",
            "Drop the edges of weight zero, and store equal nodes once.",
        ]

    def forecast(self) -> Forecast:
        edges, memory = bn_to_spn.footprint(self.plan)
        return Forecast(edges, memory, False, bn_to_spn.least_memory(self.network, self.plan))

    def run(self) -> Model:
        if not len(self.source.variables):
            raise NotRepresentable("An SPN needs at least one variable, and this model has none.")
        return self._model(bn_to_spn.trace_network(self.network, self.plan))


class Enumerate(Method):
    """An RBM to an SPN."""

    @property
    def width(self) -> int:
        return min(self.source.weights.shape)

    def steps(self) -> list[str]:
        rows, columns = self.source.weights.shape
        few, many = ("visible", "hidden") if rows < columns else ("hidden", "visible")
        return [
            f"Enumerate the 2^{self.width} states of the {few} layer with a tree of sums.",
            f"Below each state the {many} units are independent: make a product of one leaf each.",
        ]

    def forecast(self) -> Forecast:
        return Forecast(*rbm_to_spn.enumeration_footprint(self.source.structure))

    def run(self) -> Model:
        return self._model(rbm_to_spn.enumerate_layer(self.source.structure))


class Diagram(Method):
    """An SPN to a network of decision diagrams."""

    def steps(self) -> list[str]:
        return [
            "Put the SPN in normal form, and give each sum a hidden variable with the sum's weights.",
            "Give each variable a decision diagram that tests the hidden variables of the sums above its leaves.",
            *["Read each conditional distribution as a factor."] * (self.target.kind != "bn"),
        ]

    def forecast(self) -> Forecast:
        predicted = spn_to_bn.diagram_size(self.source.engine.structure)
        return Forecast(predicted.size, predicted.bytes)

    def run(self) -> Model:
        if self.target.kind == "bn":
            return spn_to_bn.spn_to_bayesian(self.source)
        return spn_to_bn.spn_to_undirected(self.source, self.target)

    def sums(self) -> list[int]:
        """The source's sum that each hidden variable stands for. Its number is carried in its unused `at`."""
        c = self.source.structure
        normal = normal_form(replace(c, at=np.where(c.kind == SUM, np.arange(len(c)), c.at)))
        return normal.at[normal.sums[::-1]].tolist()


class AddUnits(Method):
    """A strictly positive model over binary variables to an RBM."""

    def steps(self) -> list[str]:
        return [
            *([] if self.source.kind == "spn" else self._preparation(True)),
            "Write the log of the weight as a polynomial in the binary variables.",
            "Add a hidden unit for each term of two or more variables, from the highest degree down.",
        ]

    def forecast(self) -> Forecast:
        self._check()
        return Forecast(*to_rbm.footprint(self.source.structure, self._latent), exact=False, least=0)

    def run(self) -> Model:
        self._check()
        if self.source.kind == "spn":
            numbers = self.source.engine.structure
        elif self.network.cards.all():
            numbers = self.network.tabulated()
        else:  # a latent variable is continuous
            numbers = bn_to_spn.trace_network(self.network, plan_for(self.source))
        return to_rbm.to_rbm(self.source.variables, numbers, self._latent)

    def _check(self) -> None:
        """Refuse at once what plainly has no RBM. Zeros in a circuit or among latent variables show only later."""
        to_rbm.check_binary(self.source.variables, self._latent)
        if self.source.kind != "spn" and not self.source.latent:
            to_rbm.check_positive(self.source.variables, self.network.tables)

    @cached_property
    def _latent(self) -> np.ndarray:
        return np.isin(np.arange(len(self.source.variables)), self.source.variables.positions(self.source.latent))


@dataclass(frozen=True)
class Recover(Method):
    """A network of decision diagrams back to the SPN that they spell out, and on from there by the method `then`."""

    then: Any = None

    def steps(self) -> list[str]:
        first = "Rebuild the SPN from the decision diagrams, which sums out the hidden variables that they test."
        return [first] if isinstance(self.then, Keep) else [first, *self.then.steps()]

    def forecast(self) -> Forecast:
        return self.then.forecast()

    def run(self) -> Model:
        return self.then.run()


def require_discrete(model: Model, what: str) -> None:
    """Refuse a model that has a continuous variable or a count."""
    if not model.variables.cards.all():
        name = model.variables.names[int(model.variables.cards.argmin())]
        raise NotRepresentable(f"{what} needs discrete variables, and {name!r} is not. Keep its decision diagram.")
