"""The layers of an SPN in PyTorch. Values are logs, with a row for each node and a column for each case.

The log of zero is kept as a huge negative number, the `floor`. Its exponential is exactly zero too, but differences
and derivatives stay finite, where -inf would give NaN.
"""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor, nn

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, PRODUCT, SUM
from pgmbridge.core.leaves.gaussian import LOG_ROOT_2PI, Gaussians
from pgmbridge.core.leaves.poisson import Poissons
from pgmbridge.extensions.neural.layering import NodeGroup

_FEW_STATES = 48  # up to here a matrix product with one-hot cases is quicker than looking each one up


def floor(like: Tensor) -> float:
    """What stands for the log of zero. A billion of them add up without overflow."""
    return -(torch.finfo(like.dtype).max ** 0.75)


def happens(condition: Tensor) -> bool:
    """Whether any entry is true. The "meta" device holds shapes and no entries."""
    return not condition.is_meta and bool(condition.any())


class Layer(nn.Module):
    """Evaluates one block of nodes.

    Attributes:
        nodes: The SPN's number for each node, as (group, member).
    """

    arrival: Tensor | None
    sent: Tensor | None

    def __init__(self, circuit: Circuit, block: NodeGroup) -> None:
        super().__init__()
        self.nodes = block.nodes
        self.readers = block.readers
        self.arity = len(circuit.children(block.nodes[0, 0]))
        sent = np.concatenate(block.sent) if block.sent else np.arange(1)
        for name, rows, count in (("arrival", block.arrival, block.inputs.size), ("sent", sent, block.nodes.size)):
            self.fix(name, None if np.array_equal(rows, np.arange(count)) else rows)

    def fix(self, name: str, values: np.ndarray | None) -> None:
        """Keep an array that is part of the structure, and moves from device to device with the parameters."""
        self.register_buffer(name, None if values is None else torch.tensor(values), persistent=False)

    def receive(self, parts: list[Tensor]) -> Tensor:
        joined = parts[0] if len(parts) == 1 else torch.cat(parts)
        return joined if self.arrival is None else joined.index_select(0, self.arrival)

    def send(self, values: Tensor) -> tuple[Tensor, ...]:
        """The rows for each of `readers`. One selection serves all, or the backward pass would be quadratic."""
        values = values if self.sent is None else values.index_select(0, self.sent)
        return values.split(list(self.readers.values())) if len(self.readers) > 1 else (values,)

    def store(self, circuit: Circuit) -> None:
        """Write this layer's parameters, if it has any, into a copy of its circuit that stores weights in logs."""

    def extra_repr(self) -> str:
        return f"{self.nodes.size} nodes of {self.arity} children" if self.arity else f"{self.nodes.size} nodes"


class ProductLayer(Layer):
    def forward(self, inputs: Tensor) -> Tensor:
        return inputs.unflatten(0, (self.arity, -1)).sum(0)


class Distributions(Layer):
    """A layer with one distribution for each node: the softmax of its `logits`. Zeros are structure, and stay."""

    zeros: Tensor | None

    def learn(self, logs: Floats) -> None:
        zeros = logs == -math.inf
        self.logits = nn.Parameter(torch.tensor(np.where(zeros, 0.0, logs)))
        self.fix("zeros", zeros if zeros.any() else None)

    def masked(self) -> Tensor:
        return self.logits if self.zeros is None else self.logits.masked_fill(self.zeros, -math.inf)

    def logs(self) -> Tensor:
        logs = self.masked().log_softmax(2)
        return logs if self.zeros is None else logs.clamp_min(floor(logs))

    def exact_logs(self) -> Floats:
        return _array(self.masked().cpu().double().log_softmax(2))


class SumLayer(Distributions):
    """Sums that share their children are one matrix product, with each case scaled by its largest input."""

    def __init__(self, circuit: Circuit, block: NodeGroup) -> None:
        super().__init__(circuit, block)
        self.learn(circuit.weights.logs[self._edges(circuit)])
        self.crossing = block.crossing

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs.unflatten(0, (len(self.nodes), -1))
        weights = self.masked().softmax(2)
        if self.crossing:
            left = inputs.unsqueeze(2)[:, : self.crossing]
            right = inputs.unsqueeze(1)[:, :, self.crossing :]
            first, left_top = _scaled(left, 1)
            second, right_top = _scaled(right, 2)
            scaled = (first * second).flatten(1, 2)
            top = (left_top + right_top).squeeze(1)
        else:
            scaled, top = _scaled(inputs, 1)
        totals = weights.bmm(scaled) if weights.shape[1] > 1 else (weights.mT * scaled).sum(1, keepdim=True)
        if happens(totals.detach().amin() < torch.finfo(totals.dtype).tiny ** 0.6):  # what underflowed may matter
            children = (left + right).flatten(1, 2) if self.crossing else inputs
            return (self.logs().unsqueeze(3) + children.unsqueeze(1)).logsumexp(2).flatten(0, 1)
        return totals.log().add_(top).flatten(0, 1)

    def store(self, circuit: Circuit) -> None:
        circuit.weights.stored[self._edges(circuit)] = self.exact_logs()

    def extra_repr(self) -> str:
        return super().extra_repr() + (", with the products below them" if self.crossing else "")

    def _edges(self, circuit: Circuit) -> Ints:
        return circuit.start[self.nodes][..., None] + np.arange(self.arity)


class LeafLayer(Layer):
    """Reads the cells, of which NaN is missing. Each group of leaves is on one variable."""

    variables: Tensor

    def __init__(self, circuit: Circuit, block: NodeGroup) -> None:
        super().__init__(circuit, block)
        self.fix("variables", circuit.variable[block.nodes[:, 0]].astype(np.int64))
        self.read(circuit, circuit.at[block.nodes])

    def forward(self, cells: Tensor) -> Tensor:
        return self.values(cells.index_select(0, self.variables).unsqueeze(1)).flatten(0, 1)

    def read(self, circuit: Circuit, at: Ints) -> None:
        """Take the leaves' numbers from the circuit."""
        raise NotImplementedError

    def values(self, x: Tensor) -> Tensor:
        """From cells as (group, 1, case) to logs as (group, member, case)."""
        raise NotImplementedError


class IndicatorLayer(LeafLayer):
    states: Tensor

    def read(self, circuit: Circuit, at: Ints) -> None:
        self.fix("states", at[..., None])

    def values(self, x: Tensor) -> Tensor:
        return ((x - self.states).abs() > 0).to(x.dtype) * floor(x)


class CategoricalLayer(LeafLayer, Distributions):
    def read(self, circuit: Circuit, at: Ints) -> None:
        self.learn(circuit.tables.logs[at[..., None] + np.arange(circuit.cards[circuit.variable[self.nodes[0, 0]]])])

    def values(self, x: Tensor) -> Tensor:
        logs = self.logs()
        states = self.logits.shape[2]
        if states <= _FEW_STATES:
            return logs.bmm((x == torch.arange(states, device=x.device, dtype=x.dtype)[:, None]).to(x.dtype))
        return nn.functional.pad(logs, (0, 1)).gather(2, x.nan_to_num(states).long().expand(-1, logs.shape[1], -1))

    def store(self, circuit: Circuit) -> None:
        circuit.tables.stored[circuit.at[self.nodes][..., None] + np.arange(self.logits.shape[2])] = self.exact_logs()


class GaussianLayer(LeafLayer):
    def read(self, circuit: Circuit, at: Ints) -> None:
        self.mean = nn.Parameter(torch.tensor(circuit.params[at]))
        self.log_std = nn.Parameter(torch.tensor(np.log(circuit.params[at + 1])))

    def values(self, x: Tensor) -> Tensor:
        log_std = self.log_std.unsqueeze(2)
        far = math.sqrt(-2 * floor(x))
        distance = ((x.nan_to_num() - self.mean.unsqueeze(2)) * (-log_std).exp()).clamp(-far, far)
        return torch.addcmul(-log_std - LOG_ROOT_2PI, distance, distance, value=-0.5).masked_fill_(x.isnan(), 0.0)

    def store(self, circuit: Circuit) -> None:
        at = circuit.at[self.nodes]
        circuit.params[at] = _array(self.mean)
        circuit.params[at + 1] = np.exp(_array(self.log_std))


class PoissonLayer(LeafLayer):
    def read(self, circuit: Circuit, at: Ints) -> None:
        self.log_rate = nn.Parameter(torch.tensor(np.log(circuit.params[at])))

    def values(self, x: Tensor) -> Tensor:
        log_rate = self.log_rate.unsqueeze(2)
        counted = (x >= 0) & (x % 1 == 0)
        count = x.where(counted, 0.0)
        logs = count * log_rate - log_rate.exp() - (count + 1).lgamma()
        return logs.where(counted, (~x.isnan()).to(x.dtype) * floor(x))

    def store(self, circuit: Circuit) -> None:
        circuit.params[circuit.at[self.nodes]] = np.exp(_array(self.log_rate))


LAYERS: dict[int, type[Layer]] = {
    SUM: SumLayer,
    PRODUCT: ProductLayer,
    INDICATOR: IndicatorLayer,
    CATEGORICAL: CategoricalLayer,
    Gaussians.kind: GaussianLayer,
    Poissons.kind: PoissonLayer,
}
"""By kind of node. Autograd needs a family's density in torch's own terms. A histogram is a categorical leaf here."""


def _scaled(logs: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Values as shares of the largest along an axis, and the log of that."""
    top = logs.detach().amax(axis, keepdim=True)
    return (logs - top).exp_(), top


def _array(values: Tensor) -> Floats:
    return values.detach().cpu().double().numpy()
