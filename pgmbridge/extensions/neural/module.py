"""An SPN as a PyTorch module."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from pgmbridge.core.binning import as_categorical, as_histograms, bin_cells
from pgmbridge.core.budget import require_memory
from pgmbridge.core.data import Data, encode
from pgmbridge.core.errors import ImpossibleEvidence, InvalidModel, InvalidQuery
from pgmbridge.core.variables import Names
from pgmbridge.core.weights import Weights
from pgmbridge.extensions.neural.layering import blocks_of
from pgmbridge.extensions.neural.layers import LAYERS, Layer, LeafLayer, floor, happens
from pgmbridge.models.spn import SPN


class TorchSPN(nn.Module):
    """Maps cases to their log-probabilities, through `layers` of leaves, products and sums.

    Any values of the parameters make a normalised SPN, so any optimiser will do. Cases are a tensor as `encode` gives
    it, or any data that `SPN.log_prob` takes.

    Nodes of one height and shape form one layer, whose `nodes` gives their numbers in the SPN. A `SumLayer` and a
    `CategoricalLayer` have the parameter `logits`, a `GaussianLayer` has `mean` and `log_std`, and a `PoissonLayer` has
    `log_rate`. A `ProductLayer` and an `IndicatorLayer` have none. A histogram is a categorical leaf over fixed bins.

    Each sum layer reads one flag back from the device, to see whether a term that matters may have underflowed.

    Attributes:
        variables: As in the SPN.
        latent: The names of its hidden variables.
        layers: The leaves, and then products and sums by turns.
    """

    _cards: Tensor
    _visible: Tensor
    _blank: Tensor

    def __init__(self, spn: SPN) -> None:
        super().__init__()
        spn.check()
        self.variables = spn.variables
        self.latent = spn.latent
        self._circuit, self._bins = as_categorical(spn.structure.normalized)
        blocks = blocks_of(self._circuit)
        self.layers = nn.ModuleList(LAYERS[block.kind](self._circuit, block) for block in blocks)
        self._rows = len(self._circuit) + sum(block.inputs.size for block in blocks)
        self.register_buffer("_cards", torch.tensor(spn.variables.cards), persistent=False)
        self.register_buffer("_visible", torch.tensor(spn.variables.positions(spn.visible)).long(), persistent=False)
        self.register_buffer("_blank", torch.tensor(math.nan, dtype=torch.float64), persistent=False)

    def encode(self, data: Data) -> Tensor:
        """Cases as a tensor on the module's device and in its precision.

        Args:
            data: A DataFrame, an array of labels or a list of dicts. A tensor is taken to be encoded already, and may
                leave out the columns of the latent variables.

        Returns:
            A row for each case and a column for each variable. A cell holds the position of a state or the number
            itself, and NaN where the value is missing.

        Raises:
            InvalidQuery: If a cell is no state of its variable.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.to_torch(pb.catalog.two_variable_spn()).encode([{"X1": 1}]).shape
            torch.Size([1, 2])
        """
        if self._blank.dtype not in (torch.float32, torch.float64):
            raise InvalidModel(f"Log-probabilities are lost in {self._blank.dtype}. Call .float() or .double().")
        if not isinstance(data, Tensor):
            return torch.from_numpy(encode(self.variables, data, self.latent)).to(self._blank).T
        if data.ndim != 2 or data.shape[1] not in (len(self._visible), len(self.variables)):
            raise InvalidQuery(
                f"A tensor of cases has one row per case and {len(self._visible)} columns, in the order of the "
                f"variables. This has shape {tuple(data.shape)}."
            )
        x = data.to(self._blank)
        if x.shape[1] < len(self.variables):
            x = self._blank.expand(len(x), len(self.variables)).index_copy(1, self._visible, x)
        if happens(wrong := x.isinf() | (self._cards > 0) & ((x < 0) | (x >= self._cards) | (x.floor() < x))):
            row, column = wrong.nonzero()[0].tolist()
            variable = self.variables.ordered[column]
            wanted = f"a state's position, from 0 to {len(variable.states) - 1}" if variable.states else "finite"
            raise InvalidQuery(
                f"Row {row}, column {variable.name!r}: {x[row, column].item():g} is not {wanted}. NaN marks a missing "
                "value, and `encode` makes a tensor from labels."
            )
        return x

    def forward(self, data: Data) -> Tensor:
        """The log-probability of cases, with missing values summed out.

        Args:
            data: As for `encode`.

        Returns:
            One number for each case. An impossible case has -inf, and a gradient of zero.

        Raises:
            TooLarge: If a batch on the CPU would not fit the budget.

        Examples:
            >>> import pgmbridge as pb
            >>> round(pb.to_torch(pb.catalog.two_variable_spn())([{"X1": 1}]).exp().item(), 9)
            0.52
        """
        return self._evaluate(self.encode(data))

    def log_conditional(self, data: Data, targets: Names) -> Tensor:
        """The objective of discriminative training.

        Args:
            data: As for `encode`.
            targets: The variables to predict.

        Returns:
            Each case's log P(its targets | its other values).

        Raises:
            ImpossibleEvidence: If a case's other values have probability zero.

        Examples:
            >>> import pgmbridge as pb
            >>> round(pb.to_torch(pb.catalog.two_variable_spn()).log_conditional([{"X1": 1}], "X1").exp().item(), 9)
            0.52
        """
        x = self.encode(data)
        rest = x.clone()
        rest[:, self.variables.positions(targets)] = math.nan
        whole, given = self._evaluate(torch.cat([x, rest])).unflatten(0, (2, len(x)))
        return whole - _possible(given)

    def log_posterior(self, data: Data, target: str) -> Tensor:
        """The output of a classifier.

        Args:
            data: As for `encode`.
            target: A discrete variable.

        Returns:
            log P(target | the other values), with a row for each case and a column for each state.

        Raises:
            ImpossibleEvidence: If a case's other values have probability zero.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.to_torch(pb.catalog.two_variable_spn()).log_posterior([{"X2": 0}], "X1").shape
            torch.Size([1, 2])
        """
        x = self.encode(data)
        position = self.variables.position(target)
        if not (states := len(self.variables[target].states)):
            raise InvalidQuery(f"Variable {target!r} has no states to list. Use `log_conditional` for its density.")
        copies = x.unsqueeze(1).repeat(1, states, 1)
        copies[:, :, position] = torch.arange(states, device=x.device)
        logs = self._evaluate(copies.flatten(0, 1)).unflatten(0, (len(x), states))
        _possible(logs.amax(1))
        return logs.log_softmax(1)

    def to_spn(self) -> SPN:
        """The way back from torch.

        Returns:
            An SPN with the same nodes and total weight as the original, and the present parameters.

        Raises:
            InvalidModel: If training has made a parameter infinite or NaN.

        Examples:
            >>> import pgmbridge as pb
            >>> round(pb.to_torch(pb.catalog.two_variable_spn()).to_spn().query("X1")[1], 9)
            0.52
        """
        for name, parameter in self.named_parameters():
            if not parameter.isfinite().all():
                raise InvalidModel(f"The parameter {name} is not finite, so training has diverged. Use smaller steps.")
        weights = Weights(np.zeros(self._circuit.size), in_logs=True)
        tables = Weights(self._circuit.tables.logs.copy(), in_logs=True)
        circuit = replace(self._circuit, weights=weights, tables=tables, params=self._circuit.params.copy())
        for layer in cast(list[Layer], self.layers):
            layer.store(circuit)
        circuit = replace(circuit, weights=Weights.from_logs(weights.stored), tables=Weights.from_logs(tables.stored))
        return SPN.from_structure(self.variables, as_histograms(circuit, self._bins), self.latent)

    def _evaluate(self, x: Tensor) -> Tensor:
        if not len(x):
            return x.sum(1)
        if x.is_cpu:
            size = self._rows * len(x) * x.element_size()
            require_memory(size, f"A batch of {len(x):,} cases in this module", "Pass fewer at a time.")
        cells, within_bins = self._binned(x.T.contiguous())
        inboxes: dict[int, list[Tensor]] = {}
        for position, layer in enumerate(cast(list[Layer], self.layers)):
            values = layer(cells if isinstance(layer, LeafLayer) else layer.receive(inboxes.pop(position)))
            for reader, part in zip(layer.readers, layer.send(values), strict=False):  # the root has no reader
                inboxes.setdefault(reader, []).append(part)
        return values[0].masked_fill(values[0] < floor(values) / 2, -math.inf) + within_bins

    def _binned(self, cells: Tensor) -> tuple[Tensor, Tensor | float]:
        """The cells with a histogram's variable replaced by its bin, and each case's log density within its bins."""
        if not self._bins:
            return cells, 0.0
        rows = torch.tensor(list(self._bins), device=cells.device)
        codes, logs = bin_cells(dict(enumerate(self._bins.values())), cells[rows].detach().cpu().double().numpy())
        return cells.index_copy(0, rows, torch.from_numpy(codes).to(cells)), torch.from_numpy(logs).to(cells)


def _possible(logs: Tensor) -> Tensor:
    if happens(impossible := logs == -math.inf):
        raise ImpossibleEvidence(
            f"The given values of row {impossible.nonzero()[0].item()} have probability zero under this model, so "
            "there is no posterior. Correct the row or leave it out."
        )
    return logs
