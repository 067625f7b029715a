"""From readable nodes to flat arrays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.dag import TEST, DagBuilder
from pgmbridge.core.diagrams import Diagrams
from pgmbridge.core.errors import InvalidModel, InvalidQuery, listing
from pgmbridge.core.leaves.bins import Bins
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.models.nodes import Categorical, Decision, Indicator, Leaf, Node, children_first
from pgmbridge.models.noisy import NoisyMax
from pgmbridge.models.numeric_leaves import Histogram, NumericLeaf


def stored_numbers(nodes: Iterable[Node]) -> dict[int, Floats]:
    """By `id`, what to store for each leaf over numbers. A variable's histograms are put on the same bins."""
    by_variable: dict[str, list[NumericLeaf]] = {}
    for node in nodes:
        if isinstance(node, NumericLeaf):
            by_variable.setdefault(node.variable, []).append(node)
    numbers: dict[int, Floats] = {}
    for name, leaves in by_variable.items():
        first = leaves[0]
        for leaf in leaves:
            if (leaf.family, leaf.variable_kind) != (first.family, first.variable_kind):
                raise InvalidModel(
                    f"The leaf {leaf!r} does not suit {name!r}, which also has {first!r}. A variable's leaves are of "
                    "one family. A Histogram can take any shape, with spikes."
                )
        histograms = [leaf for leaf in leaves if isinstance(leaf, Histogram)]
        rows = _on_shared_bins(histograms) if histograms else [leaf.numbers for leaf in leaves]
        numbers.update(zip(map(id, leaves), rows, strict=True))
    return numbers


def _on_shared_bins(leaves: list[Histogram]) -> list[Floats]:
    tailed = (leaf for leaf in leaves if leaf.probabilities[np.isinf(np.diff(leaf.edges))].any())
    own_bins = _past_upper_edges([leaf.bins for leaf in leaves])
    bins = Bins.union(own_bins, next(tailed, leaves[0]).tail)
    rows = []
    for leaf, own in zip(leaves, own_bins, strict=True):
        if (probabilities := own.spread(leaf.probabilities, bins)) is None:
            raise InvalidModel(
                f"The Histograms on {leaf.variable!r} differ in their tails. Give them the same `tail`, and let each "
                "tail begin at the outermost finite edge of them all."
            )
        rows.append(np.append(bins.numbers, probabilities))
    return rows


def _past_upper_edges(own_bins: list[Bins]) -> list[Bins]:
    """A histogram includes its upper edge, but in the union only the highest bin does. So move the other upper edges to
    the next float, unless a bin begins there."""
    starts = np.concatenate([bins.edges[:-1] for bins in own_bins])
    ends = np.array([bins.edges[-1] for bins in own_bins])
    is_lost = (ends < ends.max()) & ~np.isin(ends, starts) & (not own_bins[0].whole)
    ends[is_lost] = np.nextafter(ends[is_lost], np.inf)
    return [replace(bins, edges=np.append(bins.edges[:-1], end)) for bins, end in zip(own_bins, ends, strict=True)]


def add_leaf(builder: DagBuilder, leaf: Leaf, position: int, variable: Variable, numbers: dict[int, Floats]) -> int:
    """Add a leaf on the variable at this position, once it is seen to suit it. `numbers` are the `stored_numbers`."""
    if isinstance(leaf, Indicator) and variable.states:
        return builder.indicator(position, _state(variable, leaf.state))
    if isinstance(leaf, Categorical):
        probabilities = leaf.probabilities if leaf.labelled is None else leaf.labelled.on([variable])
        if len(probabilities) == len(variable.states):
            return builder.categorical(position, probabilities)
    if isinstance(leaf, NumericLeaf) and variable.kind == leaf.variable_kind:
        return builder.numeric(leaf.family.kind, position, numbers[id(leaf)])
    nature = f"has the states {listing(variable.states)}" if variable.states else f"is a {variable.kind} variable"
    raise InvalidModel(f"The leaf {leaf!r} does not suit {variable.name!r}, which {nature}.")


def flatten_diagrams(domain: Domain, roots: Mapping[int, Node]) -> Diagrams:
    """The diagrams that distribute the variables at these positions."""
    builder = DagBuilder(domain.cards)
    first = [0]
    for position, root in roots.items():
        if isinstance(root, NoisyMax):
            first.append(root._add_to(builder, domain, position) + 1)
            continue
        variable = domain.ordered[position]
        where = f"the decision diagram of {domain.names[position]!r}"
        made: dict[int, int] = {}
        nodes = list(children_first(root))
        numbers = stored_numbers(nodes)
        for node in nodes:
            if isinstance(node, Decision):
                [tested] = domain.declared(node.variable, where)
                branches = _in_state_order(node, domain.ordered[tested], where)
                made[id(node)] = builder.node(TEST, [made[id(branch)] for branch in branches], tested)
            elif isinstance(node, Leaf) and node.variable in ("", variable.name):
                made[id(node)] = add_leaf(builder, node, position, variable, numbers)
            else:
                raise InvalidModel(f"In {where}: {node!r} is neither a Decision nor a leaf on {variable.name!r}.")
        first.append(first[-1] + len(made))
    return Diagrams(**builder.dag().arrays(), first=np.array(first))


def _in_state_order(node: Decision, tested: Variable, where: str) -> list[Node]:
    codes = range(len(node.children)) if node.labels is None else [_state(tested, label) for label in node.labels]
    if not tested.states or sorted(codes) != list(range(len(tested.states))):
        raise InvalidModel(
            f"In {where}: a Decision on {tested.name!r} needs one branch for each of its states "
            f"({listing(tested.states) or 'it is not discrete'})."
        )
    return [node.children[i] for i in np.argsort(codes)]


def _state(variable: Variable, label: object) -> int:
    try:
        return variable.code(label)
    except InvalidQuery as error:
        raise InvalidModel(str(error)) from None
