"""Published answers in the formats of the UAI competitions, as the reference of a comparison."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np

from pgmbridge.core.errors import FormatError
from pgmbridge.core.files import PathLike
from pgmbridge.core.results import Marginals, Posterior
from pgmbridge.core.variables import Domain


@dataclass
class Published:
    """The answers that were given, each with how far the rounding of its printed digits may have moved it."""

    marginals: Marginals | None = None
    marginals_rounding: float = 0.0
    log_partition: float | None = None
    log_partition_rounding: float = 0.0


def read_published(paths: Iterable[PathLike], domain: Domain) -> Published:
    """A .MAR file has every variable's posterior, and a .PR file the base-10 log of the weight of the evidence."""
    published = Published()
    for path in map(Path, paths):
        task, *words = path.expanduser().read_text("utf-8-sig", errors="replace").split() or [""]
        if task not in ("MAR", "PR"):
            raise FormatError(f"{path.name} is not a published answer, which starts with the word MAR or PR.")
        if (published.marginals if task == "MAR" else published.log_partition) is not None:
            raise FormatError(f"{path.name} is the second {task} file, and a comparison has only one reference.")
        try:
            last = " ".join(words).rpartition("-BEGIN-")[2]  # an anytime solver writes ever better answers
            numbers = [Decimal(word) for word in last.split()]
        except ArithmeticError:
            raise FormatError(f"{path.name} has something other than numbers after the word {task}.") from None
        if not numbers or not all(number.is_finite() for number in numbers):
            raise FormatError(f"{path.name} has no finite answer after the word {task}.")
        if task == "MAR":
            published.marginals = _marginals(np.array(numbers, np.float64), domain, path)
            published.marginals_rounding = 10.0 ** -max(3, *(len(number.as_tuple().digits) for number in numbers))
        elif numbers[:-1] in ([], [1]):  # older files first count their cases of evidence
            published.log_partition = float(numbers[-1]) * math.log(10)
            published.log_partition_rounding = 0.5001 * math.log(10) * 10.0 ** int(numbers[-1].as_tuple().exponent)
        else:
            raise FormatError(f"{path.name} has several answers, and a comparison has one case of evidence.")
    return published


def _marginals(numbers: np.ndarray, domain: Domain, path: Path) -> Marginals:
    """The count of the variables is followed, for each, by its number of states and their probabilities."""
    heads = np.append(0, domain.state_start[:-1] + np.arange(1, len(domain) + 1))
    length = 1 + len(domain) + domain.state_start[-1]
    if len(numbers) == length + 1 and numbers[0] == 1:
        numbers = numbers[1:]
    if len(numbers) != length or not domain.cards.all() or (numbers[heads] != [len(domain), *domain.cards]).any():
        raise FormatError(f"{path.name} does not have this model's {len(domain):,} variables with their states.")
    flat = np.delete(numbers, heads)
    if flat.min() < 0 or np.abs(np.add.reduceat(flat, domain.state_start[:-1]) - 1).max() > 0.02:
        raise FormatError(f"The marginals in {path.name} are not probabilities that sum to 1.")
    return Marginals(domain, Posterior(flat))
