"""The model and evidence files of the UAI inference competitions.

In the standard the last variable of a scope changes fastest. pyAgrum and pgmpy write their tables in other orders.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from pgmbridge.core.arrays import Floats, spans
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import InvalidModel
from pgmbridge.core.factors import Factors
from pgmbridge.core.variables import Domain
from pgmbridge.core.weights import ROUNDING
from pgmbridge.io.drafts import RESIDUE
from pgmbridge.io.numbered import Words, numbered_domain
from pgmbridge.io.plain import plain_factors, row_texts
from pgmbridge.io.source import Source, excerpt
from pgmbridge.models.bayesian import BayesianNetwork
from pgmbridge.models.directed import checked_network
from pgmbridge.models.markov import MarkovNetwork
from pgmbridge.models.model import Model

_DECLARED = re.compile(r"#\s*written (?:by|to the) (pyagrum|pgmpy|standard)\b", re.IGNORECASE)
_NAMED_SCOPE = re.compile(r"^[ \t]*+[0-9]++(?:[ \t]++[0-9]++)++([ \t]*+#[ \t]*+)(.*)", re.MULTILINE)
_LISTED_AXES = re.compile(r"# \{([0-9, ]*)\}")
_EXACT = 1e-6


def read(source: Source) -> Model:
    """A Bayesian network if the file says BAYES and its tables are conditional distributions, else a Markov network."""
    text = source.text  # with its comments, which tell who wrote it
    words = Words(source)
    [kind] = words.take(1, "the word MARKOV or BAYES")
    if kind.upper() not in ("MARKOV", "BAYES"):
        raise words.error(f"Expected MARKOV or BAYES, but found {excerpt(kind)}.")
    cards = words.integers(words.integer("the number of variables", 1), "the numbers of states", 1)
    domain = numbered_domain(source, cards)
    scopes = [words.scope(f, len(cards) - 1) for f in range(words.integer("the number of factors"))]
    is_bayes = kind.upper() == "BAYES"
    entries = _entries(words, [math.prod([cards[v] for v in scope]) for scope in scopes], RESIDUE if is_bayes else 0.0)
    if is_bayes and sorted(scope[-1] if scope else -1 for scope in scopes) == list(range(len(cards))):
        shapes = [[cards[v] for v in scope] for scope in scopes]
        if tables := _conditionals(source, text, entries, shapes):
            factors = Factors.of(domain.cards, scopes, tables).take(np.argsort([scope[-1] for scope in scopes]))
            try:
                return BayesianNetwork.from_structure(domain, checked_network(domain, factors))
            except InvalidModel as error:
                raise source.error(str(error), kind=InvalidModel) from None
    if "# nbr Factors" in text:
        scopes = _pyagrum_scopes(source, text, scopes)
    return MarkovNetwork.from_structure(domain, Network(Factors.of(domain.cards, scopes, entries)))


def _entries(words: Words, sizes: list[int], residue: float) -> list[Floats]:
    """The rest of the file: each table's size and then its entries."""
    firsts = []
    for f, size in enumerate(sizes):
        if (declared := words.integer(f"the size of table {f}")) != size:
            raise words.error(f"Table {f} declares {declared:,} entries, but its variables have {size:,} assignments.")
        firsts.append(words.taken)
        words.take(size, f"the end of table {f}")
    values = words.weights(spans(np.array(firsts, np.int64), np.array(sizes, np.int64)), residue)
    words.finish(f"the {len(sizes):,} tables that the file declares")
    return np.split(values, np.cumsum(sizes, dtype=np.int64))[:-1]


def _conditionals(source: Source, text: str, entries: list[Floats], shapes: list[list[int]]) -> list[Floats]:
    """The tables in the order of their writer; none if no order makes them conditional distributions."""
    tables = {}
    errors = {}
    for writer in _possible_writers(text, len(entries)):
        tables[writer] = [_shaped(flat, shape, writer) for flat, shape in zip(entries, shapes, strict=True)]
        with np.errstate(over="ignore"):
            errors[writer] = max(np.abs(table.sum(axis=-1) - 1).max() for table in tables[writer])
    bound = _EXACT if min(errors.values()) <= _EXACT else ROUNDING
    if not (fitting := [writer for writer in errors if errors[writer] <= bound]):
        return []
    first, *others = fitting
    for other in others:
        is_rival = other != "pgmpy" or _is_laid_out_by_pgmpy(text, len(entries))
        if is_rival and not all(map(np.array_equal, tables[first], tables[other])):
            raise source.error(
                f"It can be read in two ways, because {other} orders a table's entries otherwise than the standard. "
                f"Add the line '# written by {other}' or '# written to the standard'."
            )
    return tables[first]


def _possible_writers(text: str, count: int) -> list[str]:
    """pyAgrum puts three spaces and `# name` after each scope. Anybody might put the name there in another way."""
    if "#" not in text:
        return ["standard", "pgmpy"]
    if declared := _DECLARED.search(text):
        return [declared[1].lower()]
    named = _NAMED_SCOPE.findall(text)
    if len(named) == count and all(gap == "   # " for gap, _ in named):
        return ["pyagrum"]
    if len(named) == count and all(len(name.split()) == 1 for _, name in named):
        return ["standard", "pyagrum"]
    return ["standard", "pgmpy"]


def _is_laid_out_by_pgmpy(text: str, count: int) -> bool:
    """It sorts the variables by their numbers of states, and gives each table one line, with no space between."""
    lines = text.strip().split("\n")
    if len(lines) != 5 + 3 * count or lines[4 + count].strip():
        return False
    return lines[2].split() == sorted(lines[2].split())


def _shaped(flat: Floats, shape: list[int], writer: str) -> Floats:
    if writer == "pgmpy":  # the first parent changes fastest, and the variable itself slowest
        return flat.reshape(shape, order="F")
    if writer == "pyagrum":  # the variable itself changes fastest, and then its first parent
        return np.moveaxis(flat.reshape([shape[-1], *shape[:-1]], order="F"), 0, -1)
    return flat.reshape(shape)


def _pyagrum_scopes(source: Source, text: str, scopes: list[list[int]]) -> list[list[int]]:
    """In a Markov network, pyAgrum lists a table's true axes in a comment, with the fastest first."""
    listed = [[int(v) for v in re.findall("[0-9]{1,9}", axes)][::-1] for axes in _LISTED_AXES.findall(text)]
    if list(map(sorted, listed)) != list(map(sorted, scopes)):
        raise source.error("pyAgrum wrote it, but the comments that give the order of its tables' axes are damaged.")
    return listed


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
