"""Tables in which a variable hears from its parents which node of a circuit or a diagram has been reached.

A state of a hidden variable may *call* a node. The variable that holds that node then draws one of the node's
outcomes, and is "off" if nobody calls. At most one caller is ever active, so many callers need no table over all of
them: a chain of *relays* passes the one call along, and no table has more than two callers.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints, flatten
from pgmbridge.core.factors import Factors, table_sizes

NOBODY = -1
"""In place of a variable: the caller of a root, or what a node tests if it tests nothing."""

_WORTH_A_VARIABLE = 32  # entries


class Caller(NamedTuple):
    """A variable, and the node that each of its states calls. `~o` in place of a node is an outcome o, once drawn."""

    variable: int
    calls: dict[int, int]


class Outcomes(NamedTuple):
    """What a node can draw, and the log-probability of each. A test has no `logs`: its variable picks the outcome."""

    values: Sequence[int]
    logs: Floats | None


class Link(NamedTuple):
    """The plan of one table.

    Attributes:
        variable: The variable that it distributes.
        callers: One or two of its parents.
        states: What each of the variable's states stands for, "off" aside.
        draws: Whether those are outcomes. If not, they are the calls themselves, passed on.
        tested: A further parent, which picks the outcome.
    """

    variable: int
    callers: tuple[Caller, ...]
    states: Sequence[int]
    draws: bool
    tested: int = NOBODY

    @property
    def called(self) -> list[int]:
        return _called(self.callers)

    @property
    def parents(self) -> list[int]:
        return [v for v in (*(caller.variable for caller in self.callers), self.tested) if v != NOBODY]


class Wiring:
    """The plan of a network that is built from the root down. Its size is known before any table is made.

    Read its properties only once all the variables have been added.

    Attributes:
        links: One for each table.
        relays: The hidden variables that only pass calls on.
        least_size: The number of entries so far, if no variable needs to be "off".
    """

    def __init__(self, cards: Ints, outcomes: Callable[[int], Outcomes]) -> None:
        self.links: list[Link] = []
        self.relays: list[int] = []
        self.least_size = 0
        self._outcomes = outcomes
        self._known = len(cards)
        self._counts: list[int] = cards.tolist()

    def add_hidden(self, callers: list[Caller], outcomes: Sequence[int], tested: int = NOBODY) -> int:
        """A new variable whose state is the outcome of the node that is called."""
        last = self._last_callers(callers, outcomes if tested == NOBODY else None, len(outcomes))
        return self._add(Link(len(self._counts), last, outcomes, True, tested))

    def add_visible(self, variable: int, callers: list[Caller]) -> None:
        """Give a known variable its table. It is never "off", so it gets just one parent, which then always calls."""
        states = range(self._counts[variable])
        last = self._last_callers(callers, states, len(states))
        self._add(Link(variable, last if len(last) == 1 else (self._relay(last, states),), states, True))

    @cached_property
    def has_off(self) -> bool:
        """Whether hidden variables have "off" as their first state. In a tree, each one is always called."""
        return any(len(link.callers) > 1 for link in self.links)

    @cached_property
    def cards(self) -> Ints:
        cards = np.array(self._counts)
        cards[self._known :] += self.has_off
        return cards

    @cached_property
    def size(self) -> float:
        return float(table_sizes(self.cards, *flatten(self.scopes)).sum())

    @cached_property
    def scopes(self) -> list[list[int]]:
        return [[*link.parents, link.variable] for link in self.links]

    def factors(self) -> Factors:
        """The tables, in the order of `links`."""
        return Factors.from_logs(self.cards, self.scopes, [self._table(link) for link in self.links])

    def _last_callers(self, callers: list[Caller], outcomes: Sequence[int] | None, count: int) -> tuple[Caller, ...]:
        """One or two callers that speak for all of these, to a variable with `count` states."""
        first, *others = callers
        if not others:
            return (first if first.variable == NOBODY else self._narrowed(first, outcomes, count),)
        for position, second in enumerate(others, 1):
            first = self._narrowed(first, outcomes, (count + 1) * 2)
            second = self._narrowed(second, outcomes, (count + 1) * (self._counts[first.variable] + 1))
            if position < len(others):
                first = self._relay((first, second), outcomes)
        return first, second

    def _narrowed(self, caller: Caller, outcomes: Sequence[int] | None, columns: int) -> Caller:
        """The caller or, where it saves entries, a relay with a state for each different thing that the caller says.

        The table that reads it has this many entries for each of its states.
        """
        states = self._counts[caller.variable]
        said = len(set(caller.calls.values()))
        needed = said if outcomes is None else min(said, len(outcomes))
        saving = states * columns - (states + columns) * needed
        return self._relay((caller,), outcomes) if saving > _WORTH_A_VARIABLE else caller

    def _relay(self, callers: tuple[Caller, ...], outcomes: Sequence[int] | None) -> Caller:
        """A new variable that holds the call. It draws the outcome itself if that takes fewer states."""
        calls = _called(callers)
        if outcomes is not None and len(outcomes) < len(calls):
            link = Link(len(self._counts), callers, outcomes, True)
            calls = [~outcome for outcome in outcomes]
        else:
            link = Link(len(self._counts), callers, calls, False)
        self.relays.append(self._add(link))
        return Caller(link.variable, dict(enumerate(calls)))

    def _add(self, link: Link) -> int:
        if link.variable == len(self._counts):
            self._counts.append(len(link.states))
        self.links.append(link)
        self.least_size += len(link.states) * math.prod([self._counts[parent] for parent in link.parents])
        return link.variable

    def _table(self, link: Link) -> Floats:
        """The logs of one table. Where two callers are active, which never happens, the first is heard."""
        called = link.called
        rows = self._rows(link, called)
        if link.callers[0].variable == NOBODY:
            return rows[1]
        row_of = {node: row for row, node in enumerate(called, 1)}
        heard = np.zeros((), np.int64)
        for caller in link.callers:
            said = np.zeros(self.cards[caller.variable], np.int64)
            said[int(self.has_off) :][list(caller.calls)] = [row_of[node] for node in caller.calls.values()]
            heard = np.where(heard[..., None] > 0, heard[..., None], said)
        return rows[heard]

    def _rows(self, link: Link, called: list[int]) -> Floats:
        """The variable's log-distribution if nobody calls and then for each call, by the state of what is tested."""
        card = self.cards[link.variable]
        column_of = {state: column for column, state in enumerate(link.states, card - len(link.states))}
        rows = np.full((1 + len(called), 1 if link.tested == NOBODY else self.cards[link.tested], card), -math.inf)
        rows[0, :, 0] = 0.0
        for row, node in zip(rows[1:], called, strict=True):
            if not link.draws or node < 0:
                row[0, column_of[~node if link.draws else node]] = 0.0
                continue
            values, logs = self._outcomes(node)
            columns = [column_of[value] for value in values]
            if logs is None:
                row[np.arange(len(row)), columns] = 0.0
            else:
                np.logaddexp.at(row[0], columns, logs)  # a sum may have the same child twice
        return rows


def _called(callers: Sequence[Caller]) -> list[int]:
    return list(dict.fromkeys(node for caller in callers for node in caller.calls.values()))
