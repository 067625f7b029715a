"""What an approximate answer says about itself."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.display import counted
from pgmbridge.core.errors import InvalidQuery
from pgmbridge.core.jit.kernels import ledger
from pgmbridge.core.variables import Domain
from pgmbridge.inference.approximate.autocorrelation import autocorrelation


def clock() -> float:
    """Seconds that stand still while kernels are loaded or compiled, so that a time limit goes to the run itself."""
    return time.perf_counter() - ledger.waiting


class Checkpoint(NamedTuple):
    """The estimate part of the way through a run.

    Attributes:
        draws: The draws or the iterations so far.
        seconds: The time so far.
        estimate: Flat like `Marginals.posterior.flat`, or like a query's table.

    Examples:
        >>> import pgmbridge as pb
        >>> pb.catalog.asia().marginals(method="ancestral", n=5000, seed=0).diagnostics.checkpoints[-1].draws
        5000
    """

    draws: int
    seconds: float
    estimate: Floats


@dataclass(eq=False, repr=False)
class Diagnostics:
    """How an approximate answer was reached, and how far to trust it. What a method lacks is None or empty.

    Attributes:
        variables: Those of the model.
        method: The method's name.
        how: One sentence on what was done, such as which variables were sampled together.
        problem: Why the run has not converged; empty if it has.
        seconds: The time of the whole run, without any loading or compiling of kernels.
        draws: The draws behind the estimate, over all chains and without the burn-in.
        chains: How many chains or runs there were.
        iterations: Rounds of message passing or of coordinate ascent, or steps of annealing.
        error: With about 99% confidence, no probability of the answer (or the log Z) is further than this from the
            truth. It means little if the run has not converged.
        lower: A guaranteed lower bound on log Z under the evidence, which holds even if the run has not converged.
        upper: A guaranteed upper bound, likewise.
        standard_errors: The Monte Carlo error of each probability, laid out like a checkpoint's estimate.
        ess: The least effective sample size of any state that was asked for, or that of the importance weights.
        rhat: The largest split R-hat of any state of any variable.
        blocks: The groups of two or more variables that were sampled together.
        checkpoints: The estimate after numbers of draws that grow geometrically.
        traces: The first sweeps after the burn-in, as positions of states, with the axes (variable, chain, sweep).
        log_weights: The logs of the `weights`, which do not underflow.
        is_weighted: Whether the rows that these describe must be weighted, one weight for each.

    Examples:
        >>> import pgmbridge as pb
        >>> diagnostics = pb.catalog.asia().marginals({"xray": "yes"}, "gibbs", seed=0).diagnostics
        >>> diagnostics.converged, diagnostics.blocks
        (True, (('tub', 'lung', 'either'),))
    """

    variables: Domain
    method: str = ""
    how: str = ""
    problem: str = ""
    seconds: float = 0.0
    draws: int | None = None
    chains: int | None = None
    iterations: int | None = None
    error: float | None = None
    lower: float | None = None
    upper: float | None = None
    standard_errors: Floats | None = None
    ess: float | None = None
    rhat: float | None = None
    blocks: tuple[tuple[str, ...], ...] = ()
    checkpoints: list[Checkpoint] = field(default_factory=list)
    traces: Ints | None = None
    log_weights: Floats | None = None
    is_weighted: bool = False

    @property
    def converged(self) -> bool:
        """Whether the run passed its checks."""
        return not self.problem

    @property
    def weights(self) -> Floats | None:
        """The importance weights of the first 1,000 draws, or of every row of a weighted sample."""
        return None if self.log_weights is None else np.exp(self.log_weights)

    @property
    def ess_per_second(self) -> float | None:
        """The effective sample size for each second of the run."""
        return None if self.ess is None else self.ess / max(self.seconds, 1e-9)

    def trace(self, name: str, state: Any = None) -> Ints:
        """A variable's first draws, with a row per chain.

        Args:
            name: The variable.
            state: One of its states, to get 1 where it has that state and 0 elsewhere.

        Returns:
            Up to 1,000 sweeps after the burn-in. Without `state`, each is the position of the variable's state.

        Raises:
            InvalidQuery: If the method runs no chains.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.catalog.asia().marginals(method="gibbs", seed=0).diagnostics.trace("lung", "yes").shape
            (8, 1000)
        """
        position = self.variables.position(name)
        if self.traces is None:
            raise InvalidQuery(f"The method {self.method!r} runs no chains, so it has no traces. Use 'gibbs'.")
        codes = self.traces[position]
        return codes if state is None else (codes == self.variables[name].code(state)).astype(np.int32)

    def autocorrelation(self, name: str, state: Any = None, lags: int = 50) -> Floats:
        """The autocorrelation of a `trace`, averaged over the chains.

        Args:
            name: The variable.
            state: One of its states, as for `trace`.
            lags: The largest lag.

        Returns:
            A number for each lag from 0.

        Raises:
            InvalidQuery: If the method runs no chains.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.catalog.asia().marginals(method="gibbs", seed=0).diagnostics.autocorrelation("lung", lags=5).shape
            (6,)
        """
        return autocorrelation(self.trace(name, state), lags).mean(axis=0)

    def to_dict(self) -> dict[str, Any]:
        """The figures that this method has, as plain values.

        Returns:
            The numbers and the sentences by name, without the arrays.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.catalog.asia().marginals(method="ancestral", n=5000, seed=0).diagnostics.to_dict()["draws"]
            5000
        """
        names = "method converged problem how seconds draws chains iterations error lower upper ess ess_per_second rhat"
        return {name: value for name in names.split() if (value := getattr(self, name)) not in (None, "")}

    def __str__(self) -> str:
        figures = [
            (self.draws, "{:,} draws"),
            (self.iterations, counted(self.iterations or 0, "iteration")),
            (self.error, "error at most {:.2g}" if self.converged else "apparent error {:.2g}"),
            (self.lower, "log Z at least {:.6g}"),
            (self.upper, "log Z at most {:.6g}"),
            (self.ess, "effective sample size {:,.0f}"),
            (self.rhat, "R-hat {:.3f}"),
            (self.seconds, "{:.2g} s"),
        ]
        shown = ", ".join(text.format(x) for x, text in figures if x is not None and not math.isnan(x))
        verdict = "converged" if self.converged else "did not converge"
        return "\n".join(filter(None, [f"{self.method} {verdict}: {shown}.", self.problem, self.how]))

    __repr__ = __str__


class Estimate(float):
    """An approximate log Z, which is a float.

    Attributes:
        diagnostics: How it was reached, with its `error` bar and its bounds where the method has them.

    Examples:
        >>> import pgmbridge as pb
        >>> grid = pb.catalog.grid(4, 4)
        >>> estimate = grid.log_partition(method="mini-bucket", entries=8, seed=0)
        >>> estimate.diagnostics.lower < grid.log_partition() < estimate.diagnostics.upper
        True
    """

    diagnostics: Diagnostics

    def __new__(cls, value: float, diagnostics: Diagnostics) -> Self:
        estimate = super().__new__(cls, value)
        estimate.diagnostics = diagnostics
        return estimate

    def __reduce__(self) -> tuple[Any, ...]:
        return Estimate, (float(self), self.diagnostics)
