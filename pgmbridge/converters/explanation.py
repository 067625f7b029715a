"""A conversion together with an account of what it did to the structure."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations, islice
from typing import Any

from pgmbridge import drawing, graphs
from pgmbridge.converters.cost import UNITS
from pgmbridge.converters.minimal.thinning import compelled_parents
from pgmbridge.converters.reports import Report, Rows, counted
from pgmbridge.converters.reread import Keep
from pgmbridge.converters.route import Route
from pgmbridge.converters.routes import Kind, route
from pgmbridge.converters.spn_to_bn import Recover
from pgmbridge.core.budget import format_count
from pgmbridge.core.errors import InvalidQuery
from pgmbridge.drawing.picture import Picture
from pgmbridge.graphs.equivalence import Independence
from pgmbridge.graphs.moral import each_immorality
from pgmbridge.graphs.skeleton import Edge, Skeleton, skeleton_of
from pgmbridge.graphs.triangulation import Order, plan_fill
from pgmbridge.models.model import Model

_EXAMPLES = 5
_FEW_VARIABLES = 10  # up to here every independence with a small separator is tried
_MOST_TRIES = 200
_MOST_WORK = 2e8  # a try is linear in the sizes of the two models
_MOST_PAIRS = 1_000_000  # in a display, moral edges are not listed past this many pairs of parents


class Conversion(Report):
    """What `explain` returns.

    Attributes:
        source: The model that was converted.
        model: The result.
        route: The steps taken, in words.
        order: The variables in the order of their elimination; empty if the route eliminates none.
        width: The width of that elimination, or None.
        minimal: Whether the result was asked to be a minimal Bayesian network.
        added: The names of the hidden variables that the conversion added.
        summed_out: The names of the source's latent variables that the result does not have.
    """

    def __init__(self, chosen: Route, minimal: bool = False) -> None:
        self.minimal = minimal
        self._route = chosen
        self.source: Model = chosen.source
        self.model = chosen.run()
        self.route = tuple(chosen.steps())
        before, after = self.source.variables, self.model.variables
        self.order = () if chosen.plan is None else tuple(before.names[v] for v in chosen.plan.order.tolist())
        self.width = chosen.width
        self.added = tuple(name for name in after if name not in before)
        self.summed_out = tuple(name for name in before if name not in after)

    @property
    def sizes(self) -> tuple[int, int]:
        """The `size` before and after."""
        return self.source.size, self.model.size

    @cached_property
    def moral_edges(self) -> list[Edge]:
        """The pairs of parents that moralization joined."""
        return graphs.moral_edges(self.source) if self._moralizes else []

    @cached_property
    def crowded(self) -> bool:
        """Whether the moral edges are too many to show, as a decision diagram over thousands of parents makes them."""
        return self._moralizes and sum(len(scope) ** 2 for scope in skeleton_of(self.source).scopes) > 2 * _MOST_PAIRS

    @cached_property
    def fill_edges(self) -> list[Edge]:
        """The further edges that triangulation added."""
        plan = self._route.plan
        return [] if plan is None else plan_fill(skeleton_of(self.source), plan)

    @cached_property
    def fixed_arcs(self) -> list[Edge]:
        """The arcs of a minimal network that have the same direction in every Markov equivalent one."""
        return [arc for arc, fixed in self._arcs.items() if fixed]

    @cached_property
    def arbitrary_arcs(self) -> list[Edge]:
        """Its other arcs, which an equally small network for the same distribution has the other way round."""
        return [arc for arc, fixed in self._arcs.items() if not fixed]

    @cached_property
    def _arcs(self) -> dict[Edge, bool]:
        if not self.minimal:
            return {}
        names = self.model.variables.names
        parents = dict(enumerate(map(frozenset, self.model.structure.parents)))  # type: ignore[union-attr]
        compelled = compelled_parents(parents)
        return {(names[u], names[v]): u in compelled[v] for v in parents for u in sorted(parents[v])}

    @cached_property
    def hidden(self) -> dict[str, tuple[int, ...]]:
        """For a network made from an SPN, the numbers of the sum nodes that each added variable stands for."""
        return dict(zip(self.added, self._route.hidden_sums(), strict=False))

    @cached_property
    def lost(self) -> list[Independence]:
        """A few independences that the source's structure shows and the result's does not. The numbers keep them."""
        if isinstance(self._route, Keep):
            return []
        tries = int(max(_EXAMPLES, min(_MOST_TRIES, _MOST_WORK / (1 + sum(self.sizes)))))
        known = self.model.variables
        lost = (
            statement
            for statement in islice(self._independences(), tries)
            if all(name in known for name in (statement.a, statement.b, *statement.given))
            and not self.model.independent(*statement)
        )
        return list(islice(lost, _EXAMPLES))

    @cached_property
    def slides(self) -> list[Picture]:
        """A picture of each elimination in `order`."""
        from pgmbridge.models import lessons  # loads the textbook algorithms

        if not self.order or self.source.kind == "spn":
            raise InvalidQuery(f"The route from {self.source.title} to {self.model.title} eliminates no variables.")
        return [step.draw() for step in lessons.eliminations(self.source, self.order, traced=self.model.kind == "spn")]

    def draw(self, steps: bool = False) -> Picture:
        """A picture of the two models side by side or, with `steps`, of the elimination one variable at a time."""
        return drawing.elimination(self) if steps else drawing.conversion(self)

    def to_dict(self) -> dict[str, Any]:
        """The account as plain data, without the models. `moral_edges` is None if there are too many to list."""
        return {
            "source": self.source.kind,
            "target": self.model.kind,
            "route": self.route,
            "size_before": self.source.size,
            "size_after": self.model.size,
            "width": self.width,
            "order": self.order,
            "moral_edges": None if self.crowded else self.moral_edges,
            "fill_edges": self.fill_edges,
            "fixed_arcs": self.fixed_arcs,
            "arbitrary_arcs": self.arbitrary_arcs,
            "added": self.added,
            "summed_out": self.summed_out,
            "lost": [statement._asdict() for statement in self.lost],
        }

    @property
    def _moralizes(self) -> bool:
        return self.source.kind == "bn" and (self.model.kind == "mn" or self._route.plan is not None)

    def _independences(self) -> Iterator[Independence]:
        """Statements that the source's structure implies, those most likely to be lost first."""
        structure = self.source.skeleton
        seen = set[frozenset[str]]()
        if isinstance(structure, Skeleton) and not isinstance(self._route, Recover):
            for a, b in self._pairs(structure):
                if frozenset((a, b)) not in seen and (given := graphs.minimal_separator(structure, a, b)) is not None:
                    seen.add(frozenset((a, b)))
                    yield Independence(a, b, structure.named(sorted(structure.positions(given))))
        if len(structure.names) <= _FEW_VARIABLES:
            statements = graphs.independences(structure, max_given=2, minimal=True)
            yield from (statement for statement in statements if frozenset(statement[:2]) not in seen)

    def _pairs(self, structure: Skeleton) -> Iterator[Edge]:
        """Some parents of a common child, some fill edges, and then some variables that are two steps apart."""
        yield from ((a, b) for a, _, b in islice(each_immorality(structure), _MOST_TRIES))
        yield from self.fill_edges[:_MOST_TRIES]
        for links in structure.links[:_MOST_TRIES]:
            for f, g in islice(combinations(links, 2), 3):
                first, second = set(structure.scopes[f]), set(structure.scopes[g])
                if first - second and second - first:
                    yield structure.names[min(first - second)], structure.names[min(second - first)]

    def _heading(self) -> str:
        return f"Conversion: {self.source.title} → {self.model.title}"

    def _rows(self) -> Rows:
        sizes = (f"{format_count(model.size)} {UNITS[model.kind]}" for model in (self.source, self.model))
        moral = ["too many to list"] if self.crowded else _edges(self.moral_edges)
        return [
            ("route", [f"{number}. {step}" for number, step in enumerate(self.route, 1)]),
            ("size", [" → ".join(sizes)]),
            ("order", counted(self.order, limit=10)),
            ("width", [] if self.width is None else [str(self.width)]),
            ("moral edges", moral if self._moralizes else []),
            ("fill edges", _edges(self.fill_edges) if self.order else []),
            ("direction fixed", _edges(self.fixed_arcs, "→") if self.minimal else []),
            ("direction arbitrary", _edges(self.arbitrary_arcs, "→") if self.minimal else []),
            ("hidden variables added", counted(self.added)),
            ("summed out", counted(self.summed_out)),
            ("no longer shown", [repr(statement) for statement in self.lost]),
        ]


def explain(model: Model, kind: Kind, order: Order = None, tables: bool = False, minimal: bool = False) -> Conversion:
    """Convert a model, and give an account of the route and of what it added and hid.

    Args:
        model: A model of any kind.
        kind: "bn", "mn", "fg", "rbm" or "spn", or the class.
        order: As for `convert`.
        tables: As for `convert`.
        minimal: As for `convert`.

    Returns:
        A `Conversion`, which prints and draws itself. The converted model is its `model`.

    Raises:
        TooLarge: As for `convert`, and so are `NotRepresentable` and `InvalidQuery`.

    Examples:
        >>> import pgmbridge as pb
        >>> account = pb.explain(pb.catalog.asia(), "mn")
        >>> account.moral_edges, account.lost[0]
        ([('tub', 'lung'), ('bronc', 'either')], tub ⊥ lung)
    """
    return Conversion(route(model, kind, order, tables, minimal), minimal)


def _edges(edges: list[Edge], link: str = "–") -> list[str]:
    return counted([f"{u}{link}{v}" for u, v in edges[:10]], len(edges), limit=10) or ["none"]
