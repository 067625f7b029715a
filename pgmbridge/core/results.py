"""Answers about many variables at once: all marginals, and most probable explanations."""

from __future__ import annotations

from collections.abc import Callable, ItemsView, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

from pgmbridge.core.arrays import Floats
from pgmbridge.core.budget import settings
from pgmbridge.core.display import MOST_ROWS, Grid
from pgmbridge.core.errors import PGMError, check_count
from pgmbridge.core.mixture import Components, Mixture
from pgmbridge.core.table import Table, label_index, table_of
from pgmbridge.core.variables import Domain

if TYPE_CHECKING:
    import pandas as pd


@dataclass(slots=True, eq=False)
class Posterior:
    """Every variable's posterior without labels.

    Attributes:
        flat: One probability per state, variable after variable.
        mixtures: The posterior of each continuous variable or count, by position.
    """

    flat: Floats
    mixtures: dict[int, Components] = field(default_factory=dict)


class Marginals(Mapping[str, Any]):
    """Each variable's posterior by name: a `Table`, or a `Mixture` for a continuous variable or a count.

    Attributes:
        posterior: The same numbers as flat arrays.
        diagnostics: How far to trust an approximate answer; None for an exact one.

    Examples:
        >>> import pgmbridge as pb
        >>> found = pb.catalog.student().marginals(given={"G": "g3"})
        >>> list(found), round(found["I"]["i1"], 3)
        (['D', 'I', 'G', 'S', 'L'], 0.079)
    """

    def __init__(self, domain: Domain, posterior: Posterior, diagnostics: Any = None) -> None:
        self._domain = domain
        self.posterior = posterior
        self.diagnostics = diagnostics

    def __getitem__(self, name: str) -> Any:
        axes, states, position = self._domain.layout(name)
        if states is None:
            return Mixture(axes[0], self.posterior.mixtures[position], self.diagnostics)
        return table_of(axes, self.posterior.flat[states], "probability", self.diagnostics)

    def __iter__(self) -> Iterator[str]:
        return iter(self._domain.names)

    def __len__(self) -> int:
        return len(self._domain)

    def items(self) -> ItemsView[str, Any]:
        """Each name with its posterior, as for a dict.

        Returns:
            The pairs, in the order of the model's variables.

        Examples:
            >>> import pgmbridge as pb
            >>> [name for name, table in pb.catalog.student().marginals().items() if len(table) == 3]
            ['G']
        """
        flat = self.posterior.flat
        return {
            name: self[name] if states is None else table_of(axes, flat[states], "probability", self.diagnostics)
            for name, (axes, states, _) in self._domain.layouts.items()
        }.items()

    def _rows(self) -> Iterator[tuple[str, Any, float]]:
        for name, result in self.items():
            pairs = result.items() if isinstance(result, Table) else [("(mean)", result.mean), ("(std)", result.std)]
            yield from ((name, state, value) for state, value in pairs)

    def to_pandas(self) -> pd.DataFrame:
        """The posteriors as one long table.

        Returns:
            A row per variable and state. A continuous variable or a count has rows for its mean and deviation.

        Examples:
            >>> import pgmbridge as pb
            >>> list(pb.catalog.student().marginals().to_pandas())
            ['variable', 'state', 'probability']
        """
        import pandas as pd

        rows = list(self._rows())
        frame = pd.DataFrame(rows, columns=["variable", "state", "probability"])
        states = label_index([row[1] for row in rows], "state")
        return frame.assign(state=pd.Series(states, dtype=states.dtype))

    def to_text(self, most: int | None = None) -> str:
        """The posteriors in aligned columns.

        Args:
            most: Show only this many rows.

        Returns:
            A line of headings, and a line for each state.

        Examples:
            >>> import pgmbridge as pb
            >>> print(pb.catalog.student().marginals().to_text(most=2))
            variable  state  probability
            D         d0     0.6
                      d1     0.4
            … and 9 more rows
        """
        return self._grid(most).to_text()

    def _grid(self, most: int | None) -> Grid:
        check_count("most", most or 0, least=0)
        total = len(self.posterior.flat) + 2 * len(self.posterior.mixtures)
        return Grid(["variable", "state", "probability"], list(islice(self._rows(), most)), total)

    def __repr__(self) -> str:
        return self.to_text(MOST_ROWS)

    def _repr_html_(self) -> str:
        return self._grid(MOST_ROWS).to_html()


@dataclass(frozen=True)
class Explanation:
    """A most probable assignment.

    Attributes:
        assignment: The value of each variable that was maximised over.
        log_weight: The unnormalised log weight of the assignment together with the evidence.
        bound: No assignment has a larger log weight, except those before this one in a list of `explanations`.

    Examples:
        >>> import pgmbridge as pb
        >>> best = pb.catalog.four_cycle().mpe()
        >>> best.assignment, round(best.log_prob, 3)
        ({'A': 0, 'B': 1, 'C': 1, 'D': 0}, -0.365)
    """

    assignment: dict[str, Any]
    log_weight: float
    bound: float
    _normalize: Callable[[], float] = field(compare=False)

    @property
    def exact(self) -> bool:
        """Whether the assignment is proved to be the best: whether it meets the bound."""
        return bool(self.bound <= self.log_weight)

    @cached_property
    def log_prob(self) -> float:
        """The normalised log-probability of the assignment together with the evidence.

        It needs the partition function, which is computed on first use and may raise `TooLarge`.
        """
        return self._normalize()

    @property
    def scores(self) -> dict[str, float]:
        """`log_weight` and `bound` by name, after `log_prob` if that takes only a moment."""
        scores = {"log_weight": self.log_weight, "bound": self.bound}
        with settings.using(seconds=min(settings.seconds, 2)), suppress(PGMError):
            return {"log_prob": self.log_prob} | scores
        return scores

    def __repr__(self) -> str:
        name, score = next(iter(self.scores.items()))
        gap = "" if self.exact else f", gap={self.bound - self.log_weight:.6g}"
        return f"Explanation(assignment={self.assignment}, {name}={score}, exact={self.exact}{gap})"

    def to_text(self) -> str:
        """The assignment as the command prints it.

        Returns:
            One line for each variable, and one for the log-probability.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.catalog.student().mpe(over="G").to_text().splitlines()[0]
            'G = g1'
        """
        lines = [f"{name} = {value}" for name, value in self.assignment.items()]
        name, score = next(iter(self.scores.items()))
        lines += ["", f"{'log-probability' if name == 'log_prob' else 'log weight'} with the evidence: {score:.12g}"]
        if not self.exact:
            lines.append(f"not proved best: another may be up to {self.bound - self.log_weight:.6g} higher")
        return "\n".join(lines)
