"""A Bayesian network or an influence diagram put together from a file's declarations. Errors give the line."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from pgmbridge.core.arrays import Bools, Floats
from pgmbridge.core.errors import FormatError, InvalidModel, PGMError, listing, nearest
from pgmbridge.core.factors import Factors
from pgmbridge.core.ordering import find_cycle, topological_order
from pgmbridge.core.variables import Domain, Variable, discrete
from pgmbridge.core.weights import ROUNDING
from pgmbridge.extensions.decisions.diagram import InfluenceDiagram
from pgmbridge.io.source import MAX_SCOPE, Source, numbers
from pgmbridge.models.bayesian import BayesianNetwork
from pgmbridge.models.directed import checked_network
from pgmbridge.models.flattening import flatten_diagrams
from pgmbridge.models.noisy import NoisyMax

Role = Literal["chance", "decision", "utility"]

RESIDUE = 1e-6
"""A probability that is negative by less than this is 0. Programs leave such after subtracting in single precision."""


class DeclaredFamily(NamedTuple):
    """A variable with its parents, the number of their assignments, and the place in the file that gives its table."""

    child: Variable
    parents: list[Variable]
    rows: int
    at: int

    def row_name(self, row: int) -> str:
        labels = []
        for parent in reversed(self.parents):
            row, code = divmod(row, len(parent.states))
            labels.append(f"{parent.name}={parent.states[code]}")
        return f"({', '.join(reversed(labels))})"


class Draft:
    """Collects variables, and then their tables. `line` turns a place into a line; by default it is an offset.

    Attributes:
        tables: Each node's numbers: a row for each assignment of its parents, with the last changing fastest.
        utilities: The names of the utility nodes.
    """

    def __init__(self, source: Source, line: Callable[[int], int] | None = None) -> None:
        self.source = source
        self._line = line or source.line
        self.variables: dict[str, Variable] = {}
        self._checked: set[tuple[Hashable, ...]] = set()
        self._declared_at: dict[str, int] = {}
        self._families: dict[str, DeclaredFamily] = {}
        self.tables: dict[str, Floats] = {}
        self._noisy: dict[str, NoisyMax] = {}
        self._decisions: dict[str, tuple[str, ...]] = {}
        self.utilities: set[str] = set()

    def error(self, cause: str, at: int, kind: type[PGMError] = FormatError) -> PGMError:
        return self.source.error(cause, line=self._line(at), kind=kind)

    def unsupported(self, what: str, at: int) -> PGMError:
        return self.error(f"{what}. Only static networks of discrete nodes can be read.", at)

    def declare(self, name: str, states: Sequence[Hashable], at: int, role: Role = "chance") -> None:
        """Add a node. A utility has one state, so that its table has one number in each row."""
        if name in self.variables:
            raise self.error(f"Variable {name!r} is declared twice.", at)
        if role == "decision":
            self._decisions[name] = ()
        elif role == "utility":
            self.utilities.add(name)
        labels = ("",) if role == "utility" else tuple(states)
        if labels not in self._checked:
            try:
                self._checked.add(discrete(name, labels).states)
            except InvalidModel as error:
                raise self.error(str(error), at, InvalidModel) from None
        self.variables[name] = Variable(name, labels)
        self._declared_at[name] = at

    def define(self, names: Sequence[str], at: int, table: Callable[[DeclaredFamily], Floats]) -> None:
        """Give a node, which is named before its parents, its table. A decision has none, and sees its parents."""
        if names and names[0] in self._decisions:
            self._check_names(names, at)
            self._decisions[names[0]] = tuple(dict.fromkeys([*self._decisions[names[0]], *names[1:]]))
        else:
            family = self.family(names, at)
            self.tables[family.child.name] = table(family)

    def define_noisy(self, names: Sequence[str], at: int, noisy: Callable[[DeclaredFamily], NoisyMax]) -> None:
        """Like `define`, for a noisy-MAX. It has no table, so it may have any number of parents."""
        self._noisy[names[0]] = noisy(self._named_family(names, at))

    def _check_names(self, names: Sequence[str], at: int) -> None:
        if not names:
            raise self.error("This table does not name its variable.", at)
        for name in names:
            if name not in self.variables:
                raise self.error(f"Variable {name!r} is not declared.{nearest(name, self.variables)}", at)
        if self.utilities and (utilities := self.utilities.intersection(names[1:])):
            raise self.error(f"{names[0]!r} has the utility {min(utilities)!r} as a parent. Utilities only add up.", at)

    def family(self, names: Sequence[str], at: int) -> DeclaredFamily:
        """The family of a variable that is named before its parents, once its table is seen to fit the limits."""
        family = self._named_family(names, at)
        if len(names) > MAX_SCOPE:
            raise self.error(f"The table of {names[0]!r} has {len(names)} variables; the limit is {MAX_SCOPE}.", at)
        self.source.reserve(family.rows * len(family.child.states), lambda cause: self.error(cause, at), family.rows)
        return family

    def _named_family(self, names: Sequence[str], at: int) -> DeclaredFamily:
        self._check_names(names, at)
        if names[0] in self._families:
            raise self.error(f"Variable {names[0]!r} has a second table.", at)
        if len(set(names)) < len(names):
            raise self.error(f"The table of {names[0]!r} names a variable twice.", at, InvalidModel)
        child, *parents = [self.variables[name] for name in names]
        rows = math.prod([len(parent.states) for parent in parents])
        family = self._families[child.name] = DeclaredFamily(child, parents, rows, at)
        return family

    def numbers(self, words: list[str], count: int, what: str, at: int) -> Floats:
        """The words as numbers, of which `what` must have `count`."""
        values = numbers(words, lambda cause, _: self.error(cause, at))
        if len(values) != count:
            raise self.error(f"{what} needs {count:,} numbers, but has {len(values):,}.", at)
        return values

    def table(self, family: DeclaredFamily, words: list[str]) -> Floats:
        """A whole table written out with the variable's own state changing fastest, as rows."""
        card = len(family.child.states)
        what = f"The table of {family.child.name!r}"
        return self.numbers(words, family.rows * card, what, family.at).reshape(-1, card)

    def deterministic(self, family: DeclaredFamily, results: Sequence[str | None]) -> Floats:
        """The table of a function, from the state that it takes in each row. None leaves a row of zeros."""
        child = family.child
        if len(results) != family.rows:
            raise self.error(
                f"Node {child.name!r} needs {family.rows} resulting states, but has {len(results)}.", family.at
            )
        rows = np.zeros((family.rows, len(child.states)))
        for row, result in enumerate(results):
            if (code := child.find(result)) is not None:
                rows[row, code] = 1.0
            elif result is not None:
                raise self.error(
                    f"Node {child.name!r} has no state {result!r}. Its states are {listing(child.states)}.", family.at
                )
        return rows

    def model(self) -> BayesianNetwork | InfluenceDiagram:
        """The network, or the influence diagram if there are decisions or utilities."""
        if len(self.variables) == len(self.utilities):
            raise self.source.error("It declares no variables.")
        for name in self._decisions:
            card = len(self.family([name], self._declared_at[name]).child.states)
            self.tables[name] = np.full((1, card), 1 / card)
        for name, at in self._declared_at.items():
            if name not in self.tables and name not in self._noisy:
                raise self.error(f"Variable {name!r} has no table. The file may be cut short.", at)
            if name in self.utilities and not np.isfinite(self.tables[name]).all():
                raise self.error(f"The amounts of {name!r} must be finite.", self._families[name].at, InvalidModel)
        try:
            network = self._network()
        except InvalidModel:
            network = self._repaired()
        if not self._decisions and not self.utilities:
            return network
        utilities = {
            name: (self._parents(name), self.tables[name].ravel()) for name in self.variables if name in self.utilities
        }
        return InfluenceDiagram(network, self._decisions, utilities)

    def _parents(self, name: str) -> tuple[str, ...]:
        return tuple([parent.name for parent in self._families[name].parents])

    def _network(self) -> BayesianNetwork:
        domain = Domain([variable for name, variable in self.variables.items() if name not in self.utilities])
        tabled = [name for name in domain.names if name in self.tables]
        scopes = [list(map(domain.position, (*self._parents(name), name))) for name in tabled]
        factors = Factors.of(domain.cards, scopes, [self.tables[name] for name in tabled])
        noisy = {domain.position(name): node for name, node in self._noisy.items()}
        diagrams = flatten_diagrams(domain, noisy) if noisy else None
        return BayesianNetwork.from_structure(domain, checked_network(domain, factors, diagrams))

    def _repaired(self) -> BayesianNetwork:
        """The network without residues, and with an even row in place of each row of zeros that no case can reach."""
        tabled = self.tables.keys() - self.utilities
        tables = {name: self.tables[name] for name in self.variables if name in tabled}
        empty = {}
        for name, rows in tables.items():
            rows[(rows < 0) & (rows > -RESIDUE)] = 0.0
            empty[name] = np.count_nonzero(rows, axis=1) == 0
            rows[empty[name]] = 1 / rows.shape[1]
        try:
            network = self._network()
        except InvalidModel as error:
            faulty = [name for name, rows in tables.items() if not (rows.min() >= 0 and rows.max() < np.inf)]
            faulty += [name for name, rows in tables.items() if not is_normalized(rows)]
            faulty += find_cycle({name: self._parents(name) for name in self._families}) or []
            raise self.error(str(error), self._families[(faulty or list(tables))[0]].at, InvalidModel) from None
        for name in topological_order(network.parents):
            if name in empty and empty[name].any():
                self._check_unreachable(network, self._families[name], empty[name])
        return network

    def _check_unreachable(self, network: BayesianNetwork, family: DeclaredFamily, empty: Bools) -> None:
        parents = list(self._parents(family.child.name))
        reached = empty & (np.asarray(network.query(parents)).ravel() > 0) if parents else empty
        if reached.any():
            case = f" given {family.row_name(int(reached.argmax()))}, which can occur," if parents else ""
            raise self.error(
                f"The probabilities of {family.child.name!r}{case} sum to 0, not 1.", family.at, InvalidModel
            )


def is_normalized(rows: Floats) -> bool:
    """Whether every row sums to 1, but for rounding."""
    with np.errstate(over="ignore", invalid="ignore"):
        return bool((np.abs(rows.sum(axis=1) - 1) <= ROUNDING).all())


def interval_labels(bounds: list[str]) -> list[str]:
    """Names for the states of a variable that was cut into intervals.

    >>> interval_labels(["0", "30", "inf"])
    ['0-30', '30-inf']
    """
    return [f"{low}-{high}" for low, high in pairwise(bounds)]
