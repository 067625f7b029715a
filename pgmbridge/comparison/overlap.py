"""Two models over their shared variables: states matched by label, and what one allows and the other does not."""

from __future__ import annotations

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints, owners
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import INDICATOR
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import InvalidQuery, TooLarge, listing
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.factors import table_size
from pgmbridge.core.results import Marginals
from pgmbridge.core.variables import Variable
from pgmbridge.models.model import Model
from pgmbridge.models.queries import normalizable

_CELLS_AT_ONCE = 4_000_000
_TINY = 1e-290  # a probability below this may have underflowed, so its log is worked out afresh
_ROUNDING = 1e-13  # closer logs count as equal, or else rounding would pass for a difference with a tiny error bar
_MOST_QUERIES = 100  # spent on the zeros of one model's tables


def _recoding(own: Variable, other: Variable) -> Ints:
    """The position in `other` of each state of `own`; -1 where it has none."""
    if own.kind != other.kind:
        raise InvalidQuery(f"Variable {own.name!r} is {own.kind} in one model and {other.kind} in the other.")
    codes = np.array([-1 if (code := other.find(label)) is None else code for label in own.states], np.int64)
    if own.states and codes.max() < 0:
        raise InvalidQuery(
            f"States are matched by label, and {own.name!r} has none in common: {listing(own.states)} in one model, "
            f"and {listing(other.states)} in the other."
        )
    return codes


class Side:
    """One of the two models, seen through the shared variables. Its `values` have a row for each of those."""

    def __init__(self, model: Model, other: Model, names: tuple[str, ...]) -> None:
        self.model = model
        self.names = names
        self.positions = model.variables.positions(names)
        self.to_other = [_recoding(model.variables[name], other.variables[name]) for name in names]
        self.entries = table_size(model.variables.cards, self.positions)
        self.batch = max(1, _CELLS_AT_ONCE // max(len(model.variables), len(other.variables)))

    def marginals(self) -> Marginals:
        return Marginals(self.model.variables, self.model.engine.marginals(Evidence.none(len(self.model.variables))))

    def joint(self) -> Floats:
        return self.model.engine.joint(self.positions, Evidence.none(len(self.model.variables)))

    def log_probs(self, values: Floats) -> Floats:
        cells = np.full((len(self.model.variables), values.shape[1]), np.nan)
        cells[self.positions] = values
        engine = normalizable(self.model.engine)
        return engine.log_weights(cells) - engine.log_partition

    def log_joint(self) -> Floats:
        """The log-probability of every assignment, flat."""
        joint = self.joint()
        cards = self.model.variables.cards[self.positions]
        logs = np.log(np.maximum(joint, _TINY))
        tiny = np.flatnonzero(joint < _TINY)
        strides = self.entries // np.cumprod(cards)
        for first in range(0, len(tiny), self.batch):
            entries = tiny[first : first + self.batch]
            logs[entries] = self.log_probs(entries // strides[:, None] % cards[:, None])
        return logs

    def aligned(self, other: Side, other_logs: Floats) -> Floats:
        """The other side's `log_joint`, in the order of this one's."""
        entry = np.zeros(1, np.int64)
        lacking = np.zeros(1, np.bool_)
        for codes, back in zip(self.to_other, other.to_other, strict=True):
            entry = (entry[:, None] * len(back) + np.maximum(codes, 0)).ravel()
            lacking = (lacking[:, None] | (codes < 0)).ravel()
        return np.where(lacking, -np.inf, other_logs[entry])

    def log_ratios(self, other: Side, count: int, rng: np.random.Generator) -> Floats:
        """The log of this side's probability over the other's, at draws from this side."""
        parts = []
        nothing = Evidence.none(len(self.model.variables))
        for first in range(0, count, self.batch):
            draws = self.model.engine.sample(min(self.batch, count - first), nothing, rng)
            values = draws[self.positions].astype(np.float64)
            own = self.log_probs(values)
            lacking = np.zeros(values.shape[1], np.bool_)
            for row, codes in zip(values, self.to_other, strict=True):
                if len(codes):
                    recoded = codes[row.astype(np.int64)]
                    lacking |= recoded < 0
                    row[:] = np.maximum(recoded, 0)
            ratios = own - other.log_probs(values)
            ratios[np.abs(ratios) < _ROUNDING * (1 + np.abs(own))] = 0
            parts.append(np.where(lacking, np.inf, ratios))
        return np.concatenate(parts)


def escapes(a: Side, b: Side) -> bool | None:
    """Whether `a` allows something that `b` rules out, which draws can miss; None if that could not be settled."""
    structure = b.model.structure
    if a.model is b.model:
        return False
    if _has_extra_state(a, b):
        return True
    found = _meets_table_zero(a, b, structure) if isinstance(structure, Network) else False
    dag = structure if isinstance(structure, Circuit) else getattr(structure, "diagrams", None)
    if found is False and dag is not None and ((dag.kind == INDICATOR).any() or not dag.tables.positive.all()):
        return None
    return found


def _has_extra_state(a: Side, b: Side) -> bool:
    """Whether `a` allows a state of one variable that `b` lacks or rules out."""
    mine = a.marginals()
    theirs = b.marginals()
    for name, codes in zip(a.names, a.to_other, strict=True):
        if len(codes):
            for code in codes[(mine[name].values > 0) & ((codes < 0) | (theirs[name].values[codes] == 0))].tolist():
                if code < 0 or b.model.log_prob({name: b.model.variables[name].states[code]}) == -np.inf:
                    return True
    return False


def _meets_table_zero(a: Side, b: Side, network: Network) -> bool | None:
    """Whether `a` gives weight to a zero of a table of `b`. A zero that its own table shares needs no query."""
    tables = network.tables
    own = {}
    shared = set(b.names)
    if isinstance(mine := a.model.structure, Network):
        own = {a.model.skeleton.named(s): mine.tables.log_table(f) for f, s in enumerate(mine.tables.scopes)}

    def meets(allowed: Bools, names: tuple[str, ...], f: int) -> bool:
        logs = Side(a.model, b.model, names).aligned(Side(b.model, a.model, names), tables.log_table(f).ravel())
        return bool((allowed.ravel() & (logs == -np.inf)).any())

    queries = 0
    settled = True
    for f in np.unique(owners(tables.start)[~tables.weights.positive]).tolist():
        names = b.model.skeleton.named(tables.scopes[f])
        if not shared.issuperset(names):
            settled = False
        elif names not in own or meets(own[names] > -np.inf, names, f):
            if (queries := queries + 1) > _MOST_QUERIES:
                return None
            try:
                if meets(Side(a.model, b.model, names).joint() > 0, names, f):
                    return True
            except TooLarge:
                settled = False
    return False if settled else None
