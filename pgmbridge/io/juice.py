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
from pgmbridge.core.errors import FormatError, InvalidModel, PGMError
from pgmbridge.core.leaves import family_of
from pgmbridge.core.leaves.gaussian import Gaussians
from pgmbridge.io.circuits import FileNode, assemble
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
    header = None
    last = 0
    for line, text in enumerate(source.text.split("\n"), 1):
        words = text.split()
        if not words or words[0].startswith("c"):
            continue
        if header is None:
            if not re.fullmatch("jpc [0-9]+|psdd(?: [0-9]+)?", " ".join(header := words)):
                raise source.error(f"Expected 'jpc' or 'psdd' and a count, but found {excerpt(text)}.", line=line)
            continue
        if words[0] not in _SYNTAX:
            raise source.error(f"Expected a node ({', '.join(_SYNTAX)}), but found {excerpt(text)}.", line=line)
        try:
            position = reader.add(last := line, words[0], words[3:])
        except KeyError as error:
            raise source.error(f"Node {excerpt(error.args[0])} is not defined above its parent.", line=line) from None
        except PGMError:
            raise
        except (ValueError, IndexError):
            raise source.error(f"Expected '{_SYNTAX[words[0]]}', but found {excerpt(text)}.", line=line) from None
        if reader.ids.setdefault(words[1], position) != position:
            raise source.error(f"Node {excerpt(words[1])} is defined twice.", line=line)
    if header is None or not reader.nodes:
        raise source.error("It has no nodes.")
    if header[0] == "jpc" and header[1] != str(len(reader.ids)):  # a PSDD's count is seldom that of its nodes
        raise source.error(f"It declares {header[1]} nodes, but has {len(reader.ids)}. It may be cut short.", line=last)
    below = {child for node in reader.nodes for child in node.children}
    if loose := [node for n, node in enumerate(reader.nodes[:-1]) if node.children and n not in below]:
        cause = "This node is not below the last one, which is the root. The file may be cut short."
        raise source.error(cause, line=loose[0].place)
    states = {v: range(card) for v, card in reader.cards.items()}
    spn = assemble(
        source, reader.nodes, states, True, lambda cause, line: source.error(cause, None, line, InvalidModel)
    )
    if len(spn.variables) < len(states):
        cause = f"The last node, which is the root, has {len(spn.variables)} of the {len(states)} variables."
        raise source.error(f"{cause} The file may be cut short.", line=last)
    return spn


def write(model: SPN, note: str) -> Iterator[str]:
    circuit = model.structure.normalized
    names = model.variables.names
    if note:
        yield f"c {note}\n"
    yield f"jpc {len(circuit)}\n"
    cards, start, child, logs = (
        a.tolist() for a in (circuit.cards, circuit.start, circuit.child, circuit.weights.logs)
    )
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
        elif kind == INDICATOR and cards[v] == 2:
            yield f"L {n} 0 {'' if at else '-'}{int(names[v]) + 1}\n"
        elif kind == INDICATOR and v in sized:
            yield f"I {n} 0 {int(names[v]) + 1} {at}\n"
        else:
            sized.add(v)
            certain = (0.0 if state == at else -math.inf for state in range(cards[v]))
            values = certain if kind == INDICATOR else circuit.tables.logs[at : at + cards[v]].tolist()
            yield f"C {n} 0 {int(names[v]) + 1} {' '.join(map(repr, values))}\n"


def _binomial_logs(trials: int, log_chance: float) -> list[float]:
    from scipy.special import gammaln, xlog1py, xlogy

    hits = np.arange(trials + 1)
    chance = math.exp(log_chance)
    ways = gammaln(trials + 1) - gammaln(hits + 1) - gammaln(trials - hits + 1)
    return (ways + xlogy(hits, chance) + xlog1py(trials - hits, -chance)).tolist()


class _JuiceReader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.nodes: list[FileNode] = []
        self.ids: dict[str, int] = {}
        self.cards: dict[int, int] = {}
        self.pairs: dict[tuple[int, int], int] = {}

    def add(self, line: int, letter: str, words: list[str]) -> int:
        """Add a line's node, and return its position. `words` follow the id and the vtree."""
        number = int(words[0])
        rest = words[1:]
        if letter in "PSD":
            width = "PSD".index(letter) + 1
            if len(rest) != width * number:
                raise ValueError
            children = [self.ids[word] for word in rest[::width]]
            if letter == "P":
                return self.append(FileNode(line, PRODUCT, children))
            if letter == "D":
                children = [
                    self.pair(line, prime, self.ids[sub]) for prime, sub in zip(children, rest[1::3], strict=True)
                ]
            return self.append(FileNode(line, SUM, children, list(map(float, rest[width - 1 :: width]))))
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

    def leaf(self, line: int, kind: int, number: int, values: list[float], card: int) -> int:
        if number < 1:
            raise ValueError
        known = self.cards.get(number - 1, card)
        if bool(known) != bool(card):
            raise self.source.error(f"Variable {number} has both Gaussian and discrete leaves.", line=line)
        self.cards[number - 1] = max(card, known)
        return self.append(FileNode(line, kind, (), values, number - 1))

    def pair(self, line: int, prime: int, sub: int) -> int:
        """The product of a prime and a sub, which many decisions may share."""
        if (prime, sub) not in self.pairs:
            self.pairs[prime, sub] = self.append(FileNode(line, PRODUCT, (prime, sub)))
        return self.pairs[prime, sub]

    def append(self, node: FileNode) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1
