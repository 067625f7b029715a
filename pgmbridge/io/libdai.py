"""libDAI's factor graphs. Tables are sparse, and the first variable of a scope changes fastest."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from pgmbridge.core.diagrams import Network
from pgmbridge.core.factors import Factors
from pgmbridge.io.numbered import Words, numbered_domain
from pgmbridge.io.plain import covering, plain_factors
from pgmbridge.io.source import Source
from pgmbridge.models.markov import FactorGraph
from pgmbridge.models.model import Model


def read(source: Source) -> FactorGraph:
    words = Words(source)
    scopes = []
    tables = []
    cards: dict[int, int] = {}
    for f in range(words.integer("the number of factors", 1)):
        scopes.append(words.scope(f))
        shape = words.integers(len(scopes[-1]), f"the numbers of states in factor {f}", 1)
        for name, card in zip(scopes[-1], shape, strict=True):
            if cards.setdefault(name, card) != card:
                raise words.error(f"Variable {name} has {card} states in factor {f}, but had {cards[name]} before.")
        source.reserve(size := math.prod(shape), words.error)
        count = words.integer(f"the number of entries in factor {f}", 0, size)
        first = words.taken
        places = []
        for _ in range(count):
            places.append(words.integer(f"a position in factor {f}", 0, size - 1))
            words.take(1, f"the end of factor {f}")
        if len(set(places)) < count:
            raise words.error(f"Factor {f} gives an entry twice.")
        table = np.zeros(size)
        table[places] = words.weights(np.arange(first + 1, words.taken, 2))
        tables.append(table.reshape(shape, order="F"))
    words.finish(f"the {len(scopes):,} factors that the file declares")
    if not cards:
        raise source.error("It has no variables.")
    position = {name: i for i, name in enumerate(sorted(cards))}
    domain = numbered_domain(source, [cards[name] for name in position], position)
    factors = Factors.of(domain.cards, [[position[name] for name in scope] for scope in scopes], tables)
    return FactorGraph.from_structure(domain, Network(factors))


def write(model: Model, note: str) -> Iterator[str]:
    factors = covering(plain_factors(model))
    names = model.variables.names
    yield f"{len(factors)}\n"
    for f, scope in enumerate(factors.scopes):
        table = factors.table(f).ravel(order="F")
        places = np.flatnonzero(table)
        yield f"\n{len(scope)}\n{' '.join(names[v] for v in scope)}\n{' '.join(map(str, factors.shape(f)))}\n"
        yield f"{len(places)}\n"
        yield from (
            f"{place} {value!r}\n" for place, value in zip(places.tolist(), table[places].tolist(), strict=True)
        )
    if note:
        yield f"\n# {note}\n"
