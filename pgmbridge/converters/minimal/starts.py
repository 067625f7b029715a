"""Some Bayesian network with a model's distribution and its own variables, for the thinning to start from."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pgmbridge.converters.decided import decided_network
from pgmbridge.converters.minimal.tables import ENTRY_BYTES, TOLERANCE, LogTable, Tables, as_factors
from pgmbridge.converters.to_tables import spn_tables
from pgmbridge.core import costs
from pgmbridge.core.arrays import Ints
from pgmbridge.core.budget import format_count, require_time, settings
from pgmbridge.core.errors import TooLarge
from pgmbridge.core.evidence import no_distribution
from pgmbridge.core.factors import Factors
from pgmbridge.core.weights import ROUNDING
from pgmbridge.graphs.elimination import THOROUGH, plan_elimination
from pgmbridge.graphs.plan import Hypergraph
from pgmbridge.inference.conditionals import directed_form
from pgmbridge.models.spn import SPN

_SMALL_JOINT = 2**16


class Start(NamedTuple):
    """A network of `entries` entries that `build` makes. It is `written` if the factors look like its tables."""

    entries: float
    build: Callable[[], Tables]
    step: str
    written: bool = False


def start_from_factors(factors: Factors) -> Start:
    """Take off the variables that lie in only one factor, as the children of the rest of it. Eliminate the others.

    A product of conditional tables comes apart altogether, however wide it is and in whatever order its axes are.
    """
    tables, rest, written = _peel([LogTable.of(factors, f) for f in range(len(factors))], factors.cards)
    entries = float(sum(table.logs.size for table in tables.values()))
    cards = factors.cards.copy()
    cards[list(tables)] = 1
    if len(tables) == len(cards):
        step = "Read each factor as the conditional distribution of a variable."
        return Start(entries, lambda: tables, step, written)
    remainder = as_factors(rest, cards)
    plan = plan_elimination(Hypergraph.of(remainder), uses=THOROUGH)

    def build() -> Tables:
        chordal = directed_form(remainder, plan).tables
        return {v: tables[v] if v in tables else LogTable.of(chordal, v) for v in range(len(cards))}

    step = "Eliminate the variables in turn, and normalise each bucket over its own variable."
    return Start(entries + float(plan.sizes.sum()), build, step, written and plan.width == 0)


def start_from_spn(spn: SPN) -> Start:
    """Read the tables off the sums if those decide variables. Otherwise tabulate the joint distribution, or sum the
    hidden variables out of its plain tables, whichever is smaller."""
    spn.check()
    circuit = spn.structure
    if (network := decided_network(circuit, settings.memory / ENTRY_BYTES)) is not None:
        step = "Give each variable the weights of the sums that decide it, as a table over the variables above them."
        return start_from_factors(network.tables)._replace(step=step, written=False)
    size = math.prod(map(float, circuit.cards.tolist()))
    joint = Start(2 * size, lambda: start_from_factors(_joint(spn)).build(), "Tabulate the joint distribution.")
    if size <= _SMALL_JOINT:
        return joint
    try:
        factors = spn_tables(spn).factors
        own = np.arange(len(circuit.cards))
        plan = plan_elimination(Hypergraph.of(factors), uses=THOROUGH, late=own)
    except TooLarge:
        return joint

    def build() -> Tables:
        marginal = replace(directed_form(factors, plan).tables.take(own), cards=circuit.cards)
        return start_from_factors(marginal).build()

    step = "Write the SPN as tables with hidden variables, and eliminate those first."
    return min(joint, Start(float(plan.sizes.sum()), build, step), key=lambda start: start.entries)


def _peel(factors: list[LogTable], cards: Ints) -> tuple[Tables, list[LogTable], bool]:
    """The tables of the variables that came off, the factors that are left, and whether all had totals near 1."""
    if any(factor.logs.max() == -math.inf for factor in factors):
        raise no_distribution()
    tables = {v: LogTable((v,), np.zeros(1)) for v in np.flatnonzero(cards == 1).tolist()}
    lies_in: list[set[int]] = [set() for _ in cards]
    for f, factor in enumerate(factors):
        for v in factor.variables:
            lies_in[v].add(f)
    written = True
    waiting = list(range(len(cards)))
    while waiting:
        v = waiting.pop()
        if len(lies_in[v]) != 1:
            continue
        [f] = lies_in[v]
        totals = factors[f].sum_out([v])
        tables[v] = factors[f].divided_by(totals)
        totals = _without_idle_axes(totals)
        for u in set(factors[f].variables).difference(totals.variables):
            lies_in[u].remove(f)
            waiting.append(u)
        factors[f] = totals
        written = written and np.abs(totals.logs).max() < ROUNDING
    return tables, [factor for factor in factors if factor.variables], written


def _without_idle_axes(table: LogTable) -> LogTable:
    """The same function, without the variables that it does not depend on."""
    for v in table.variables:
        fewer = table.max_out([v])
        if np.all(table.logs >= fewer.over(table.variables) - TOLERANCE):
            table = fewer
    return table


def _joint(spn: SPN) -> Factors:
    """One table over all of an SPN's variables."""
    cards = spn.structure.cards
    size = math.prod(cards.tolist())
    what = f"The joint table of this SPN, with {format_count(size)} entries,"
    require_time(costs.seconds(entries=size * spn.size), what, "pgmbridge.approximate gives a network of any size.")
    return Factors.of(cards, [np.flatnonzero(cards > 1).tolist()], [spn.engine.log_table()], in_logs=True)
