"""A network from a line of arrows."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.budget import format_count, require_memory
from pgmbridge.core.errors import InvalidModel
from pgmbridge.core.random import Seed, generator
from pgmbridge.core.variables import Domain
from pgmbridge.models.bayesian import BayesianNetwork
from pgmbridge.models.markov import MarkovNetwork

_LINKS = {"->": "->", "→": "->", "<-": "<-", "←": "<-", "--": "--", "—": "--"}
_LINK = re.compile(f"({'|'.join(_LINKS)})")
_NOT_A_NAME = re.compile(r"^$|^-|-$|[<>]|[\[{]")


def network(
    arrows: str, states: int | Iterable[Any] | Mapping[str, Any] = 2, seed: Seed = 0
) -> BayesianNetwork | MarkovNetwork:
    """A model with this graph and random tables, which `replace` can then exchange for real ones.

    Args:
        arrows: Paths such as "D->G<-I->S" for a Bayesian network, or "A--B--C" for a Markov network with a factor
            for each edge. Semicolons, commas or new lines part one path from the next. A name alone is a path too.
        states: How many states each variable has, numbered from 0, or their labels. A dict gives either by name, and
            leaves the other variables with two.
        seed: An integer or a NumPy generator, which fixes the tables.

    Returns:
        The network, with its variables, and each one's parents, in the order of their first mention.

    Raises:
        InvalidModel: If the text cannot be read, mixes arrows with `--`, or has a cycle of arrows.

    Examples:
        >>> bn = network("D->G<-I->S; G->L", states={"G": 3})
        >>> bn.parents["G"], bn.variables["G"].states
        (('D', 'I'), (0, 1, 2))
    """
    names, links, is_directed = _read(arrows)
    domain = _domain(names, states)
    rng = generator(seed)
    if not is_directed:
        linked = {name for link in links for name in link}
        scopes = [*links, *((name,) for name in names if name not in linked)]
        return MarkovNetwork(domain, [(scope, rng.integers(1, 10, _shape(domain, scope))) for scope in scopes])
    parents: dict[str, list[str]] = {name: [] for name in names}
    for parent, child in links:
        parents[child].append(parent)
    tables = {name: _rows(_shape(domain, [*parents[name], name]), rng) for name in names}
    return BayesianNetwork(domain, parents, tables)


def _read(arrows: str) -> tuple[list[str], list[tuple[str, str]], bool]:
    """The names, the distinct links from tail to head, and whether those are arrows."""
    if not isinstance(arrows, str) or not arrows.strip(";, \t\r\n"):
        raise InvalidModel(f"A network is written as text, such as 'rain->wet<-sprinkler', not as {arrows!r}.")
    names: dict[str, None] = {}
    links: dict[tuple[str, str], None] = {}
    signs = set()
    for path in filter(str.strip, re.split(r"[;,\n]", arrows)):
        parts = [part.strip() for part in _LINK.split(path)]
        if any(map(_NOT_A_NAME.search, parts[::2])):
            raise InvalidModel(
                f"Cannot read {path.strip()!r}. Join names by ->, <- or --, and give their states as states={{...}}."
            )
        names |= dict.fromkeys(parts[::2])
        for left, sign, right in zip(parts[::2], map(_LINKS.get, parts[1::2]), parts[2::2], strict=False):
            if sign != "--" or (right, left) not in links:
                links[(right, left) if sign == "<-" else (left, right)] = None
            signs.add(sign)
    if "--" in signs and len(signs) > 1:
        raise InvalidModel("A network has either arrows or `--`, and this has both.")
    return list(names), list(links), "--" not in signs


def _domain(names: list[str], states: int | Iterable[Any] | Mapping[str, Any]) -> Domain:
    if isinstance(states, Mapping):
        Domain.of(dict.fromkeys(names, (0, 1))).declared(states, "the states")
        chosen = dict.fromkeys(names, 2) | dict(states)
    else:
        chosen = dict.fromkeys(names, list(states) if isinstance(states, Iterator) else states)
    counts = {name: int(own) for name, own in chosen.items() if isinstance(own, int | np.integer)}
    require_memory(100 * sum(counts.values()), f"A list of {format_count(sum(counts.values()))} states")
    domain = Domain.of(chosen | {name: range(count) for name, count in counts.items()})
    if not domain.cards.all():
        raise InvalidModel(f"Random tables need discrete variables, and {names[domain.cards.argmin()]!r} is not.")
    return domain


def _shape(domain: Domain, scope: Iterable[str]) -> list[int]:
    shape = [len(domain[name].states) for name in scope]
    require_memory(40 * math.prod(shape), f"A table of {format_count(math.prod(shape))} entries")
    return shape


def _rows(shape: list[int], rng: np.random.Generator) -> Floats:
    """Distributions along the last axis with no zero, in whole percent if the states are few, so they read well."""
    *rows, count = shape
    parts = 100 if count <= 20 else 100 * count
    return (1 + rng.multinomial(parts - count, rng.dirichlet(np.ones(count), rows))) / parts
