"""A question about a model that is small enough to work by hand, with the model as a list of labelled tables."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pgmbridge.core.arrays import flatten
from pgmbridge.core.budget import format_count
from pgmbridge.core.errors import InvalidQuery, TooLarge, listing
from pgmbridge.core.results import Marginals, Posterior
from pgmbridge.core.table import Table, conditional_table, table_of
from pgmbridge.core.variables import Domain
from pgmbridge.graphs.elimination import THOROUGH, plan_elimination
from pgmbridge.graphs.plan import Hypergraph, Plan
from pgmbridge.textbook.lesson import InteractionBoard, Move
from pgmbridge.textbook.notation import called, links, ones, probability, product, times, written

MOST_VARIABLES = 40
MOST_ENTRIES = 1000  # in any one table
MOST_EDGES = 300  # of a circuit


def require_small(count: float, most: int, what: str) -> None:
    """Refuse work that nobody could follow. `what` has a place for the count, as in "This model has {} variables"."""
    if count > most:
        raise TooLarge(
            f"{what.format(format_count(count))}, and steps are shown for at most {most:,}. `query` gives the answer "
            "without the working, and `condition` and `sum_out` give smaller models."
        )


@dataclass(frozen=True)
class Exercise:
    """What an algorithm is asked.

    Attributes:
        domain: The model's variables.
        tables: Its factors. In a `directed` model they are conditional tables, each ending in its own variable.
        targets: The variables that are asked about, which may be none.
        observed: The hard evidence.
        likelihoods: The weights of each variable with soft evidence.
        events: In words, each set or range that a variable is known to lie in.
        order: The user's order of work, a heuristic's name, or None.
    """

    domain: Domain
    tables: Sequence[Table]
    directed: bool
    latent: Sequence[str]
    targets: Sequence[str]
    observed: Mapping[str, Hashable]
    likelihoods: Mapping[str, Table]
    events: Mapping[str, str]
    order: Sequence[str] | str | None

    @cached_property
    def free(self) -> list[str]:
        """The variables that are not observed."""
        return [name for name in self.domain if name not in self.observed]

    @cached_property
    def unobserved(self) -> Domain:
        """The `free` variables with their states."""
        return Domain(self.domain[name] for name in self.free)

    @cached_property
    def factors(self) -> list[Table]:
        """The tables reduced to the evidence, then the likelihoods, then a 1 for each variable that is in neither."""
        factors = [*(self.reduced(table, self.observed) for table in self.tables), *self.likelihoods.values()]
        mentioned = {name for factor in factors for name in factor.variables}
        return factors + [called(ones([self.domain[name]]), "1") for name in self.free if name not in mentioned]

    @cached_property
    def graph(self) -> InteractionBoard:
        """The graph on which the `factors` are eliminated."""
        return InteractionBoard(links(factor.variables for factor in self.factors))

    def reduced(self, table: Table, states: Mapping[str, Hashable]) -> Table:
        """One of `tables` at these states, which show in its name."""
        if not any(name in states for name in table.variables):
            return table
        rest = table.reduce(states)
        if not self.directed:
            return rest.named(f"{table.name.partition('(')[0]}({written(table.variables, states)})")
        *parents, own = table.variables
        rest = rest if own in states else conditional_table(rest.axes, rest.values)
        return rest.named(probability(written([own], states), written(parents, states)))

    @property
    def evidence(self) -> str:
        """The evidence as formulas have it."""
        events = (f"{name}∈{event}" for name, event in self.events.items())
        soft = (f"λ({name})" for name in self.likelihoods if name not in self.events)
        return ", ".join(filter(None, [written(self.observed, self.observed), *events, *soft]))

    @property
    def weight(self) -> str:
        """The symbol for the total weight that agrees with the evidence."""
        if not self.evidence:
            return "Z"
        return probability(self.evidence) if self.directed else f"Z({self.evidence})"

    def opening(self) -> Move:
        """The first move of most lessons, which lists the factors."""
        title = "Reduce the factors to the evidence" if self.evidence else "Start from the factors"
        joint = probability(written(self.domain, self.observed))
        sign = "=" if self.directed and not self.likelihoods else "∝"
        return Move(title, f"{joint} {sign} {times(self.factors)}", self.factors)

    def answer(self, table: Table, targets: Sequence[str]) -> Table:
        """The posterior of the targets, from a table in proportion to that of the unobserved ones."""
        points = [self.point(name) for name in targets if name in self.observed]
        posterior = product([table, *points]).transpose(targets).normalize()
        return posterior.named(probability(", ".join(targets), self.evidence))

    def point(self, name: str) -> Table:
        """The posterior of an observed variable."""
        variable = self.domain[name]
        return table_of([variable], np.eye(len(variable.states))[variable.code(self.observed[name])])

    def result(self, answers: Sequence[Table]) -> Table | Marginals:
        """The targets' one answer or, without targets, an answer for each unobserved discrete variable as marginals."""
        if self.targets:
            return answers[0]
        posteriors = {table.variables[0]: table for table in answers}
        domain = self.domain.take(np.flatnonzero(self.domain.cards))
        parts = [(self.point(name) if name in self.observed else posteriors[name]).values for name in domain]
        return Marginals(domain, Posterior(np.concatenate([np.empty(0), *parts])))

    def chosen(self, names: Collection[str]) -> list[str]:
        """These variables in the user's order, which may name others too."""
        if self.order is None or isinstance(self.order, str):
            raise InvalidQuery(f"This method takes a list of variables as its `order`, not {self.order!r}.")
        if missing := [name for name in names if name not in self.order]:
            raise InvalidQuery(f"The order leaves out {listing(missing)}.")
        return [name for name in self.order if name in names]

    def plan(self, scopes: Sequence[Sequence[str]], late: Collection[str] = (), kept: Collection[str] = ()) -> Plan:
        """How to eliminate the `free` variables, by their positions there. `late` and then `kept` go last."""
        positions = self.unobserved.positions
        graph = Hypergraph(self.unobserved.cards, *flatten([positions(scope) for scope in scopes]))
        if self.order is None or isinstance(self.order, str):
            plan = plan_elimination(graph, uses=THOROUGH, late=positions([*late, *kept]), heuristic=self.order)
        else:
            order = self.chosen([name for name in self.free if name not in kept])
            if set(order[len(order) - len(late) :]) != set(late):
                summed = listing(name for name in order if name not in late)
                raise InvalidQuery(f"A sum and a maximum cannot be swapped, so the order must begin with {summed}.")
            plan = Plan.of(graph, np.array(positions([*order, *kept]), np.int64))
        require_small(plan.sizes.max(initial=0), MOST_ENTRIES, "This elimination makes a table of {} entries")
        return plan

    def elimination_order(self, late: Collection[str] = (), kept: Collection[str] = ()) -> list[str]:
        """The order of `plan` for the factors, without the variables that are kept."""
        plan = self.plan([*(factor.variables for factor in self.factors), list(kept)], late, kept)
        return [self.free[v] for v in plan.order if self.free[v] not in kept]
