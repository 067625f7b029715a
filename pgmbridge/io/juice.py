"""Juice's `.jpc` circuits and the PSDD format: a node a line, children first, with weights as natural logs.

Variables start at 1 in the file, and are named from "0". The second number of a line, its place in a vtree, is not
needed to evaluate the circuit.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

import numpy as np

from pgmbridge.core.dag import CATEGORICAL, INDICATOR, NUMERIC, PRODUCT, SUM
from pgmbridge.core.errors import FormatError, PGMError
from pgmbridge.core.leaves import family_of
from pgmbridge.core.leaves.gaussian import Gaussians
from pgmbridge.io.circuits import CircuitDraft, FileNode
from pgmbridge.io.source import MAX_STATES, Source, excerpt
from pgmbridge.models.spn import SPN

_SYNTAX = {
    "L": "L id vtree literal",
    "I": "I id vtree variable state",
    "C": "C id vtree variable log-probability…",
    "B": "B id vtree variable trials log-probability",
    "G": "G id vtree variable mean deviation",
    "T": "T id vtree variable log-probability",
    "P": "P id vtree count child…",
    "S": "S id vtree count (child log-weight)…",
    "D": "D id vtree count (prime sub log-weight)…",
}


def read(source: Source) -> SPN:
    reader = _JuiceReader(source)
    lines = [(line, text) for line, text in enumerate(source.text.split("\n"), 1) if text.lstrip()[:1] not in ("", "c")]
    if not lines:
        raise source.error("It has no nodes.")
    (line, header), *nodes = lines
    if not (declared := re.fullmatch("jpc ([0-9]+)|psdd(?: [0-9]+)?", " ".join(header.split()))):
        raise source.error(f"Expected 'jpc' or 'psdd' and a count, but found {excerpt(header)}.", line=line)
    if not nodes:
        raise source.error("It has no nodes. It may be cut short.")
    for line, text in nodes:
        reader.read_line(line, text)
    if declared[1] not in (None, str(len(nodes))):  # a PSDD's count is seldom that of its nodes
        raise source.error(f"It declares {declared[1]} nodes, but has {len(nodes)}. It may be cut short.", line=line)
    below = {child for node in reader.nodes for child in node.children}
    if loose := [node for n, node in enumerate(reader.nodes[:-1]) if node.children and n not in below]:
        cause = "This node is not below the last one, which is the root. The file may be cut short."
        raise source.error(cause, line=loose[0].place)
    spn = reader.model()
    if (count := spn.structure.scopes.size[-1]) < len(spn.variables):
        cause = f"The last node, which is the root, has {count} of the {len(spn.variables)} variables."
        raise source.error(f"{cause} The file may be cut short.", line=line)
    return spn


def write(model: SPN, note: str) -> Iterator[str]:
    circuit = model.structure.normalized
    names = model.variables.names
    if note:
        yield f"c {note}\n"
    yield f"jpc {len(circuit)}\n"
    start = circuit.start.tolist()
    child = circuit.child.tolist()
    logs = circuit.weights.logs.tolist()
    last_state = (circuit.kind == INDICATOR) & (circuit.at == circuit.cards[circuit.variable] - 1)
    sized = set(circuit.variable[last_state | (circuit.kind == CATEGORICAL)].tolist())  # their leaves show every state
    rows = zip(circuit.kind.tolist(), circuit.variable.tolist(), circuit.at.tolist(), strict=True)
    for n, (kind, v, at) in enumerate(rows):
        edges = range(start[n], start[n + 1])
        if kind == SUM:
            yield f"S {n} 0 {len(edges)} {' '.join([f'{child[e]} {logs[e]!r}' for e in edges])}\n"
        elif kind == PRODUCT:
            yield f"P {n} 0 {len(edges)} {' '.join([str(child[e]) for e in edges])}\n"
        elif kind == Gaussians.kind:
            yield f"G {n} 0 {int(names[v]) + 1} {' '.join(map(repr, circuit.numbers(n).tolist()))}\n"
        elif kind >= NUMERIC:
            raise FormatError(f"Juice JPC cannot hold {family_of(kind).name.title()} leaves. A .pgmb file can.")
        elif kind == INDICATOR and circuit.cards[v] == 2:
            yield f"L {n} 0 {'' if at else '-'}{int(names[v]) + 1}\n"
        elif kind == INDICATOR and v in sized:
            yield f"I {n} 0 {int(names[v]) + 1} {at}\n"
        else:
            sized.add(v)
            certain = (0.0 if state == at else -math.inf for state in range(circuit.cards[v]))
            values = certain if kind == INDICATOR else circuit.tables.logs[at : at + circuit.cards[v]].tolist()
            yield f"C {n} 0 {int(names[v]) + 1} {' '.join(map(repr, values))}\n"


def _binomial_logs(trials: int, log_chance: float) -> list[float]:
    from scipy.special import gammaln, xlog1py, xlogy

    hits = np.arange(trials + 1)
    chance = math.exp(log_chance)
    ways = gammaln(trials + 1) - gammaln(hits + 1) - gammaln(trials - hits + 1)
    return (ways + xlogy(hits, chance) + xlog1py(trials - hits, -chance)).tolist()


class _JuiceReader(CircuitDraft):
    def __init__(self, source: Source) -> None:
        super().__init__(source, in_logs=True)
        self.ids: dict[str, int] = {}
        self.pairs: dict[tuple[int, int], int] = {}

    def read_line(self, line: int, text: str) -> None:
        letter, *words = text.split()
        if letter not in _SYNTAX:
            raise self.source.error(f"Expected a node ({', '.join(_SYNTAX)}), but found {excerpt(text)}.", line=line)
        try:
            position = self.add(self.node(line, letter, words[2:]))
        except KeyError as error:
            cause = f"Node {excerpt(error.args[0])} is not defined above its parent."
            raise self.source.error(cause, line=line) from None
        except PGMError:
            raise
        except (ValueError, IndexError):
            raise self.source.error(f"Expected '{_SYNTAX[letter]}', but found {excerpt(text)}.", line=line) from None
        if self.ids.setdefault(words[0], position) != position:
            raise self.source.error(f"Node {excerpt(words[0])} is defined twice.", line=line)

    def node(self, line: int, letter: str, words: list[str]) -> FileNode:
        """A line's node, from the words that follow its id and its vtree; or else `ValueError`."""
        number = int(words[0])
        rest = words[1:]
        if letter in "PSD":
            width = "PSD".index(letter) + 1
            if len(rest) != width * number:
                raise ValueError
            children = [self.ids[word] for word in rest[::width]]
            if letter == "P":
                return FileNode(line, PRODUCT, children)
            if letter == "D":
                subs = [self.ids[word] for word in rest[1::3]]
                children = [self.pair(line, prime, sub) for prime, sub in zip(children, subs, strict=True)]
            return FileNode(line, SUM, children, list(map(float, rest[width - 1 :: width])))
        if letter == "L" and not rest:
            return self.leaf(line, INDICATOR, abs(number), [number > 0], 2)
        if letter == "I" and len(rest) == 1 and 0 <= int(rest[0]) < MAX_STATES:
            return self.leaf(line, INDICATOR, number, [int(rest[0])], int(rest[0]) + 1)
        if letter == "B" and len(rest) == 2 and 0 <= int(rest[0]) < MAX_STATES and float(rest[1]) <= 0:
            self.source.reserve(card := int(rest[0]) + 1, lambda cause: self.source.error(cause, line=line), card)
            return self.leaf(line, CATEGORICAL, number, _binomial_logs(card - 1, float(rest[1])), card)
        logs = list(map(float, rest))
        if letter == "G" and len(logs) == 2:
            return self.leaf(line, Gaussians.kind, number, logs, 0)
        if letter == "T" and len(logs) == 1 and logs[0] <= 1e-9:
            logs = [math.log(-math.expm1(logs[0])) if logs[0] < 0 else -math.inf, logs[0]]
        if (letter == "C" and logs) or (letter == "T" and len(logs) == 2):
            return self.leaf(line, CATEGORICAL, number, logs, len(logs))
        raise ValueError

    def leaf(self, line: int, kind: int, number: int, values: list[float], card: int) -> FileNode:
        if number < 1:
            raise ValueError
        known = len(self.states.setdefault(number - 1, range(card)))
        if bool(known) != bool(card):
            raise self.source.error(f"Variable {number} has both Gaussian and discrete leaves.", line=line)
        self.states[number - 1] = range(max(card, known))
        return FileNode(line, kind, (), values, number - 1)

    def pair(self, line: int, prime: int, sub: int) -> int:
        """The product of a prime and a sub, which many decisions may share."""
        if (prime, sub) not in self.pairs:
            self.pairs[prime, sub] = self.add(FileNode(line, PRODUCT, (prime, sub)))
        return self.pairs[prime, sub]
