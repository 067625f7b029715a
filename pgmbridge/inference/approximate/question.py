"""What an approximate method is asked, and the flat columns in which it keeps its answer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Floats, Ints, offsets
from pgmbridge.core.dag import Dag
from pgmbridge.core.diagrams import Network
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.factors import table_size
from pgmbridge.core.mixture import Components, Mixture
from pgmbridge.core.results import Marginals, Posterior
from pgmbridge.core.table import Table, table_of
from pgmbridge.core.variables import Domain
from pgmbridge.inference.approximate.diagnostics import Diagnostics
from pgmbridge.inference.circuit.leaves import components
from pgmbridge.inference.engine import Engine


@dataclass(frozen=True, eq=False)
class Question:
    """A posterior to approximate: of `targets` together, or of each variable if that is None.

    An answer is one flat array of *columns*. First comes each state of the discrete variables. Then, for each
    continuous variable or count, comes each leaf that it may be drawn from. Last comes each joint state of the targets.
    """

    engine: Engine
    variables: Domain
    evidence: Evidence
    targets: Sequence[int] | None = None

    @cached_property
    def dag(self) -> Dag | None:
        """The circuit or the diagrams, which hold the leaves."""
        structure = self.engine.structure
        if isinstance(structure, Network):
            return structure.diagrams
        return structure if isinstance(structure, Dag) else None

    @cached_property
    def leaves(self) -> dict[int, Ints]:
        """The leaves of each continuous variable or count, in order."""
        return {} if self.dag is None else self.dag.numeric_leaves

    @cached_property
    def sizes(self) -> Ints:
        """The number of columns of each variable and then, if there are targets, of their joint table."""
        sizes = self.variables.cards.copy()
        sizes[list(self.leaves)] = [len(leaves) for leaves in self.leaves.values()]
        return np.append(sizes, table_size(sizes, self.targets)) if self.targets else sizes

    @cached_property
    def first(self) -> Ints:
        """Beside `sizes`: where those columns begin."""
        order = np.argsort(np.append(self.variables.cards == 0, True)[: len(self.sizes)], kind="stable")
        return offsets(self.sizes[order])[np.argsort(order)]

    @property
    def width(self) -> int:
        return int(self.sizes.sum())

    @property
    def asked(self) -> slice:
        """The columns that make up the answer."""
        return slice(int(self.first[-1]) if self.targets else 0, self.width)

    @property
    def shown(self) -> slice:
        """The columns for checkpoints and standard errors: the table of a query, or else the discrete states."""
        return self.asked if self.targets else slice(int(self.variables.state_start[-1]))

    def codes(self, cells: NDArray[Any]) -> Ints:
        """Beside `sizes`, along the first axis: the column that each draw falls in, counted from `first`."""
        if self.leaves:
            cells = cells.astype(np.int32)
            for v, leaves in self.leaves.items():
                cells[v] = np.searchsorted(leaves, cells[v]) if np.isnan(self.evidence.values[v]) else 0
        if not self.targets:
            return cells
        joint = np.zeros((1, *cells.shape[1:]), np.int32)
        for v in self.targets:
            joint = joint * np.int32(self.sizes[v]) + cells[v]
        return np.concatenate([cells, joint])

    def describe(self, column: int) -> str:
        """A column in the user's terms."""
        v = int(np.flatnonzero((self.first <= column) & (column < self.first + self.sizes))[0])
        if v == len(self.variables):
            return "the joint table"
        variable = self.variables.ordered[v]
        return f"{variable.name}={variable.states[column - self.first[v]]}" if variable.states else variable.name

    def marginal(self, columns: Floats, v: int) -> Floats:
        """One variable's part of the columns."""
        return columns[self.first[v] : self.first[v] + self.sizes[v]]

    def marginals(self, columns: Floats, diagnostics: Diagnostics) -> Marginals:
        """The labelled answer to a question without targets."""
        mixtures = {v: self._components(v, columns[self.first[v] :]) for v in self.leaves}
        return Marginals(self.variables, Posterior(columns[self.shown], mixtures), diagnostics)

    def joint(self, columns: Floats, diagnostics: Diagnostics) -> Table | Mixture:
        """The labelled answer to a question with targets."""
        assert self.targets
        axes = [self.variables.ordered[v] for v in self.targets]
        if not axes[0].states:
            return Mixture(axes[0], self._components(self.targets[0], columns[self.asked]), diagnostics)
        return table_of(axes, columns[self.asked].reshape(self.sizes[list(self.targets)]), "probability", diagnostics)

    def _components(self, v: int, columns: Floats) -> Components:
        assert self.dag is not None
        return components(self.dag, self.leaves[v], columns[: self.sizes[v]], self.evidence)
