"""The model and evidence files of the UAI inference competitions. The last variable of a scope changes fastest."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from pgmbridge.core.arrays import flatten, offsets, spans
from pgmbridge.core.diagrams import Network
from pgmbridge.core.factors import Factors
from pgmbridge.core.variables import Domain
from pgmbridge.core.weights import Weights
from pgmbridge.io.drafts import Draft, is_normalized
from pgmbridge.io.numbered import Words, numbered_domain
from pgmbridge.io.plain import plain_factors, row_texts
from pgmbridge.io.source import Source, excerpt
from pgmbridge.models.markov import MarkovNetwork
from pgmbridge.models.model import Model


def read(source: Source) -> Model:
    """A Bayesian network if the file says BAYES and its tables are conditional distributions, else a Markov network."""
    words = Words(source)
    [kind] = words.take(1, "the word MARKOV or BAYES")
    if kind.upper() not in ("MARKOV", "BAYES"):
        raise words.error(f"Expected MARKOV or BAYES, but found {excerpt(kind)}.")
    cards = words.integers(words.integer("the number of variables", 1), "the numbers of states", 1)
    domain = numbered_domain(source, cards)
    scopes = [words.scope(f, len(cards) - 1) for f in range(words.integer("the number of factors"))]
    sizes, firsts = [math.prod([cards[v] for v in scope]) for scope in scopes], []
    for f, size in enumerate(sizes):
        if (declared := words.integer(f"the size of table {f}")) != size:
            raise words.error(f"Table {f} declares {declared:,} entries, but its variables have {size:,} assignments.")
        firsts.append(words.taken)
        words.take(size, f"the end of table {f}")
    values = words.weights(spans(np.array(firsts, np.int64), np.array(sizes, np.int64)))
    words.finish(f"the {len(scopes):,} tables that the file declares")
    factors = Factors(domain.cards, *flatten(scopes), offsets(sizes), Weights(values))
    if kind.upper() == "BAYES" and sorted(scope[-1] if scope else -1 for scope in scopes) == list(range(len(cards))):
        tables = [factors.table(f).reshape(-1, cards[scope[-1]]) for f, scope in enumerate(scopes)]
        if all(map(is_normalized, tables)):
            draft = Draft(source, lambda word: source.line(source.word_at(word)))
            for variable in domain.ordered:
                draft.declare(variable.name, variable.states, 2)
            for scope, first, rows in zip(scopes, firsts, tables, strict=True):
                draft.fill(draft.family([str(v) for v in (scope[-1], *scope[:-1])], first), rows)
            return draft.network()
    return MarkovNetwork.from_structure(domain, Network(factors))


def read_evidence(source: Source, domain: Domain) -> dict[str, Any]:
    """A count and then pairs of positions. Older files put the number of cases first, which makes the words even."""
    words = Words(source)
    count = words.integer("the number of observations, which is 0 for none")
    if len(words.words) != 1 + 2 * count:
        if count != 1 or len(words.words) % 2:
            raise words.error(
                f"It starts with {count}, so {2 * count} numbers should follow, but {len(words.words) - 1} do. An "
                "evidence file holds one case: a count, and then a variable and a state for each observation."
            )
        count = words.integer("the number of observations")
    evidence: dict[str, Any] = {}
    for _ in range(count):
        variable = domain.ordered[words.integer("a variable", 0, len(domain) - 1)]
        state = variable.states[words.integer(f"the state of {variable.name!r}", 0, len(variable.states) - 1)]
        if evidence.setdefault(variable.name, state) != state:
            raise words.error(f"Variable {variable.name!r} is observed in two different states.")
    words.finish(f"{count} observations")
    return evidence


def write(model: Model, note: str) -> Iterator[str]:
    factors = plain_factors(model)
    yield f"{'BAYES' if model.kind == 'bn' else 'MARKOV'}\n{len(factors.cards)}\n"
    yield f"{' '.join(map(str, factors.cards.tolist()))}\n{len(factors)}\n"
    for scope in factors.scopes:
        yield " ".join(map(str, (len(scope), *scope))) + "\n"
    for f, scope in enumerate(factors.scopes):
        rows = factors.table(f).reshape(-1, factors.cards[scope[-1]] if scope else 1)
        yield f"\n{rows.size}\n"
        yield from (f" {row}\n" for row in row_texts(rows))
    if note:
        yield f"\n# {note}\n"
