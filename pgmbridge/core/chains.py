"""A decision diagram or a noisy-MAX with many parents as a chain of small tables.

The parents are read one at a time. After each, a *helper* variable holds all that matters of those read so far: the
node that the diagram has reached, or the highest level that any cause has produced. The last link is the variable
itself. The junction tree, tracing and the export to plain tables all work on this one form.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.budget import format_count, require_memory
from pgmbridge.core.dag import TEST
from pgmbridge.core.diagrams import Diagrams, Network, NoisyCauses, log_maximum
from pgmbridge.core.factors import Factors
from pgmbridge.core.weights import Weights

SMALL_TABLE = 4096
"""A diagram whose table has at most this many entries is simply written out."""

_UNORDERED_TABLE = 2**20  # the chain of an unordered diagram reads parents many times, so it is not much narrower


class Chained(NamedTuple):
    """A network as tables over its own variables and then the helpers.

    Attributes:
        leaves: As in `Network.by_leaf`, a continuous variable or a count has a state for each of these leaves.
        serves: For each helper, the diagram whose chain it is in.
    """

    factors: Factors
    leaves: dict[int, Ints]
    serves: Ints


class Chain(NamedTuple):
    """The plan of one diagram's chain. Link j reads `parents[j]` and the variable before it, and has `cards[j]` states.

    Attributes:
        frontiers: For a decision diagram, the nodes that can be current before the first link and after each.
            Any further states of a helper are the variable's own values, drawn from a leaf that was reached.
    """

    parents: list[int]
    cards: list[int]
    frontiers: list[Ints]

    def size(self, cards: Ints) -> float:
        return float(np.sum(np.array([1.0, *self.cards[:-1]]) * cards[self.parents] * self.cards))


def chained(network: Network) -> Chained:
    """Every diagram as a chain or, where that is no larger or is small anyway, as one table."""
    diagrams = network.diagrams
    if diagrams is None:
        return Chained(network.tables, {}, np.empty(0, np.int64))
    chains = long_chains(diagrams)
    entries = sum(chain.size(network.cards) for chain in chains.values())
    require_memory(32 * entries, f"The decision diagrams as chains of tables, with {format_count(entries)} entries,")
    short = np.setdiff1d(np.arange(diagrams.count), list(chains))
    factors, leaves = network.by_leaf(short)
    cards = factors.cards.tolist()
    scopes = []
    tables = []
    serves = []
    for d, chain in chains.items():
        own = int(diagrams.targets[d])
        links = [*range(len(cards), len(cards) + len(chain.parents) - 1), own]
        scopes += [[*links[max(j - 1, 0) : j], parent, links[j]] for j, parent in enumerate(chain.parents)]
        tables += _noisy_links(diagrams.noisy_causes(d)) if diagrams.is_noisy[d] else _test_links(diagrams, d, chain)
        serves += [d] * (len(links) - 1)
        cards += chain.cards[:-1]
        if not cards[own]:
            cards[own] = chain.cards[-1]
            leaves[own] = diagrams.first[d] + chain.frontiers[-1]
    more = Factors.from_logs(np.array(cards), scopes, tables)
    return Chained(replace(factors, cards=more.cards).times(more), leaves, np.array(serves, np.int64))


def long_chains(diagrams: Diagrams) -> dict[int, Chain]:
    """The chain of each diagram that is better off as one."""
    chains = {}
    for d in np.flatnonzero(diagrams.table_sizes > SMALL_TABLE).tolist():
        *parents, own = diagrams.scope(d)
        if len(parents) < 2:
            continue
        if diagrams.is_noisy[d]:
            chain = Chain(sorted(parents), [int(diagrams.cards[own])] * len(parents), [])
        else:
            chain = _test_chain(diagrams.take(np.array([d])))
        reads_once = len(chain.parents) == len(parents)
        if diagrams.table_sizes[d] > max(chain.size(diagrams.cards), 0 if reads_once else _UNORDERED_TABLE):
            chains[d] = chain
    return chains


def _noisy_links(noisy: NoisyCauses) -> list[Floats]:
    """The logs of a noisy-MAX's tables. A helper's states are the levels from the lowest up.

    Every chain reads its causes in the model's order, so chains that share causes run side by side.
    """
    certain = Weights(np.eye(len(noisy.leak))).logs[:, None, :]
    tables = [log_maximum(certain if j else noisy.leak, noisy.rows[k]) for j, k in enumerate(np.argsort(noisy.causes))]
    tables[-1] = tables[-1][..., noisy.states]
    return tables


def _test_chain(diagram: Diagrams) -> Chain:
    """Follow a single diagram one step at a time. If it has more leaves than states, a leaf is drawn from at once."""
    card = int(diagram.cards[diagram.targets[0]])
    drawn = card if len(diagram.leaves) > card else 0
    steps = diagram.test_steps()
    parents = []
    frontiers = [diagram.roots]
    for step in np.unique(steps[diagram.kind == TEST]):
        is_due = steps[frontiers[-1]] == step
        due = frontiers[-1][is_due]
        parents.append(int(diagram.variable[due[0]]))
        branches = diagram.child[diagram.start[due, None] + np.arange(diagram.cards[parents[-1]])]
        reached = np.union1d(frontiers[-1][~is_due], branches)
        frontiers.append(reached[diagram.kind[reached] == TEST] if drawn else reached)
    cards = [len(frontier) + drawn for frontier in frontiers[1:]]
    return Chain(parents, [*cards[:-1], card or cards[-1]], frontiers)


def _test_links(diagrams: Diagrams, d: int, chain: Chain) -> list[Floats]:
    """The logs of a decision diagram's tables. A helper's states are its frontier, and then any drawn values."""
    diagram = diagrams.take(np.array([d]))
    steps = diagram.test_steps()
    tables = []
    for j, parent in enumerate(chain.parents):
        before = chain.frontiers[j]
        nodes = np.repeat(before[:, None], diagram.cards[parent], axis=1)
        due = steps[before] == steps[before].min()
        nodes[due] = diagram.child[diagram.start[before[due], None] + np.arange(diagram.cards[parent])]
        last_draws = j == len(chain.parents) - 1 and diagram.cards[diagram.targets[0]] > 0
        after = before[:0] if last_draws else chain.frontiers[j + 1]
        table = np.full((chain.cards[j - 1] if j else 1, diagram.cards[parent], chain.cards[j]), -np.inf)
        moves = np.isin(nodes, after)
        table[*np.nonzero(moves), np.searchsorted(after, nodes[moves])] = 0.0
        if not moves.all():
            rows = diagram.leaf_rows(nodes[~moves]).logs
            table[: len(before), :, len(after) :][~moves] = rows.reshape(np.count_nonzero(~moves), -1)
        kept = np.arange(len(table) - len(before))  # a value that is drawn already
        table[len(before) + kept, :, len(after) + kept] = 0.0
        tables.append(table)
    return tables
