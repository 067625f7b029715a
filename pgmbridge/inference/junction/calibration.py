"""A junction tree prepared once for many questions.

Each clique stores its distribution given its separator. A subtree without evidence then sends up a message of ones, so
a question visits only the paths from its evidence and its targets to the root. A clique that is mostly zeros is
*compressed* to a list of its other entries (Jensen and Andersen 1990).
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from pgmbridge.core.arrays import Floats, Ints, offsets
from pgmbridge.core.jit import kernel, lean_kernel
from pgmbridge.graphs.plan import Plan
from pgmbridge.inference.junction.contraction import SUPPORT, UP
from pgmbridge.inference.junction.potentials import ScaledTables
from pgmbridge.inference.junction.problem import Problem
from pgmbridge.inference.junction.program import MARGINAL, Records, TableScopes, TreeProgram
from pgmbridge.inference.junction.propagation import LoadedTree, TreePropagation
from pgmbridge.inference.junction.tree import ArrangedTree

_GROUPED_FROM = 400
_COMPRESSED_FROM = 200
_COMPRESSED_DENSITY = 0.45
_MOST_LISTED = 1_000_000


def calibrate(problem: Problem, plan: Plan) -> LoadedTree | None:
    """The calibrated tree of a whole model in which every variable is watched, or None if its numbers need logs or
    are all zero. Its tables are one for each clique and then a marginal for each variable."""
    cards = problem.potentials.factors.cards
    first, stop = problem.marginals.start, problem.marginals.stop
    tree = ArrangedTree.of(plan, merged=True, pinned=first, large=_GROUPED_FROM)
    count = len(tree.order)
    cliques = TableScopes.dense(tree.cards, tree.start, tree.variables, np.arange(count))
    propagation = TreePropagation(problem.load(tree, cliques))
    propagation.start(np.full(len(cards), np.nan), {}, range(stop, stop + count))
    log_total = propagation.run(UP) + propagation.tree.log_scale
    if not log_total > -math.inf:
        return None
    propagation.results.fill(0.0)
    propagation.run(SUPPORT)

    start = problem.graph.start[first:]
    marginals = TableScopes.dense(tree.cards, start - start[0], problem.graph.scope[start[0] :], tree.owner[first:stop])
    program = TreeProgram.of(tree, cliques.followed_by(marginals))
    places = offsets(cards)
    program, numbers = _compressed(program, tree, propagation.results[places[-1] :])
    marginal_of = count + np.arange(len(cards))
    program.tables["kind"][marginal_of] = MARGINAL
    program.tables["source"][marginal_of] = program.tables["sink"][marginal_of] = places[:-1]
    links = np.stack([marginal_of, np.arange(len(cards)), np.zeros_like(marginal_of)], axis=1)
    program = program.placed(int(places[-1]), int(places[-1]))
    return LoadedTree(program, ScaledTables(numbers), links, marginal_of, log_total)


def _compressed(program: TreeProgram, tree: ArrangedTree, numbers: Floats) -> tuple[TreeProgram, Floats]:
    """The program and its numbers, with each sparse clique reduced to one block of the entries that are not zero."""
    cliques = program.cliques
    operands = program.operands
    tables = program.tables
    stored = tables[: len(cliques)]
    counts = _survey(stored, numbers)
    sparse = (stored["length"] > _COMPRESSED_FROM) & (counts < _COMPRESSED_DENSITY * stored["length"])
    sparse &= counts < _MOST_LISTED
    first_message = len(tables) - len(cliques)
    maps = [program.maps]
    at = len(program.maps)
    renumbered: dict[int, Ints] = {}  # a message between two compressed cliques drops its zeros too
    for i in np.flatnonzero(sparse[tree.order]).tolist():
        c = int(tree.order[i])
        first, stop, inner = cliques[i].tolist()[:3]
        entries = numbers[stored[c]["source"] :][: stored[c]["length"]]
        positions = _positions(operands[first:stop], program.maps, inner, entries, counts[c])
        for p, t in enumerate(operands["table"][first:stop].tolist()):
            if p == 0 and (above := tables[t]["above"]) >= 0 and sparse[above - first_message]:
                used = np.zeros(tables[t]["length"], np.bool_)
                used[positions[p, :-1]] = True
                renumbered[t] = np.cumsum(used, dtype=np.uint32) - used
                tables[t]["length"] = np.count_nonzero(used)
            if t in renumbered:
                positions[p, :-1] = renumbered[t][positions[p, :-1]]
            maps.append(np.zeros(2, np.uint32) if t == c else positions[p])
            operands[first + p] = (t, counts[c] if t == c else 1, 1, at, at + len(maps[-1]) - 1)
            at += len(maps[-1])
        cliques[i] = (first, stop, counts[c], 1, 1, False)
    kept = _pack(stored, numbers, sparse)
    return replace(program, maps=np.concatenate(maps)), numbers[:kept].copy() if 2 * kept < len(numbers) else numbers


@kernel
def _survey(stored: Records, numbers: Floats) -> Ints:
    """Note where each clique's table lies and its least positive entry, and return how many positive ones it has."""
    counts = np.zeros(len(stored), np.int64)
    at = 0
    for c in range(len(stored)):
        table = stored[c]
        least = 1.0
        for value in numbers[at : at + table.length]:
            counts[c] += value > 0
            least = min(least, value if value > 0 else 1.0)
        table.source = at
        table.least = least
        table.active = least < 1 - 1e-15 or counts[c] < table.length  # a group's table is all ones
        at += table.length
    return counts


@kernel
def _positions(operands: Records, maps: Ints, inner: int, entries: Floats, count: int) -> Ints:
    """For each operand, the position of each of a clique's positive entries, and then a 0 as its outer map."""
    positions = np.zeros((len(operands), count + 1), np.uint32)
    found = 0
    for block in range(len(entries) // inner):
        for i in range(inner):
            if entries[block * inner + i] > 0:
                for p in range(len(operands)):
                    operand = operands[p]
                    run, within = (i, 0) if operand.run == 1 else divmod(i, operand.run)
                    positions[p, found] = (
                        maps[operand.outer + block] + maps[operand.inner + run] + operand.step * within
                    )
                found += 1
    return positions


@lean_kernel
def _pack(stored: Records, numbers: Floats, sparse: Ints) -> int:
    """Drop the zeros of the sparse cliques' tables in place, and return how many numbers are left."""
    at = 0
    for c in range(len(stored)):
        table = stored[c]
        first = at
        for value in numbers[table.source : table.source + table.length]:
            numbers[at] = value
            at += value > 0 or not sparse[c]
        table.source = first
        table.length = at - first
    return at
